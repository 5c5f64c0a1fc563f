"""PSD variation in whitened strain: bursts, and mismatches with a named curve."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, rfftfreq
from scipy.ndimage import convolve1d, grey_opening, median_filter, minimum_filter1d
from scipy.signal.windows import hann
from scipy.special import gammaincinv

from ccsn_eos_kedro.detector.conditioning.data_quality import find_runs
from ccsn_eos_kedro.detector.conditioning.noise_estimation import Band, NoiseEstimate
from ccsn_eos_kedro.detector.conditioning.noise_level import (
    BLOCK_SAMPLES,
    shrink_ratio,
    split_blocks,
)
from ccsn_eos_kedro.detector.conditioning.psd import (
    PSD_FREQUENCY_HZ,
    compute_periodograms,
    find_inliers,
    find_window_starts,
)
from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.segments import RATE_HZ

#: The number of samples next to a veto or an end of the file that whitening corrupts.
_MARGIN_SAMPLES = 128
#: The width of the taper at each edge of the band, which shortens the edges' ringing.
_RAMP_HZ = 4
#: A block's power over the median that marks a burst.
_BURST_RATIO = 4
#: A block is excluded if a burst's ringing may add this fraction to its power.
_MAX_RINGING_FRACTION = 0.01
#: The tolerated ratio of the noise power to a named curve's, in the full band and in any sub-band,
#: beyond the scatter at this false-alarm probability.
_TOLERANCE, _SUB_BAND_TOLERANCE, _FALSE_ALARM_PROBABILITY = 1.2, 1.5, 1e-6


class Mismatch(NamedTuple):
    """A sub-band in which the noise has `ratio` times the expected power."""

    low_hz: float
    high_hz: float
    ratio: float


class PsdVariation:
    """The variation of the noise power in strain that is whitened by a trial `psd` in `band_hz`.

    Attributes
    ----------
    curve
        `psd` as a curve that rises to inf at the edges of the band.
    values, usable
        The whitened samples, and the mask of those at least `_MARGIN_SAMPLES` from a veto.
    expected_power
        The power of whitened noise at `PSD_FREQUENCY_HZ`, which is 1 inside the band.
    """

    def __init__(self, noise: NoiseEstimate, name: str, psd: np.ndarray, band_hz: Band) -> None:
        self.noise, self.psd, self.band_hz = noise, psd, band_hz
        fine_hz = np.arange(2 * RATE_HZ + 1) / 4
        edge_distance_hz = np.minimum(fine_hz - band_hz[0], band_hz[1] - fine_hz)
        ramps = np.sin(np.pi / 2 * (edge_distance_hz / _RAMP_HZ).clip(0, 1)) ** 2
        with np.errstate(divide="ignore"):
            asd = np.exp(np.interp(fine_hz, PSD_FREQUENCY_HZ, np.log(psd) / 2)) / ramps
        self.curve = NoiseCurve(name, fine_hz[1:], asd[1:])
        self.expected_power = ramps[::4] ** 2 * np.isfinite(psd)
        gain, size = self._compute_gain(2 * len(noise.spectrum) - 2), len(noise.is_valid)
        self.values = irfft(noise.spectrum * gain)[:size]
        self._noise_values = irfft(noise.off_source_spectrum * gain)[:size]
        self.usable = _trim_edges(noise.is_valid)

    def _compute_gain(self, size: int) -> np.ndarray:
        return np.sqrt(2 / RATE_HZ) * self.curve.gain(rfftfreq(size, 1 / RATE_HZ))

    @cached_property
    def power(self) -> np.ndarray:
        """The noise power in each block, relative to the expected power."""
        return np.mean(split_blocks(self._noise_values) ** 2, axis=1) / self.expected_power.mean()

    @cached_property
    def bursts(self) -> np.ndarray:
        """The power relative to the median in each block with a burst, and 0 in the others."""
        power = self.power / np.median(self.power[split_blocks(self.noise.noise_mask).any(axis=1)])
        return power * (power > _BURST_RATIO)

    @cached_property
    def is_stationary(self) -> np.ndarray:
        """The mask of blocks that are valid, off-source and free of a burst's ringing."""
        impulse = np.roll(irfft(self._compute_gain(2 * RATE_HZ)), RATE_HZ + BLOCK_SAMPLES // 2)
        energy_fractions = np.sum(split_blocks(impulse)[1:] ** 2, axis=1) / np.sum(impulse**2)
        ringing = convolve1d(self.bursts, energy_fractions, mode="constant")
        is_off_source = split_blocks(_trim_edges(self.noise.off_source)).all(axis=1)
        return is_off_source & (ringing < _MAX_RINGING_FRACTION)

    def find_transients(self) -> list[slice]:
        """Return the slices of samples with a filter's transient at an edge of the data."""
        median_power = (
            np.median(self.power[self.is_stationary]) if self.is_stationary.any() else np.inf
        )
        usable = np.append(self.usable, False)
        transients = []
        for first, end in find_runs(self.power > 2 * median_power):
            span = slice(max(first - 1, 0) * BLOCK_SAMPLES, (end + 2) * BLOCK_SAMPLES)
            at_edge = self.bursts[first:end].any() and not usable[span].all()
            if at_edge and not self.noise.on_source[span].any():
                transients.append(span)
        return transients

    def find_mismatches(self) -> list[Mismatch]:
        """Return the sub-bands where the noise differs from the curve, the largest error first."""
        step_hz = 4
        values, mask = self._noise_values, self.is_stationary.repeat(BLOCK_SAMPLES)
        if self.noise.can_estimate and self.noise.lacks_off_source:
            # A signal may now bias the comparison, which at worst rejects the named curve.
            values, mask = self.values, self.usable
        starts = find_window_starts(mask, RATE_HZ // step_hz)
        if not len(starts):
            # With so little off-source noise, only a gross error in its power is detectable.
            power = self.power[split_blocks(self.noise.noise_mask).mean(axis=1) > 0.9]
            is_mismatched = (
                power.min() > 2 + _MAX_RINGING_FRACTION * power.mean() or np.median(power) < 0.5
            )
            return [Mismatch(*self.band_hz, np.median(power))] if is_mismatched else []
        # A curve's lines are wider than the true ones, so the noise next to them may be lower.
        psd = self.psd.clip(max=np.finfo(float).max)
        power_bounds = self.expected_power, self.expected_power * grey_opening(psd, 41) / psd
        max_power, min_power = (
            convolve1d(bound, hann(15) / hann(15).sum())[::step_hz] for bound in power_bounds
        )
        low, high = (round(edge_hz / step_hz) for edge_hz in self.band_hz)
        # Each narrow sub-band is 40% as wide as its frequency, and from 8 to 200 Hz wide.
        edges = [low + 1]
        while (edge := edges[-1] + np.clip(round(0.4 * edges[-1]), 2, 50)) < high - 10:
            edges.append(edge)
        # Narrow sub-bands detect a line, and wide ones detect a smaller error.
        wide_edges = [edge for edge in edges if edge > 80 / step_hz][::3]
        sub_bands = [
            (*sub_band, _SUB_BAND_TOLERANCE)
            for boundaries in (edges, wide_edges)
            for sub_band in pairwise([*boundaries, high])
        ]
        periodograms, mismatches = compute_periodograms(values, starts, RATE_HZ // step_hz), []
        for first, end, tolerance in [*sub_bands, (low, high, _TOLERANCE)]:
            power = periodograms[:, first:end].sum(axis=1) * RATE_HZ / 2
            power = power[find_inliers(power)] if len(power) > 4 else power
            # Neighbouring windows and bins are correlated: about 2.5 make one independent sample.
            bins = np.array([min_power[first:end].sum(), max_power[first:end].sum()])
            counts = np.maximum(len(power) * bins / 2.5, 1)
            quantiles = [_FALSE_ALARM_PROBABILITY, 1 - _FALSE_ALARM_PROBABILITY]
            limits = bins * gammaincinv(counts, quantiles) / counts
            if bins[1] > 1 and not limits[0] / tolerance <= power.mean() <= limits[1] * tolerance:
                ratio = power.mean() / bins[1]
                mismatches.append(Mismatch(step_hz * int(first), step_hz * int(end), ratio))
        return sorted(mismatches, key=lambda sub_band: -abs(np.log(sub_band.ratio)))

    def estimate_scale(self, level: np.ndarray) -> float:
        """Return the off-source noise's amplitude, relative to each block's expected `level`."""
        if not self.is_stationary.any():
            return 1
        error = np.sqrt(2 / (BLOCK_SAMPLES * self.expected_power.mean()))
        power = (self.power / level**2)[self.is_stationary]
        # Clip the power, so that a weak glitch in one block does not count.
        power = np.minimum(power, median_filter(power, 9) * (1 + 3 * error))
        return float(np.sqrt(shrink_ratio(power.mean(), error / np.sqrt(len(power)))))


def _trim_edges(is_valid: np.ndarray) -> np.ndarray:
    return minimum_filter1d(is_valid, 2 * _MARGIN_SAMPLES + 1, mode="constant")
