"""The tables, figures and page text of ``detector_noise``."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.inference.eos.quantities import get_symbol
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import EMISSION_S
from ccsn_eos_kedro.experiments.noise.comparisons import (
    ALL_SKY,
    AUGMENTED,
    BAYES,
    BOOSTED,
    MAX_COPIES,
    PUBLISHED,
    ROBUST,
    TIMING_TOLERANCE_MS,
)
from ccsn_eos_kedro.experiments.noise.scores import (
    compute_classification_scores,
    compute_regression_scores,
)
from ccsn_eos_kedro.experiments.splits import Split, describe_splits
from ccsn_eos_kedro.pipelines.detector_noise.parameters import DetectorNoise
from ccsn_eos_kedro.reporting.accuracy import format_with_interval
from ccsn_eos_kedro.reporting.artifacts import SkippedArtifact
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.figures import (
    Figure,
    Plot,
    add_legend,
    get_legend_entries,
    make_panel_grid,
)
from ccsn_eos_kedro.reporting.palette import assign_series_styles
from ccsn_eos_kedro.reporting.tables import Table, format_mean_std
from ccsn_eos_kedro.waveforms.catalogue import Source

_METHOD_LABELS = {
    PUBLISHED: "Published SVM",
    AUGMENTED: "Augmented SVM",
    BOOSTED: "Boosted trees",
    BAYES: "Bayes",
    ROBUST: "Robust Bayes",
    ALL_SKY: "Bayes, no position",
}
_METHOD_STYLES = assign_series_styles([BAYES, AUGMENTED, ALL_SKY, PUBLISHED, ROBUST])
_HEADINGS = {
    "noise_curve": "Noise",
    "jitter_ms": "Bounce time",
    "orientation": "Orientation",
    "distance_kpc": "kpc",
    "snr": "SNR",
    "quantity": "Quantity",
    "signal": "Signal",
}
#: Minimum injection count of a plotted confidence bin. Sampling error dominates a smaller bin.
_MIN_BIN_COUNT = 20
#: Maximum number of signals whose detection range the findings state. The table has all of them.
_MAX_DESCRIBED_SIGNALS = 3
_GALACTIC_CENTRE_KPC = 8.2


def tabulate_accuracy(
    title: str, predictions: pd.DataFrame, by: list[str], splits: list[Split], source: Source
) -> Table:
    """Tabulate accuracy, grouped by the columns `by`. If they include ``snr``, add calibration."""
    data = compute_classification_scores(predictions, ["method", *by])
    method_ranks = data["method"].map(list(_METHOD_LABELS).index)
    order = np.lexsort([method_ranks, data.groupby(by, sort=False).ngroup()])
    data = data.iloc[order].reset_index(drop=True)
    accuracy_cells = list(map(format_mean_std, data["mean"], data["std"], strict=True))
    display = _pivot_methods(data, by, accuracy_cells)
    caption = (
        f"Accuracy in per cent, as mean ± standard deviation over {describe_splits(splits)}, with "
        f"{data['injections'].min()} test injections in each row."
    )
    if "snr" in by:
        calibration = data.loc[data["method"] == BAYES, "calibration_error":"timed"]
        headings = ["Calibration error", "90% coverage", "Set size", "Timed"]
        display[headings] = calibration.map("{:.3f}".format).to_numpy()
        caption += (
            " The last four columns are for Bayes: the calibration error of the most probable EOS "
            "in 10 bins, the share of 90% sets that hold the true EOS, their mean size, and the "
            f"share of bounces that are timed to {TIMING_TOLERANCE_MS:g} ms."
        )
    return Table(title, caption, source, data, display)


def tabulate_reach(title: str, data: pd.DataFrame, options: DetectorNoise, source: Source) -> Table:
    """Tabulate the distance at which each method's accuracy is ``options.reach_accuracy``."""
    reach_cells = data.apply(_format_reach, axis=1)
    display = _pivot_methods(data, ["noise_curve", "orientation"], reach_cells)
    caption = (
        f"The distance in kpc out to which accuracy is {options.reach_accuracy:g}%, interpolated "
        "between those tried, with its 95% interval. A question mark is an end beyond the "
        f"distances tried. The bounce time is {_describe_jitter(options.distance_jitter_ms)}."
    )
    return Table(title, caption, source, data, display, headline=True)


