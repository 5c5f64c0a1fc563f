"""Registration of mapped GREP waveforms to GR ones, by point-to-plane ICP."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ccsn_eos_kedro.models.correction.maps import MapBasis

#: The effective number of independent measurements in one waveform's residual, against the priors.
_EFFECTIVE_MEASUREMENTS = 2.5
#: The ridge penalty on the neighbours' weights, as a fraction of the neighbours' variance.
_RIDGE = 0.003
#: The total number of samples in one batch of waveforms, which bounds the memory.
_MAX_BATCH_SAMPLES = 120_000
_MIN_BATCH_SIZE = 300
#: The median of the χ² distribution with one degree of freedom.
_CHI2_MEDIAN = 0.455
EPSILON = 1e-12


def get_batch_size(sample_count: int) -> int:
    """Return the number of waveforms of `sample_count` samples in one batch.

    >>> get_batch_size(81)
    1481
    """
    return max(_MAX_BATCH_SAMPLES // sample_count, _MIN_BATCH_SIZE)


class Match(NamedTuple):
    """For each GR waveform, the closest affine combination of k mapped GREP waveforms."""

    rows: np.ndarray  # (n_gr, k): the indices of the GREP waveforms
    weights: np.ndarray  # (n_gr, k): their weights, which sum to 1
    plane: np.ndarray  # (n_gr, k, m): the combination explains |plane @ r|² of a residual's |r|²
    residual: np.ndarray  # (n_gr, m): from the neighbours' mean
    cost: np.ndarray  # (n_gr,): the squared residual that is not explained


class Matcher(NamedTuple):
    """The GR waveforms, and the settings for matching mapped GREP waveforms to them.

    With `leave_one_out`, `gr` holds the mapped waveforms themselves, and none may match itself.
    """

    gr: np.ndarray
    gr_labels: np.ndarray | None
    grep_labels: np.ndarray
    neighbours: int
    leave_one_out: bool = False

    def register(
        self, basis: MapBasis, rate: float, coef: np.ndarray, iterations: int
    ) -> tuple[np.ndarray, Match]:
        """Update `coef` by `iterations` Gauss-Newton steps, and return it with its match."""
        for _ in range(iterations):
            mapped, derivatives = basis.linearise(rate, coef)
            match = self.match(mapped)
            mixing = csr_array(
                (
                    match.weights.ravel(),
                    (np.indices(match.rows.shape)[0].ravel(), match.rows.ravel()),
                ),
                shape=(len(self.gr), len(mapped)),
            )
            jacobian = (mixing @ derivatives.reshape(len(mapped), -1)).reshape(*self.gr.shape, -1)
            # Student-t weights, with the median cost as their scale.
            weights = 2 * _EFFECTIVE_MEASUREMENTS / (match.cost + np.median(match.cost))
            system = np.dstack([jacobian, match.residual])
            system *= np.sqrt(weights)[:, None, None]
            normal = _compute_gram_matrix(system) - _compute_gram_matrix(match.plane @ system)
            coef = coef + np.linalg.solve(
                normal[:-1, :-1] + np.eye(len(coef)), normal[:-1, -1] - coef
            )
        return coef, self.match(basis.apply(rate, coef))

    def match(self, mapped: np.ndarray) -> Match:
        """Match each GR waveform within its labelled EOS, or else the EOS with the lowest cost."""
        classes, matches = self._match_each_class(mapped)
        class_indices = np.argmin([match.cost for match in matches], axis=0)
        if self.gr_labels is not None:
            is_labelled = np.isin(self.gr_labels, classes)
            class_indices[is_labelled] = np.searchsorted(classes, self.gr_labels[is_labelled])
        rows = np.arange(len(self.gr))
        fields = zip(*matches, strict=True)
        return Match(*(np.stack(field)[class_indices, rows] for field in fields))

    def compute_squared_errors(self, mapped: np.ndarray, times_ms: np.ndarray) -> np.ndarray:
        """Return robust estimates of the matches' squared relative errors in clock and in shape."""
        match = self.match(mapped)
        rate_derivative = times_ms * np.gradient(self.gr, times_ms, axis=1)
        system = np.dstack([rate_derivative, match.residual])
        explained = match.plane @ system
        normal = system.mT @ system - explained.mT @ explained
        clock_errors = normal[:, 0, 1] / (normal[:, 0, 0] + EPSILON)
        squared_shape_errors = match.cost / ((self.gr**2).sum(axis=1) + EPSILON)
        # Medians, since a few runs are mostly convection, which no map can match.
        return np.median([clock_errors**2 / _CHI2_MEDIAN, squared_shape_errors], axis=1)

    def _match_each_class(self, mapped: np.ndarray) -> tuple[np.ndarray, list[Match]]:
        classes, counts = np.unique(self.grep_labels, return_counts=True)
        k = min(self.neighbours, max(int(counts.min()) - self.leave_one_out, 1))
        rows_by_class = (np.flatnonzero(self.grep_labels == eos) for eos in classes)
        return classes, [self._match_neighbours(mapped, rows, k) for rows in rows_by_class]

    def _match_neighbours(self, mapped: np.ndarray, candidates: np.ndarray, k: int) -> Match:
        # Squared distances, less a constant for each GR waveform. A fit calls this hundreds of
        # times, and scikit-learn's input validation would take longer than the search.
        distances = self.gr @ (-2 * mapped[candidates]).T + (mapped[candidates] ** 2).sum(1)
        if self.leave_one_out:
            distances[candidates, np.arange(len(candidates))] = np.inf
        rows = candidates[distances.argpartition(k - 1)[:, :k]]
        centres = mapped[rows].mean(1)
        deviations, residual = mapped[rows] - centres[:, None], self.gr - centres
        ridge = _RIDGE * (deviations**2).sum(2).mean(1) + EPSILON
        gram = deviations @ deviations.mT + ridge[:, None, None] * np.eye(k)
        whitening = np.linalg.inv(np.linalg.cholesky(gram))
        plane = whitening @ deviations
        projection = plane @ residual[..., None]
        weights = (whitening.mT @ projection)[..., 0] + 1 / k
        cost = (residual**2).sum(1) - (projection**2).sum((1, 2))
        return Match(rows, weights, plane, residual, np.maximum(cost, EPSILON))


def _compute_gram_matrix(stack: np.ndarray) -> np.ndarray:
    columns = stack.reshape(-1, stack.shape[-1])
    return columns.T @ columns
