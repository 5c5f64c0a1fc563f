"""The prior on a waveform's shape: one Gaussian around each training waveform."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ccsn_eos_kedro.experiments.inference import hyperparameters


def fit_local_gaussians(
    shapes: np.ndarray, labels: np.ndarray, neighbours: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the means (n, d) and covariances (n, d, d) for n shapes, two or more of each label.

    A new waveform should differ from a training waveform as that differs from its `neighbours` of
    the same EOS. Such a covariance has low rank. Rotation changes the waveforms of every EOS in
    much the same way, so it is pooled over twice as many nearby shapes of any EOS.
    """
    count, size = shapes.shape
    means, local_covariances = shapes.copy(), np.empty((count, size, size))
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        nearest = _find_neighbours(shapes[rows], neighbours + 1)[:, 1:]
        differences = shapes[rows[nearest]] - shapes[rows, None]
        means[rows] += hyperparameters.MEAN_SHRINKAGE * differences.mean(axis=1)
        local_covariances[rows] = differences.mT @ differences / (2 * differences.shape[1])

    pools = _find_neighbours(shapes, 2 * neighbours)
    row_starts = np.arange(count + 1) * pools.shape[1]
    averaging = csr_array((np.full(pools.size, 1 / pools.shape[1]), pools.ravel(), row_starts))
    pooled = (averaging @ local_covariances.reshape(count, -1)).reshape(local_covariances.shape)

    mean_covariance = local_covariances.mean(axis=0)
    total_variances = np.trace(pooled, axis1=1, axis2=2)[:, None, None]
    catalogue_weight, isotropic_weight = hyperparameters.COVARIANCE_INFLATION
    mean_variance = max(np.trace(mean_covariance), np.finfo(float).tiny)
    inflation = catalogue_weight * mean_covariance / mean_variance
    inflation += isotropic_weight * np.eye(size) / size
    return means, pooled + total_variances * inflation


def _find_neighbours(points: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of each point's `count` nearest points, starting with itself."""
    return KDTree(points).query(points, k=range(1, 1 + min(count, len(points))))[1]