def tabulate_differences(differences: pd.DataFrame, source: Source) -> Table:
    """Tabulate the paired differences in accuracy between Bayes and each SVM."""
    intervals = differences["lead"], differences["low"], differences["high"]
    columns = {
        "Bounce time": differences["jitter_ms"].map(_describe_jitter),
        "Bayes at SNR": differences["snr"],
        "Against": differences["rival"].map(_METHOD_LABELS),
        "At SNR": differences["rival_snr"],
        "Lead": list(map(format_with_interval, *intervals, strict=True)),
    }
    caption = (
        "The lead of Bayes in points, paired on the shared splits. Half the SNR is twice the "
        "distance. The 95% intervals allow for the overlap of the splits (Nadeau and Bengio 2003)."
    )
    return Table("Paired differences", caption, source, differences, pd.DataFrame(columns))


def tabulate_estimates(estimates: pd.DataFrame, source: Source) -> Table | SkippedArtifact:
    """Tabulate each method's R², and the coverage of the 90% intervals of Bayes."""
    title, by = "Quality of the estimates", ["quantity", "noise_curve", "snr"]
    if estimates.empty:
        reason = "it needs a network with snrs, and a complete column in inference.estimate"
        return SkippedArtifact(title, reason, source)
    data = compute_regression_scores(estimates, [*by, "method"])
    data = data.sort_values("quantity", key=lambda names: pd.factorize(names)[0], kind="stable")
    display = _pivot_methods(data, by, data["r2"].map("{:.3f}".format))
    coverages = data.loc[data["method"] == BAYES, "coverage_90"]
    display["90% coverage"] = [f"{coverage:.3f}" for coverage in coverages]
    caption = (
        "R² is 1 less the mean squared error over the quantity's variance. The boosted trees read "
        "the same Fourier amplitudes as the augmented SVM. The last column is the share of the 90% "
        "intervals of Bayes that hold the true value."
    )
    return Table(title, caption, source, data, display)


def tabulate_detection(efficiency: pd.DataFrame, options: DetectorNoise, source: Source) -> Table:
    """Tabulate the distances at which each signal's detection efficiency is 90% and 50%."""
    by = ["noise_curve", "orientation", "signal"]
    data = efficiency[efficiency["chance"] == 90].drop(columns=["chance", "distance_kpc"])
    for percent in (90, 50):
        distances_kpc = efficiency.loc[efficiency["chance"] == percent, "distance_kpc"]
        data[f"distance_{percent}_kpc"] = distances_kpc.to_numpy()
    display = data[by].rename(columns=_HEADINGS)
    headings = ["SNR needed", "kpc for 90%", "kpc for 50%"]
    display[headings] = data.drop(columns=by).map(_format_rounded)
    caption = (
        "The distances at which inference detects 90% and 50% of the supernovae, and the median "
        f"SNR that it needs, from {options.detection_injections} injections of each signal. The "
        "position is exact, and the bounce time is "
        f"{_describe_jitter(options.distance_jitter_ms)}."
    )
    return Table("Reach of detection", caption, source, data, display, headline=True)


def _pivot_methods(data: pd.DataFrame, by: list[str], cells: list[str] | pd.Series) -> pd.DataFrame:
    """Pivot `cells`, one for each row of `data`, to a column for each method, in the same order."""
    wide = data.assign(cell=cells).pivot(index=by, columns="method", values="cell")
    display = data[by].drop_duplicates().join(wide.filter(list(_METHOD_LABELS)), on=by)
    for column, formatter in (("jitter_ms", _describe_jitter), ("quantity", get_symbol)):
        if column in by:
            display[column] = display[column].map(formatter)
    return display.rename(columns=_HEADINGS | _METHOD_LABELS).reset_index(drop=True)


