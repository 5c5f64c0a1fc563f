from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.neighbors import NearestNeighbors

from ccsn_eos_kedro.experiments.classifiers.held_out import HeldOutWaveforms, QueryOutputs
from ccsn_eos_kedro.experiments.classifiers.local_calibration import limit_probabilities


@given(seed=st.integers(0, 1000), class_count=st.integers(2, 20), limit=st.floats(0, 1))
def test_limit_is_tight_and_preserves_the_order(seed, class_count, limit):
    original = np.random.default_rng(seed).dirichlet(np.full(class_count, 0.3), 20)
    limited = limit_probabilities(original, np.full((20, 1), limit))
    np.testing.assert_allclose(limited.sum(axis=1), 1)
    expected_maxima = np.minimum(original.max(axis=1), max(limit, 1 / class_count))
    np.testing.assert_allclose(limited.max(axis=1), expected_maxima, atol=1e-3)
    assert (limited.argmax(axis=1) == original.argmax(axis=1)).all()
    assert (np.diff(np.take_along_axis(limited, original.argsort(axis=1), axis=1)) >= 0).all()


def make_table(labels):
    return pd.DataFrame({"eos": labels, "waveform": range(len(labels)), "is_random": True})


def calibrate(rows, confidences, is_correct):
    """Return the limits as a function of rows, for one binary answer for each of `rows`."""
    held_out = HeldOutWaveforms([make_table(1 - is_correct)], rows, np.arange(len(rows)))
    outputs = QueryOutputs(np.c_[confidences, 1 - confidences], False)
    counts = held_out.calibrate_and_score([outputs], 0, 0)[1]["held_out_counts"]
    return partial(held_out.calibration.compute_limits, counts=counts)


def test_limits_match_a_direct_count_of_the_neighbours_answers():
    rng = np.random.default_rng(0)
    references, rows = rng.normal(size=(98, 5)), rng.normal(size=(30, 5))
    confidences = rng.uniform(0.51, 1, 98) ** 0.3
    is_correct = rng.random(98) < confidences - 0.2 * (references[:, 0] > 0)
    limits = calibrate(references, confidences, is_correct)(rows)[:, 0]

    thresholds = np.append(0, expit(np.arange(-8, 29) / 4))
    _, neighbours = NearestNeighbors(n_neighbors=24).fit(references).kneighbors(rows)
    for limit, indices in zip(limits, neighbours, strict=True):
        prior_mean = min(is_correct[indices].mean(), (is_correct.sum() + 1) / 100)
        is_claimed = confidences[indices] >= thresholds[:, None]
        correct_counts = (is_claimed & is_correct[indices]).sum(axis=1)
        accuracies = (correct_counts + 2 * prior_mean) / (is_claimed.sum(axis=1) + 2)
        assert limit == pytest.approx(max(map(min, accuracies, thresholds, strict=True)))


def test_errors_that_the_model_expected_cost_less_than_confident_ones():
    rows, is_correct = np.arange(24.0)[:, None], np.arange(24) >= 6
    expected_errors = calibrate(rows, np.where(is_correct, 0.999, 0.55), is_correct)
    confident_errors = calibrate(rows, np.full(24, 0.9999), is_correct)
    assert expected_errors(rows[:1]).item() == pytest.approx((18 + 2 * 19 / 26) / 20)
    assert confident_errors(rows[:1]).item() == pytest.approx((18 + 2 * 19 / 26) / 26)


def test_few_or_excluded_references_support_little():
    compute_limits = calibrate(np.eye(2), np.ones(2), np.ones(2, bool))
    limits = compute_limits(np.eye(2), is_excluded=np.array([[False, False], [True, True]]))
    assert limits[:, 0].tolist() == [(2 + 2 * 0.75) / 4, 0]


def test_confidence_falls_only_where_the_model_fails():
    """The model is always certain. It is right for x < 0, and guesses for x > 0."""
    rng = np.random.default_rng(0)

    def draw_answers(count):
        rows, labels = rng.uniform(-1, 1, (count, 1)), rng.integers(2, size=count)
        predicted = np.where(rows[:, 0] < 0, labels, rng.integers(2, size=count))
        return rows, labels, np.eye(2)[predicted]

    rows, labels, outputs = draw_answers(5000)  # More than are kept as references.
    held_out = HeldOutWaveforms([make_table(labels)], rows, np.arange(5000))
    _, fields = held_out.calibrate_and_score([QueryOutputs(outputs, False)], 0, 0)
    assert fields["mean"] == pytest.approx(75, abs=2)
    assert fields["coverage"] > 99

    rows, labels, outputs = draw_answers(1000)
    limits = held_out.calibration.compute_limits(rows, fields["held_out_counts"])
    probabilities = limit_probabilities(outputs, limits)
    assert probabilities[rows[:, 0] < -0.1].max(axis=1).min() > 0.97
    assert probabilities[rows[:, 0] > 0.1].max() < 0.85
    assert log_loss(labels, probabilities) == pytest.approx(np.log(2) / 2, abs=0.04)


def test_coverage_ignores_the_waveforms_own_group():
    """Only one group is misclassified, so no other reference has its errors."""
    rows, labels = np.arange(100.0)[:, None], np.arange(100) % 2
    is_wrong = np.arange(100) < 20
    table = make_table(labels)
    outputs = [QueryOutputs(np.eye(2)[labels ^ is_wrong], False)]
    grouped, ungrouped = (
        HeldOutWaveforms([table], rows, groups).calibrate_and_score(outputs, 0, 0)[1]["coverage"]
        for groups in (np.where(is_wrong, 0, np.arange(100)), np.arange(100))
    )
    assert (grouped, ungrouped) == (80, 100)
