"""Accuracy on spans of the window, which shows the times that discriminate between EOS."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.metrics import summarise
from ccsn_eos_kedro.experiments.paper.sweeps import run_sweep
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.options import Options
from ccsn_eos_kedro.waveforms.features import Features

#: The values of the ``samples`` column: one span, or all spans up to its end.
SINGLE_SPAN, CUMULATIVE = "stretch alone", "from the start"


class EosTimes(Options):
    """The model to train, the number of spans, and the maximum number of splits."""

    model: str
    stretches: Annotated[int, Field(ge=2, le=100)]
    repeats: PositiveInt


def score_time_spans(
    features: Features, model: Model, splits: Sequence[Split], span_count: int, workers: Workers
) -> pd.DataFrame:
    """Divide the window into `span_count` spans, and train on each alone and cumulatively.

    Returns ``samples, start_ms, end_ms, mean, std, repeats``, with held-out accuracies in per cent
    on the reference gravity. ``samples`` is `SINGLE_SPAN` or `CUMULATIVE`. Spans that are too
    short for the model are omitted.
    """
    edge_indices = np.linspace(0, len(features.axis) - 1, span_count + 1).round().astype(int)
    edges = np.unique(features.axis[edge_indices]).round(9)
    spans = [(SINGLE_SPAN, *pair) for pair in pairwise(edges)]
    spans += [(CUMULATIVE, edges[0], end) for end in edges[1:]]
    points = [
        ({"samples": kind, "start_ms": start, "end_ms": end}, features.crop(start, end))
        for kind, start, end in spans
    ]
    scores = run_sweep(points, model, splits, workers, "times").dropna(subset="accuracy")
    return summarise(scores, ["samples", "start_ms", "end_ms"])