def _describe_jitter(jitter_ms: float) -> str:
    return f"known within {jitter_ms:g} ms" if jitter_ms else "known"


def _format_reach(row: pd.Series) -> str:
    """Format a reach in kpc with its interval, or as a bound. An open end is a question mark."""
    estimate, low, high = (
        "?" if distance_kpc in (0, np.inf) else _format_rounded(distance_kpc)
        for distance_kpc in row[["reach_kpc", "low_kpc", "high_kpc"]]
    )
    if row["bound"] == "at":
        return f"{estimate} ({low} to {high})"
    return f"{row['bound']} {estimate}"


def _format_rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}"


def plot_accuracy(title: str, table: Table, threshold: float | None = None) -> Plot:
    """Plot a `tabulate_accuracy` table against SNR or, with a `threshold`, against distance."""
    data = table.data
    caption = "Mean and standard deviation over the splits. All methods see the same injections."
    if threshold is None:
        x_column, x_label = "snr", "SNR"
        panel_titles = "Bounce time " + data["jitter_ms"].map(_describe_jitter)
    else:
        x_column, x_label = "distance_kpc", "Distance (kpc)"
        data = data.sort_values("orientation", kind="stable")
        panel_titles = _format_panel_titles(data)
        caption += (
            f" The line marks {threshold:g}%. The SVMs are trained at each distance, so at the "
            "best orientation they can also use the true amplitude. Bayes is not told the distance."
        )
    data = data.assign(panel=panel_titles)[["panel", "method", x_column, "mean", "std"]]
    options = {"x_column": x_column, "x_label": x_label, "threshold": threshold}
    return Plot(title, caption, table.source, data, _draw_accuracy, options)


def plot_reliability(bins: pd.DataFrame, source: Source) -> Plot:
    """Plot accuracy against confidence, with a panel for each jitter and a line for each SNR."""
    caption = (
        "Calibrated probabilities lie on the diagonal. Bins with fewer than "
        f"{_MIN_BIN_COUNT} injections are not drawn, but count in the calibration error."
    )
    data = bins[bins["injections"] >= _MIN_BIN_COUNT]
    return Plot("Reliability of Bayes", caption, source, data, _draw_reliability)


def plot_detection(efficiency: pd.DataFrame, source: Source) -> Plot:
    """Plot the detection efficiency against distance, with a line for each signal."""
    data = efficiency.sort_values("orientation", kind="stable")
    data = data.assign(panel=_format_panel_titles(data))
    data = data[["panel", "signal", "distance_kpc", "chance"]]
    caption = f"The upright line is at {_GALACTIC_CENTRE_KPC} kpc, the Galactic centre's distance."
    return Plot("Chance of detection", caption, source, data, _draw_detection)


def _format_panel_titles(data: pd.DataFrame) -> pd.Series:
    return data["noise_curve"] + ", " + data["orientation"] + " orientation"


def _draw_detection(figure: Figure, data: pd.DataFrame) -> None:
    by_panel, styles = data.groupby("panel", sort=False), assign_series_styles(data["signal"])
    grid = make_panel_grid(figure, len(by_panel), 3, 1.7, "Distance (kpc)", "Detected (%)")
    for axes, (title, panel) in zip(grid, by_panel, strict=True):
        axes.axvline(_GALACTIC_CENTRE_KPC, color="0.8", lw=0.6)
        for signal, line in panel.groupby("signal", sort=False):
            style = styles[signal] | {"label": signal, "markevery": 8}
            axes.plot(line["distance_kpc"], line["chance"], **style)
        axes.set(xscale="log", title=title, ylim=(0, 100))
        axes.xaxis.set_major_formatter("{x:g}")
    add_legend(figure, get_legend_entries(grid[0]))


