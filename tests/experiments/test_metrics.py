import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference
from sklearn.dummy import DummyClassifier

from ccsn_eos_kedro.experiments import metrics


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc")), min_size=3, max_size=40))
@pytest.mark.filterwarnings("ignore:A single label")
def test_metrics_match_scikit_learn(pairs):
    frame = pd.DataFrame(pairs, columns=["eos", "predicted"]).assign(
        scenario="GR", model="m", repeat=0
    )
    label_columns = frame["eos"], frame["predicted"]
    counts = metrics.confusion(frame, ["model"])
    rates = metrics.precision_and_recall(counts, ["model"])
    precision, recall, *_ = reference.precision_recall_fscore_support(
        *label_columns, average=None, zero_division=np.nan
    )
    assert list(counts["count"]) == list(reference.confusion_matrix(*label_columns).ravel())
    np.testing.assert_allclose(rates[["precision", "recall"]].T, [100 * precision, 100 * recall])
    assert metrics.accuracies(frame)["accuracy"][0] == pytest.approx(
        100 * reference.accuracy_score(*label_columns)
    )


def test_lead_is_paired_t_interval_widened_for_overlap():
    best, other = np.array([90, 94, 91, 97.0]), np.array([88, 93, 86, 95.0])
    scores = pd.DataFrame(
        {"scenario": "GR", "model": ["b"] * 4 + ["a"] * 4, "repeat": [0, 1, 2, 3] * 2}
    ).assign(accuracy=[*other, *best])
    expected = stats.ttest_rel(best, other).confidence_interval()
    (lead,) = metrics.lead_of_best(scores, overlap=0).itertuples()
    assert (lead.best, lead.model, lead.lead) == ("a", "b", 2.5)
    assert (lead.low, lead.high) == pytest.approx(expected)
    (widened,) = metrics.lead_of_best(scores, overlap=0.75).itertuples()
    assert widened.high - widened.low == pytest.approx(2 * (expected.high - expected.low))


def test_single_repeat_gives_infinite_bounds():
    assert metrics.mean_interval(np.array([3.0])) == (3, -np.inf, np.inf)


@given(st.lists(st.tuples(*[st.sampled_from("abc")] * 3), min_size=3, max_size=60))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_balanced_accuracy_and_baseline_match_scikit_learn(rows):
    frame = pd.DataFrame(rows, columns=["model", "eos", "predicted"]).assign(
        scenario="GR", repeat=0
    )
    majority_classifier = DummyClassifier().fit(frame, frame["eos"])
    for score in metrics.score_fits(frame).itertuples():
        predictions = frame[frame["model"] == score.model]
        balanced = reference.balanced_accuracy_score(predictions["eos"], predictions["predicted"])
        assert score.balanced_accuracy == pytest.approx(100 * balanced)
        assert score.baseline == pytest.approx(
            100 * majority_classifier.score(predictions, predictions["eos"])
        )


@pytest.mark.parametrize(("repeats", "significant"), [(2, False), (100, True)])
def test_constant_lead_is_significant_only_with_many_repeats(repeats, significant):
    scores = pd.DataFrame({"model": ["a", "b"] * repeats, "accuracy": [80, 70] * repeats})
    scores = scores.assign(scenario="GR", repeat=scores.index // 2, tested=20)
    assert (metrics.lead_of_best(scores, 0.3)["low"].item() > 0) == significant
