"""Unfitted models, and the job that fits one. Every experiment fits through it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from traceback import walk_tb
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from ccsn_eos_kedro.compute.annotations import stringify_estimator_annotations
from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.hashing import compute_digest, hash_rows, memoise_hash


@dataclass(frozen=True, eq=False)
class Model:
    """An unfitted classifier, with its `name` for files and its `label` for readers.

    Attributes
    ----------
    full_name
        The unabbreviated label.
    ours
        Whether this project adds the model to the paper's eight.
    """

    name: str
    label: str
    estimator: BaseEstimator
    full_name: str = ""
    ours: bool = False

    def __post_init__(self) -> None:
        stringify_estimator_annotations(self.estimator)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()  # A worker process imports the estimator's class itself.

    @property
    def long_label(self) -> str:
        """The label with its full name, such as ``RF (random forest)``."""
        return f"{self.label} ({self.full_name})" if self.full_name else self.label

    def with_values(self, **values: Any) -> Self:
        """Return the model with other hyperparameters."""
        stringify_estimator_annotations(values)
        return replace(self, estimator=clone(self.estimator).set_params(**values))

    def for_repeat(self, repeat: int) -> Model:
        """Return the model to fit on one repeat's split."""
        return self

    def at_rate(self, rate_khz: float) -> Self:
        """Return the model with every parameter named ``rate_khz`` set to the sampling rate."""
        names = [name for name in self.estimator.get_params() if name.split("__")[-1] == "rate_khz"]
        return self.with_values(**dict.fromkeys(names, rate_khz)) if names else self

    def seeded(self, seed: int) -> BaseEstimator:
        """Return a fresh estimator, with `seed` for every ``random_state`` that is not set."""
        estimator = clone(self.estimator)
        unset_names = [
            name
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        return estimator.set_params(**dict.fromkeys(unset_names, seed))

    def accepts(self, samples: int) -> bool:
        """Return whether the estimator accepts waveforms of length `samples`."""
        return samples >= getattr(self.estimator, "min_features", 1)

    @cached_property
    def stops_early(self) -> bool:
        """Whether the estimator takes validation rows."""
        return has_fit_parameter(self.estimator, "validation_data")

    @cached_property
    def _accepts_groups(self) -> bool:
        return has_fit_parameter(self.estimator, "groups")

    @property
    @memoise_hash
    def key(self) -> str:
        """A hash of the estimator's class and current parameters."""
        return compute_fingerprint(self.estimator)


@dataclass(frozen=True, eq=False, kw_only=True)
class TunedModel(Model):
    """A model that was tuned within each repeat. Its `estimator` is the first repeat's."""

    repeats: tuple[Model, ...]

    @classmethod
    def from_repeats(cls, repeats: Sequence[Model]) -> Self:
        """Combine the tuned model of each repeat."""
        attributes = {item.name: getattr(repeats[0], item.name) for item in fields(Model)}
        return cls(**attributes, repeats=tuple(repeats))

    def with_values(self, **values: Any) -> Self:
        """Return the model with these hyperparameters in every repeat."""
        return self.from_repeats([model.with_values(**values) for model in self.repeats])

    def for_repeat(self, repeat: int) -> Model:
        """Return the model whose tuning used none of this repeat's test rows."""
        if repeat >= len(self.repeats):
            raise InputError(
                f"{self.name} was tuned for {len(self.repeats)} splits, so it has no repeat "
                f"{repeat}. Increase evaluation.repeats."
            )
        return self.repeats[repeat]


class FitResult(NamedTuple):
    """A fit's predicted labels for its test rows, and a neural network's losses at each epoch."""

    predicted: np.ndarray
    history: dict[str, list[float]]


@dataclass(frozen=True, eq=False)
class Fit:
    """Train on some rows of an array and predict others.

    Attributes
    ----------
    values, labels
        Shapes (n, m) and (n,); the labels are integers. Test rows' labels are never read.
    train, test, validation
        Row indices. Only a model that stops early receives the validation rows.
    groups
        Shape (n,): rows that no split may divide. A model whose ``fit`` takes ``groups`` gets them.
    """

    model: Model
    values: np.ndarray
    labels: np.ndarray
    train: np.ndarray
    test: np.ndarray
    seed: int
    validation: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    groups: np.ndarray | None = None

    def key(self) -> str:
        """Hash the content of the rows, so that equal fits from different arrays share a key."""
        fitted_rows = (self.train, self.validation) if self.model.stops_early else (self.train,)
        labelled_rows = [(hash_rows(self.values, rows), self.labels[rows]) for rows in fitted_rows]
        test_hash = hash_rows(self.values, self.test)
        return compute_digest(
            self.model.key, self.seed, labelled_rows, test_hash, self._get_training_groups()
        )

    def fit_estimator(self) -> tuple[BaseEstimator, np.ndarray]:
        """Return the fitted estimator, and the original label of each of its classes."""
        # XGBoost needs labels that count from 0, also when a class has no training rows.
        classes, codes = np.unique(self.labels[self.train], return_inverse=True)
        validation = self.validation[np.isin(self.labels[self.validation], classes)]
        estimator = self.model.seeded(self.seed)
        fit_arguments: dict[str, object] = {}
        if self.model.stops_early and len(validation):
            validation_codes = np.searchsorted(classes, self.labels[validation])
            fit_arguments["validation_data"] = (self.values[validation], validation_codes)
        if len(groups := self._get_training_groups()):
            fit_arguments["groups"] = groups
        with self._translate_errors():
            return estimator.fit(self.values[self.train], codes, **fit_arguments), classes

    def run(self) -> FitResult:
        """Fit and predict."""
        estimator, classes = self.fit_estimator()
        with self._translate_errors():
            return FitResult(classes[self._predict(estimator)], getattr(estimator, "history_", {}))

    def _get_training_groups(self) -> np.ndarray:
        """Return the groups if the model accepts them and any has two rows, else an empty array."""
        if self.groups is not None and self.model._accepts_groups:
            unique_groups, groups = np.unique(self.groups[self.train], return_inverse=True)
            if len(unique_groups) < len(groups):
                return groups
        return np.empty(0, dtype=int)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Raise `InputError` if the estimator rejects its parameters. Add a note to other errors.

        The exception's type does not tell these apart: scikit-learn raises a plain `ValueError`
        for ``n_neighbors`` above the row count, as NumPy does for a bug in a custom estimator.
        """
        try:
            yield
        except Exception as error:
            *_, (frame, _) = walk_tb(error.__traceback__)
            library = frame.f_globals.get("__name__", "").partition(".")[0]
            is_rejection = isinstance(error, ValueError) and library in ("sklearn", "xgboost")
            context = f"Cannot fit {self.model.name}, {self.model.estimator!r}"
            # The waveforms have been screened, so a non-finite value is a bug in this project.
            if isinstance(error, InputError) or (is_rejection and np.isfinite(self.values).all()):
                raise InputError(f"{context}: {error}") from error
            error.add_note(context)
            raise

    def _predict(self, estimator: BaseEstimator) -> np.ndarray:
        return np.ravel(estimator.predict(self.values[self.test]))