def _draw_accuracy(
    figure: Figure, data: pd.DataFrame, x_column: str, x_label: str, threshold: float | None
) -> None:
    by_panel = data.groupby("panel", sort=False)
    handles: dict[str, Any] = {}
    grid = make_panel_grid(figure, len(by_panel), 3, 2.2, x_label, "Accuracy (%)", sharex=False)
    for axes, (title, panel) in zip(grid, by_panel, strict=False):
        by_method = panel.sort_values(x_column, kind="stable").groupby("method", sort=False)
        for method, line in by_method:
            style = {"label": _METHOD_LABELS[method], **_METHOD_STYLES[method]}
            axes.errorbar(x_column, "mean", "std", data=line, **style)
        if threshold is not None:
            axes.axhline(threshold, color="0.8", lw=0.6, zorder=0)
        ticks = np.unique(panel[x_column])
        axes.set(xscale="log", title=title, xlim=(ticks[0] / 1.2, ticks[-1] * 1.2))
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        handles |= get_legend_entries(axes)
    add_legend(figure, handles)


def _draw_reliability(figure: Figure, data: pd.DataFrame) -> None:
    by_jitter, styles = data.groupby("jitter_ms"), assign_series_styles(np.unique(data["snr"]))
    handles: dict[str, Any] = {}
    axis_labels = "Probability of the likeliest EOS", "Share that is right"
    grid = make_panel_grid(figure, max(len(by_jitter), 1), 3, 2.2, *axis_labels)
    for axes, (jitter_ms, panel) in zip(grid, by_jitter, strict=False):
        axes.plot([0, 1], [0, 1], color="0.8", lw=0.6)
        for snr, line in panel.groupby("snr"):
            style = {"label": f"SNR {snr:g}", "clip_on": False, **styles[snr]}
            axes.plot(line["confidence"], line["right"], **style)
        axes.set(title=f"Bounce time {_describe_jitter(jitter_ms)}", xlim=(0, 1), ylim=(0, 1))
        handles |= get_legend_entries(axes)
    if handles:
        add_legend(figure, handles)


def describe_methods(options: DetectorNoise, clock_error_fraction: float) -> Iterator[str]:
    """Yield the paragraphs that describe the injections and the methods."""
    extent = "cut to the window, as in the published studies" if options.cut_to_window else "whole"
    sky_distribution = "are spread over the sky"
    if options.source_dec_deg is not None:
        sky_distribution = f"pass over it in a day, at declination {options.source_dec_deg:g}°"
    yield (
        f"Waveforms are injected {extent}. Bayes is the analysis of the inference pipeline. It is "
        "fitted once for all loudnesses, sums a network's detectors coherently, and marginalises "
        "over shape, amplitude, polarisation and time. The published support vector machine (SVM) "
        "follows Akhmetali et al. 2026, arXiv:2603.27680. It is trained on noisy data at each "
        "loudness, and reads one detector's time series where the bounce time is known, and "
        "otherwise each detector's Fourier amplitudes. The augmented SVM trains on "
        f"{options.svm.copies} noisy, shifted copies of each waveform, up to "
        f"{MAX_COPIES:,} in all. Accuracy is that of the likeliest EOS, whatever the "
        f"verdict would be. A network's sources {sky_distribution}. Every method is told the "
        "position, unless its name says otherwise."
    )
    if clock_error_fraction:
        yield (
            "Bayes takes the simulations to be perfect, as the published methods do. Robust Bayes "
            f"allows for an error of {100 * clock_error_fraction:g}% in their frequencies, as the "
            "inference pipeline does. The injections have no such error, so the gap between the "
            "two is what the allowance costs."
        )
    if options.detection_injections:
        yield (
            "A supernova is detected if the inference pipeline finds a short burst at its bounce, "
            f"or the emission of the next {EMISSION_S:g} s. That takes a far lower SNR than to "
            "tell the EOS. A simulation with two polarisations is always seen from the direction "
            "for which it was given, and one with no cross polarisation from a random inclination."
        )


