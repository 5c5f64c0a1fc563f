"""The figure of the accuracy against the time span of the waveform."""

import numpy as np
import pandas as pd

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.paper.eos_times import (
    CUMULATIVE,
    SINGLE_SPAN,
    EosTimes,
    score_time_spans,
)
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.reporting.accuracy import describe_averaging
from ccsn_eos_kedro.reporting.artifacts import Artifact, SkippedArtifact
from ccsn_eos_kedro.reporting.figures import (
    COLUMN,
    Figure,
    Plot,
    add_legend,
    get_legend_entries,
    panels,
)
from ccsn_eos_kedro.reporting.palette import BLACK, BLUE, ORANGE
from ccsn_eos_kedro.waveforms.features import Features

TITLE = "Times that carry the EOS"
_STRAIN_SERIES = "median strain"


def plot_accuracy_by_time(
    features: Features,
    splits: list[Split],
    models: dict[str, Model],
    options: EosTimes,
    workers: Workers,
) -> tuple[Artifact, list[str]]:
    """Score one model on each span of the window, plot that, and name the best and worst."""
    source = features.source
    if (model := models.get(options.model)) is None:
        return SkippedArtifact(TITLE, f"evaluation.models has no {options.model}", source), []
    if not model.at_rate(features.rate_khz).accepts(len(features.axis) // options.stretches):
        return SkippedArtifact(TITLE, f"a span has too few samples for {model.label}", source), []
    selected_splits = splits[: options.repeats]
    scores = score_time_spans(features, model, selected_splits, options.stretches, workers)
    rows = features.get_rows(features.reference_gravity)
    baseline = 100 * np.bincount(features.labels[rows]).max() / len(rows)
    strain = {"start_ms": features.axis, "strain": np.median(features.values[rows], axis=0)}
    data = pd.concat(
        [scores, pd.DataFrame(strain).assign(samples=_STRAIN_SERIES)], ignore_index=True
    )
    caption = (
        f"Top: the median {features.reference_gravity} waveform, as the models see it. Bottom: the "
        f"accuracy of {model.label}, {describe_averaging(selected_splits)}. It is trained and "
        f"tested on "
        "each span alone, and on all samples from the window's start up to a time. Each waveform "
        "keeps the scale that it has in the whole window. The dotted line is the accuracy of "
        "always naming the commonest EOS."
    )
    plot = Plot(TITLE, caption, source, data, _draw_accuracy_by_time, {"baseline": float(baseline)})
    span_scores = scores[scores["samples"] == SINGLE_SPAN].sort_values("mean", kind="stable")
    best, worst = (
        "{start_ms:.3g} to {end_ms:.3g} ms from bounce ({mean:.1f}%)".format_map(
            span_scores.iloc[index]
        )
        for index in (-1, 0)
    )
    return plot, [f"Alone, the most telling span is {best}, and the least is {worst} ({TITLE})."]


def _draw_accuracy_by_time(figure: Figure, data: pd.DataFrame, baseline: float) -> None:
    strain_axes, axes = panels(figure, COLUMN, 3.4, 2, 1, sharex=True, height_ratios=[1, 2.4])
    strain, spans, cumulative = (
        data[data["samples"] == name] for name in (_STRAIN_SERIES, SINGLE_SPAN, CUMULATIVE)
    )
    strain_axes.plot(strain["start_ms"], strain["strain"], color=BLACK)
    strain_axes.set(ylabel="Strain")
    centre, width = (spans["start_ms"] + spans["end_ms"]) / 2, spans["end_ms"] - spans["start_ms"]
    bar_style = {"color": ORANGE, "error_kw": {"ecolor": BLACK, "elinewidth": 0.6}}
    axes.bar(
        centre, spans["mean"], 0.92 * width, yerr=spans["std"], label="Span alone", **bar_style
    )
    line = cumulative["end_ms"], cumulative["mean"], cumulative["std"]
    axes.errorbar(*line, color=BLUE, marker="o", label="All up to this time")
    axes.axhline(baseline, color=BLACK, linestyle=":")
    axes.set(xlabel="Time from bounce (ms)", ylabel="Accuracy (%)", ylim=(0, 104))
    add_legend(figure, get_legend_entries(axes))
