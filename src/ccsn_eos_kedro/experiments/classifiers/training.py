"""Training of `Classifiers` on a catalogue."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import hypot
from typing import Annotated, Any, cast

import numpy as np
from pydantic import ConfigDict, Field

from ccsn_eos_kedro import __version__
from ccsn_eos_kedro.compute.versions import get_library_versions
from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.experiments.classifiers.custom_models import CodeStep, Refit, compute_outputs
from ccsn_eos_kedro.experiments.classifiers.distance import TrainingDistance
from ccsn_eos_kedro.experiments.classifiers.export import (
    PROBABILITY_TOLERANCE,
    export_classifier,
    make_probe_rows,
)
from ccsn_eos_kedro.experiments.classifiers.held_out import (
    HeldOutWaveforms,
    QueriedFit,
    make_held_out_fit,
)
from ccsn_eos_kedro.experiments.classifiers.inputs import Preparation
from ccsn_eos_kedro.experiments.classifiers.local_calibration import LocalCalibration
from ccsn_eos_kedro.experiments.classifiers.progenitors import (
    find_progenitor_column,
    make_progenitor_folds,
)
from ccsn_eos_kedro.experiments.classifiers.steps import Step, run_steps
from ccsn_eos_kedro.experiments.classifiers.trained import TRIAL_COUNT, Classifier, Classifiers
from ccsn_eos_kedro.experiments.clocks import ClockAugmenter
from ccsn_eos_kedro.experiments.correction.training import (
    Gravity,
    MapOptions,
    concatenate_catalogues,
    training_set,
)
from ccsn_eos_kedro.experiments.definitions import ModelDefinition
from ccsn_eos_kedro.experiments.fits import Fit, Model
from ccsn_eos_kedro.experiments.predictions import make_fit
from ccsn_eos_kedro.experiments.splits import (
    Split,
    SplitError,
    describe_splits,
    make_splits,
    split_rows,
)
from ccsn_eos_kedro.experiments.tuning import (
    GridSearchResult,
    Tuning,
    apply_search_results,
    search_splits,
)
from ccsn_eos_kedro.io.typed_json import encode_typed
from ccsn_eos_kedro.options import Names, Options, SimulationError
from ccsn_eos_kedro.waveforms.alignment import align, find_shared_window
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, Catalogue
from ccsn_eos_kedro.waveforms.features import Features, get_split_groups

#: A model's name, and the clock error that it is trained for.
type _Variant = tuple[str, float]
#: A set of waveforms, and the splits of it on which the models are scored.
type _EvaluationSet = tuple[ClockAugmenter, list[Split]]


class Train(Options):
    """The parameters under ``train``.

    `unlike_share` is the fraction of held-out training waveforms that are flagged as outliers.
    The first of `progenitor_columns` that the catalogue has identifies a waveform's progenitor.
    """

    models: Names | None
    gravity: Gravity | None
    unlike_share: Annotated[float, Field(ge=0, le=0.5)]
    progenitor_columns: Names | None


class TrainingPlan(Train, Preparation):
    """`Train`, with the values that training takes from the other groups of parameters."""

    model_config = ConfigDict(extra="ignore")

    min_class_size: int
    test_fraction: float
    validation_fraction: float
    tuning: Tuning
    simulation_error: SimulationError
    correction: MapOptions
    repeats: Annotated[int, Field(ge=1)]
    seed: int


def build_models(
    models: Sequence[str | Model] | str, definitions: Mapping[str, ModelDefinition], parameter: str
) -> dict[str, Model]:
    """Return `models` by name, building each name's definition. Errors cite `parameter`."""
    built_models = {}
    for model in models.split() if isinstance(models, str) else models:
        if isinstance(model, Model):
            built_models[model.name] = model
        elif model in definitions:
            built_models[model] = definitions[model].build(model)
        else:
            raise InputError(
                f"{parameter}: {model!r} is not under models, which has "
                f"{format_names(definitions, 30)}."
            )
    return built_models