def describe_results(tables: Mapping[str, Table], threshold: float) -> Iterator[str]:
    """Yield the page's findings. `tables` is keyed by dataset name, and omits skipped tables."""
    if table := tables.get("noise_detection_table"):
        yield from _describe_detection(table)
    yield from _describe_differences(tables["noise_differences_table"])
    yield from _describe_calibration(accuracy_table := tables["noise_accuracy_table"])
    method = ROBUST if accuracy_table.data["method"].eq(ROBUST).any() else BAYES
    for table in filter(None, map(tables.get, ["noise_reach_table", "network_reach_table"])):
        yield from _describe_reach(table, method, threshold)
    if table := tables.get("network_estimates_table"):
        yield from _describe_estimates(table)


def _describe_detection(table: Table) -> Iterator[str]:
    by_signal = table.displayed_cells[table.data["orientation"] == "random"].groupby(
        "Signal", sort=False
    )
    for signal, rows in islice(by_signal, _MAX_DESCRIBED_SIGNALS):
        distances = list(rows["kpc for 50%"] + " for " + rows["Noise"])
        yield (
            f"For {signal}, the distance in kpc at which half are detected at random "
            f"orientations is {join_with_and(distances)} ({table.title})."
        )


def _describe_differences(table: Table) -> Iterator[str]:
    for baseline, claim in (
        (PUBLISHED, "At half the SNR, Bayes is at least as accurate as the published SVM"),
        (AUGMENTED, "At the same SNR, Bayes is at least as accurate as the augmented SVM"),
    ):
        if len(rows := table.data[table.data["rival"] == baseline]):
            yield (
                f"{claim} in {(rows['lead'] >= 0).sum()} of {len(rows)} cases, and behind by "
                f"more than sampling error in {(rows['high'] < 0).sum()}. Its lead runs from "
                f"{rows['lead'].min():.1f} to {rows['lead'].max():.1f} points ({table.title})."
            )


def _describe_calibration(table: Table) -> Iterator[str]:
    """State the calibration of Bayes, and how a clock error's allowance changes its accuracy."""
    rows = table.data[table.data["method"] == BAYES]
    yield (
        f"The calibration error of Bayes is at most {rows['calibration_error'].max():.3f}, and "
        f"its 90% sets hold the true EOS at least {rows['coverage_90'].min():.1%} of the time "
        f"({table.title})."
    )
    means = table.data.pivot_table("mean", ["jitter_ms", "snr"], "method")
    if ROBUST in means:
        changes = means[ROBUST] - means[BAYES]
        yield (
            "The allowance for the simulations' error changes its accuracy by "
            f"{changes.min():+.1f} to {changes.max():+.1f} points ({table.title})."
        )


def _describe_reach(table: Table, method: str, threshold: float) -> Iterator[str]:
    for orientation, rows in table.data[table.data["method"] == method].groupby("orientation"):
        distances = [f"{_format_reach(row)} for {row['noise_curve']}" for _, row in rows.iterrows()]
        condition = "the best orientation" if orientation == "best" else "random orientations"
        yield (
            f"For {condition}, the distance in kpc out to which {_METHOD_LABELS[method]} is "
            f"{threshold:g}% accurate is {join_with_and(distances)} ({table.title})."
        )


def _describe_estimates(table: Table) -> Iterator[str]:
    by = ["quantity", "noise_curve", "snr"]
    errors = table.data.pivot_table("rms_error", by, "method", sort=False)
    for name, ratios in ((errors[BAYES] / errors[BOOSTED]) ** 2).groupby("quantity", sort=False):
        yield (
            f"For {get_symbol(str(name))}, the squared error of Bayes is {ratios.min():.2f} to "
            f"{ratios.max():.2f} times that of the boosted trees ({table.title})."
        )
