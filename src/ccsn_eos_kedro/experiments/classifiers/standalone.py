"""Training from Python, with no Kedro project."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.pipeline import Pipeline

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.defaults import UNSET
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.classifiers.inputs import Waveforms, as_catalogue
from ccsn_eos_kedro.experiments.classifiers.trained import Classifiers
from ccsn_eos_kedro.experiments.classifiers.training import (
    TrainingPlan,
    build_models,
    fit_classifiers,
)
from ccsn_eos_kedro.experiments.definitions import Definitions, ModelDefinition
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.groups import Grouping, mark_groups
from ccsn_eos_kedro.experiments.limits import (
    EOS_LIMIT,
    SAMPLE_LIMIT,
    SPLIT_LIMIT,
    count_grid_points,
    count_selected,
)
from ccsn_eos_kedro.experiments.overrides import override_defaults
from ccsn_eos_kedro.options import format_validation_errors
from ccsn_eos_kedro.waveforms.catalogue import Catalogue
from ccsn_eos_kedro.waveforms.screening import (
    Selection,
    include_gr_references,
    prepare,
    select_gr_references,
)


def train(
    waveforms: Waveforms,
    eos: Iterable[str] | None = None,
    models: Sequence[str | BaseEstimator | Model] | None = None,
    parameters: Mapping[str, Any] | None = None,
    **layout: Any,
) -> Classifiers:
    """Train classifiers as the ``train`` pipeline does, and return them.

    Parameters
    ----------
    waveforms, layout
        As for `Classifiers.predict`.
    eos
        Each waveform's EOS, unless the source gives it.
    models
        Names from ``conf/``, scikit-learn classifiers or `Model` instances. None selects
        ``train.models``. A classifier is cloned, is not tuned, and is named after its class.
    parameters
        Values to use in place of those in ``conf/base``, such as ``{"tuning": {"max_cells": 1}}``.
        The value ``"<unset>"`` removes an optional key, such as a model's ``grid``.
    """
    values = override_defaults(parameters)
    try:
        data, compute = values["data_engineering"], values["compute"]
        selection = Selection(**{name: data[name] for name in Selection.model_fields})
        grouping = Grouping(**{name: data[name] for name in Grouping.model_fields})
        plan = TrainingPlan(
            **data,
            **values["train"],
            **{name: values[name] for name in ("tuning", "simulation_error", "seed")},
            correction=values["grep_correction"]["map"],
            repeats=values["evaluation"]["repeats"],
        )
        definitions = Definitions(values["models"]).root
        requested_models = _wrap_estimators(models) or plan.models or values["evaluation"]["models"]
    except KeyError as error:
        raise InputError(f"parameters: {error} is required, so it cannot be {UNSET}.") from None
    except ValidationError as error:
        raise InputError("; ".join(format_validation_errors(error, "parameter"))) from None
    built_models = build_models(requested_models, definitions, "models")
    for model in requested_models:
        if isinstance(model, Model):  # It has no grid, even if conf/ defines its name.
            definitions[model.name] = ModelDefinition(estimator="")

    raw = include_gr_references(as_catalogue(waveforms, **layout))
    if eos is not None:
        if len(names := [str(name) for name in eos]) != len(raw):
            raise InputError(f"There are {len(raw)} waveforms, but eos has {len(names)} names.")
        raw = replace(raw, table=raw.table.assign(eos=names))
    _check_limits(raw, selection, plan)
    prepared = prepare(raw, selection)
    usable, references = mark_groups(prepared.used(), grouping), select_gr_references(prepared)
    with TemporaryDirectory() as cache_directory:
        workers = Workers(Path(cache_directory), **compute)
        return fit_classifiers(usable, references, built_models, definitions, plan, workers)


def _wrap_estimators(models: Any) -> list[str | Model]:
    """Return `models` as a list, in which each estimator is a `Model` with a unique name."""
    if isinstance(models, str):
        return list(models.split())
    if models is None:
        return []
    is_single = isinstance(models, BaseEstimator) or not isinstance(models, Iterable)
    models = [models] if is_single else list(models)
    names = {
        model.name if isinstance(model, Model) else model
        for model in models
        if isinstance(model, str | Model)
    }
    for index, model in enumerate(models):
        if isinstance(model, str | Model):
            continue
        if not (isinstance(model, BaseEstimator) and hasattr(model, "predict")) or is_regressor(
            model
        ):
            raise InputError(
                f"models: {model!r} is neither a name from conf/ nor an instance of a scikit-learn "
                "classifier, such as SVC()."
            )
        class_name = type(model[-1] if isinstance(model, Pipeline) else model).__name__
        candidates = chain([class_name], (f"{class_name}_{number}" for number in count(2)))
        names.add(name := next(candidate for candidate in candidates if candidate not in names))
        models[index] = Model(name, name, clone(model))
    return models


def _check_limits(raw: Catalogue, selection: Selection, plan: TrainingPlan) -> None:
    """Apply the size limits that Kedro's hooks apply to the pipeline."""
    waveform_count, eos_count = count_selected(raw.table, selection)
    start_ms, end_ms = plan.window_ms
    EOS_LIMIT.check(eos_count)
    SPLIT_LIMIT.check(waveform_count * plan.repeats)
    SAMPLE_LIMIT.check(waveform_count * count_grid_points(end_ms - start_ms, plan.rate_khz))
