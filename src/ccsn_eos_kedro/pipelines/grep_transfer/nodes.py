"""Nodes that test GREP-trained models on GR."""

from dataclasses import replace

import pandas as pd

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments import metrics
from ccsn_eos_kedro.experiments.correction import transfer
from ccsn_eos_kedro.experiments.correction.catalogues import MapOptions
from ccsn_eos_kedro.experiments.definitions import Definitions
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.paper.projection import (
    get_projection_skip_reason,
    project,
    select_slow_rotators,
)
from ccsn_eos_kedro.experiments.paper.run_pairs import (
    measure_frequency_ratios,
    select_rotation_column,
)
from ccsn_eos_kedro.experiments.paper.scenarios import (
    NORMALISED_TRANSFER,
    TABLE_4,
    TRANSFER,
    get_missing_gravity_reason,
    select_scenarios,
)
from ccsn_eos_kedro.experiments.paper.summaries import rank_scenarios
from ccsn_eos_kedro.experiments.splits import Split, compute_overlap
from ccsn_eos_kedro.experiments.subsets import build_untuned_models, check_feature_size
from ccsn_eos_kedro.pipelines.grep_transfer import diagnosis, pca_plots, reporting
from ccsn_eos_kedro.pipelines.grep_transfer.parameters import GrepTransferOptions
from ccsn_eos_kedro.reporting.accuracy import (
    describe_averaging,
    get_model_labels,
    get_normalised_range_notes,
    make_scores_table,
    summarise_accuracy,
)
from ccsn_eos_kedro.reporting.artifacts import Artifact, DisabledArtifact, SkippedArtifact
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.confusion import make_confusion_table
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP
from ccsn_eos_kedro.waveforms.features import Features

#: The names of the models that the package defines. Any other model is the user's own.
_BUILT_IN_MODELS = {"cnn", "rnn", "rf", "svm", "nb", "lr", "knn", "xgb", "local_lda"}


def score_transfer(
    predictions: pd.DataFrame,
    normalised_grep: pd.DataFrame,
    models: dict[str, Model],
    features: Features,
) -> tuple[Table, Artifact]:
    """Score each split of Table 4, and count the true and predicted EOS of its transfer rows."""
    source, title = features.source, "Confusion counts of the transfer"
    transfers = select_scenarios(predictions, TRANSFER)
    transfers[NORMALISED_TRANSFER] = normalised_grep, GR
    scenarios = select_scenarios(predictions, GR, GREP) | transfers
    scores = make_scores_table("Scores of Table 4", scenarios, source)
    if reason := get_missing_gravity_reason(features):
        return scores, SkippedArtifact(title, reason, source)
    return scores, make_confusion_table(title, transfers, get_model_labels(models), source)


def report_transfer(
    scores: Table,
    models: dict[str, Model],
    splits: list[Split],
    normalised: Features,
    window_cycles: tuple[float, float],
) -> tuple[Table, Table, list[str]]:
    """Build Table 4, the paired differences within its rows, and the findings on the transfer."""
    subject = "Accuracy of each model"
    table = summarise_accuracy("Table 4", subject, scores, TABLE_4, models, splits, headline=True)
    overlap = compute_overlap(splits)
    rankings, findings = rank_scenarios(scores.data, overlap), []
    if TRANSFER in rankings:
        notes = get_normalised_range_notes(normalised.axis, window_cycles)
        table = replace(table, notes=table.notes + notes)
        findings = [
            reporting.describe_transfer(table.data, rankings, models),
            reporting.describe_normalised_transfer(table.data, rankings, models),
        ]
    leads, labels = metrics.lead_of_best(scores.data, overlap), get_model_labels(models)
    differences = reporting.build_paired_differences_table(leads, rankings, labels, scores.source)
    return table, differences, findings


def draw_transfer_matrices(
    confusion: Table, models: dict[str, Model], features: Features
) -> list[Artifact | list[str]]:
    """Draw each model's confusion matrix for GREP→GR and for GREP*→GR*, and describe the first."""
    if reason := get_missing_gravity_reason(features):
        titles = diagnosis.MATRIX_TITLES.values()
        return [*(SkippedArtifact(title, reason, features.source) for title in titles), []]
    plots = diagnosis.plot_transfer_matrices(confusion, get_model_labels(models))
    return [*plots, [diagnosis.describe_confusion(confusion.data, models)]]


