"""Plots of `Answer`s: one signal in full, and the fits of several."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.formatting import format_probability
from ccsn_eos_kedro.experiments.inference.eos.quantities import get_symbol
from ccsn_eos_kedro.experiments.inference.result import DEMONSTRATION_NOTICE, Answer
from ccsn_eos_kedro.experiments.inference.search.excess_power.region import Region
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import CELL_S
from ccsn_eos_kedro.reporting.cells import wrap_text
from ccsn_eos_kedro.reporting.figures import (
    PAGE,
    Figure,
    Plot,
    add_legend,
    get_legend_entries,
    panels,
)
from ccsn_eos_kedro.reporting.palette import (
    BLUE,
    RED,
    assign_eos_colours,
    assign_series_styles,
)

_MAX_SIGNALS = 40
_MAX_EOS_BARS = 6
_POSTERIORS_PER_ROW = 4
_HISTOGRAM_BIN_COUNT = 15
#: The top of the spectrograms' scale is their loudest cell, within this range.
_MAX_POWER_RANGE = (20, 100)
#: The axis of the background is linear up to these log odds, and logarithmic beyond them.
_LINEAR_LN_ODDS = 10
_POSTERIOR_COLOUR = "#a9c4f0"
_NO_DATA_COLOUR = "#fff6dd"
_TIME_LABEL = "Time from the given bounce"
_FITS_CAPTION = (
    "Whitened strain, in which the noise has about unit variance. The reconstruction is the "
    "median of the posterior for the noise-free signal, from 10 ms before the bounce to 16 ms "
    "after it, and is drawn only for a bounce. The residuals are the data less that."
)


def event_figure(answer: Answer, title: str = "") -> Plot:
    """Plot whichever of a spectrogram, noise curves, fits and posteriors `answer` has.

    The column ``panel`` of the plot's data names the panel that each row is drawn in.
    """
    panel_data = {
        "spectrogram": answer.spectrogram.round(4),
        "track": answer.post_bounce.track if answer.post_bounce else pd.DataFrame(),
        "noise": answer.curves,
        "background": _extract_background(answer),
        "fit": _extract_time_series(answer),
        "eos": _extract_probabilities(answer).dropna(subset="probability"),
        "posterior": _compute_histograms(answer),
    }
    data = pd.concat(panel_data, names=["panel"]).reset_index("panel").reset_index(drop=True)
    options = {"region": answer.region, "heading": f"{answer.name}: {answer.verdict}"}
    caption = " ".join(_describe_panels(answer))
    return Plot(title or answer.name, caption, answer.source, data, _draw_event, options)


def _describe_panels(answer: Answer) -> Iterator[str]:
    if answer.spectrogram.empty:
        yield "What the data show. Top: the noise curve."
    else:
        yield "What the data show. Top: each detector's whitened power, which is 1 for noise."
        if not answer.spectrogram["power"].all():
            yield "Times with no data are yellow."
        if answer.region:
            yield f"The red box holds about {answer.region.power_share:.0%} of the signal's power."
        if answer.post_bounce:
            yield "Blue points mark the dominant frequency, and the blue band is its 90% interval."
        yield "Second row: the noise curves."
    if answer.background and (count := len(answer.background.sample)):
        yield (
            f"Beside them, in grey, is the fraction of {count} off-source trials that reach each "
            f"odds. The star is this signal, at its rank among all {answer.false_alarm.trials:,}."
        )
    if answer.set_90:
        yield f"Next are the fits. {_FITS_CAPTION} Bottom: the posteriors."
    else:
        yield "Bottom: the whitened strain around the short burst that is most like a bounce."
    if answer.source.synthetic:
        yield DEMONSTRATION_NOTICE


def best_fits(answers: Sequence[Answer]) -> Plot:
    """Plot each detector's whitened data, reconstruction and residuals, and the EOS posterior."""
    source = answers[0].source
    frames = [
        pd.concat([_extract_time_series(answer), _extract_probabilities(answer)]).assign(
            number=number, signal=answer.name, verdict=answer.verdict
        )
        for number, answer in enumerate(answers[:_MAX_SIGNALS], 1)
    ]
    caption = f"{_FITS_CAPTION} {DEMONSTRATION_NOTICE}" if source.synthetic else _FITS_CAPTION
    truncation_note = f"Only the first {_MAX_SIGNALS} of the {len(answers)} signals are drawn."
    notes = (truncation_note,) if len(answers) > _MAX_SIGNALS else ()
    data = pd.concat(frames, ignore_index=True)
    return Plot("Data and best fits", caption, source, data, _draw_fits, notes=notes)


