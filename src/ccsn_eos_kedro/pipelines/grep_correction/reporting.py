"""The tables, figures and findings of the ``grep_correction`` pipeline."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.correction.catalogues import CLOCK_ERROR, SHAPE_ERROR, to_wide_table
from ccsn_eos_kedro.experiments.correction.transfer import (
    MIN_GAP_POINTS,
    compute_gap_closed,
    pivot_methods,
)
from ccsn_eos_kedro.experiments.formatting import SYNTHETIC_GREP_CAVEAT
from ccsn_eos_kedro.reporting.accuracy_curves import plot_accuracy_curves
from ccsn_eos_kedro.reporting.cells import format_plain_text, join_with_and
from ccsn_eos_kedro.reporting.figures import PAGE, Figure, Plot, add_eos_legends, panels
from ccsn_eos_kedro.reporting.palette import GRAVITY_LINE_STYLES, group_eos, make_gravity_legend
from ccsn_eos_kedro.reporting.tables import Table, format_accuracy_grid, format_mean_std
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, Catalogue, Source
from ccsn_eos_kedro.waveforms.features import Features

METHODS_TITLE = "Training on GREP, testing on GR"
WAVEFORMS_TITLE = "Waveforms before and after the map"
CAMPAIGN_TITLE = "Accuracy against the number of GR runs"
CHECKS_TITLE = "Stress checks"
CATALOGUE_TITLE = "The corrected catalogue"

METHODS_TEXT = (
    "The method “none” trains on GREP as it is. “f_peak” is the paper's time normalisation, which "
    "needs each waveform's true peak frequency. “stretch” puts all GREP waveforms on one slower "
    "clock. “mapped” applies the full map, learned from GREP and the unlabelled GR training "
    "waveforms, and trains on GREP alone. “corrected” also trains on those GR waveforms that the "
    "map can label reliably. That gives it more rows than “trained_on_gr”, so judge the map by "
    "“mapped”. Only “trained_on_gr” uses GR labels."
)
DISTORTIONS_TEXT = (
    "Each distortion speeds the clock up, and “stretch” does nothing else. With “chirp” the clock "
    "gains speed over time, “delay” makes the bounce late, and with “by_eos” each EOS has its own "
    "speed. “echo” adds a later copy, “blur” smooths, “saturation” compresses large strains, and "
    "“extra_mode” adds an oscillation. In the “unequal” checks, the two halves also hold the EOS "
    "or the rotation rates in different shares."
)


def build_catalogue_table(corrected: Catalogue, description: str) -> Table:
    """Return the corrected waveforms as a wide table, which displays only their counts."""
    clock_error, shape_error = corrected.table[[CLOCK_ERROR, SHAPE_ERROR]].max()
    caption = (
        f"{description} The errors that remain are {clock_error:.1%} in frequency and "
        f"{shape_error:.1%} in shape."
    )
    counts = corrected.counts().drop(columns="Data")
    return Table(CATALOGUE_TITLE, caption, corrected.source, to_wide_table(corrected), counts)


def describe_usage(corrected: Table) -> str:
    """Describe where the corrected waveforms are written, and how to train on them."""
    return (
        f"{corrected.caption} grep_correction_catalogue.csv holds the {len(corrected.data)} "
        "corrected waveforms, as a table that raw_waveforms reads back. To train on them directly, "
        "set train.gravity or inference.gravity to “corrected”."
    )


def build_methods_table(
    summary: pd.DataFrame, split_description: str, labels: dict[str, str], source: Source
) -> Table:
    """Return the accuracy of every method and model, and the fraction of the gap that is closed."""
    closed = compute_gap_closed(summary)
    display = format_accuracy_grid(summary, "method", "Method", labels).map(format_plain_text)
    for method in ("stretch", "mapped"):
        cells = closed[method].map(_format_gap_closed).rename(labels)
        display.loc[len(display)] = pd.Series({"Method": f"gap closed by {method}", **cells})
    data = summary.join(closed.stack().rename("gap_closed"), on=["model", "method"])
    caption = (
        f"{_describe_accuracy(split_description)} The gap runs from the better of “none” and "
        "“f_peak” to “trained_on_gr”. No share of it is given if it is under "
        f"{MIN_GAP_POINTS} points, or within the scatter between splits. "
        f"{SYNTHETIC_GREP_CAVEAT * source.synthetic}"
    )
    return Table(METHODS_TITLE, caption.strip(), source, data, display, headline=True)


def build_checks_table(
    summary: pd.DataFrame,
    split_description: str,
    labels: dict[str, str],
    source: Source,
    notes: Sequence[str],
) -> Table:
    """Return a table with a row for each stress check and model, and a column for each method."""
    cells = summary.assign(
        cell=list(map(format_mean_std, summary["mean"], summary["std"], strict=True))
    )
    display = pd.DataFrame(
        {"Check": check, "Model": labels[model]} | dict(rows[["method", "cell"]].to_numpy())
        for (check, model), rows in cells.groupby(["check", "model"], sort=False)
    )
    caption = (
        f"{_describe_accuracy(split_description)} Half of the GR training waveforms are distorted "
        "and stand in for GREP. The other half stand in for the unlabelled GR waveforms, and "
        "“trained_on_gr” trains on them."
    )
    return Table(CHECKS_TITLE, caption, source, summary, display, notes=tuple(notes))


def describe_methods(
    summary: pd.DataFrame, labels: dict[str, str], average_without: Sequence[str]
) -> list[str]:
    """Describe the gap closed for the model that is best on GR, and on average over models."""
    model_groups = [[pivot_methods(summary, "model")["trained_on_gr"].idxmax()]]
    if len(averaged_models := [model for model in labels if model not in average_without]) > 1:
        model_groups.append(averaged_models)
    findings = []
    for models in model_groups:
        pooled = summary[summary["model"].isin(models)].assign(model="")
        means, closed = pivot_methods(pooled, "model").iloc[0], compute_gap_closed(pooled).iloc[0]
        subject = "On average over " * (len(models) > 1) + join_with_and(
            [labels[name] for name in models]
        )
        gap = (
            f"The map closes {_format_gap_closed(closed['mapped'])} of the gap, and a plain "
            f"stretch alone {_format_gap_closed(closed['stretch'])}"
        )
        findings.append(
            f"{subject}: {means['mapped']:.1f}% on mapped GREP, against {means['f_peak']:.1f}% "
            f"with the paper's time normalisation and {means['trained_on_gr']:.1f}% trained "
            f"on GR. {'There is hardly a gap' if closed.hasnans else gap} ({METHODS_TITLE})."
        )
    return findings


def describe_worst_check(summary: pd.DataFrame) -> str:
    """Name the stress check in which the map stays furthest below training on GR."""
    checks = pivot_methods(summary, "check")
    means = checks.loc[(checks["mapped"] - checks["trained_on_gr"]).idxmin()]
    return (
        f"The hardest stress check is “{means.name}”. Averaged over models it gives "
        f"{means['none']:.1f}% uncorrected, {means['mapped']:.1f}% mapped and "
        f"{means['trained_on_gr']:.1f}% trained on GR ({CHECKS_TITLE})."
    )


def plot_mean_waveforms(before: Features, after: Features, source: Source) -> Plot:
    """Plot each EOS's mean GR and GREP waveform, and their difference, before and after the map."""
    eos, means = before.table["eos"].to_numpy(), []
    for stage, features in {"Before": before, "After": after}.items():
        for name in np.intersect1d(eos[before.get_rows(GR)], eos[before.get_rows(GREP)]):
            rows = np.flatnonzero(eos == name)
            columns = {"stage": stage, "eos": name, "time_ms": features.axis}
            for gravity in GRAVITY_LINE_STYLES:
                columns[gravity] = features.values[features.get_rows(gravity, rows)].mean(0)
            means.append(pd.DataFrame(columns))
    caption = (
        "The mean waveform of each EOS, with the first repeat's map. GR labels serve only to draw "
        "it. The means also differ wherever the two sets cover rotation differently."
    )
    return Plot(WAVEFORMS_TITLE, caption, source, pd.concat(means, ignore_index=True), _draw_means)


