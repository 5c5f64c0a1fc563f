"""Pipelines of preprocessing steps and a classifier, which forward the protocol's fit arguments."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


class Chain(Pipeline):
    """A scikit-learn pipeline that forwards ``groups`` and exposes `min_features`."""

    steps: list[tuple[str, Any]]

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Fit every step, and pass `groups` to a classifier that accepts them."""
        name, _ = self.steps[-1]
        fit_params = {f"{name}__groups": groups} if self._should_pass(groups) else {}
        return super().fit(X, y, **fit_params)

    @property
    def min_features(self) -> int:
        """The minimum input length for the steps, and for the classifier after them."""
        min_length = getattr(self[-1], "min_features", 1)
        for _, step in reversed(self.steps[:-1]):
            if hasattr(step, "get_min_input_length"):
                min_length = step.get_min_input_length(min_length)
            elif isinstance(step, PCA) and isinstance(step.n_components, int):
                min_length = max(min_length, step.n_components)
        return min_length

    def _should_pass(self, groups: np.ndarray | None) -> bool:
        return groups is not None and has_fit_parameter(self[-1], "groups")


class ValidatedChain(Chain):
    """A `Chain` whose classifier takes ``validation_data`` for early stopping."""

    def fit(  # type: ignore[override]
        self,
        X: np.ndarray,
        y: np.ndarray,
        validation_data: tuple[Any, Any] | None = None,
        groups: np.ndarray | None = None,
    ) -> Self:
        """Fit the transformers on `X` alone, and apply them to `validation_data` too."""
        preprocessor = Pipeline([*self.steps[:-1], (self.steps[-1][0], "passthrough")])
        X = preprocessor.fit_transform(X, y)
        self.steps = [*preprocessor.steps[:-1], self.steps[-1]]
        if validation_data is not None:
            X_validation, y_validation = validation_data
            for _, step in self.steps[:-1]:
                if step not in (None, "passthrough"):
                    X_validation = step.transform(X_validation)
            validation_data = X_validation, y_validation
        fit_params = {"groups": groups} if self._should_pass(groups) else {}
        self[-1].fit(X, y, validation_data=validation_data, **fit_params)
        return self

    @property
    def history_(self) -> dict[str, list[float]]:
        """The classifier's losses at each epoch."""
        return self[-1].history_


def make_chain(steps: list[tuple[str, BaseEstimator]]) -> Chain:
    """Return the pipeline of the named `steps`, of which the last is the classifier."""
    stops_early = has_fit_parameter(steps[-1][1], "validation_data")
    return (ValidatedChain if stops_early else Chain)(steps)
