"""Nodes that correct GREP waveforms and test the transfer."""

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.correction import transfer
from ccsn_eos_kedro.experiments.correction.catalogues import correct_catalogue
from ccsn_eos_kedro.experiments.correction.checks import run_stress_checks
from ccsn_eos_kedro.experiments.correction.training import concatenate_catalogues
from ccsn_eos_kedro.experiments.definitions import Definitions
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.formatting import SYNTHETIC_GREP_CAVEAT
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.experiments.subsets import check_feature_size, get_min_class_size
from ccsn_eos_kedro.pipelines.grep_correction import reporting
from ccsn_eos_kedro.pipelines.grep_correction.parameters import GrepCorrectionOptions
from ccsn_eos_kedro.reporting.accuracy import (
    describe_averaging,
    describe_model_labels,
    get_model_labels,
)
from ccsn_eos_kedro.reporting.artifacts import Artifact, SkippedArtifact
from ccsn_eos_kedro.reporting.pages import Page, Provenance
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, Catalogue, Source
from ccsn_eos_kedro.waveforms.features import Features

type Models = dict[str, Model]


def build_correction_models(
    definitions: Definitions,
    evaluation_models: list[str],
    options: GrepCorrectionOptions,
    features: Features,
) -> tuple[Models, Models]:
    """Check the catalogue's size, and build the models of the main table and of the curves.

    They are untuned, because tuning would read GR's labels.
    """
    return options.build(definitions, evaluation_models, features, "grep_correction")


def compare_methods(
    normalised: Features,
    features: Features,
    splits: list[Split],
    models: Models,
    options: GrepCorrectionOptions,
    workers: Workers,
    source: Source,
) -> Artifact:
    """Score every method of training on GREP, and training on GR."""
    if reason := transfer.get_correction_skip_reason(features):
        return SkippedArtifact(reporting.METHODS_TITLE, reason, source)
    summary = transfer.score_methods(
        transfer.METHODS, features, normalised, splits, models.values(), options.map, workers
    )
    return reporting.build_methods_table(
        summary, describe_averaging(splits), get_model_labels(models), source
    )


def build_corrected_catalogue(
    waveforms: Catalogue, references: Catalogue, options: GrepCorrectionOptions
) -> Artifact:
    """Map all GREP waveforms with all GR ones, for a table that ``raw_waveforms`` reads back."""
    if not (waveforms.table["gravity"] == GREP).any():
        reason = "the catalogue has no GREP waveforms"
        return SkippedArtifact(reporting.CATALOGUE_TITLE, reason, waveforms.source)
    corrected = correct_catalogue(concatenate_catalogues(waveforms, references), options.map)
    return reporting.build_catalogue_table(corrected.grep, corrected.description)


def plot_correction(
    features: Features, splits: list[Split], options: GrepCorrectionOptions, source: Source
) -> Artifact:
    """Plot the waveforms before and after the first repeat's map."""
    if reason := transfer.get_correction_skip_reason(features):
        return SkippedArtifact(reporting.WAVEFORMS_TITLE, reason, source)
    check_feature_size(features, "grep_correction")
    after = transfer.correct_split(features, splits[0], options.map.build()).features
    return reporting.plot_mean_waveforms(features, after, source)


def plan_campaign(
    features: Features,
    splits: list[Split],
    models: Models,
    options: GrepCorrectionOptions,
    workers: Workers,
    source: Source,
) -> tuple[Artifact, Artifact]:
    """Score a few labelled GR runs, alone and with the corrected GREP catalogue."""
    max_size = get_min_class_size(features, GR, splits)
    sizes = sorted({size for size in options.gr_runs_per_eos if size <= max_size})
    reason = transfer.get_correction_skip_reason(features)
    if not reason and not sizes:
        reason = f"gr_runs_per_eos has no size up to {max_size}, which every EOS can supply"
    if reason:
        return (SkippedArtifact(reporting.CAMPAIGN_TITLE, reason, source),) * 2
    curve = transfer.score_campaign_sizes(
        features, splits, models.values(), options.map.build(), sizes, workers
    )
    return reporting.build_campaign_artifacts(
        curve, describe_averaging(splits), get_model_labels(models), source
    )


def run_correction_checks(
    features: Features,
    splits: list[Split],
    models: Models,
    options: GrepCorrectionOptions,
    workers: Workers,
    source: Source,
) -> Artifact:
    """Distort half of the GR waveforms in each known way, and correct them."""
    enabled = {name: check for name, check in (options.checks or {}).items() if check}
    reasons = {name: check.get_skip_reason(features, splits) for name, check in enabled.items()}
    checks = {name: check for name, check in enabled.items() if not reasons[name]}
    if not checks:
        reason = next(iter(reasons.values()), "grep_correction.checks names none")
        return SkippedArtifact(reporting.CHECKS_TITLE, reason, source)
    summary = run_stress_checks(
        features, splits, models.values(), options.map.build(), checks, workers
    )
    notes = [
        f"The check “{name}” is left out because {reason}."
        for name, reason in reasons.items()
        if reason
    ]
    return reporting.build_checks_table(
        summary, describe_averaging(splits), get_model_labels(models), source, notes
    )


def build_correction_page(
    methods: Artifact,
    waveforms: Artifact,
    campaign: Artifact,
    checks: Artifact,
    corrected: Artifact,
    models: Models,
    options: GrepCorrectionOptions,
    provenance: Provenance,
) -> Page:
    """Assemble the findings, tables and figures into one page."""
    findings = []
    if isinstance(methods, Table):
        findings += reporting.describe_methods(
            methods.data, get_model_labels(models), options.average_without
        )
        findings += [SYNTHETIC_GREP_CAVEAT] * methods.source.synthetic
    elif isinstance(corrected, Table):
        findings.append(f"{corrected.caption} There are no GR waveforms to test that on.")
    if isinstance(checks, Table):
        findings.append(reporting.describe_worst_check(checks.data))
    sections: dict[str, list[str | Artifact]] = {
        "The correction": [
            f"{reporting.METHODS_TEXT} {describe_model_labels(models)}",
            methods,
            waveforms,
        ],
        "Using it": [reporting.describe_usage(corrected)] if isinstance(corrected, Table) else [],
        "Planning a simulation campaign": [campaign],
        "Where it holds": [*[reporting.DISTORTIONS_TEXT] * isinstance(checks, Table), checks],
    }
    caption = "Can the cheap GREP simulations train a classifier for GR waveforms?"
    return Page("GREP correction", caption, methods.source, findings, sections, provenance)
