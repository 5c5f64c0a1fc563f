"""Nodes that test the models on harder splits and smaller training sets."""

import pandas as pd

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.clocks import ClockAugmenter
from ccsn_eos_kedro.experiments.definitions import Definitions
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.robustness import held_out
from ccsn_eos_kedro.experiments.robustness.clock_errors import score_clock_errors
from ccsn_eos_kedro.experiments.splits import Split, describe_splits, get_column
from ccsn_eos_kedro.options import SimulationError
from ccsn_eos_kedro.pipelines.robustness import reporting
from ccsn_eos_kedro.pipelines.robustness.parameters import Robustness
from ccsn_eos_kedro.reporting.accuracy import (
    describe_averaging,
    describe_model_labels,
    get_model_labels,
)
from ccsn_eos_kedro.reporting.artifacts import Artifact, SkippedArtifact
from ccsn_eos_kedro.reporting.pages import Page, Provenance
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Source
from ccsn_eos_kedro.waveforms.features import Amplitude, Features

type Models = dict[str, Model]


def build_robustness_models(
    definitions: Definitions, evaluation_models: list[str], options: Robustness, features: Features
) -> tuple[Models, Models]:
    """Check the catalogue's size, and make the models of the splits and of the curve against size.

    They are untuned, because tuning would see the waveforms that are held out.
    """
    return options.build(definitions, evaluation_models, features, "robustness")


def score_held_out_groups(
    features: Features,
    splits: list[Split],
    models: Models,
    options: Robustness,
    workers: Workers,
    source: Source,
) -> tuple[pd.DataFrame, Table, Artifact]:
    """Test on random splits and with each column held out, and summarise each split and group."""
    table = features.table.iloc[features.get_rows(features.reference_gravity)]
    rotation = get_column(table, options.rotation, "robustness.rotation")
    if not pd.api.types.is_numeric_dtype(rotation):
        raise InputError(f"robustness.rotation: the column {options.rotation!r} is not numeric")
    names = options.columns or held_out.find_grouping_columns(table, options.max_values)
    columns = pd.DataFrame(
        {name: get_column(table, name, "robustness.columns") for name in [options.rotation, *names]}
    )
    tagged_splits, skip_reasons = held_out.plan_splits(
        features, columns, splits, options.max_values, options.blocks
    )
    predictions = held_out.predict_splits(
        features, tagged_splits, models.values(), workers, "Harder splits"
    )
    labels, summary = (
        get_model_labels(models),
        held_out.pool_predictions(predictions, ["split", "model"]),
    )
    splits_table = reporting.make_splits_table(
        summary, describe_splits(splits), skip_reasons, labels, source
    )
    held_out_predictions = predictions[predictions["split"] != held_out.RANDOM]
    if held_out_predictions.empty:
        skipped = SkippedArtifact(reporting.GROUPS_TITLE, "no column can be held out", source)
        return predictions, splits_table, skipped
    groups = held_out.pool_predictions(held_out_predictions, ["split", "held_out", "model"])
    return predictions, splits_table, reporting.make_groups_table(groups, labels, source)


def score_against_rotation(
    predictions: pd.DataFrame,
    features: Features,
    models: Models,
    options: Robustness,
    source: Source,
) -> tuple[Artifact, Artifact]:
    """Bin the accuracy by rotation, on random splits and with rotation held out."""
    column, name = options.rotation, reporting.format_column(options.rotation)
    title = f"Accuracy against {name}"
    rotation = features.table[column].iloc[features.get_rows(features.reference_gravity)]
    if rotation.nunique() < 2:
        return (SkippedArtifact(title, f"the catalogue gives no range of {name}", source),) * 2
    predictions = predictions[predictions["split"].isin([held_out.RANDOM, column])]
    curve = held_out.score_rotation_bins(predictions, rotation, options.rotation_bins)
    return reporting.report_rotation_curve(title, curve, column, get_model_labels(models), source)


def score_against_size(
    features: Features,
    splits: list[Split],
    models: Models,
    options: Robustness,
    workers: Workers,
    source: Source,
) -> tuple[Artifact, Artifact]:
    """Train on increasing subsets of each random split's training waveforms."""
    curve = held_out.score_training_sizes(
        features, splits, models.values(), options.sizes_per_eos, workers
    )
    return reporting.report_size_curve(
        curve, describe_splits(splits), get_model_labels(models), source
    )


def score_against_clock(
    waveforms: Catalogue,
    features: Features,
    splits: list[Split],
    models: Models,
    amplitude: Amplitude,
    simulation_error: SimulationError,
    options: Robustness,
    workers: Workers,
) -> tuple[Table, Artifact]:
    """Test on waveforms whose frequencies are off, with and without the allowance for that."""
    augmenter = ClockAugmenter(waveforms, features, amplitude)
    errors = sorted({0.0, *options.clock_errors})
    curve = score_clock_errors(
        augmenter, splits, models.values(), errors, simulation_error.clock, workers
    )
    return reporting.report_clock_curve(
        curve, describe_averaging(splits), get_model_labels(models), waveforms.source
    )


def write_robustness_page(
    splits_table: Table,
    groups_table: Artifact,
    rotation_figure: Artifact,
    size_figure: Artifact,
    clock_table: Table,
    clock_figure: Artifact,
    models: Models,
    provenance: Provenance,
) -> Page:
    """Lay out the findings, tables and figures on one page."""
    model_note = (
        f"The models have the values in the configuration, untuned. {describe_model_labels(models)}"
    )
    sections: dict[str, list[str | Artifact]] = {
        "Harder splits": [model_note, splits_table, groups_table],
        "Rotation": [rotation_figure],
        "Training size": [size_figure],
        "Imperfect simulations": [clock_figure],
    }
    caption = (
        "Random splits put close neighbours on both sides, and take the simulations to be perfect. "
        "What is left without those advantages?"
    )
    findings = reporting.describe_held_out_splits(splits_table.data, get_model_labels(models))
    findings.append(reporting.describe_clock_errors(clock_table.data, get_model_labels(models)))
    return Page("Robustness", caption, splits_table.source, findings, sections, provenance)
