"""Saved models that import code, which runs only if the reader trusts it."""

# ruff: noqa: D102 (`CodeStep` and `Step` specify the methods)

from typing import Any, Self

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from ccsn_eos_kedro.experiments.classifiers.recipes import (
    decode_recipe,
    encode_recipe,
    list_recipe_imports,
)
from ccsn_eos_kedro.experiments.classifiers.steps import RowFunction, Step
from ccsn_eos_kedro.experiments.classifiers.validation import (
    FiniteArray,
    IntegerArray,
    Name,
    validate_indices,
    validate_shape,
)
from ccsn_eos_kedro.experiments.fits import Fit, Model
from ccsn_eos_kedro.models.networks import KerasClassifier


class CodeStep(Step):
    """A step that imports code by name. It is not callable itself: call the result of `build`."""

    def list_imports(self) -> list[str]:
        """Return the import path of each class and function that `build` imports."""
        raise NotImplementedError

    def build(self, width: int) -> RowFunction:
        """Import the code, and return the step as a function of rows of length `width`."""
        raise NotImplementedError


class KerasWeights(CodeStep):
    """A `KerasClassifier`'s weights, and the import path of the function that builds its model."""

    network: Name
    weights: list[FiniteArray]
    classes: PositiveInt

    def list_imports(self) -> list[str]:
        return [self.network]

    def build(self, width: int) -> RowFunction:
        model = KerasClassifier(
            self.network, max_epochs=1, patience=0, batch_size=1, learning_rate=1
        )
        return model.set_weights(self.weights, range(self.classes), width).predict_proba

    def check(self, width: int) -> tuple[int, int]:
        return self.classes, width + self.classes


class Refit(CodeStep):
    """A model that cannot be exported as arrays: its `Fit`'s fields and its estimator's `recipe`.

    `follows_predict` is that of `compute_outputs`.
    """

    recipe: str
    values: FiniteArray
    labels: IntegerArray
    train: IntegerArray
    validation: IntegerArray
    groups: IntegerArray
    seed: NonNegativeInt
    follows_predict: bool

    @classmethod
    def from_fit(cls, fit: Fit) -> Self:
        """Return the step that repeats `fit`."""
        return cls(
            recipe=encode_recipe(fit.model.estimator),
            values=fit.values,
            labels=fit.labels,
            train=fit.train,
            validation=fit.validation,
            groups=np.arange(len(fit.labels)) if fit.groups is None else fit.groups,
            seed=fit.seed,
            follows_predict=True,
        )

    def list_imports(self) -> list[str]:
        return list_recipe_imports(self.recipe)

    def build(self, width: int) -> RowFunction:
        model = Model("the saved model", "", decode_recipe(self.recipe))
        data = self.values, self.labels, self.train, self.train
        estimator, _ = Fit(model, *data, self.seed, self.validation, self.groups).fit_estimator()
        return lambda rows: compute_outputs(estimator, rows, self.follows_predict)

    def check(self, width: int) -> tuple[int, int]:
        row_count, _ = validate_shape(self.values, None, width)
        validate_shape(self.groups, row_count)
        validate_shape(self.labels, row_count)
        validate_shape(self.train, None)
        validate_indices(np.concatenate([self.train, self.validation]), row_count)
        return len(np.unique(self.labels[self.train])), width


def compute_outputs(estimator: Any, rows: np.ndarray, follows_predict: bool = True) -> np.ndarray:
    """Return a classifier's probabilities or else its scores, shape (row_count, class_count).

    An SVM's highest score need not be that of the class that it predicts. With `follows_predict`,
    the predicted class's score is raised to be the highest.
    """
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(rows)
    is_predicted = np.reshape(estimator.predict(rows), (-1, 1)) == estimator.classes_
    scores = getattr(estimator, "decision_function", lambda _: 1.0 * is_predicted)(rows)
    scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
    if not follows_predict:
        return scores
    is_pairwise = getattr(estimator, "decision_function_shape", "") == "ovo"
    if is_pairwise or scores.shape != is_predicted.shape:
        return 1.0 * is_predicted
    return np.where(is_predicted, scores.max(axis=1, keepdims=True) + 1e-6, scores)
