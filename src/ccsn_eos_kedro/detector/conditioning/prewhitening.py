"""Prewhitening: strain is differenced, resampled and extrapolated for a Fourier transform."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.linalg import solve_toeplitz
from scipy.ndimage import minimum_filter1d
from scipy.signal import lfilter, unit_impulse, zoom_fft

from ccsn_eos_kedro.detector.conditioning.data_quality import (
    VetoSegment,
    find_gates,
    find_missing_samples,
    find_runs,
)
from ccsn_eos_kedro.detector.conditioning.psd import (
    average_periodograms,
    compute_periodograms,
    find_window_starts,
)
from ccsn_eos_kedro.detector.segments import RATE_HZ

#: The minimum length of a usable contiguous run, 0.2 s.
_MIN_RUN_SAMPLES = 820
#: The number of samples next to a veto that differencing and resampling corrupt.
_EDGE_SAMPLES = 4
#: The order of the linear predictor, and the number of samples that it extrapolates.
_PREDICTOR_ORDER, _EXTRAPOLATION_SAMPLES = 800, 4096
#: Floors under the PSD, as fractions of its peak. The first that gives a stable predictor is used.
_PSD_FLOORS = (1e-13, 1e-11, 1e-9, 1e-7)
#: The maximum growth of a stable predictor's impulse response, in which spectral lines beat.
_MAX_PREDICTOR_GROWTH = 100
#: The on-source span around a bounce. Each end has 0.15 s of padding, for the delays across the
#: Earth and the analysis's jitter.
_ON_SOURCE_S = (-0.15, 1.65)
#: The maximum number of periodograms in the PSD at the file's sample rate.
_MAX_SOURCE_PERIODOGRAMS = 32


@dataclass(frozen=True, eq=False)
class RawStrain:
    """Evenly sampled data from one detector, with NaN in any gaps.

    Attributes
    ----------
    start_s, bounce_s, time_error_s
        The time of the first sample, the time of bounce on the same time axis, and its error
        on each side.
    noise_curve
        The name of the detector's curve, or None to estimate one from `values`.
    site
        The detector, such as H1, if it is known.
    flags
        Spans that are vetoed although they have values.
    filter
        The call of GWpy, PyCBC or SciPy that filtered the values. ``zero-phase`` stands for an
        unknown filter of noise that had the named curve, and ``none`` says that there was none.
    """

    name: str
    values: np.ndarray
    rate_hz: float
    start_s: float
    bounce_s: float | None = None
    noise_curve: str | None = None
    site: str | None = None
    flags: tuple[VetoSegment, ...] = ()
    filter: str | None = None
    time_error_s: float = 0

    @property
    def end_s(self) -> float:
        """The time just after the last sample."""
        return self.start_s + len(self.values) / self.rate_hz

    def get_on_source_mask(self, sample_count: int) -> np.ndarray:
        """Return the on-source mask at `RATE_HZ`: `bounce_s ± time_error_s`, plus padding."""
        if self.bounce_s is None:
            return np.zeros(sample_count, bool)
        first_s, last_s = self.bounce_s - self.time_error_s, self.bounce_s + self.time_error_s
        span = VetoSegment(first_s + _ON_SOURCE_S[0], last_s + _ON_SOURCE_S[1], "a signal")
        return ~_get_valid_mask([span], sample_count, RATE_HZ, self.start_s)


@dataclass(frozen=True, eq=False)
class PrewhitenedStrain:
    """The second differences of strain, at `RATE_HZ`. They are defined only where `is_valid`.

    Seismic noise below 10 Hz may be 1e8 times the in-band noise, and would leak through any window.
    Differencing suppresses it, and is inverted exactly by dividing by `compute_gain`. `source_psd`
    is the strain's PSD at every 1 Hz, up to the file's Nyquist frequency.
    """

    values: np.ndarray
    is_valid: np.ndarray
    vetoes: tuple[VetoSegment, ...]
    source_rate_hz: float
    source_psd: np.ndarray

    @classmethod
    def from_strain(cls, strain: RawStrain) -> Self:
        """Difference and resample `strain`, and add vetoes for its gaps and gates to its flags."""
        values, rate_hz, start_s = np.asarray(strain.values, float), strain.rate_hz, strain.start_s
        vetoes = [*strain.flags, *find_missing_samples(values, rate_hz, start_s)]
        is_source_valid = _get_valid_mask(vetoes, len(values), rate_hz, start_s)
        size = int(np.ceil(len(values) * RATE_HZ / rate_hz - 1e-3))
        if size < _MIN_RUN_SAMPLES or not is_source_valid.any():
            return cls(np.zeros(size), np.zeros(size, bool), tuple(vetoes), rate_hz, np.empty(0))
        values = np.where(is_source_valid, values, np.nan)
        source_differences = np.diff(values, 2, prepend=np.nan, append=np.nan)
        psd = _estimate_source_psd(source_differences, rate_hz)
        values = _resample(np.nan_to_num(source_differences, copy=False), rate_hz, size)
        is_valid = _get_valid_mask(vetoes, size, RATE_HZ, start_s)
        vetoes += find_gates(values, psd, is_valid, strain.get_on_source_mask(size), start_s)
        is_valid = _get_valid_mask(vetoes, size, RATE_HZ, start_s)
        is_valid = minimum_filter1d(is_valid, 2 * _EDGE_SAMPLES + 1, mode="constant")
        source_psd = psd / _compute_difference_gain(np.arange(len(psd)), round(rate_hz)) ** 2
        return cls(values, drop_short_runs(is_valid), tuple(vetoes), rate_hz, source_psd)

    def compute_gain(self, size: int) -> np.ndarray:
        """Return the gain of differencing in each bin of a transform of `size` samples."""
        return _compute_difference_gain(rfftfreq(size, 1 / RATE_HZ), self.source_rate_hz)

    def extrapolate(self, is_valid: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Extend each run of `is_valid` values by linear prediction, with a taper.

        Spectral lines and seismic noise are thousands of times the in-band noise, so truncating or
        tapering the data would ring for a second. With extrapolation they are usable almost to the
        edge. The result is padded at its end, and periodic.
        """

        def predict(history: np.ndarray, gap_length: int) -> np.ndarray:
            count = min(gap_length, _EXTRAPOLATION_SAMPLES)
            state = np.convolve(history[-len(weights) :], weights)[len(weights) - 1 :]
            forecast = lfilter([1.0], np.append(1, -weights), np.zeros(count), zi=state)[0]
            return forecast * np.cos(np.pi / 2 * (np.arange(count) + 0.5) / count) ** 2

        half_size = next_fast_len(len(self.values) // 2 + _EXTRAPOLATION_SAMPLES + 1, real=True)
        values = np.zeros(2 * half_size)
        values[: len(self.values)] = self.values * is_valid
        spans = find_runs(is_valid)
        gap_lengths = (np.roll(spans[:, 0], -1) - spans[:, 1]) % len(values)
        for (first, end), gap_before, gap_after in zip(
            spans, np.roll(gap_lengths, 1), gap_lengths, strict=True
        ):
            run = self.values[first:end]
            forecast, backcast = predict(run, gap_after), predict(run[::-1], gap_before)
            values[(end + np.arange(len(forecast))) % len(values)] += forecast
            values[first - 1 - np.arange(len(backcast))] += backcast
        return values


def fit_linear_predictor(psd: np.ndarray) -> np.ndarray:
    """Return the linear predictor's coefficients, from the noise `psd` up to Nyquist.

    A filter's stopband makes the equations so ill-conditioned that rounding errors may give an
    unstable predictor, whose forecast overflows.
    """
    for floor in _PSD_FLOORS:
        correlation = irfft(psd / psd.max() + floor)
        order = min(_PREDICTOR_ORDER, len(correlation) // 3)
        weights = solve_toeplitz(correlation[:order], correlation[1 : order + 1])
        response = np.abs(
            lfilter([1.0], np.append(1, -weights), unit_impulse(_EXTRAPOLATION_SAMPLES))
        )
        if response.max() < _MAX_PREDICTOR_GROWTH * response[:order].max():
            break
    return weights


def drop_short_runs(mask: np.ndarray) -> np.ndarray:
    """Return `mask` without the runs shorter than `_MIN_RUN_SAMPLES`."""
    mask = mask.copy()
    for first, end in find_runs(mask):
        mask[first:end] = end - first >= _MIN_RUN_SAMPLES
    return mask


def _compute_difference_gain(frequency_hz: np.ndarray, rate_hz: float) -> np.ndarray:
    return -((2 * np.sin(np.pi * frequency_hz.clip(min=0.5) / rate_hz)) ** 2)


def _estimate_source_psd(differences: np.ndarray, rate_hz: float) -> np.ndarray:
    size = round(rate_hz)
    if not len(starts := find_window_starts(np.isfinite(differences), size)):
        return np.empty(0)
    starts = starts[:: 1 + len(starts) // _MAX_SOURCE_PERIODOGRAMS]
    psd = average_periodograms(compute_periodograms(differences, starts, size))
    return psd * RATE_HZ / rate_hz


def _get_valid_mask(
    vetoes: Sequence[VetoSegment], size: int, rate_hz: float, start_s: float
) -> np.ndarray:
    """Return the mask of `size` samples that are outside every veto."""
    is_valid = np.ones(size, bool)
    for veto in vetoes:
        first, end = np.clip((np.array(veto[:2]) - start_s) * rate_hz, 0, size)
        is_valid[int(first + 0.01) : int(end + 0.99)] = False
    return is_valid


def _resample(values: np.ndarray, rate_hz: float, size: int) -> np.ndarray:
    """Return `size` samples at `RATE_HZ`, through the Fourier transform."""
    period = RATE_HZ * next_fast_len(size // RATE_HZ + 2, real=True)
    source_period = period * rate_hz / RATE_HZ
    if abs(source_period - period) < 0.01:
        return values[:size]
    if abs(source_period - round(source_period)) < 0.01:
        spectrum = rfft(values, round(source_period))
    else:
        bin_count = int(min(period, source_period)) // 2
        spectrum = zoom_fft(values, [0, bin_count / source_period], bin_count, fs=1)
    return irfft(spectrum[: period // 2], period)[:size] * (period / source_period)
