"""Trained classifiers, with everything that they need to predict the EOS of a new waveform."""

from collections.abc import Collection, Sequence
from functools import partial
from hashlib import sha256
from textwrap import shorten
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import (
    Field,
    InstanceOf,
    PositiveInt,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.experiments.calibration import compute_credible_sets
from ccsn_eos_kedro.experiments.classifiers import archive
from ccsn_eos_kedro.experiments.classifiers.custom_models import CodeStep
from ccsn_eos_kedro.experiments.classifiers.distance import TrainingDistance
from ccsn_eos_kedro.experiments.classifiers.export import PROBABILITY_TOLERANCE
from ccsn_eos_kedro.experiments.classifiers.inputs import Preparation, Waveforms, as_catalogue
from ccsn_eos_kedro.experiments.classifiers.local_calibration import (
    LocalCalibration,
    limit_probabilities,
)
from ccsn_eos_kedro.experiments.classifiers.steps import RowFunction, Step, check_steps, run_steps
from ccsn_eos_kedro.experiments.classifiers.validation import (
    MAX_OPERATIONS,
    FiniteArray,
    Name,
    Text,
    require,
    validate_shape,
)
from ccsn_eos_kedro.io.atomic import write_file
from ccsn_eos_kedro.io.paths import Location, locate, open_binary
from ccsn_eos_kedro.options import Options, format_validation_errors
from ccsn_eos_kedro.readers.columns import normalise_eos_name
from ccsn_eos_kedro.waveforms.catalogue import GREP, Source

#: The number of rows on which a saved model is verified.
TRIAL_COUNT = 16

_DIFFERENCE_REMARK = (
    "refitted or rebuilt with the installed code; its probabilities differ from the stored ones "
    "by up to {:.2g} on the file's trial rows"
)

Percent = Annotated[float, Field(ge=0, le=100)]


class Classifier(Options):
    """One trained model. The field names are keys in the saved file.

    Attributes
    ----------
    settings
        Its hyperparameters after tuning, as JSON in the form of `encode_typed`.
    mean, std, balanced_mean
        Its accuracy in per cent on held-out waveforms, before the final fit on all waveforms. The
        test waveforms had the clock error that the model allows for.
    exact_clock_mean, coverage
        Its accuracy on them with no clock error, and the coverage of its 90% sets in per cent.
        Files of format 1 have no coverage.
    steps
        The function from feature rows to probabilities, before local calibration.
    expected
        Those probabilities for `Classifiers.trials`, as computed in training.
    perfect
        The same model, trained on the assumption that the simulations are perfect.
    progenitor_mean
        Its accuracy in per cent with each progenitor held out, under the same error as `mean`.
    held_out_counts
        Its answers for the references of `Classifiers.calibration`, as `LocalCalibration` defines.
    """

    name: Name
    label: Name
    full_name: Name
    ours: bool
    settings: Text
    mean: Percent
    std: Percent
    balanced_mean: Percent
    exact_clock_mean: Percent
    coverage: Percent | None = None
    steps: Annotated[list[InstanceOf[Step]], Field(min_length=1)]
    expected: FiniteArray
    perfect: Classifier | None = None
    progenitor_mean: Percent | None = None
    held_out_counts: FiniteArray | None = None

    @property
    def variants(self) -> list[Classifier]:
        """The model itself, followed by `perfect` if it has that variant."""
        return [self, self.perfect] if self.perfect else [self]

    @property
    def needs_trust(self) -> list[str]:
        """The import paths that the reader must list as trusted to use this model."""
        steps = [step for variant in self.variants for step in variant.steps]
        code_steps = [step for step in steps if isinstance(step, CodeStep)]
        return sorted({path for step in code_steps for path in step.list_imports()})


class RestoredModel(NamedTuple):
    """The callable steps of each of a model's variants.

    `difference` is the largest absolute difference from the stored probabilities.
    """

    variants: list[list[RowFunction]]
    difference: float


class SavedFile(NamedTuple):
    """The name of a classifier file, and the hash of its bytes."""

    name: str
    sha256: str


class Classifiers(Options):
    """Models that were trained on one catalogue. The field names are keys in the saved file.

    Attributes
    ----------
    eos, counts
        The EOS names, and the number of training waveforms of each.
    source, gravity
        The origin of the training waveforms.
    correction
        A sentence on how they were corrected from GREP, or an empty string.
    clock_error
        The relative standard error of their frequencies that the models allow for.
    repeats, tested_on
        The number of splits behind each model's held-out accuracy, and a description of them.
    facts
        The training data's hash, and the software versions.
    trials
        Feature rows on which each model is compared with its stored probabilities.
    calibration
        The held-out waveforms that limit each probability. Files of formats 1 and 2 have none.
    progenitor_note
        A sentence on how the progenitors were held out or why they were not, or an empty string.
    """

    eos: Annotated[list[Name], Field(min_length=2, max_length=1000)]
    counts: list[PositiveInt]
    source: Source
    gravity: Name
    correction: Text = ""
    clock_error: Annotated[float, Field(ge=0, le=1)] = 0
    preparation: Preparation
    repeats: PositiveInt
    tested_on: Text
    seed: int
    facts: dict[Name, Text]
    models: Annotated[list[Classifier], Field(min_length=1, max_length=100)]
    distance: TrainingDistance
    trials: FiniteArray
    calibration: LocalCalibration | None = None
    progenitor_note: Text = ""

    _trusted: frozenset[str] = PrivateAttr(frozenset())
    _operations_per_row: int = PrivateAttr(1)
    _file: SavedFile | None = PrivateAttr(None)

    @property
    def file(self) -> SavedFile | None:
        """The file that the classifiers were loaded from."""
        return self._file

    @classmethod
    def load(cls, path: Location | str, trusted: Collection[str] = ()) -> Self:
        """Load a saved file, without running code from it. `trusted` is passed to `trusting`."""
        path = locate(path)
        with open_binary(path) as file:
            try:
                classifiers = cls(**archive.unpack(file))
                classifiers._verify_array_models()
            except InputError as error:
                raise InputError(f"{path} cannot be used: {error}.") from error
            except Exception as error:  # A corrupt file can raise any exception.
                cause = (
                    format_validation_errors(error, "field")[0]
                    if isinstance(error, ValidationError)
                    else error
                )
                raise InputError(
                    f"{path} is damaged, or is not a file of classifiers: {str(cause)[:200]!r}."
                ) from error
            file.seek(0)
            classifiers._file = SavedFile(path.name, sha256(file.read()).hexdigest())
        return classifiers.trusting(trusted)

    def save(self, path: Location | str) -> None:
        """Write the file that `load` and the ``predict`` pipeline read."""
        write_file(locate(path), archive.pack(self))

    def trusting(self, names: Collection[str]) -> Self:
        """Return a copy that may also import and run the code with these import paths."""
        copy = self.model_copy()
        copy._trusted = self._trusted | ({names} if isinstance(names, str) else set(names))
        return copy

    def compute_fingerprint(self) -> str:
        """Return a hash of the saved file's contents."""
        return sha256(b"".join(archive.serialise(self).values())).hexdigest()

    def select_models(self, names: Sequence[str] | str | None) -> list[Classifier]:
        """Return the models with these `names`, or all models for None."""
        models = {model.name: model for model in self.models}
        names = names.split() if isinstance(names, str) else names or list(models)
        if unknown := [name for name in names if name not in models]:
            raise InputError(
                f"The classifiers have no {format_names(unknown)}, only {format_names(models)}."
            )
        return [models[name] for name in names]

    def accuracy(self) -> pd.DataFrame:
        """Return each model's held-out accuracy in per cent, and its hyperparameters."""
        rows = []
        for model in self.models:
            row = {key: getattr(model, key) for key in ("mean", "std", "balanced_mean", "settings")}
            row |= {"repeats": self.repeats, "coverage": model.coverage}
            if model.perfect:
                row["exact_clock_mean"] = model.exact_clock_mean
                row["perfect_mean"] = model.perfect.exact_clock_mean
            if model.progenitor_mean is not None:
                row["progenitor_mean"] = model.progenitor_mean
            rows.append({"model": model.name} | row)
        return pd.DataFrame(rows)

    def predict(
        self, waveforms: Waveforms, models: Sequence[str] | None = None, **layout: Any
    ) -> pd.DataFrame:
        """Predict each waveform's EOS with each of the `models`, or with all for None.

        Parameters
        ----------
        waveforms
            A list of ``(time_ms, strain_cm)`` pairs, a `Catalogue`, or the path of a CSV table,
            of a two-column file, or of a directory or archive of such files.
        layout
            How to read a path: the options of its catalog entry, such as ``distance_kpc``.

        Returns
        -------
        pandas.DataFrame
            ``id, model, eos, probability_<EOS>, unlike_training, distance, reason, set_90``, with a
            row for each waveform and model. A row has only a ``reason`` if its waveform cannot be
            used or its model fails. ``remark`` is there if a model differs from the stored one.
            ``gravity`` is there if any is GREP. ``perfect_eos`` and ``perfect_probability`` are the
            answer for perfect simulations, if the first is not. ``true_eos`` is there if any
            waveform has a label. ``trained_on`` ends each row.
        """
        selected_models = self.select_models(models)
        for model in selected_models:
            self._check_trust(model)
        table, features = self.preparation.apply(as_catalogue(waveforms, **layout))
        is_usable = (table["reason"] == "").to_numpy()

        def evaluate(steps: Sequence[RowFunction], column_count: int) -> np.ndarray:
            values = np.full((len(table), column_count), np.nan)
            if features is not None:
                values[is_usable] = run_steps(steps, features.values, self._operations_per_row)
            return values

        def compute_probabilities(variant: Classifier, steps: list[RowFunction]) -> np.ndarray:
            probabilities = evaluate(steps, len(self.eos))
            if self.calibration is None or (counts := variant.held_out_counts) is None:
                return probabilities
            compute_limits = partial(self.calibration.compute_limits, counts=counts)
            return limit_probabilities(probabilities, evaluate([compute_limits], 1))

        distance = evaluate([self.distance], 1)[:, 0]
        is_other_gravity = (table["gravity"] == GREP) & (self.gravity != GREP)
        is_outlier = is_usable & (~(distance <= 1) | is_other_gravity)
        table = table.assign(unlike_training=is_outlier, distance=distance)
        frames, failures = [], []
        for model in selected_models:
            reasons, remark = table["reason"], ""
            try:
                restored = self.restore(model)
                outputs = list(
                    map(compute_probabilities, model.variants, restored.variants, strict=True)
                )
                if restored.difference > PROBABILITY_TOLERANCE:
                    remark = _DIFFERENCE_REMARK.format(restored.difference)
            except Exception as error:  # Trusted code can raise any exception.
                failures.append(f"the model {model.name!r} failed: {_format_error(error)}")
                if len(failures) == len(selected_models):
                    raise InputError(f"No model can predict: {'; '.join(failures)}") from error
                reasons = reasons.mask(is_usable, failures[-1])
                outputs = [np.full((len(table), len(self.eos)), np.nan) for _ in model.variants]
            frame = self._tabulate(table.assign(model=model.name, reason=reasons), *outputs)
            frames.append(frame.assign(remark=remark))
        predictions = pd.concat(frames).sort_index(kind="stable").reset_index(drop=True)
        if (predictions["remark"] == "").all():
            del predictions["remark"]
        return predictions.assign(trained_on=self.source.label)

    def restore(self, model: Classifier) -> RestoredModel:
        """Make the steps of each variant of `model` callable, and run them on `trials`.

        This imports the code that `model` needs, which must be trusted, and may refit it.
        """
        self._check_trust(model)
        variants, difference = [], 0.0
        for variant in model.variants:
            steps: list[RowFunction] = []
            width = self.trials.shape[1]
            for step in variant.steps:
                steps.append(step.build(width) if isinstance(step, CodeStep) else step)
                width, _ = step.check(width)
            probabilities = run_steps(steps, self.trials, self._operations_per_row)
            validate_shape(probabilities, *variant.expected.shape)
            require(np.isfinite(probabilities), "its probabilities are not finite")
            variants.append(steps)
            difference = max(difference, np.abs(probabilities - variant.expected).max())
        return RestoredModel(variants, difference)

    def _tabulate(
        self,
        table: pd.DataFrame,
        probabilities: np.ndarray,
        perfect_probabilities: np.ndarray | None = None,
    ) -> pd.DataFrame:
        """Return one model's rows of `predict`. `table` has the columns that are not outputs."""
        eos_names, has_answer = np.array(self.eos), (table["reason"] == "").to_numpy()
        columns = dict(table[["id", "model"]])
        columns["eos"] = np.where(has_answer, eos_names[probabilities.argmax(axis=1)], "")
        columns |= {f"probability_{eos}": probabilities[:, k] for k, eos in enumerate(eos_names)}
        columns |= dict(table[["unlike_training", "distance", "reason"]])
        if GREP in set(table["gravity"]):
            columns["gravity"] = table["gravity"]
        columns["set_90"] = np.where(has_answer, _format_sets(eos_names, probabilities), "")
        if perfect_probabilities is not None:
            perfect_eos = eos_names[perfect_probabilities.argmax(axis=1)]
            columns["perfect_eos"] = np.where(has_answer, perfect_eos, "")
            columns["perfect_probability"] = perfect_probabilities.max(axis=1)
        if (labels := table["eos"]).ne("").any():
            spellings = {normalise_eos_name(name): name for name in self.eos}
            columns["true_eos"] = labels.map(normalise_eos_name).map(spellings).fillna(labels)
        return pd.DataFrame(columns)

    def _check_trust(self, model: Classifier) -> None:
        if untrusted := [path for path in model.needs_trust if path not in self._trusted]:
            raise InputError(
                f"The model {model.name!r} would run code that the reader has not named as "
                f"trusted: {untrusted}. If you trust that code, and whoever made the file, list "
                "those names in predict.trusted, or in Python in trusted=. Or choose other models."
            )

    def _verify_array_models(self) -> None:
        """Require the stored probabilities of each model that depends on no imported code."""
        for model in self.models:
            if not model.needs_trust and self.restore(model).difference > PROBABILITY_TOLERANCE:
                raise InputError(
                    f"the model {model.name!r} does not give its stored probabilities, so the file "
                    "has been altered"
                )

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        """Check that the fields' shapes agree, and that the cost is within `MAX_OPERATIONS`."""
        _, width = validate_shape(self.trials, TRIAL_COUNT, None)
        start_ms, end_ms = self.preparation.window_ms
        sample_count = (end_ms - start_ms) * self.preparation.rate_khz + 1
        require(
            abs(sample_count - width) < 1,
            f"window_ms and rate_khz give {sample_count:g} samples, but its rows have {width}",
        )
        require(
            len(set(self.eos)) == len(self.eos) == len(self.counts),
            "its EOS names must be distinct, with one count for each",
        )
        names = [model.name for model in self.models]
        require(len(set(names)) == len(names), "two of its models have the same name")
        TypeAdapter(Text).validate_python(self.source.name)
        _, self._operations_per_row = self.distance.check(width)
        variant_counts = {len(model.variants) for model in self.models}
        require(len(variant_counts) == 1, "only some of its models have the variant 'perfect'")
        for variant in (variant for model in self.models for variant in model.variants):
            class_count, operation_count = check_steps(variant.steps, width)
            validate_shape(variant.expected, TRIAL_COUNT, len(self.eos))
            require(
                class_count == len(self.eos),
                f"a model has {class_count} outputs for {len(self.eos)} EOS",
            )
            if self.calibration:
                operation_count += self.calibration.check(width, variant.held_out_counts)
            self._operations_per_row += operation_count
        if self._operations_per_row > MAX_OPERATIONS:
            raise InputError(
                f"the models take {self._operations_per_row:.1e} operations for each waveform, and "
                f"the limit is {MAX_OPERATIONS:.1e}. Train fewer or smaller models"
            )
        return self

    def __repr__(self) -> str:
        scores = ", ".join(f"{model.name} {model.mean:.1f}%" for model in self.models)
        return f"<Classifiers of {', '.join(self.eos)} from {self.source.label}: {scores}>"

    __str__ = __repr__


def _format_sets(eos_names: np.ndarray, probabilities: np.ndarray) -> list[str]:
    """Return each row's 90% credible set as text, in order of decreasing probability."""
    orders = np.argsort(-probabilities, axis=1, kind="stable")
    sizes = compute_credible_sets(probabilities).sum(axis=1)
    return [", ".join(eos_names[order[:size]]) for order, size in zip(orders, sizes, strict=True)]


def _format_error(error: Exception) -> str:
    """Return the type and message of `error` on one line, with no control codes."""
    message = "".join(char if char.isprintable() else " " for char in str(error))
    return shorten(f"{type(error).__name__}: {message}", 500, placeholder="...")
