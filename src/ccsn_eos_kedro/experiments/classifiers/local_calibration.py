"""Local calibration: a probability is limited to what similar held-out waveforms support.

A model may be reliable for slow rotators and confidently wrong for fast ones. One temperature for
all waveforms cannot express that. The arithmetic here is part of the file format, and must never
change.
"""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from ccsn_eos_kedro.experiments.classifiers.validation import FiniteArray, require, validate_shape
from ccsn_eos_kedro.options import Options

#: The minimum weight of a model's own probabilities, which preserves their order.
_MIN_MODEL_WEIGHT = 1e-3


class LocalCalibration(Options):
    """The held-out waveforms that all models of a file share. The field names are keys in it.

    Each model has its own `counts` of shape (2, reference_count, threshold_count): its answers for
    each reference whose highest probability reached each threshold, and the correct ones among
    them. They are divided by the number of tests of the reference, so that it has a weight of 1.

    Attributes
    ----------
    references
        The waveforms' feature rows, shape (reference_count, width).
    thresholds
        Increasing probabilities, of which the first is 0.
    neighbour_count
        The number of nearest references whose answers set a limit.
    prior_weight
        The weight of the prior on their accuracy, as a number of waveforms.
    """

    references: FiniteArray
    thresholds: FiniteArray
    neighbour_count: PositiveInt
    prior_weight: PositiveFloat

    def compute_limits(
        self, rows: np.ndarray, counts: np.ndarray, is_excluded: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the highest probability that each row's neighbours support, shape (row_count, 1).

        The limit is maxₜ min(t, aₜ) over the `thresholds` t, where aₜ is the accuracy of the
        neighbours' answers that claimed a probability of at least t. That accuracy is a posterior
        mean under a beta prior, whose mean is the lower of the accuracies of all answers nearby
        and overall. So the limit exceeds that only as far as confident answers nearby were right.

        `is_excluded`, of shape (row_count, reference_count), masks the references to ignore.
        """
        answer_counts, correct_counts = self._find_neighbours(rows, is_excluded) @ counts
        local_accuracy = correct_counts[:, :1] / np.maximum(answer_counts[:, :1], 1)
        total_answers, total_correct = counts[:, :, 0].sum(axis=1)
        overall_accuracy = (total_correct + 1) / (total_answers + 2)  # Laplace's rule, so below 1.
        prior_counts = self.prior_weight * np.minimum(local_accuracy, overall_accuracy)
        accuracies = (correct_counts + prior_counts) / (answer_counts + self.prior_weight)
        return np.minimum(accuracies, self.thresholds).max(axis=1, keepdims=True)

    def check(self, width: int, counts: np.ndarray | None) -> int:
        """Validate the row `width` and a model's `counts`. Return the operations per row."""
        reference_count, _ = validate_shape(self.references, None, width)
        (threshold_count,) = validate_shape(self.thresholds, None)
        require(
            self.thresholds[0] == 0 and (np.diff(self.thresholds, append=1) > 0).all(),
            "the calibration's thresholds must increase from 0 to below 1",
        )
        if counts is None:
            raise ValueError("a model has no held_out_counts for its calibration")
        validate_shape(counts, 2, reference_count, threshold_count)
        require(
            (counts[1] >= 0) & (counts[1] <= counts[0]) & (counts[0] <= 1),
            "held_out_counts must satisfy 0 <= correct <= answers <= 1",
        )
        return self.references.size + counts.size

    def _find_neighbours(self, rows: np.ndarray, is_excluded: np.ndarray | None) -> np.ndarray:
        """Return the mask of each row's nearest references, including any ties."""
        # These are the squared distances, up to a constant in each row.
        distances = np.vecdot(self.references, self.references) - 2 * rows @ self.references.T
        if is_excluded is not None:
            distances[is_excluded] = np.inf
        rank = min(self.neighbour_count, len(self.references)) - 1
        radii = np.partition(distances, rank, axis=1)[:, [rank]]
        return (distances <= radii) & np.isfinite(distances)


def limit_probabilities(probabilities: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Mix each row with the uniform distribution, just enough that no class exceeds its limit.

    `limits` has shape (row_count, 1). The order of the classes never changes, so a limit at or
    below chance gives a row that is almost uniform.

    >>> limit_probabilities(np.array([[1.0, 0, 0], [0.6, 0.3, 0.1]]), np.array([[0.8], [0.8]]))
    array([[0.8, 0.1, 0.1],
           [0.6, 0.3, 0.1]])
    """
    chance = 1 / probabilities.shape[1]
    excess = np.maximum(probabilities.max(axis=1, keepdims=True) - chance, np.finfo(float).eps)
    weights = np.clip((limits - chance) / excess, _MIN_MODEL_WEIGHT, 1)
    return weights * probabilities + (1 - weights) * chance