def _extract_time_series(answer: Answer) -> pd.DataFrame:
    series = answer.whitened.reindex(columns=["detector", "time_ms", "data", "fit", "low", "high"])
    series["snr"] = series["detector"].map(answer.snrs or {"": answer.snr})
    # An excluded detector has no residuals, so it comes before the row that has the axis labels.
    return series.sort_values("snr", key=pd.notna, kind="stable")


def _extract_background(answer: Answer) -> pd.DataFrame:
    """Return the ``share`` of trials that reach each ``statistic``, with the signal's row last."""
    if answer.background is None or not len(sample := np.sort(answer.background.sample)):
        return pd.DataFrame()
    shares = [*np.linspace(1, 0, len(sample), endpoint=False), answer.false_alarm.probability]
    return pd.DataFrame({"statistic": [*sample, answer.background.statistic], "share": shares})


def _extract_probabilities(answer: Answer) -> pd.DataFrame:
    return answer.probabilities.rename_axis("eos").reset_index(name="probability")


def _compute_histograms(answer: Answer) -> pd.DataFrame:
    """Return each ``quantity``'s ``share`` of the posterior samples from ``low`` to ``high``."""
    if not answer.set_90 or answer.alert is None:
        return pd.DataFrame()
    offsets_ms = 1000 * (answer.samples["bounce_s"] - answer.alert.bounce_s)
    quantities = answer.samples.drop(columns=["eos", "bounce_s"]).dropna(axis="columns")
    samples = {"Bounce time (ms)": offsets_ms, **quantities.rename(columns=get_symbol)}
    histograms = []
    for name, values in samples.items():
        counts, edges = np.histogram(values, _HISTOGRAM_BIN_COUNT)
        bins = {"low": edges[:-1], "high": edges[1:], "share": counts / len(values)}
        histograms.append(pd.DataFrame({"quantity": name, **bins}))
    return pd.concat(histograms)


def _draw_event(figure: Figure, data: pd.DataFrame, region: Region | None, heading: str) -> None:
    panel_data = dict(list(data.groupby("panel")))
    by_detector = panel_data["fit"].groupby("detector", sort=False)
    heights = [1.7] * ("spectrogram" in panel_data) + [1.6, 0.5 + 0.8 * len(by_detector)]
    if is_bounce := "eos" in panel_data:
        posterior_count = 1 + panel_data["posterior"]["quantity"].nunique()
        row_count = ceil(posterior_count / _POSTERIORS_PER_ROW)
        column_count = min(posterior_count, _POSTERIORS_PER_ROW)
        heights.append(1.5 * row_count)
    panels(figure, PAGE, 0.5 + sum(heights)).remove()
    figure.suptitle(wrap_text(heading, 90), weight="bold", size="medium")
    layout: Any = figure.subfigures(len(heights), height_ratios=heights, facecolor="none")
    subfigures = iter(layout)

    if "spectrogram" in panel_data:
        used_sites = set(panel_data["noise"]["detector"])
        track = panel_data.get("track")
        _draw_spectrograms(next(subfigures), panel_data["spectrogram"], used_sites, region, track)
    noise_axes, *background_axes = next(subfigures).subplots(
        1, 1 + ("background" in panel_data), squeeze=False
    )[0]
    _draw_noise_curves(noise_axes, panel_data["noise"])
    for axes in background_axes:
        _draw_background(axes, panel_data["background"])

    grid = next(subfigures).subplots(
        len(by_detector), 2 if is_bounce else 1, sharex=True, squeeze=False
    )
    for (site, series), row in zip(by_detector, grid, strict=True):
        row[-1].set_axis_off()
        _draw_detector(row[0], row[-1], series, site)
    for axes in grid[-1]:
        axes.set_xlabel(f"{_TIME_LABEL} (ms)")

    if is_bounce:
        entries = grid[-1, 0].get_legend_handles_labels()
        grid[0, 0].legend(
            *entries, ncols=3, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0
        )
        eos_axes, *histogram_axes = next(subfigures).subplots(row_count, column_count).flat
        _draw_eos_posterior(eos_axes, panel_data["eos"])
        _draw_histograms(histogram_axes, panel_data["posterior"])


