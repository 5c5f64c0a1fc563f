"""Nodes that reduce the predictions of models trained and tested on one gravity."""

import pandas as pd

from ccsn_eos_kedro.experiments import metrics
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.paper.scenarios import TRANSFER, select_scenarios
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.reporting.accuracy import (
    get_model_labels,
    make_scores_table,
    summarise_accuracy,
)
from ccsn_eos_kedro.reporting.confusion import (
    POOLING_CAPTION,
    make_confusion_table,
    pivot_by_model,
    plot_model_matrices,
)
from ccsn_eos_kedro.reporting.figures import Plot
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP
from ccsn_eos_kedro.waveforms.features import Features


def assign_scenarios(gr: pd.DataFrame, grep: pd.DataFrame) -> pd.DataFrame:
    """Stack the predictions by ``scenario``. GREP and GREP→GR come from the same fitted models."""
    return metrics.in_scenarios({GR: (gr, GR), GREP: (grep, GREP), TRANSFER: (grep, GR)})


def score_predictions(
    predictions: pd.DataFrame, models: dict[str, Model], splits: list[Split], features: Features
) -> tuple[Table, Table, Table]:
    """Return each split's scores, their means, and the counts of true and predicted EOS."""
    scenarios, source = select_scenarios(predictions, GR, GREP), features.source
    scores = make_scores_table("Scores", scenarios, source)
    subject = "Accuracy within one kind of gravity"
    return (
        scores,
        summarise_accuracy("Accuracy", subject, scores, (GR, GREP), models, splits),
        make_confusion_table("Confusion counts", scenarios, get_model_labels(models), source),
    )


def tabulate_precision_and_recall(confusion: Table, models: dict[str, Model]) -> Table:
    """Tabulate precision and recall, with a row for each EOS and a column for each model."""
    rates = metrics.precision_and_recall(confusion.data, ["scenario", "model"])
    text = rates[["precision", "recall"]].map(
        lambda rate: "undefined" if pd.isna(rate) else f"{rate:.1f}"
    )
    cells = rates.assign(text=text["precision"] + " / " + text["recall"])
    display = pivot_by_model(cells, "text", get_model_labels(models), eos="EOS").reset_index()
    caption = f"Precision / recall in per cent, {POOLING_CAPTION}."
    return Table("Precision and recall", caption, confusion.source, rates, display)


def draw_confusion_matrices(confusion: Table, models: dict[str, Model]) -> Plot:
    """Draw each model's confusion matrix on GR, or on GREP where there is no GR."""
    scenario = confusion.data["scenario"].iloc[0]
    subject, labels = f"Trained and tested on {scenario}", get_model_labels(models)
    return plot_model_matrices("Confusion matrices", subject, confusion, scenario, labels)
