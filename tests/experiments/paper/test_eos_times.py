from dataclasses import replace

import numpy as np

from ccsn_eos_kedro.experiments.paper.eos_times import (
    CUMULATIVE,
    SINGLE_SPAN,
    EosTimes,
    score_time_spans,
)
from ccsn_eos_kedro.pipelines.evaluation.eos_times import plot_accuracy_by_time


def test_span_with_injected_class_signal_scores_highest(
    small_features, small_splits, definitions, shared_workers
):
    values = np.random.default_rng(0).normal(size=small_features.values.shape)
    values[:, 45:49] += 9 * np.eye(4)[small_features.labels]  # 2.5 to 2.8 ms
    features, model = replace(small_features, values=values), definitions["nb"].build("nb")
    scores = score_time_spans(features, model, small_splits, 4, shared_workers)

    assert scores["end_ms"].tolist() == [0, 2, 4, 6] * 2
    is_informative = (scores["mean"] > 60).groupby(scores["samples"]).agg(list)
    assert is_informative[SINGLE_SPAN] == [False, False, True, False]
    assert is_informative[CUMULATIVE] == [False, False, True, True]

    options = EosTimes(model="nb", stretches=4, repeats=3)
    plot, (finding,) = plot_accuracy_by_time(
        features, small_splits, {"nb": model}, options, shared_workers
    )
    assert "most telling span is 2 to 4 ms from bounce (100.0%)" in finding
    bars = plot.figure().axes[1].patches
    assert [bar.get_height() for bar in bars] == scores["mean"][:4].tolist()
