import numpy as np
import pytest

from ccsn_eos_kedro.experiments.metrics import accuracies, in_scenarios
from ccsn_eos_kedro.experiments.paper.sweeps import (
    count_sliding_windows,
    iter_sliding_windows,
    run_sweep,
)
from ccsn_eos_kedro.experiments.predictions import predict_repeats
from ccsn_eos_kedro.pipelines.appendix_sweeps.reporting import make_sweep_figure, make_sweep_table
from ccsn_eos_kedro.reporting.artifacts import SkippedArtifact
from ccsn_eos_kedro.waveforms.features import sample_features_at_rates


def test_paper_parameters_give_28_windows():
    windows = list(iter_sliding_windows((-2, 6), 2, 1))
    assert len(windows) == 28
    assert set(windows) == {(a, b) for a in range(-2, 7) for b in range(a + 2, 7)}


def test_unmodified_point_reuses_evaluation_fit(definitions, small_features, small_splits, workers):
    model = definitions["svm"].build("svm")
    predictions, _ = predict_repeats(small_features, "GR", [model], small_splits, workers)
    scores = run_sweep(
        [({"alpha": 0}, small_features.taper(0))], model, small_splits, workers, "tukey"
    )
    expected = accuracies(in_scenarios({"GR": (predictions, "GR")}))["accuracy"]
    assert list(scores["accuracy"]) == pytest.approx(list(expected))
    assert len(list(workers.cache_directory.rglob("*.pkl"))) == len(small_splits)


def test_point_too_short_for_cnn_is_not_applicable(
    definitions, small_catalogue, small_features, small_splits, workers
):
    points = [({"start_ms": 0, "end_ms": 2}, small_features.crop(0, 2))]
    cnn = definitions["cnn"].build("cnn")
    scores = run_sweep(points, cnn, small_splits, workers, "window")
    table = make_sweep_table("window", scores, cnn, small_splits, small_catalogue.source)
    assert table.data["mean"].isna().all()
    assert "not applicable" in table.render_csv()
    assert "not applicable" in table.render_latex()
    assert isinstance(make_sweep_figure("Figure 6", table), SkippedArtifact)


def test_rates_sample_same_signal_without_low_pass(small_catalogue, small_features):
    low_rate, _, full_rate = sample_features_at_rates(small_catalogue, (-2, 6), [1, 3, 10])
    np.testing.assert_array_equal(full_rate.values, small_features.values)
    np.testing.assert_array_equal(low_rate.values, small_features.values[:, ::10])


@pytest.mark.parametrize(("name", "is_flat"), [("rf", True), ("svm", False)])
def test_taper_caption_explains_flat_curve_only_for_trees(
    name, is_flat, definitions, small_catalogue, small_features, small_splits, shared_workers
):
    model = definitions[name].build(name)
    points = [({"alpha": alpha}, small_features.taper(alpha)) for alpha in (0.1, 1)]
    scores = run_sweep(points, model, small_splits[:1], shared_workers, "tukey")
    table = make_sweep_table("tukey", scores, model, small_splits[:1], small_catalogue.source)
    assert (table.data["mean"].nunique() == 1) == ("by construction" in table.caption) == is_flat


@pytest.mark.parametrize("window_ms", [(-2, 6), (-0.3, 0.4), (-1.1, 4.35)])
@pytest.mark.parametrize(("shortest_ms", "step_ms"), [(2, 1), (0.3, 0.1), (1, 0.7), (9, 1)])
def test_window_count_matches_generated_windows(window_ms, shortest_ms, step_ms):
    windows = list(iter_sliding_windows(window_ms, shortest_ms, step_ms))
    assert count_sliding_windows(window_ms, shortest_ms, step_ms) == len(windows)
