"""Logistic regression with the parameters that the paper's Table 3 names."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import add_dummy_feature

from ccsn_eos_kedro.errors import InputError

#: On the gradient of the mean loss. The default, 1e-4, exceeds the penalty's own at `C=100`.
_NEWTON_TOLERANCE = 1e-6


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression that minimises `C` * sum(log loss) + `penalty`(coefficients).

    `penalty` is ``l1``, ``l2`` or ``none``. `max_iter` is tuned like any other value, so reaching
    it gives no warning.

    `solver` is one of scikit-learn's, or ``liblinear``. That name selects LIBLINEAR's objective:
    one binary model per class, each with a penalised intercept. A Newton solver minimises it,
    because scikit-learn has deprecated LIBLINEAR itself.

    >>> model = LogisticClassifier(C=100, penalty="l1", solver="saga", max_iter=300)
    >>> model.fit([[-1.0], [1.0]], [0, 1]).predict([[2.0]])
    array([1])
    """

    C: float
    penalty: str
    solver: str
    max_iter: int
    random_state: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit to `X` of shape (n_samples, n_features)."""
        self._validate_parameters()
        model = LogisticRegression(
            # Like `C`, `alpha` is relative to the summed loss, so the sample count does not enter.
            alpha=0.0 if self.penalty == "none" else 1 / self.C,
            l1_ratio=float(self.penalty == "l1"),
            solver=self.solver,
            max_iter=self.max_iter,
            random_state=self.random_state,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if self.solver == "liblinear":
                self.model_ = _fit_liblinear_objective(model, X, y)
            else:
                self.model_ = model.fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the most probable class of each row of `X`."""
        return self.model_.predict(X)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the class probabilities, of shape (n_samples, n_classes)."""
        return self.model_.predict_proba(X)

    def _validate_parameters(self) -> None:
        if self.penalty not in ("l1", "l2", "none"):
            raise InputError(f"penalty must be l1, l2 or none, not {self.penalty!r}")
        if self.penalty != "none" and not (isinstance(self.C, Real) and self.C > 0):
            raise InputError(f"C must be a positive number, not {self.C!r}")


def _fit_liblinear_objective(
    model: LogisticRegression, X: np.ndarray, y: np.ndarray
) -> OneVsRestClassifier:
    """Fit `model` one-vs-rest, penalising the intercept as the weight of a constant feature."""
    solver = "newton-cd-gram" if model.l1_ratio else "newton-cholesky"
    model.set_params(solver=solver, fit_intercept=False, tol=_NEWTON_TOLERANCE)
    classifier = OneVsRestClassifier(model).fit(add_dummy_feature(X), y)
    # Move that weight to `intercept_`, so that the fitted model takes `X` as it is.
    for binary_model in classifier.estimators_:
        weights = binary_model.coef_
        binary_model.intercept_, binary_model.coef_ = weights[:, 0], weights[:, 1:]
        binary_model.n_features_in_ -= 1
    classifier.n_features_in_ -= 1
    return classifier
