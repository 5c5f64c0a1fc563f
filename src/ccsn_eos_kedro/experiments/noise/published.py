"""The methods of Akhmetali et al. 2026 (arXiv:2603.27680, 2605.04896 and 2610.16130)."""

from functools import partial

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from ccsn_eos_kedro.detector.segments import RATE_HZ, Segment

#: Up to this many rows the kernel is one matrix product (0.3 GB), several times faster than
#: libsvm's own loop. Beyond it libsvm's cache keeps the memory bounded.
_MAX_KERNEL_ROWS = 6000
_MARGIN_MS = 1


def extract_published_features(
    segments: np.ndarray, segment: Segment, segment_ms: float
) -> np.ndarray:
    """Return the published methods' features of `segments`, shape (n, detectors, segment.size).

    They read the central `segment_ms`, or more if a signal could fall outside. They take the time
    series of one detector with a known bounce time, and otherwise the Fourier amplitudes.
    """
    required_ms = np.ptp(segment.window_ms) + segment.jitter_ms + 2 * _MARGIN_MS
    size = min(round(max(segment_ms, required_ms) * RATE_HZ / 1000), segment.size)
    start = (segment.size - size) // 2
    segments = segments[..., start : start + size]
    if segment.jitter_ms or segments.shape[1] > 1:
        segments = np.abs(np.fft.rfft(segments))
    return segments.reshape(len(segments), -1)


def fit_svm(features: np.ndarray, eos: np.ndarray, c: float) -> SVC:
    """Fit an RBF SVM with scikit-learn's ``gamma="scale"``."""
    gamma = 1 / (features.shape[1] * features.var())
    kernel = partial(rbf_kernel, gamma=gamma) if len(features) <= _MAX_KERNEL_ROWS else "rbf"
    return SVC(C=c, kernel=kernel, gamma=gamma).fit(features, eos)


def fit_boosted_trees(
    features: np.ndarray, values: np.ndarray, tree_count: int, seed: int
) -> BaseEstimator:
    """Fit an XGBoost regression with `tree_count` trees."""
    from xgboost import XGBRegressor

    options = {"max_depth": 5, "learning_rate": 0.1, "colsample_bytree": 0.5, "max_bin": 64}
    model = XGBRegressor(n_estimators=tree_count, n_jobs=1, random_state=seed, **options)
    return model.fit(features, values)
