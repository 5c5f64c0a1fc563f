"""Tracking of the noise level in whitened strain, the same way on-source and off-source.

A change of level raises every frequency by one factor. A supernova raises a few frequencies, and a
glitch lasts a fraction of a second. So the level is a low quantile over sub-bands, and then a
running median over time. Blocks whose spectrum is not flat are skipped, and the level is corrected
only where it differs significantly from the median of all the data.
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import rfft, rfftfreq
from scipy.ndimage import binary_dilation, median_filter

from ccsn_eos_kedro.detector.conditioning.data_quality import find_runs
from ccsn_eos_kedro.detector.segments import RATE_HZ

#: The block length of power measurements.
BLOCK_SAMPLES = 256
#: The number of sub-bands, and the rank in increasing power of the one that measures the level.
_SUB_BAND_COUNT, _LEVEL_RANK = 8, 2
#: The lengths in blocks of the running medians, 1 s and then 8 s for the smaller, slower changes.
_WINDOW_BLOCKS = (17, 129)
#: The number of standard errors from which a change is corrected.
_THRESHOLD_SIGMAS = 3
#: A block is skipped, with its neighbours, if its mean power over that quantile is this many
#: times the usual. It then holds a signal, a glitch or their ringing.
_MAX_SPECTRAL_RATIO = 1.5
#: A smaller relative change of the amplitude is corrected, but not listed.
_MIN_LISTED_CHANGE = 0.1


class LevelChange(NamedTuple):
    """A span in which the noise's amplitude reaches `ratio` times its median."""

    start_s: float
    end_s: float
    ratio: float


def find_level_changes(level: np.ndarray, start_s: float) -> tuple[LevelChange, ...]:
    """List the spans in which each block's amplitude `level` differs from its median."""
    block_s, ratios, changes = BLOCK_SAMPLES / RATE_HZ, level / np.median(level), []
    deviations = np.abs(np.log(ratios))
    for first, end in find_runs(deviations > _MIN_LISTED_CHANGE / 2).tolist():
        if deviations[peak := first + deviations[first:end].argmax()] > _MIN_LISTED_CHANGE:
            span_s = start_s + first * block_s, start_s + end * block_s
            changes.append(LevelChange(*span_s, float(ratios[peak])))
    return tuple(changes)


def estimate_level(
    values: np.ndarray, usable: np.ndarray, band_hz: tuple[float, float]
) -> np.ndarray:
    """Return the noise amplitude in each block of whitened `values`, relative to the median."""
    is_usable = split_blocks(usable).all(axis=1)
    if is_usable.sum() < 2 * _WINDOW_BLOCKS[0]:
        return np.ones(len(is_usable))
    frequency_hz = rfftfreq(BLOCK_SAMPLES, 1 / RATE_HZ)
    bins = np.flatnonzero((band_hz[0] < frequency_hz) & (frequency_hz < band_hz[1]))
    periodograms = np.abs(rfft(split_blocks(values)[is_usable].astype(np.float32))) ** 2
    sub_bands = np.array_split(bins, _SUB_BAND_COUNT)
    power = np.column_stack([periodograms[:, sub_band].sum(axis=1) for sub_band in sub_bands])
    power /= np.median(power, axis=0)
    low = np.sort(power, axis=1)[:, _LEVEL_RANK]
    flatness = power.mean(axis=1) / low
    is_flat = ~binary_dilation(flatness > _MAX_SPECTRAL_RATIO * np.median(flatness))
    low, blocks = low[is_flat], np.flatnonzero(is_usable)[is_flat]
    if not len(blocks):
        return np.ones(len(is_usable))

    # The standard errors of that quantile and of a median are about 1.25 times a mean's.
    error, level = 1.25**2 / np.sqrt(len(bins)), np.ones(len(low))
    for length in _WINDOW_BLOCKS:
        ratio = median_filter(low / level / np.median(low / level), length, mode="mirror")
        level *= shrink_ratio(ratio, error / np.sqrt(min(length, len(low))))
    return np.interp(np.arange(len(is_usable)), blocks, np.sqrt(level))


def shrink_ratio(ratio: np.ndarray, error: float) -> np.ndarray:
    """Shrink `ratio` towards 1 by its standard `error`, with Breiman's non-negative garrote."""
    threshold = (_THRESHOLD_SIGMAS * error) ** 2
    return 1 + (ratio - 1) * (1 - threshold / np.maximum((ratio - 1) ** 2, threshold))


def split_blocks(samples: np.ndarray) -> np.ndarray:
    """Reshape `samples` to whole blocks, shape (blocks, `BLOCK_SAMPLES`)."""
    return samples[: len(samples) // BLOCK_SAMPLES * BLOCK_SAMPLES].reshape(-1, BLOCK_SAMPLES)
