"""The tables, figures and findings of Appendix A: the three sweeps, and Table 5."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.paper import summaries
from ccsn_eos_kedro.experiments.paper.scenarios import TABLE_5
from ccsn_eos_kedro.experiments.paper.sweeps import SWEEP_COLUMNS
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.reporting.accuracy import (
    describe_averaged_models,
    describe_averaging,
    format_percentage,
    get_model_labels,
    summarise_accuracy,
)
from ccsn_eos_kedro.reporting.artifacts import Artifact, SkippedArtifact
from ccsn_eos_kedro.reporting.figures import COLUMN, Figure, Plot, make_panel_grid, panels
from ccsn_eos_kedro.reporting.palette import BLUE
from ccsn_eos_kedro.reporting.tables import Table, format_mean_std
from ccsn_eos_kedro.waveforms.catalogue import Source

_TITLES = {"window": "Sliding windows", "tukey": "Tukey taper", "rate": "Sampling rate"}
_AXIS_LABELS = {"alpha": "Tukey parameter α", "rate_khz": "Sampling rate (kHz)"}
#: A sampling rate suffices if it loses at most this many percentage points from the highest rate.
_MAX_LOSS_POINTS = 1.0


def make_sweep_table(
    name: str, scores: pd.DataFrame, model: Model, splits: list[Split], source: Source
) -> Table:
    """Summarise one of the sweeps at each point."""
    subject = f"{model.long_label} on {scores['gravity'].iloc[0]}"
    summary = summaries.summarise_sweep(scores, name)
    is_too_short = summary["mean"].isna()
    summary["note"] = np.where(is_too_short, "not applicable: too few samples for the model", "")
    accuracies = list(map(format_mean_std, summary["mean"], summary["std"], strict=True))
    display = summary[SWEEP_COLUMNS[name]].assign(accuracy=accuracies)
    caption = f"Accuracy of {subject} in per cent, {describe_averaging(splits)}."
    if name == "tukey" and hasattr(type(model.estimator), "feature_importances_"):
        caption += (
            " Decision trees are blind to a sample's scale, so by construction a taper matters to "
            "them only in that it sets the two end samples to zero, and through rounding."
        )
    skipped_count = is_too_short.sum()
    note = f"{skipped_count} of {len(summary)} points have too few samples, and are not applicable."
    notes = (note,) if skipped_count else ()
    return Table(_TITLES[name], caption, source, summary, display, notes=notes)


def make_sweep_figure(title: str, table: Table) -> Artifact:
    """Plot a table from `make_sweep_table`, without the points that are not applicable."""
    scored = table.data.loc[:, :"std"].dropna(subset="mean")
    if scored.empty:
        return SkippedArtifact(title, "every point has too few samples for the model", table.source)
    caption, draw = f"{table.title}. {table.caption}", _draw_curve
    if "start_ms" in scored:
        caption, draw = f"{caption} Each horizontal bar spans one window.", _draw_windows
    return Plot(title, caption, table.source, scored, draw, notes=table.notes)


def _draw_windows(figure: Figure, data: pd.DataFrame) -> None:
    by_length = data.groupby((data["end_ms"] - data["start_ms"]).round(6))
    grid = make_panel_grid(figure, len(by_length), 4, 1.8, "Time from bounce (ms)", "Accuracy (%)")
    for axes, (length_ms, windows) in zip(grid, by_length, strict=True):
        centre_ms = windows["start_ms"] + length_ms / 2
        axes.errorbar(
            centre_ms, windows["mean"], windows["std"], length_ms / 2, "o", c=BLUE, lw=0.8
        )
        axes.set_title(f"{length_ms:g} ms windows")
        axes.grid(True)
        axes.locator_params(axis="x", nbins=5, integer=True)


def _draw_curve(figure: Figure, data: pd.DataFrame) -> None:
    axes = panels(figure, COLUMN, 2.6)
    axes.errorbar(*data.to_numpy().T, fmt="o", color=BLUE, linewidth=0.8)
    axes.set(xlabel=_AXIS_LABELS[data.columns[0]], ylabel="Accuracy (%)")
    axes.grid(True)


def describe_sweeps(model_label: str, sweep_summaries: Sequence[pd.DataFrame]) -> Iterator[str]:
    """Yield a finding for each of the window, taper and rate sweeps with an applicable point."""
    describers = _describe_windows, _describe_tapers, _describe_rates
    for describe, summary in zip(describers, sweep_summaries, strict=True):
        if len(applicable := summary.dropna(subset="mean")):
            yield describe(model_label, applicable)


def _describe_windows(model_label: str, windows: pd.DataFrame) -> str:
    best = summaries.find_best_short_window(windows)
    start, end = best["start_ms"], best["end_ms"]
    same_length = windows[np.isclose(windows["end_ms"] - windows["start_ms"], end - start)]
    tie_count = (same_length["mean"] >= best["mean"] - best["std"]).sum() - 1
    caveat = f", but that spread covers {tie_count} of the other {len(same_length) - 1}"
    return (
        f"For {model_label}, the best {end - start:g} ms window runs from {start:g} to {end:g} ms, "
        f"with {format_percentage(best)}{caveat if tie_count else ''} (Figure 6)."
    )


def _describe_tapers(model_label: str, tapers: pd.DataFrame) -> str:
    minimum, maximum = (f"{mean:.1f}" for mean in tapers["mean"].agg(["min", "max"]))
    span = f"at {minimum}" if minimum == maximum else f"between {minimum} and {maximum}"
    return f"Across Tukey tapers, {model_label}'s accuracy stays {span}% (Figure 7)."


def _describe_rates(model_label: str, rates: pd.DataFrame) -> str:
    means = rates.set_index("rate_khz")["mean"]
    min_khz, max_khz = means.index.min(), means.index.max()
    sufficient_khz = summaries.find_lowest_sufficient_rate(means, _MAX_LOSS_POINTS)
    text = f"Sampled at {max_khz:g} kHz, {model_label}'s accuracy is {means[max_khz]:.1f}%"
    if sufficient_khz < max_khz:
        text += f", and at most {_MAX_LOSS_POINTS:g} point lower down to {sufficient_khz:g} kHz"
    text += " (Figure 8)."
    if min_khz < sufficient_khz:
        text += f" At {min_khz:g} kHz it is {means[min_khz]:.1f}%."
    return text


def make_table_5(scores: Table, models: dict[str, Model], splits: list[Split]) -> Table:
    """Make Table 5, with each model's drop from the same scenario with time unnormalised."""
    subject, labels = "Accuracy with time normalised", get_model_labels(models)
    table = summarise_accuracy("Table 5", subject, scores, list(TABLE_5), models, splits)
    data = table.data.copy()
    drops = summaries.compute_drops(scores.data, data)
    data.insert(data.columns.get_loc("balanced_mean"), "drop", drops)
    drop_rows = [
        {"Dataset": f"{scenario} drop"}
        | {labels[cell.model]: f"{cell.drop:z.1f}" for cell in scenario_cells.itertuples()}
        for scenario, scenario_cells in data.groupby("scenario", sort=False)
    ]
    return replace(
        table,
        caption=f"{table.caption} A drop is the loss in points from the same row of Table 4.",
        data=data,
        display=pd.concat([table.displayed_cells, pd.DataFrame(drop_rows)], ignore_index=True),
    )


def describe_normalisation(table_5: pd.DataFrame, models: dict[str, Model]) -> str:
    """Return the finding on the models' mean drop in Table 5."""
    drop = summaries.average_over_models(table_5, models, "drop").mean()
    return (
        f"Within one kind of gravity, normalising time {'costs' if drop >= 0 else 'gains'} "
        f"{describe_averaged_models(models)} {abs(drop):.1f} points on average (Table 5)."
    )
