"""Probability calibration: temperature scaling, and 90% credible sets."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

#: The probability that a credible set or interval contains the true value.
CREDIBILITY = 0.9


def fit_temperature(
    scores: np.ndarray,
    targets: np.ndarray,
    bounds: tuple[float, float],
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Return the temperatures T that minimise the log loss of softmax(scores / T).

    This is the temperature scaling of Guo et al. 2017 (arXiv:1706.04599).

    Parameters
    ----------
    scores, targets
        Each held-out row's class scores and target weights, shape (n, classes).
    bounds
        The minimum and maximum temperature.
    weights
        Shape (n, m), to fit m temperatures. A row's ln T is then the weighted sum of their
        logarithms. With None there is one temperature for all rows.
    """
    row_weights = np.ones((len(scores), 1)) if weights is None else weights
    target_sums = targets.sum(axis=1, keepdims=True)

    def compute_loss_and_gradient(log_temperatures: np.ndarray) -> tuple[float, np.ndarray]:
        logits = scores / np.exp(row_weights @ log_temperatures)[:, None]
        log_probability = log_softmax(logits, axis=1)
        row_gradients = np.vecdot(targets - target_sums * np.exp(log_probability), logits)
        return -np.sum(targets * log_probability), row_gradients @ row_weights

    log_bounds = np.tile(np.log(bounds), (row_weights.shape[1], 1))
    initial = log_bounds.mean(axis=1)
    return np.exp(minimize(compute_loss_and_gradient, initial, jac=True, bounds=log_bounds).x)


def compute_credible_sets(probabilities: np.ndarray) -> np.ndarray:
    """Return a mask of the smallest set of classes in each row whose sum reaches `CREDIBILITY`.

    >>> compute_credible_sets(np.array([[0.15, 0.05, 0.8], [0.02, 0.95, 0.03]]))
    array([[ True, False,  True],
           [False,  True, False]])
    """
    order = np.argsort(-probabilities, axis=1, kind="stable")
    descending = np.take_along_axis(probabilities, order, axis=1)
    in_set = descending.cumsum(axis=1) - descending < CREDIBILITY
    return np.take_along_axis(in_set, np.argsort(order, axis=1), axis=1)
