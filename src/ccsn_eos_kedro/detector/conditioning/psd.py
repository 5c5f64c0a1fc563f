"""Noise PSDs, estimated from strain or derived from a curve.

Each is one-sided, and sampled at `PSD_FREQUENCY_HZ`.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, rfft, rfftfreq
from scipy.ndimage import binary_dilation, median_filter, uniform_filter1d
from scipy.signal.windows import hann

from ccsn_eos_kedro.detector.conditioning.data_quality import find_runs
from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.errors import InputError

PSD_FREQUENCY_HZ = np.arange(RATE_HZ // 2 + 1.0)

#: The width in Hz over which the continuum between spectral lines is smoothed.
_SMOOTH_HZ = 21
#: The power, over the median, that Gaussian noise exceeds with a probability of 1 in 30,000.
_OUTLIER_RATIO = 15


def find_window_starts(is_valid: np.ndarray, size: int) -> np.ndarray:
    """Return the start indices of the half-overlapping windows of `size` valid samples."""
    start_ranges = (range(first, end - size + 1, size // 2) for first, end in find_runs(is_valid))
    return np.array([start for start_range in start_ranges for start in start_range], int)


def compute_periodograms(values: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
    """Return the periodogram of the `size` samples at `RATE_HZ` from each of `starts`."""
    segments, window = sliding_window_view(values, size)[starts], hann(size, sym=False)
    return np.abs(rfft(segments * window)) ** 2 * (2 / RATE_HZ / np.sum(window**2))


def find_inliers(power: np.ndarray) -> np.ndarray:
    """Return the mask of `power` values that are not high outliers, and so contain no burst."""
    lower_quantile, median = np.quantile(power, [0.16, 0.5])
    return power <= median + 4 * (median - lower_quantile)


def average_periodograms(periodograms: np.ndarray) -> np.ndarray:
    """Return Welch's average of `periodograms`, excluding those with signals or glitches."""
    ratio = periodograms / np.median(periodograms, axis=0).clip(min=np.finfo(float).tiny)
    is_stationary = find_inliers(ratio.clip(max=_OUTLIER_RATIO).mean(axis=1))
    inliers = is_stationary[:, None] & (ratio < _OUTLIER_RATIO)
    return np.sum(periodograms * inliers, axis=0) / inliers.sum(axis=0).clip(min=1)


def smooth_psd(psd: np.ndarray, scatter: float) -> np.ndarray:
    """Smooth `psd` between its lines. `scatter` is the relative standard error of a bin."""
    continuum = estimate_continuum(psd)
    is_line = binary_dilation(psd > continuum * (1 + 3.5 * scatter))
    # A median is biased, so it is corrected by the mean of the bins that are not lines.
    ratio = uniform_filter1d(np.where(is_line, 1, psd / continuum), 5 * _SMOOTH_HZ)
    return np.where(is_line, np.maximum(psd, continuum), continuum * ratio)


def estimate_continuum(psd: np.ndarray) -> np.ndarray:
    """Return a running median, which is narrower below 45 Hz, where the PSD is steep."""
    narrow, wide = (median_filter(psd, width, mode="nearest") for width in (7, _SMOOTH_HZ))
    return np.where(PSD_FREQUENCY_HZ < 45, narrow, wide)


def convert_curve_to_psd(curve: NoiseCurve) -> np.ndarray:
    """Return the PSD of `curve` at the resolution of 1 s windows, and inf where it has no data.

    A finely resolved curve has lines so narrow that its filter would ring for many seconds.
    """
    fine_hz = rfftfreq(32 * RATE_HZ, 1 / RATE_HZ)
    gain = curve.gain(fine_hz)
    if not (has_data := gain > 0).any():
        raise InputError(f"The noise curve {curve.name} has no value below {RATE_HZ // 2} Hz.")
    psd = np.interp(fine_hz, fine_hz[has_data], gain[has_data] ** -2)
    # Only the lines are broadened, since the steep low-frequency rise would leak into the band.
    continuum = estimate_continuum(psd[::32])
    fine_continuum = np.exp(np.interp(fine_hz, PSD_FREQUENCY_HZ, np.log(continuum)))
    lines = np.where(fine_hz < _SMOOTH_HZ, 0, psd - fine_continuum)
    lags = irfft(np.abs(rfft(hann(RATE_HZ, sym=False), 32 * RATE_HZ)) ** 2)
    broadened_lines = rfft(irfft(lines) * lags / lags[0]).real[::32]
    coarse_psd = (continuum + broadened_lines).clip(min=continuum / 4)
    return np.where(has_data[::32], smooth_psd(coarse_psd, 0.1), np.inf)