def compare_frequencies(features: Features, assumed_ratio: float) -> tuple[Artifact, list[str]]:
    """Measure each EOS's ratio of GREP's f_peak to GR's. No model or remedy reads the result."""
    source = features.source
    if reason := transfer.get_correction_skip_reason(features):
        return SkippedArtifact(diagnosis.RATIO_TITLE, reason, source), []
    ratios = measure_frequency_ratios(features.table)
    rotation_column = select_rotation_column(features.table)
    table = diagnosis.build_frequency_ratio_table(ratios, assumed_ratio, rotation_column, source)
    return table, list(diagnosis.describe_frequency_ratios(ratios, assumed_ratio))


def project_slow_rotators(
    features: Features, normalised: Features, options: GrepTransferOptions
) -> list[Artifact]:
    """Build Figures 4 and 5 from the PCA of the slow rotators."""
    source = features.source
    slow_rotators = select_slow_rotators(
        features, options.pca_max_t_over_w, options.pca_delta_h_fractions
    )
    if reason := get_projection_skip_reason(features, slow_rotators):
        return [SkippedArtifact(title, reason, source) for title in ("Figure 4", "Figure 5")]
    projections = {
        name: project(panel_features, slow_rotators.rows, options.pca_svm_c)
        for name, panel_features in {"Original": features, "Time-normalised": normalised}.items()
    }
    return [
        pca_plots.plot_principal_components(projections, slow_rotators.criterion, source),
        pca_plots.plot_projection_confusion(projections, source),
    ]


def score_remedies(
    features: Features,
    normalised: Features,
    splits: list[Split],
    tuned_models: dict[str, Model],
    definitions: Definitions,
    options: GrepTransferOptions,
    correction: MapOptions,
    workers: Workers,
) -> tuple[Artifact, Artifact, list[str]]:
    """Score each method of using GREP for a GR signal, with Table 4's models where it has them."""
    source = features.source
    models, notes = select_remedy_models(tuned_models, definitions, options)
    try:
        check_feature_size(features, "the map")
        reason = transfer.get_correction_skip_reason(features)
    except InputError as error:
        reason = str(error).rstrip(".")
    if reason:
        return (
            SkippedArtifact(reporting.REMEDIES_TITLE, reason, source),
            DisabledArtifact(source),
            [],
        )
    ratio, labels = correction.frequency_ratio, get_model_labels(models)
    summary = transfer.score_methods(
        transfer.REMEDIES, features, normalised, splits, models.values(), correction, workers
    )
    offset_summary = transfer.score_ratio_offsets(
        features, splits, models.values(), ratio, options.ratio_offsets, workers
    )
    context = describe_averaging(splits), ratio, labels, source
    table = replace(reporting.build_remedies_table(summary, *context), notes=notes)
    by_ratio = reporting.build_ratio_table(offset_summary, *context)
    return table, by_ratio, [reporting.describe_remedies(table, by_ratio, labels)]


def select_remedy_models(
    tuned_models: dict[str, Model], definitions: Definitions, options: GrepTransferOptions
) -> tuple[dict[str, Model], tuple[str, ...]]:
    """Return ``remedy_models`` with the user's own, and a note if any of those is left out.

    The remedies fit each model several more times on each split. So a neural network, which is a
    model that stops early, is included only if ``remedy_models`` names it.
    """
    listed_models = build_untuned_models(
        definitions, options.remedy_models, "grep_transfer.remedy_models"
    )
    models = {name: tuned_models.get(name, model) for name, model in listed_models.items()}
    network_labels = []
    for name, model in tuned_models.items():
        if not options.include_custom_models or name in _BUILT_IN_MODELS or name in models:
            continue
        if model.stops_early:
            network_labels.append(model.label)
        else:
            models[name] = model
    note = (
        f"Neural networks are slow to refit, so it leaves out {join_with_and(network_labels)}. "
        "To include one, add it to grep_transfer.remedy_models."
    )
    return models, (note,) if network_labels else ()
