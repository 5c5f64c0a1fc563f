"""Appendix A: one model's accuracy as the preprocessing changes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.fits import Fit, FitResult, Model
from ccsn_eos_kedro.experiments.limits import count_grid_points
from ccsn_eos_kedro.experiments.metrics import accuracy
from ccsn_eos_kedro.experiments.predictions import Columns, Tags, make_fit, run_tagged_jobs
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.waveforms.features import Features, make_time_grid_ms

#: The columns that identify a point of each sweep.
SWEEP_COLUMNS = {"window": ["start_ms", "end_ms"], "tukey": ["alpha"], "rate": ["rate_khz"]}

#: The values that identify a point of a sweep, and the features at that point.
type SweepPoint = tuple[Tags, Features]


def iter_sliding_windows(
    window_ms: tuple[float, float], shortest_ms: float, step_ms: float
) -> Iterator[tuple[float, float]]:
    """Yield every window on a grid of `step_ms` inside `window_ms`, the shortest first.

    >>> list(iter_sliding_windows((0, 3), shortest_ms=2, step_ms=1))
    [(0.0, 2.0), (1.0, 3.0), (0.0, 3.0)]
    """
    first_ms, last_ms = window_ms
    span_ms = last_ms - first_ms
    for length_ms in make_time_grid_ms((min(shortest_ms, span_ms), span_ms), 1 / step_ms):
        for start_ms in make_time_grid_ms((first_ms, last_ms - length_ms), 1 / step_ms):
            yield round(float(start_ms), 9), round(float(start_ms + length_ms), 9)


def count_sliding_windows(
    window_ms: tuple[float, float], shortest_ms: float, step_ms: float
) -> int:
    """Return the number of sliding windows, without generating them."""
    span_ms = window_ms[1] - window_ms[0]
    length_count = count_grid_points(max(span_ms - shortest_ms, 0), 1 / step_ms)
    return length_count * (length_count + 1) // 2


def run_sweep(
    points: Iterable[SweepPoint], model: Model, splits: Sequence[Split], workers: Workers, name: str
) -> pd.DataFrame:
    """Score a model at each point, on the splits and with the cached fits of the evaluation.

    All `points` have the same waveforms, in the same order. Returns each point's values with
    ``model, label, gravity, sweep, repeat, accuracy``. The accuracy is NaN at a point with too few
    samples for the model.
    """
    points = list(points)
    first_features = points[0][1]
    gravity = first_features.reference_gravity
    is_scored = first_features.gravity == gravity
    shared_tags = {"model": model.name, "label": model.label, "gravity": gravity, "sweep": name}

    # At one sampling rate the fits differ only in their values. They share the rows, and the model
    # with its hash.
    templates: dict[float, tuple[Model, list[Fit]]] = {}
    rows: list[Tags] = []
    tagged_fits = []
    for point_tags, features in points:
        if (rate_khz := features.rate_khz) not in templates:
            fits = [make_fit(features, gravity, model, split) for split in splits]
            templates[rate_khz] = model.at_rate(rate_khz), fits
        model_at_rate, fits = templates[rate_khz]
        is_applicable = model_at_rate.accepts(len(features.axis))
        for split, fit in zip(splits, fits, strict=True):
            if is_applicable:
                tagged_fits.append(({"row": len(rows)}, replace(fit, values=features.values)))
            rows.append({**point_tags, **shared_tags, "repeat": split.repeat})
    scores = pd.DataFrame(rows).assign(accuracy=np.nan)

    def tabulate_accuracy(fit: Fit, outcome: FitResult) -> Columns:
        mask = is_scored[fit.test]
        return {"accuracy": [accuracy(fit.labels[fit.test][mask], outcome.predicted[mask])]}

    if tagged_fits:
        results = run_tagged_jobs(tagged_fits, workers, f"Sweep: {name}")
        scores["accuracy"] = results.to_frame(tabulate_accuracy).set_index("row")["accuracy"]
    return scores