def fit_classifiers(
    waveforms: Catalogue,
    references: Catalogue,
    models: Mapping[str, Model],
    definitions: Mapping[str, ModelDefinition],
    plan: TrainingPlan,
    workers: Workers,
) -> Classifiers:
    """Tune and fit `models` on all `waveforms` of one gravity, and score them on held-out ones.

    `references` are further GR waveforms, to which the GREP correction is fitted.
    """
    fallback_gravity = "corrected" if len(references) else GREP
    has_gr = GR in set(waveforms.table["gravity"])
    gravity = plan.gravity or cast(Gravity, GR if has_gr else fallback_gravity)
    data = training_set(waveforms, gravity, "train.gravity", references, plan.correction)
    # Table 4's window is the one that GR and GREP share, so they are aligned together.
    aligned = align(data.waveforms if data.note else waveforms, plan.window_ms, plan.rate_khz)
    window_ms = find_shared_window(aligned, plan.window_ms, plan.rate_khz)
    preparation = Preparation(window_ms=window_ms, rate_khz=plan.rate_khz, amplitude=plan.amplitude)
    # The first variant allows for all errors. The second assumes perfect simulations.
    total_error = hypot(plan.simulation_error.clock, data.clock_error)
    clock_errors = list(dict.fromkeys([total_error, data.clock_error]))
    trainer = _Trainer(models, definitions, plan, workers, preparation, clock_errors)

    gravity_label = GREP if gravity == GREP else GR
    clocks = trainer.make_clocks(aligned.select(aligned.table["gravity"] == gravity_label))
    trials = make_probe_rows(clocks.features.values, TRIAL_COUNT)
    tested_on = "the corrected waveforms, not on GR" if data.note else f"{gravity_label} waveforms"
    # Corrected waveforms share the correction's error, so a good score on them is no evidence
    # that sharper probabilities hold for GR.
    min_temperature = 1 if data.note else 0
    if gravity == "corrected" and has_gr:
        tested_on, min_temperature = "GR waveforms that the correction did not see", 0
        splits = trainer.split(waveforms, GR)
        folds, progenitor_note = trainer.split_progenitors(waveforms, (GREP, GR))
        evaluation_sets = list(trainer.iter_corrected_sets(waveforms, references, splits + folds))
    else:
        splits, all_clocks = trainer.split(aligned, gravity_label), trainer.make_clocks(aligned)
        folds, progenitor_note = trainer.split_progenitors(aligned, (gravity_label, gravity_label))
        # A fold is a set of its own, so that its tuning never sees its progenitors.
        evaluation_sets = [(all_clocks, splits), *((all_clocks, [fold]) for fold in folds)]
    final_fits, settings = trainer.fit_final_models(clocks, splits[0].seed, trials)
    calibration, evaluations = trainer.evaluate(
        evaluation_sets, gravity_label, clocks.features.classes, min_temperature
    )

    def assemble_variant(
        model: Model, clock_error: float, perfect: Classifier | None = None
    ) -> Classifier:
        steps, trial_outputs = final_fits[model.name, clock_error]
        calibration_steps, held_out_fields = evaluations[model.name, clock_error]
        return Classifier(
            name=model.name,
            label=model.label,
            full_name=model.full_name,
            ours=model.ours,
            settings=settings[model.name],
            **held_out_fields,
            steps=[*steps, *calibration_steps],
            expected=run_steps(calibration_steps, trial_outputs),
            perfect=perfect,
        )

    trained_models = [
        assemble_variant(
            model, total_error, *(assemble_variant(model, error) for error in clock_errors[1:])
        )
        for model in models.values()
    ]
    versions = {"ccsn_eos_kedro": __version__} | get_library_versions()
    classifiers = Classifiers(
        eos=clocks.features.classes.tolist(),
        counts=np.bincount(clocks.features.labels).tolist(),
        source=data.waveforms.source,
        gravity=data.gravity,
        correction=data.note,
        clock_error=total_error,
        preparation=preparation,
        repeats=plan.repeats,
        tested_on=f"{tested_on}, in {describe_splits(splits)}",
        seed=plan.seed,
        facts={
            "Data hash (SHA-256)": waveforms.content_hash(),
            "Software": ", ".join(f"{name} {version}" for name, version in versions.items()),
        },
        models=trained_models,
        distance=TrainingDistance.from_clocks(clocks, total_error, plan.unlike_share),
        trials=trials,
        calibration=calibration,
        progenitor_note=progenitor_note,
    ).trusting([name for model in trained_models for name in model.needs_trust])
    _check_reproducible(classifiers)
    return classifiers


