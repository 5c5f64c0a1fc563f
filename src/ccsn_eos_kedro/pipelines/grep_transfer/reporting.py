"""The tables and findings on the accuracy of the transfer, and on its remedies."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.correction.transfer import pivot_methods
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.formatting import SYNTHETIC_GREP_CAVEAT
from ccsn_eos_kedro.experiments.paper import summaries
from ccsn_eos_kedro.experiments.paper.scenarios import NORMALISED_TRANSFER, TRANSFER
from ccsn_eos_kedro.experiments.paper.summaries import Ranking
from ccsn_eos_kedro.reporting.accuracy import (
    describe_averaged_models,
    format_percentage,
    format_with_interval,
)
from ccsn_eos_kedro.reporting.cells import format_plain_text, join_with_and
from ccsn_eos_kedro.reporting.tables import Table, format_accuracy_grid
from ccsn_eos_kedro.waveforms.catalogue import GR, Source

REMEDIES_TITLE = "Remedies for GREP"
RATIO_TITLE = "The slower clock with a wrong ratio"

_AT_CHANCE = "no model is shown to be better than always naming the commonest EOS"
#: Each remedy's display name, and its requirement, which an observer may not meet.
_REMEDIES = {
    "none": ("No remedy", "Nothing"),
    "f_peak": ("The true f_peak", "The signal's noise-free f_peak"),
    "slower_clock": ("The slower clock", "GREP's ratio of frequencies"),
    "mapped": ("The map", "GR waveforms, with no EOS needed"),
    "trained_on_gr": ("Training on GR", "A GR catalogue of every EOS"),
}


def build_paired_differences_table(
    leads: pd.DataFrame,
    rankings: Mapping[str, Ranking],
    labels: Mapping[str, str],
    source: Source,
) -> Table:
    """Tabulate the best model's `leads`, with a row per model and a column per scenario."""
    at_chance = {name: ranking.is_at_chance for name, ranking in rankings.items()}
    data = leads.assign(at_chance=leads["scenario"].map(at_chance))
    columns: dict[str, dict[str, str]] = {}
    for row in data.itertuples():
        cells = {row.best: "best", row.model: format_with_interval(row.lead, row.low, row.high)}
        column = columns.setdefault(row.scenario.replace("->", "→"), {})
        column |= dict.fromkeys(cells, "at chance") if row.at_chance else cells
    display = pd.DataFrame(columns, index=list(labels)).rename(index=labels)
    caption = (
        "The best model's lead over each other one, in points, paired on the shared splits. The "
        "95% intervals allow for the overlap of the splits (Nadeau and Bengio 2003). Where an "
        "interval includes 0, this catalogue does not tell the two models apart."
    )
    if data["at_chance"].any():
        caption += f" A column is at chance, and is not ranked, if {_AT_CHANCE}."
    return Table("Paired differences", caption, source, data, display.reset_index(names="Model"))


def describe_transfer(
    table_4: pd.DataFrame, rankings: Mapping[str, Ranking], models: Mapping[str, Model]
) -> str:
    """State whether GREP transfers to GR, from the rows GR and GREP→GR of Table 4."""
    means = summaries.average_over_models(table_4, models)
    loss = summaries.compute_transfer_loss(rankings, models)
    if rankings[TRANSFER].is_at_chance:
        verdict = "GREP does not transfer to GR."
        if rankings[GR].is_at_chance:
            verdict = "This catalogue cannot show whether GREP transfers, as GR too is at chance."
        detail = f"On GREP→GR {_AT_CHANCE}, which gives {rankings[TRANSFER].baseline.mean():.1f}%"
    else:
        verdict = f"GREP transfers to GR {'only' if loss.low > 0 else 'at least'} in part."
        detail = f"That is a loss of {format_with_interval(*loss)} points"
        if np.isfinite(loss.low):
            detail += f", which is {'' if loss.low > 0 else 'not '}significant"
    return (
        f"{verdict} Trained on GREP and tested on GR, {describe_averaged_models(models)} average "
        f"{means[TRANSFER]:.1f}%, against {means[GR]:.1f}% when trained on GR. {detail} (Table 4)."
    )


