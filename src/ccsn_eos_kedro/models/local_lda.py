"""A linear discriminant that is fitted locally around each query waveform."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.models.discriminant import Discriminant
from ccsn_eos_kedro.models.validation import validate_integers

#: The width of the prior on the exponents' sum, which bounds the model's confidence.
_SUM_PRIOR_SCALE = 10


@dataclass(eq=False, repr=False, kw_only=True)
class LocalLDA(ClassifierMixin, BaseEstimator):
    """A local linear discriminant, which separates classes transverse to the rotation curve.

    Around a waveform x, the training rows are weighted by exp(-d² / (width · median d²)). They give
    each class a mean μ, and all classes one covariance C of the residuals, so that x is at
    D² = (x - μ)ᵀ (C + ridge · tr C)⁻¹ (x - μ) from the class. The probability of the class is
    proportional to its number of rows times the product of (D²)^-w over every width and ridge.

    Fitting chooses the exponents w ≥ 0: they maximise the likelihood of training rows that are left
    out in turn, under a normal prior that shrinks them towards their mean. That both selects the
    hyperparameters and calibrates the probabilities.

    Parameters
    ----------
    widths, ridges
        The candidate kernel widths and ridge strengths.
    global_share
        The weight in C that is spread evenly over all neighbours, where the local weights sum to 1.
    components
        The number of principal components to keep.
    neighbours
        The number of nearest rows to use from each class.
    tuning_rows
        The maximum number of training rows to leave out in turn.

    Attributes
    ----------
    weights_
        The exponents, of shape (n_widths, n_ridges).

    Examples
    --------
    Two classes lie close together along one curve:

    >>> t = np.linspace(0, 3, 60)
    >>> X = np.c_[t, np.sin(3 * t) + 0.1 * (np.arange(60) % 2)]
    >>> sizes = {"components": 2, "neighbours": 30, "tuning_rows": 60}
    >>> model = LocalLDA(widths=[0.003, 1], ridges=[1e-5], global_share=0, **sizes)
    >>> model.fit(X, ["soft", "stiff"] * 30).predict([[1, np.sin(3)], [1, np.sin(3) + 0.1]])
    array(['soft', 'stiff'], dtype='<U5')
    """

    widths: Sequence[float]
    ridges: Sequence[float]
    global_share: float
    components: int
    neighbours: int
    tuning_rows: int

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to `X` of shape (n_samples, n_features). Equal `groups` are left out together."""
        validate_integers(self, components=1, neighbours=1, tuning_rows=1)
        widths, ridges = (np.ravel(values).astype(float) for values in (self.widths, self.ridges))
        if not (min(widths, default=0) > 0 < min(ridges, default=0) and self.global_share >= 0):
            raise InputError(
                "LocalLDA: widths and ridges must be above 0, and global_share at least 0, not "
                f"widths={self.widths!r}, ridges={self.ridges!r}, "
                f"global_share={self.global_share!r}."
            )
        rows, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        check_consistent_length(y, groups)
        self.classes_, labels, counts = np.unique(y, return_inverse=True, return_counts=True)

        self.mean_ = rows.mean(axis=0)
        self.axes_ = np.linalg.svd(rows - self.mean_, full_matrices=False).Vh[: self.components].T
        order = labels.argsort(kind="stable")
        untuned = Discriminant(
            (rows[order] - self.mean_) @ self.axes_,
            counts,
            self.neighbours,
            self.global_share,
            widths,
            ridges,
            weights=np.full((len(widths), len(ridges)), 1 / (len(widths) * len(ridges))),
        )
        groups = order if groups is None else np.asarray(groups)[order]
        self.weights_ = self._fit_exponents(untuned, labels[order], groups)
        self.discriminant_ = replace(untuned, weights=self.weights_)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class, of shape (n_samples, n_classes)."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=float, reset=False)
        return softmax(self.discriminant_((rows - self.mean_) @ self.axes_), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable label of each row."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def _fit_exponents(
        self, model: Discriminant, labels: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Return the exponents that maximise the leave-one-group-out posterior."""
        held_out = np.unique(np.linspace(0, len(labels) - 1, self.tuning_rows).round().astype(int))
        excluded = groups[held_out, None] == groups
        remaining_counts = np.add.reduceat(~excluded, model.counts.cumsum() - model.counts, axis=1)
        has_every_class = (remaining_counts > 0).all(axis=1)
        if not has_every_class.any():
            return model.weights
        held_out, excluded = held_out[has_every_class], excluded[has_every_class]
        similarities = model.compute_similarities(model.rows[held_out], excluded)
        similarities = similarities.reshape(-1, len(held_out), len(model.counts))
        one_hot = labels[held_out, None] == np.arange(len(model.counts))
        exponent_count = len(similarities)
        precision = np.eye(exponent_count) - 1 / exponent_count + 1 / _SUM_PRIOR_SCALE**2

        def compute_loss_and_gradient(exponents: np.ndarray) -> tuple[float, np.ndarray]:
            logits = np.log(model.counts) + np.tensordot(exponents, similarities, 1)
            log_probabilities = log_softmax(logits, axis=1)
            prior_gradient = precision @ exponents
            data_gradient = np.tensordot(similarities, np.exp(log_probabilities) - one_hot)
            loss = exponents @ prior_gradient / 2 - log_probabilities[one_hot].sum()
            return loss, prior_gradient + data_gradient

        bounds = [(0, None)] * exponent_count
        result = minimize(compute_loss_and_gradient, model.weights.ravel(), jac=True, bounds=bounds)
        return result.x.reshape(model.weights.shape)