def _check_reproducible(classifiers: Classifiers) -> None:
    """Reject a model whose saved form does not reproduce it, even in this environment."""
    for model in classifiers.models:
        if (difference := classifiers.restore(model).difference) > PROBABILITY_TOLERANCE:
            raise InputError(
                f"models.{model.name} cannot be saved: its probabilities differ by "
                f"{difference:.2g} when it is restored. Seed every random number that it draws."
            )


def _use_validation_rows(fit: Fit) -> Fit:
    """Add the validation rows to the training rows, unless the model needs them to stop early."""
    if fit.model.stops_early:
        return fit
    return replace(fit, train=np.union1d(fit.train, fit.validation))


@dataclass(frozen=True)
class _Trainer:
    """Runs the fits of every model, once for each of the `clock_errors`."""

    models: Mapping[str, Model]
    definitions: Mapping[str, ModelDefinition]
    plan: TrainingPlan
    workers: Workers
    preparation: Preparation
    clock_errors: list[float]

    def make_clocks(self, aligned: Catalogue) -> ClockAugmenter:
        return ClockAugmenter(
            aligned, self.preparation.extract_features(aligned), self.plan.amplitude
        )

    def split(self, waveforms: Catalogue, gravity: str) -> list[Split]:
        """Return the splits of Table 4, with only the test rows that have this `gravity`."""
        plan, has_gravity = self.plan, (waveforms.table["gravity"] == gravity).to_numpy()
        fractions = plan.test_fraction, plan.validation_fraction
        splits = make_splits(waveforms.table, plan.repeats, plan.seed, *fractions)
        return [replace(split, test=split.test[has_gravity[split.test]]) for split in splits]

    def split_progenitors(
        self, waveforms: Catalogue, gravities: tuple[str, str]
    ) -> tuple[list[Split], str]:
        """Return the folds of `make_progenitor_folds`, and a sentence on them or their absence."""
        plan, table = self.plan, waveforms.table
        if not (names := plan.progenitor_columns):
            return [], ""
        if not (column := find_progenitor_column(table, names)):
            return [], f"No progenitor is held out, as no column is named {' or '.join(names)}."
        labels, groups, folds = table["eos"].to_numpy(dtype=str), get_split_groups(table), []
        try:
            for fold in make_progenitor_folds(
                table, column, gravities, plan.min_class_size, plan.seed
            ):
                train, validation = split_rows(
                    fold.train, labels, plan.validation_fraction, fold.seed, groups
                )
                folds.append(replace(fold, train=train, validation=validation))
        except SplitError as error:
            return [], f"The values of {column} cannot be held out: {str(error).rstrip('.')}."
        return folds, (
            f"For the accuracy on a new progenitor, each value of {column} is held out of the "
            f"tuning and training, in {len(folds)} folds."
        )

    def iter_corrected_sets(
        self, waveforms: Catalogue, references: Catalogue, splits: Sequence[Split]
    ) -> Iterator[_EvaluationSet]:
        """Fit the correction to each split's training waveforms, and append its GR test rows."""
        plan = self.plan
        for split in splits:
            non_test = waveforms.select(np.union1d(split.train, split.validation))
            data = training_set(non_test, "corrected", "train.gravity", references, plan.correction)
            combined = concatenate_catalogues(data.waveforms, waveforms.select(split.test))
            clocks = self.make_clocks(align(combined, self.preparation.window_ms, plan.rate_khz))
            rows, test = np.split(np.arange(len(combined)), [len(data.waveforms)])
            train, validation = self._split_validation(clocks.features, rows, split.seed)
            yield clocks, [replace(split, repeat=0, train=train, validation=validation, test=test)]

    def fit_final_models(
        self, clocks: ClockAugmenter, seed: int, trials: np.ndarray
    ) -> tuple[dict[_Variant, tuple[list[Step], np.ndarray]], dict[str, str]]:
        """Fit on all waveforms.

        Return each variant's steps and outputs for `trials`, and each model's values as JSON.
        """
        features, all_rows = clocks.features, np.arange(len(clocks.waveforms))
        split = Split(0, seed, *self._split_validation(features, all_rows, seed), all_rows[:0])
        searches, jobs, settings = self._search_grids(features, [split]), {}, {}
        for name, model in self.models.items():
            best_cell = searches[name][0].parameters if name in searches else {}
            values = self.definitions[name].values | best_cell
            settings[name] = json.dumps(encode_typed(values), default=repr)
            tuned_model = apply_search_results(model, searches.get(name, []))
            fit = _use_validation_rows(
                make_fit(features, features.reference_gravity, tuned_model, split)
            )
            for error in self.clock_errors:
                jobs[name, error] = _ExportFit(
                    **vars(clocks.augment_fit(fit, error)), queries=trials
                )
        results = self.workers.run(list(jobs.values()), "Training on all waveforms")
        return dict(zip(jobs, results, strict=True)), settings

    def evaluate(
        self,
        evaluation_sets: Sequence[_EvaluationSet],
        gravity: str,
        classes: np.ndarray,
        min_temperature: float,
    ) -> tuple[LocalCalibration, dict[_Variant, tuple[list[Step], dict[str, Any]]]]:
        """Tune and fit on each split, and apply `calibrate_and_score` to each variant."""
        all_splits, variants, jobs = [], [], []
        for clocks, splits in evaluation_sets:
            features, searches = clocks.features, self._search_grids(clocks.features, splits)
            for split in splits:
                all_splits.append((features, split))
                for name, model in self.models.items():
                    tuned_model = apply_search_results(model, searches.get(name, []))
                    fit = make_fit(features, gravity, tuned_model, split)
                    # A progenitor fold is fitted like the final model, a random split like Table 4.
                    fit = _use_validation_rows(fit) if split.column else fit
                    variants += [(name, error) for error in self.clock_errors]
                    jobs += [make_held_out_fit(clocks, fit, error) for error in self.clock_errors]
        results = self.workers.run(jobs, "Scoring on held-out waveforms")
        outputs = defaultdict(list)
        for variant, result in zip(variants, results, strict=True):
            outputs[variant].append(result)
        held_out = HeldOutWaveforms.from_splits(all_splits, classes)
        return held_out.calibration, {
            (name, error): held_out.calibrate_and_score(split_outputs, error, min_temperature)
            for (name, error), split_outputs in outputs.items()
        }

    def _search_grids(
        self, features: Features, splits: list[Split]
    ) -> dict[str, list[GridSearchResult]]:
        tuning = self.plan.tuning
        models = {} if tuning.max_cells == 1 else self.models
        return search_splits(models, self.definitions, features, splits, tuning, self.workers)

    def _split_validation(
        self, features: Features, rows: np.ndarray, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        return split_rows(
            rows, features.labels, self.plan.validation_fraction, seed, features.groups
        )


@dataclass(frozen=True, eq=False)
class _ExportFit(QueriedFit):
    """A fit that returns its model's steps, and their outputs for `queries`."""

    def run(self) -> tuple[list[Step], np.ndarray]:  # type: ignore[override]
        estimator, _ = self.fit_estimator()
        rows, labels = self.values[self.train], self.labels[self.train]
        try:
            steps = export_classifier(estimator, rows, labels) or [Refit.from_fit(self)]
        except InputError as error:
            raise InputError(f"models.{self.model.name}: {error}.") from error
        if isinstance(steps[-1], CodeStep):
            return steps, compute_outputs(estimator, self.queries)
        return steps, run_steps(steps, self.queries)
