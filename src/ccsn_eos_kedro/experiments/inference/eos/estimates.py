"""Estimates of physical parameters, with calibrated intervals and matching samples."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ccsn_eos_kedro.experiments.calibration import CREDIBILITY
from ccsn_eos_kedro.experiments.inference.eos.likelihood import SNR_LEVELS

#: The half width of a Gaussian's 90% interval, in standard deviations.
_Z_SCORE = ndtri((1 + CREDIBILITY) / 2)
#: The median, and the ends of the 90% interval.
PERCENTILES = (50, 50 - 50 * CREDIBILITY, 50 + 50 * CREDIBILITY)
ESTIMATE_COLUMNS = ["estimate", "low", "high"]


def mix_moments(moments: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and standard deviation, from two `moments`: (2, n, EOS, quantities)."""
    mean, mean_square = np.einsum("mneq,ne->mnq", moments, probabilities)
    return mean, np.sqrt(np.maximum(mean_square - mean**2, 0))


class IntervalCalibration(NamedTuple):
    """The map from a posterior standard deviation to a 90% interval, by SNR level and quantity.

    At high SNR the posterior collapses onto one training waveform, whose value only approximates
    the truth. So the `median_error` of held-out waveforms is added in quadrature, and the sum is
    multiplied by the `scale` that gives their intervals 90% coverage.
    """

    median_error: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, errors: np.ndarray, std: np.ndarray, level: np.ndarray) -> Self:
        """Fit to the absolute `errors` of held-out waveforms, shape (n, quantities)."""
        median_error = _compute_level_quantiles(errors, level, 0.5) + np.finfo(float).eps
        relative_errors = errors / np.hypot(std, median_error[level])
        return cls(median_error, _compute_level_quantiles(relative_errors, level, CREDIBILITY))

    def compute_half_widths(self, std: np.ndarray, level: np.ndarray) -> np.ndarray:
        """Return the intervals' half widths, which are at least those of the raw posterior."""
        calibrated = self.scale[level] * np.hypot(std, self.median_error[level])
        return np.maximum(calibrated, _Z_SCORE * std)


def match_intervals(
    samples: np.ndarray, intervals: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Spread and shift `samples`, shape (n, quantities), so that their 90% `intervals` are these.

    `intervals` has two rows, and may extend beyond the catalogue's range. A quantity whose samples
    and interval are not negative stays so.
    """
    minima = np.where(np.minimum(samples.min(axis=0), intervals[0]) >= 0, 0, -np.inf)
    widths, sample_widths = np.ptp([intervals, np.percentile(samples, PERCENTILES[1:], 0)], axis=1)
    scatter = np.sqrt((widths**2 - sample_widths**2).clip(0)) / (2 * _Z_SCORE)
    samples = samples + scatter * rng.standard_normal(samples.shape)
    low, high = np.percentile(samples, PERCENTILES[1:], axis=0)
    scales = widths / np.maximum(high - low, np.finfo(float).tiny)
    return (intervals[0] + scales * (samples - low)).clip(minima)


def summarise_samples(samples: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each column of `samples`: its median, and the ends of its 90% interval."""
    percentiles = np.percentile(samples.to_numpy(float), PERCENTILES, axis=0)
    return pd.DataFrame(percentiles.T, samples.columns, ESTIMATE_COLUMNS)


def _compute_level_quantiles(values: np.ndarray, level: np.ndarray, quantile: float) -> np.ndarray:
    """Return each column's `quantile` at each SNR level, or at the nearest level that has rows."""
    levels = np.unique(level)
    quantiles = np.array(
        [np.quantile(values[level == index], quantile, axis=0) for index in levels]
    )
    return quantiles[np.abs(np.arange(len(SNR_LEVELS))[:, None] - levels).argmin(axis=1)]
