"""Numerical helpers that the stages of the analysis share."""

import numpy as np


def log_sum_exp(log_values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Return ln Σ exp(log_values). SciPy's ``logsumexp`` would dominate the analysis's run time."""
    peak = log_values.max(axis=axis, keepdims=True)
    terms = np.exp(np.maximum(log_values - peak, -60))  # Subnormal numbers are slow.
    return np.log(terms.sum(axis=axis)) + peak.squeeze(axis)


def log_mean_exp(log_values: np.ndarray, axis: int = -1) -> np.ndarray:
    """Return the logarithm of the mean of exp(log_values) along `axis`."""
    return log_sum_exp(log_values, axis) - np.log(log_values.shape[axis])


def normalise_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` to unit norm along the last axis."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def select_farthest_points(vectors: np.ndarray, count: int) -> np.ndarray:
    """Select up to `count` unit `vectors`, each with the least overlap with those before it."""
    indices, overlaps = [0], np.abs(vectors @ vectors[0])
    while len(indices) < min(count, len(vectors)):
        indices.append(int(overlaps.argmin()))
        overlaps = np.maximum(overlaps, np.abs(vectors @ vectors[indices[-1]]))
    return vectors[indices]
