"""Nodes that train classifiers on the whole catalogue."""

from dataclasses import replace

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.classifiers import Classifiers
from ccsn_eos_kedro.experiments.classifiers.training import (
    Train,
    TrainingPlan,
    build_models,
    fit_classifiers,
)
from ccsn_eos_kedro.experiments.correction.training import MapOptions
from ccsn_eos_kedro.experiments.definitions import Definitions
from ccsn_eos_kedro.experiments.tuning import Tuning
from ccsn_eos_kedro.options import SimulationError
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.classifiers import (
    describe_file,
    describe_training,
    make_accuracy_table,
)
from ccsn_eos_kedro.reporting.pages import Page, Provenance
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Catalogue


def train_classifiers(
    waveforms: Catalogue,
    references: Catalogue,
    definitions: Definitions,
    options: Train,
    data_engineering: dict,
    tuning: Tuning,
    simulation_error: SimulationError,
    correction: MapOptions,
    evaluation_models: list[str],
    repeats: int,
    seed: int,
    workers: Workers,
) -> Classifiers:
    """Score the selected models on held-out waveforms, and fit them to the whole catalogue."""
    models = build_models(options.models or evaluation_models, definitions.root, "train.models")
    plan = TrainingPlan(
        **dict(data_engineering),
        **dict(options),
        tuning=tuning,
        simulation_error=simulation_error,
        correction=correction,
        repeats=repeats,
        seed=seed,
    )
    return fit_classifiers(waveforms, references, models, definitions.root, plan, workers)


def describe_classifiers(classifiers: Classifiers, provenance: Provenance) -> tuple[Table, Page]:
    """Make the table of held-out accuracies, and the page."""
    table = replace(make_accuracy_table(classifiers, headline=True), name="classifiers")
    best_model = max(classifiers.models, key=lambda model: model.mean)
    findings = [
        f"The highest accuracy is {best_model.mean:.1f}%, by {best_model.label} ({table.title})."
    ]
    if best_model.progenitor_mean is not None:
        findings.append(
            f"On a progenitor that it was not trained on, {best_model.label} has an accuracy of "
            f"{best_model.progenitor_mean:.1f}%."
        )
    findings += describe_training(classifiers)
    findings += (
        f"To use {model.name}, a reader must install {join_with_and(model.needs_trust)}, and name "
        "that code in predict.trusted."
        for model in classifiers.models
        if model.needs_trust
    )
    file_name = classifiers.file.name if classifiers.file else "their file"
    caption = f"Run the predict pipeline to apply them to new waveforms, or hand over {file_name}."
    page = Page(
        "Trained classifiers",
        caption,
        classifiers.source,
        findings,
        {"Models": [table]},
        replace(provenance, facts={**describe_file(classifiers), **provenance.facts}),
    )
    return table, page