def _draw_histograms(grid: list[Any], histograms: pd.DataFrame) -> None:
    by_quantity = histograms.groupby("quantity", sort=False)
    for axes, (quantity, bins) in zip(grid, by_quantity, strict=False):
        edges = [*bins["low"], bins["high"].iloc[-1]]
        axes.stairs(bins["share"], edges, fill=True, fc=_POSTERIOR_COLOUR)
        axes.set(xlabel=wrap_text(quantity, 24), yticks=[])
        axes.locator_params(axis="x", nbins=3)
        axes.ticklabel_format(axis="x", useOffset=False)
    for unused_axes in grid[len(by_quantity) :]:
        unused_axes.remove()


def _draw_spectrograms(
    figure: Any,
    pixels: pd.DataFrame,
    used_sites: set[str],
    region: Region | None,
    track: pd.DataFrame | None,
) -> None:
    """Draw each detector's power on one scale. Only `used_sites` get the `track`."""
    by_detector = pixels.groupby("detector", sort=False)
    [grid] = figure.subplots(1, len(by_detector), sharey=True, squeeze=False)
    max_power = np.clip(pixels["power"].max(), *_MAX_POWER_RANGE)
    style = {"cmap": "Greys", "norm": "log", "vmin": 1, "vmax": max_power, "rasterized": True}
    for axes, (site, cells) in zip(grid, by_detector, strict=True):
        power = cells.pivot(index="frequency_hz", columns="time_s", values="power")
        mesh = axes.pcolormesh(power.columns, power.index, power, **style)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), facecolor=_NO_DATA_COLOUR)
        axes.set_title(site if site in used_sites else f"{site}, left out")
        if region:
            # The box is drawn a cell wider on each side, so that it does not hide a short burst.
            span_s = region.start_s - CELL_S, region.end_s + CELL_S
            axes.fill_between(span_s, region.low_hz, region.high_hz, fc="none", ec=RED, lw=0.7)
        if track is not None and site in used_sites:
            band = {"bottom": track["low"], "color": BLUE, "alpha": 0.15, "lw": 0}
            axes.bar(track["time_s"], track["high"] - track["low"], CELL_S, **band)
            axes.plot(
                track["time_s"], track["frequency_hz"], "o", color=BLUE, ms=2, mec="w", mew=0.3
            )
    grid[0].set_ylabel("Frequency (Hz)")
    figure.supxlabel(f"{_TIME_LABEL} (s)", size="medium")
    figure.colorbar(mesh, ax=grid, label="Power", format="{x:g}", pad=0.01).minorticks_off()


def _draw_background(axes: Any, rows: pd.DataFrame) -> None:
    trials, signal = rows.iloc[:-1], rows.iloc[-1]
    axes.step(trials["statistic"], trials["share"], ".-", color="0.45", lw=0.8)
    axes.plot(signal["statistic"], signal["share"], "*", color=RED, ms=8, clip_on=False)
    axes.set(xlabel="Log odds of a supernova", ylabel="False-alarm probability", yscale="log")
    axes.set_ylim(min(rows["share"].min() / 2, 0.05), 1.3)
    if rows["statistic"].abs().max() > 2 * _LINEAR_LN_ODDS:
        axes.set_xscale("symlog", linthresh=_LINEAR_LN_ODDS)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")