def _draw_means(figure: Figure, data: pd.DataFrame) -> None:
    groups = group_eos(data["eos"].unique())
    group_count = len(groups)
    layout = {"sharex": True, "sharey": "row", "height_ratios": [2, 1] * group_count}
    grid = panels(figure, PAGE, 2.4 + 1.8 * group_count, 2 * group_count, 2, **layout)
    for column, (stage, means) in zip(grid.T, data.groupby("stage", sort=False), strict=True):
        for (top, bottom), colours in zip(column.reshape(group_count, 2), groups, strict=True):
            for eos, colour in colours.items():
                mean = means[means["eos"] == eos]
                for gravity, linestyle in GRAVITY_LINE_STYLES.items():
                    top.plot(mean["time_ms"], mean[gravity], linestyle, color=colour)
                bottom.plot(mean["time_ms"], mean[GREP] - mean[GR], "-", color=colour)
        column[0].set_title(stage)
        column[-1].set_xlabel("Time from bounce (ms)")
    for axes, label in zip(grid[:, 0], cycle(["Mean strain / Δh", "GREP − GR"])):
        axes.set_ylabel(label)
    colours_by_axes = dict(zip(grid[::2, 1], groups, strict=True))
    add_eos_legends(
        figure, colours_by_axes, make_gravity_legend(GRAVITY_LINE_STYLES, markers=False)
    )


def build_campaign_artifacts(
    curve: pd.DataFrame, split_description: str, labels: dict[str, str], source: Source
) -> tuple[Table, Plot]:
    """Return the table and the plot of accuracy against the number of labelled GR runs."""
    caption = _describe_accuracy(split_description)
    caption += " The map is learned from those few labelled GR runs alone."
    caption += f" {SYNTHETIC_GREP_CAVEAT}" * source.synthetic
    table = Table(CAMPAIGN_TITLE, caption, source, curve)
    lines = curve["method"].map({"alone": "GR runs alone", "with_grep": "With corrected GREP"})
    x, x_label = "gr_runs_per_eos", "GR runs for each EOS"
    return table, plot_accuracy_curves(table, x, x_label, labels, lines, logarithmic=True)


def _describe_accuracy(split_description: str) -> str:
    return f"Accuracy on GR test waveforms in per cent, {split_description}."


def _format_gap_closed(percentage: float) -> str:
    return "gap too small" if np.isnan(percentage) else f"{percentage:.0f}%"
