"""The tables, figures and findings of the ``robustness`` pipeline."""

import pandas as pd

from ccsn_eos_kedro.experiments.robustness.held_out import RANDOM, find_best_models
from ccsn_eos_kedro.reporting.accuracy_curves import plot_accuracy_curves
from ccsn_eos_kedro.reporting.figures import (
    Figure,
    Plot,
    add_legend,
    get_legend_entries,
    make_panel_grid,
)
from ccsn_eos_kedro.reporting.palette import assign_series_styles
from ccsn_eos_kedro.reporting.tables import Table, format_accuracy_grid
from ccsn_eos_kedro.waveforms.catalogue import Source

SPLITS_TITLE = "Accuracy on harder splits"
GROUPS_TITLE = "Accuracy on each held-out group"
CLOCK_TITLE = "Accuracy and confidence against the clock error"
_ACCURACY_NOTE = "Accuracy in per cent: mean ± standard deviation over repeats."
_BOLD_NOTE = "The best of each row is in bold."


def format_column(column: str) -> str:
    """Return a catalogue column's display name."""
    return "T/|W|" if column == "t_over_w" else column


def make_splits_table(
    summary: pd.DataFrame,
    split_description: str,
    skip_reasons: dict[str, str],
    labels: dict[str, str],
    source: Source,
) -> Table:
    """Tabulate the accuracy on each kind of split. `split_description` is of the random ones."""
    renamed = summary.assign(split=summary["split"].map(_format_split))
    display = format_accuracy_grid(renamed, "split", "Split", labels)
    display["Trained on"] = summary.drop_duplicates("split")["trained_on"].to_numpy()
    caption = (
        f"{_ACCURACY_NOTE} {_BOLD_NOTE} The first row has {split_description}. In the others, "
        "each value or block of a column is tested in turn by models trained on the rest, and a "
        "repeat pools these tests. The last column is the mean number of training waveforms."
    )
    notes = [
        f"{format_column(name)} is not held out because {reason}."
        for name, reason in skip_reasons.items()
    ]
    return Table(SPLITS_TITLE, caption, source, summary, display, headline=True, notes=tuple(notes))


def make_groups_table(summary: pd.DataFrame, labels: dict[str, str], source: Source) -> Table:
    """Tabulate each model's accuracy on each value or block that was held out."""
    renamed = summary.assign(row=summary["split"].map(format_column) + ": " + summary["held_out"])
    display = format_accuracy_grid(renamed, "row", "Held out", labels)
    display["Size"] = renamed.drop_duplicates("row")["tested_on"].to_numpy()
    caption = (
        f"{_ACCURACY_NOTE} {_BOLD_NOTE} The first and last groups of a numeric "
        "column need extrapolation."
    )
    return Table(GROUPS_TITLE, caption, source, summary, display)


def report_rotation_curve(
    title: str, curve: pd.DataFrame, column: str, labels: dict[str, str], source: Source
) -> tuple[Table, Plot]:
    """Plot accuracy against rotation, for random splits and with rotation held out."""
    caption = (
        f"{_ACCURACY_NOTE} The bins hold about equal numbers of waveforms, and sit at "
        "their medians."
    )
    table, series_names = Table(title, caption, source, curve), curve["split"].map(_format_split)
    return table, plot_accuracy_curves(table, "median", format_column(column), labels, series_names)


def report_size_curve(
    curve: pd.DataFrame, split_description: str, labels: dict[str, str], source: Source
) -> tuple[Table, Plot]:
    """Plot accuracy against the size of the training set."""
    caption = (
        f"{_ACCURACY_NOTE} It uses {split_description}. Each point but the last has equally "
        "many of every EOS."
    )
    table = Table("Accuracy against the size of the training set", caption, source, curve)
    figure = plot_accuracy_curves(
        table, "trained_on", "Training waveforms", labels, logarithmic=True
    )
    return table, figure


def describe_held_out_splits(summary: pd.DataFrame, labels: dict[str, str]) -> list[str]:
    """Return each kind of split's finding on the model that is best on the random splits."""
    random_row, *held_out_rows = find_best_models(summary).itertuples()
    label = labels[random_row.best_model]
    lines = [f"On random splits the best model is {label}, at {random_row.best_mean:.1f}%"]
    for row in held_out_rows:
        lines.append(f"With {_format_split(row.Index)}, {label} scores {row.reference_mean:.1f}%")
        if row.best_mean > row.reference_mean:
            lines[-1] += f", and {labels[row.best_model]} leads with {row.best_mean:.1f}%"
    return [f"{line} ({SPLITS_TITLE})." for line in lines]


def report_clock_curve(
    curve: pd.DataFrame, split_description: str, labels: dict[str, str], source: Source
) -> tuple[Table, Plot]:
    """Plot each model's accuracy and confidence against the clock error."""
    caption = (
        f"Accuracy in per cent, {split_description}, with every frequency of the test waveforms "
        "changed by the clock error. The confidence is the mean probability of the EOS that a "
        "model names, so a model is too sure where it lies above the accuracy."
    )
    if allowance := curve["allowance"].max():
        caption += f" The allowance trains on copies whose clocks differ by {100 * allowance:g}%."
    data = curve.assign(
        model=curve["model"].map(labels),
        training=curve["allowance"].map(lambda error: "with the allowance" if error else "plain"),
    )
    table = Table(CLOCK_TITLE, caption, source, curve)
    return table, Plot(CLOCK_TITLE, caption, source, data, _draw_clock_errors)


def describe_clock_errors(curve: pd.DataFrame, labels: dict[str, str]) -> str:
    """Return the finding on the largest clock errors, for the model that is best without any."""
    is_unaugmented, magnitudes = curve["allowance"] == 0, curve["clock_error"].abs()
    best = curve.loc[curve.loc[is_unaugmented & (magnitudes == 0), "mean"].idxmax()]
    extremes = curve[(curve["model"] == best["model"]) & (magnitudes == magnitudes.max())]
    by_allowance = extremes.groupby("allowance")[["mean", "confidence"]].mean()
    text = (
        f"With frequencies {100 * magnitudes.max():g}% off, {labels[best['model']]} goes from "
        f"{best['mean']:.1f}% to {by_allowance['mean'][0]:.1f}%"
    )
    if by_allowance["confidence"].notna().all():
        text += f", at a confidence of {by_allowance['confidence'][0]:.0f}%"
    if len(by_allowance) > 1:
        text += f". With the allowance it scores {by_allowance['mean'].iloc[-1]:.1f}%"
    return f"{text} ({CLOCK_TITLE})."


def _draw_clock_errors(figure: Figure, data: pd.DataFrame) -> None:
    models = data.groupby("model", sort=False)
    grid = make_panel_grid(figure, len(models), 3, 1.7, "Clock error (%)", "Per cent")
    for axes, (model, curves) in zip(grid, models, strict=True):
        for training, style in assign_series_styles(data["training"]).items():
            line = curves[curves["training"] == training]
            errors, solid = 100 * line["clock_error"], style | {"linestyle": "-"}
            axes.errorbar(errors, line["mean"], line["std"], label=f"Accuracy, {training}", **solid)
            dotted = {"linestyle": ":", "color": style["color"], "label": f"Confidence, {training}"}
            axes.plot(errors, line["confidence"], **dotted)
        axes.set(title=model, ylim=(0, 102))
    add_legend(figure, get_legend_entries(grid[0]))


def _format_split(split: str) -> str:
    return "Random" if split == RANDOM else f"{format_column(split)} held out"