def _draw_noise_curves(axes: Any, curves: pd.DataFrame) -> None:
    for site, style in assign_series_styles(curves["detector"]).items():
        curve = curves[curves["detector"] == site]
        axes.loglog(
            curve["frequency_hz"], curve["asd"], lw=0.7, label=site, **style | {"marker": ""}
        )
    axes.set(xlabel="Frequency (Hz)", ylabel="Noise ASD (1/√Hz)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    if curves["detector"].ne("").any():
        axes.legend(ncols=2, columnspacing=1, handlelength=1.5)


def _draw_fits(figure: Figure, data: pd.DataFrame) -> None:
    signals = [signal for _, signal in data.groupby("number")]
    row_counts = [max(signal["detector"].nunique(), 1) for signal in signals]
    layout = {"squeeze": False, "width_ratios": [3, 2, 1.3]}
    grid = panels(figure, PAGE, 0.6 + 1.3 * sum(row_counts), sum(row_counts), 3, **layout)
    handles: dict[str, Any] = {}
    for axes in grid.flat:
        axes.set_axis_off()
    for signal, row_count in zip(signals, row_counts, strict=True):
        rows, grid = grid[:row_count], grid[row_count:]
        name, verdict = signal[["signal", "verdict"]].iloc[0]
        by_detector = signal.dropna(subset="time_ms").groupby("detector", sort=False)
        for (site, series), (strain_axes, residual_axes, _) in zip(by_detector, rows, strict=False):
            _draw_detector(strain_axes, residual_axes, series, site)
            handles |= get_legend_entries(strain_axes)
        rows[0, 0].set_title(wrap_text(name, 55), loc="left")
        rows[0, 2].set_title(verdict, weight="bold")
        for axes in rows[-1, :2]:
            axes.set_xlabel(f"{_TIME_LABEL} (ms)")
        if len(posterior := signal.dropna(subset="probability")):
            _draw_eos_posterior(rows[0, 2], posterior)
    if handles:
        add_legend(figure, handles)


def _draw_detector(strain_axes: Any, residual_axes: Any, series: pd.DataFrame, site: str) -> None:
    """Draw one detector's whitened strain and, if it has a fit, the fit and the residuals."""
    time_ms = series["time_ms"]
    strain_axes.set_axis_on()
    strain_axes.plot(time_ms, series["data"], color="0.45", lw=0.6, label="Data")
    snr = series["snr"].iloc[0]
    label = f"{site}, SNR {snr:.0f}" if np.isfinite(snr) else f"{site}, left out"
    strain_axes.set(ylabel=label if site else "Whitened strain", xmargin=0)
    if series["fit"].notna().any():
        band, residuals = (series["low"], series["high"]), series["data"] - series["fit"]
        strain_axes.fill_between(time_ms, *band, color=_POSTERIOR_COLOUR, lw=0, label="90% band")
        strain_axes.plot(time_ms, series["fit"], color=BLUE, lw=0.8, label="Reconstruction")
        residual_axes.set_axis_on()
        residual_axes.plot(time_ms, residuals, color="0.45", lw=0.6)
        y_limit = max(4, residuals.abs().max() * 1.05)
        residual_axes.set(ylabel="Residual", xmargin=0, ylim=(-y_limit, y_limit))


def _draw_eos_posterior(axes: Any, posterior: pd.DataFrame) -> None:
    """Draw a bar for each of the `_MAX_EOS_BARS` most probable EOS."""
    bars = posterior.nlargest(_MAX_EOS_BARS, "probability")[::-1]
    colours = assign_eos_colours(posterior["eos"])
    axes.set_axis_on()
    axes.barh(bars["eos"], bars["probability"], color=[colours[eos] for eos in bars["eos"]])
    for index, value in enumerate(bars["probability"]):
        axes.text(1.08, index, format_probability(value), va="center", size="small")
    axes.tick_params(axis="y", length=0, pad=5)
    axes.set(xlim=(0, 1), xticks=[0, 1], xlabel="Probability")
