"""Frequency-domain transformers: Fourier amplitudes, a band-pass and whitening.

Each takes waveforms of shape (n_waveforms, length), sampled at `rate_khz`. The pipelines set
`rate_khz` to the features' sample rate, so ``conf/`` omits it.
"""

from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import irfft, rfft, rfftfreq
from scipy.signal import fftconvolve
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ccsn_eos_kedro.detector.curves import NoiseCurve, design_curve
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.models.validation import validate_integers

type Band = tuple[float, float]

_IMPULSE_RESPONSE_MS = 1000  # A filter's gain is sampled at least every 1 Hz.
_UNATTAINABLE_LENGTH = 10_000  # The minimum input length for a band above the Nyquist frequency.


class _SpectralTransformer(TransformerMixin, BaseEstimator):
    """A transformer whose fitted state depends only on the waveforms' length."""

    band_hz: Band | None
    rate_khz: float | None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Prepare for waveforms of the length that `X` has."""
        length, name = validate_data(self, X).shape[1], type(self).__name__
        if self.rate_khz is None or not self.rate_khz > 0:
            raise InputError(f"{name} needs rate_khz, a positive sample rate, not {self.rate_khz}.")
        low, high = self._validate_band()
        if low >= 500 * self.rate_khz:
            raise InputError(
                f"{name}: band_hz=[{low:g}, {high:g}] is above the {500 * self.rate_khz:g} Hz "
                f"Nyquist frequency of rate_khz={self.rate_khz:g}."
            )
        self._prepare(length, self.rate_khz)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the transformed waveforms, one in each row."""
        check_is_fitted(self)
        return self._apply(validate_data(self, X, dtype=float, reset=False))

    def _validate_band(self) -> Band:
        band = (0, np.inf) if self.band_hz is None else self.band_hz
        if np.shape(band) != (2,) or not 0 <= band[0] < band[1]:
            raise InputError(f"{type(self).__name__}: band_hz must be [low, high], not {band!r}.")
        return band

    def _prepare(self, length: int, rate_khz: float) -> None:
        raise NotImplementedError

    def _apply(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class FourierAmplitudes(_SpectralTransformer):
    """The modulus of the Fourier transform, |Σ h(t) exp(-2πift) Δt|, with Δt in ms.

    Parameters
    ----------
    band_hz
        The frequencies to keep, or None for all from 0 to half the sample rate.

    Examples
    --------
    >>> wave = np.cos(2 * np.pi * 0.5 * np.arange(80) / 10)  # 8 ms at 500 Hz
    >>> FourierAmplitudes(band_hz=(300, 700), rate_khz=10).fit_transform([wave]).round(6)
    array([[0., 4., 0.]])
    """

    def __init__(self, band_hz: Band | None = None, rate_khz: float | None = None) -> None:
        self.band_hz = band_hz
        self.rate_khz = rate_khz

    def get_min_input_length(self, output_length: int) -> int:
        """Return a length from which on every input gives at least `output_length` amplitudes."""
        if self.rate_khz is None:
            return output_length
        (low, high), rate_hz = self._validate_band(), 1000 * self.rate_khz
        bins_per_sample = min(high / rate_hz, 0.5) - low / rate_hz
        if bins_per_sample <= 0:
            return _UNATTAINABLE_LENGTH
        return int(np.ceil(output_length / bins_per_sample))

    def _prepare(self, length: int, rate_khz: float) -> None:
        low, high = self._validate_band()
        frequency_hz = (1000 * rate_khz * rfftfreq(length)).round(6)
        bin_indices = np.flatnonzero((low <= frequency_hz) & (frequency_hz <= high))
        if not len(bin_indices):
            raise InputError(
                f"FourierAmplitudes: {length} samples at {rate_khz:g} kHz give no frequency from "
                f"{low:g} to {high:g} Hz. Widen band_hz or the window."
            )
        self.bin_indices_, self.step_ms_ = bin_indices, 1 / rate_khz

    def _apply(self, rows: np.ndarray) -> np.ndarray:
        return np.abs(rfft(rows)[:, self.bin_indices_]) * self.step_ms_


class _ZeroPhaseFilter(_SpectralTransformer):
    """A zero-phase filter. The waveform is zero-padded outside its window."""

    def _prepare(self, length: int, rate_khz: float) -> None:
        fft_size = max(round(_IMPULSE_RESPONSE_MS * rate_khz), 4 * length)
        response = irfft(self._compute_gain(1000 * rate_khz * rfftfreq(fft_size)), fft_size)
        self.kernel_ = response[abs(np.arange(1 - length, length))]

    def _apply(self, rows: np.ndarray) -> np.ndarray:
        return fftconvolve(rows, self.kernel_[None], mode="same", axes=1)

    def _compute_gain(self, frequency_hz: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class BandPass(_ZeroPhaseFilter):
    """A Butterworth high-pass and low-pass of this `order`, each run forwards and backwards.

    The gain is that of the analogue filters, 1 / (1 + (low/f)^2n) / (1 + (f/high)^2n), so it is the
    same at every sample rate, and `band_hz` may reach above half of that rate.
    """

    def __init__(self, band_hz: Band, order: int = 4, rate_khz: float | None = None) -> None:
        self.band_hz = band_hz
        self.order = order
        self.rate_khz = rate_khz

    def _compute_gain(self, frequency_hz: np.ndarray) -> np.ndarray:
        validate_integers(self, order=1)
        (low, high), power = self._validate_band(), 2 * self.order
        with np.errstate(divide="ignore", over="ignore"):
            high_pass_term = (low / frequency_hz) ** power if low else 0
            return 1 / (1 + high_pass_term) / (1 + (frequency_hz / high) ** power)


class Whiten(_ZeroPhaseFilter):
    """Divides each frequency by a detector's noise amplitude, scaled to 1 at its minimum.

    Parameters
    ----------
    noise_curve
        The name of a design curve, such as ``A+`` or ``ET``, or a `NoiseCurve`.
    band_hz
        The frequencies to keep, or None for all that the curve covers.
    """

    def __init__(
        self,
        noise_curve: str | NoiseCurve,
        band_hz: Band | None = None,
        rate_khz: float | None = None,
    ) -> None:
        self.noise_curve = noise_curve
        self.band_hz = band_hz
        self.rate_khz = rate_khz

    @classmethod
    def from_file(cls, filepath: str, band_hz: Band | None = None) -> Self:
        """Whiten by the curve in a text file of frequencies in Hz and amplitudes in 1/√Hz."""
        from ccsn_eos_kedro.readers.noise_curve import read_curve

        return cls(read_curve(Path(filepath).stem, Path(filepath)), band_hz)

    def _compute_gain(self, frequency_hz: np.ndarray) -> np.ndarray:
        curve = self.noise_curve
        curve = design_curve(curve) if isinstance(curve, str) else curve
        gain = curve.gain(frequency_hz, self._validate_band())
        if not gain.any():
            raise InputError(
                f"Whiten: noise_curve={curve.name!r} covers none of band_hz={self.band_hz!r}."
            )
        return gain * np.nanmin(curve.asd[curve.asd > 0])
