"""Warps, gains and offsets of waveforms, and their derivatives."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

#: The search grid of `estimate_clock_rate`: 0.78 to 1.28, in steps of 0.5%.
_CANDIDATE_RATES = np.exp(np.linspace(-0.25, 0.25, 101))


class Splines:
    """Cubic splines of n waveforms on one time grid, which can be evaluated at per-row times."""

    def __init__(self, times_ms: np.ndarray, values: np.ndarray) -> None:
        self._knots = times_ms
        self._coefficients = CubicSpline(times_ms, values, axis=1).c

    def evaluate(self, times_ms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return values and slopes at `times_ms` (m,) or (n, m), with constant extrapolation."""
        clipped_ms = np.clip(times_ms, self._knots[0], self._knots[-1])
        intervals = np.searchsorted(self._knots[1:-1], clipped_ms, side="right")
        rows = np.arange(self._coefficients.shape[2])[:, None]
        a, b, c, d = self._coefficients[:, intervals, rows]
        x = clipped_ms - self._knots[intervals]
        values, slopes = ((a * x + b) * x + c) * x + d, (3 * a * x + 2 * b) * x + c
        return values, slopes * (clipped_ms == times_ms)


def resample(times_ms: np.ndarray, values: np.ndarray, new_times_ms: np.ndarray) -> np.ndarray:
    """Evaluate the `Splines` of `values` (n, m) at `new_times_ms` (k,), in one matrix product."""
    return values @ Splines(times_ms, np.eye(len(times_ms))).evaluate(new_times_ms)[0]


def estimate_clock_rate(times_ms: np.ndarray, grep: np.ndarray, gr: np.ndarray) -> float:
    """Return the r for which the mean GREP waveform at r·t is closest to the mean GR one at t.

    >>> t = np.linspace(-2, 6, 81)
    >>> round(estimate_clock_rate(t, np.sinc([t]), np.sinc([0.9 * t])), 2)
    0.9
    """
    grep_mean = Splines(times_ms, grep.mean(0, keepdims=True))
    stretched, _ = grep_mean.evaluate(_CANDIDATE_RATES[:, None] * times_ms)
    return float(_CANDIDATE_RATES[((stretched - gr.mean(0)) ** 2).sum(1).argmin()])


def build_gaussian_basis(window_ms: np.ndarray, size: int, times_ms: np.ndarray) -> np.ndarray:
    """Return `size` Gaussians, evenly spaced over `window_ms`, at `times_ms` (k,): (k, size).

    Their sum with N(0, 1) weights has a mean variance of 1 in the window, and decays outside it.
    """
    centres, width = np.linspace(window_ms[0], window_ms[-1], size, retstep=True)
    window_basis, basis = (
        np.exp(-0.5 * ((grid[:, None] - centres) / width) ** 2) for grid in (window_ms, times_ms)
    )
    return basis / np.sqrt((window_basis**2).sum(1).mean())


class MapBasis(NamedTuple):
    """The maps of n waveforms. Each basis has shape (n, m, terms), with N(0, 1) coefficients."""

    times_ms: np.ndarray
    splines: Splines
    warp: np.ndarray
    gain: np.ndarray
    offset: np.ndarray

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.warp.shape[2] + self.gain.shape[2] + self.offset.shape[2]

    def split_coefficients(self, coef: np.ndarray) -> list[np.ndarray]:
        """Return views of the warp's, the gain's and the offset's coefficients."""
        return np.split(coef, np.cumsum([self.warp.shape[2], self.gain.shape[2]]))

    def pad_coefficients(self, sub_basis: MapBasis, coef: np.ndarray) -> np.ndarray:
        """Zero-pad the `coef` of `sub_basis`, so that they give the same map in this basis."""
        padded = np.zeros(self.size)
        blocks = self.split_coefficients(padded), sub_basis.split_coefficients(coef)
        for target, source in zip(*blocks, strict=True):
            target[: len(source)] = source
        return padded

    def apply(self, rate: float, coef: np.ndarray) -> np.ndarray:
        """Return the mapped waveforms, shape (n, m)."""
        return self._apply_with_derivatives(rate, coef)[0]

    def linearise(self, rate: float, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mapped waveforms (n, m) and their Jacobian by `coef` (n, m, size)."""
        mapped, d_warp, d_gain = self._apply_with_derivatives(rate, coef)
        blocks = [d_warp[..., None] * self.warp, d_gain[..., None] * self.gain, self.offset]
        return mapped, np.dstack(blocks)

    def evaluate(self, rate: float, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return ``rate·t + warp(t)``, ``1 + gain(t)`` and ``offset(t)``, each of shape (n, m)."""
        warp, gain, offset = self.split_coefficients(coef)
        return rate * self.times_ms + self.warp @ warp, 1 + self.gain @ gain, self.offset @ offset

    def _apply_with_derivatives(self, rate: float, coef: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the mapped waveforms, and their derivatives by the warp and by the gain."""
        warped_ms, factor, offset = self.evaluate(rate, coef)
        values, slopes = self.splines.evaluate(warped_ms)
        return factor * values + offset, factor * slopes, values