def describe_normalised_transfer(
    table_4: pd.DataFrame, rankings: Mapping[str, Ranking], models: Mapping[str, Model]
) -> str:
    """Describe the row GREP*→GR* of Table 4, and name its best model unless it is at chance."""
    mean = summaries.average_over_models(table_4, models)[NORMALISED_TRANSFER]
    text = (
        "With time normalised by each waveform's true f_peak, which no observer has, "
        f"{describe_averaged_models(models)} average {mean:.1f}% from GREP to GR"
    )
    if (ranking := rankings[NORMALISED_TRANSFER]).is_at_chance:
        return f"{text}, and {_AT_CHANCE} (Table 4)."
    best_cell = table_4.set_index(["scenario", "model"]).loc[NORMALISED_TRANSFER, ranking.models[0]]
    names = join_with_and([models[name].long_label for name in ranking.best_models])
    return f"{text}. The highest is {format_percentage(best_cell)}, by {names} (Table 4)."


def build_remedies_table(
    summary: pd.DataFrame,
    split_description: str,
    ratio: float,
    labels: Mapping[str, str],
    source: Source,
) -> Table:
    """Tabulate each remedy's accuracy and requirement."""
    methods = summary["method"].unique()
    names, requirements = zip(*(_REMEDIES[method] for method in methods), strict=True)
    display = format_accuracy_grid(summary, "method", "Remedy", labels).map(format_plain_text)
    caption = (
        f"Accuracy on GR waveforms in per cent, {split_description}. All rows but the last train "
        f"on GREP. The slower clock divides its frequencies by {ratio:g}. The map is fitted to the "
        "GR training waveforms without their EOS. A model that Table 4 has keeps the "
        f"hyperparameters that it has there, which were chosen on GR. "
        f"{SYNTHETIC_GREP_CAVEAT * source.synthetic}"
    )
    display = display.assign(Remedy=names, Needs=requirements)
    return Table(REMEDIES_TITLE, caption.strip(), source, summary, display, headline=True)


def build_ratio_table(
    summary: pd.DataFrame,
    split_description: str,
    ratio: float,
    labels: Mapping[str, str],
    source: Source,
) -> Table:
    """Tabulate the slower clock's accuracy for each error of its ratio."""
    row_labels = [f"{100 * offset:+g} points" for offset in summary["ratio_offset"]]
    labelled = summary.assign(row=row_labels).replace({"row": {"+0 points": "As it is"}})
    display = format_accuracy_grid(labelled, "row", "GREP's true ratio", labels).map(
        format_plain_text
    )
    caption = (
        f"Accuracy on GR waveforms in per cent, {split_description}. GREP is first sped up or "
        "slowed down, so that its ratio of frequencies moves by so many points. The remedy still "
        f"takes the ratio to be {ratio:g}. {SYNTHETIC_GREP_CAVEAT * source.synthetic}"
    )
    return Table(RATIO_TITLE, caption.strip(), source, summary, display)


def describe_remedies(remedies: Table, by_ratio: Table, labels: Mapping[str, str]) -> str:
    """Describe each model's accuracy with the remedies that need no f_peak."""
    means = pivot_methods(remedies.data, "model")
    min_means = by_ratio.data.groupby("model")["mean"].min()[means.index]
    max_offset = 100 * by_ratio.data["ratio_offset"].abs().max()
    return (
        "With no f_peak, a map from GREP to unlabelled GR waveforms takes "
        f"{join_with_and([labels[name] for name in means.index])} from "
        f"{_format_percentages(means['none'])} to {_format_percentages(means['mapped'])}, against "
        f"{_format_percentages(means['trained_on_gr'])} when trained on GR. With no GR waveform at "
        f"all, a slower clock gives {_format_percentages(means['slower_clock'])}, or as little as "
        f"{_format_percentages(min_means)} if its ratio is up to {max_offset:g} points off "
        f"({REMEDIES_TITLE}). {SYNTHETIC_GREP_CAVEAT * remedies.source.synthetic}"
    ).strip()


def _format_percentages(values: pd.Series) -> str:
    return join_with_and([f"{value:.1f}%" for value in values])
