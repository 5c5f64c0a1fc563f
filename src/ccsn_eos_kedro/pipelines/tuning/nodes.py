"""Nodes that build the models and choose their hyperparameters."""

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.definitions import Cell, Definitions
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.experiments.tuning import (
    Tuning,
    apply_search_results,
    search_splits,
    select_tuning_rows,
)
from ccsn_eos_kedro.pipelines.tuning.reporting import tabulate_grids
from ccsn_eos_kedro.reporting.artifacts import Artifact
from ccsn_eos_kedro.waveforms.features import Features


def build_models(definitions: Definitions, names: list[str]) -> dict[str, Model]:
    """Build the selected models with the values in ``conf/``."""
    return {name: definitions.root[name].build(name) for name in names}


def search_grids(
    features: Features,
    splits: list[Split],
    models: dict[str, Model],
    definitions: Definitions,
    options: Tuning,
    workers: Workers,
) -> tuple[dict[str, Model], dict[str, Cell], Artifact]:
    """Cross-validate each model's grid on the training and validation rows of each split.

    With ``tuning.each_repeat`` false, all splits use the first one's result, as in the paper.
    """
    results = search_splits(models, definitions.root, features, splits, options, workers)
    row_count = len(select_tuning_rows(features, splits[0]))
    search_description = (
        f"{options.folds}-fold cross-validation on the {row_count} "
        f"{features.reference_gravity} waveforms that the first split does not test on"
    )
    return (
        {
            name: apply_search_results(model, results.get(name, []))
            for name, model in models.items()
        },
        {name: model_results[0].parameters for name, model_results in results.items()},
        tabulate_grids(results, definitions.root, search_description, len(splits), features.source),
    )
