import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ccsn_eos_kedro.experiments.comparison import SplitScores, compare_scores

OVERLAP = 0.2 / (0.8 * 0.8)


def make_scores(accuracies, overlap=0.0, **columns):
    """Return scores with a model for each row of `accuracies`, and a repeat for each column."""
    table = pd.DataFrame(np.atleast_2d(accuracies)).rename_axis(index="model", columns="repeat")
    table = table.stack().reset_index(name="accuracy").assign(scenario="GR", **columns)
    return SplitScores(table, overlap)


def test_paired_interval_matches_the_paired_t_test_in_any_row_order():
    values, reference = [90, 94, 91, 97.0], [88, 93, 86, 95.0]
    scores = SplitScores(make_scores(values).table[::-1], overlap=0)
    (row,) = compare_scores(scores, make_scores(reference), paired=True).itertuples()
    assert (row.difference, row.paired) == (2.5, True)
    expected = stats.ttest_rel(values, reference).confidence_interval()
    assert (row.low, row.high) == pytest.approx(expected)


def test_unpaired_interval_contains_welchs_and_ignores_the_order_of_repeats():
    values, reference = [90, 94, 91, 97.0], [88, 93, 86, 95.0]
    rows = [
        compare_scores(make_scores(order), make_scores(reference), paired=False).iloc[0]
        for order in (values, values[::-1])
    ]
    assert rows[0]["low"] == pytest.approx(rows[1]["low"])
    welch = stats.ttest_ind(values, reference, equal_var=False).confidence_interval()
    assert 1 < (rows[0]["high"] - rows[0]["low"]) / (welch.high - welch.low) < 1.4


def test_cells_with_different_repeats_are_unpaired_and_unshared_cells_are_omitted():
    scores, reference = make_scores([[80, 90, 100], [1, 2, 3]]), make_scores([70, 80])
    (row,) = compare_scores(scores, reference, paired=True).itertuples()
    assert (row.model, row.difference, row.paired) == (0, 15, False)


@pytest.mark.parametrize("paired", [True, False])
def test_constant_scores_and_single_splits_give_no_spurious_significance(paired):
    for repeats in (1, 2):
        scores, reference = (make_scores([value] * repeats, tested=10) for value in (90, 80))
        (row,) = compare_scores(scores, reference, paired=paired).itertuples()
        assert row.low < 0 < row.difference < row.high


def simulate_accuracies(rng, catalogue_count, repeats):
    """Split two-class catalogues 64:16:20, and score nearest centroids on 2 and on 8 features.

    Return an array of shape (2, catalogue_count, repeats).
    """
    size, signs = 50, np.array([1, -1])[:, None, None]  # Of each class.
    features = rng.normal(size=(catalogue_count, 2, size, 8)) + 0.4 * signs
    accuracies = np.empty((2, catalogue_count, repeats))
    for repeat in range(repeats):
        shuffled = features[:, :, rng.permutation(size)]
        centroids = shuffled[:, :, :32].mean(axis=2)
        offsets = shuffled[:, :, 40:] - centroids.mean(axis=1)[:, None, None]
        margins = signs * offsets * (centroids[:, 0] - centroids[:, 1])[:, None, None]
        for index, feature_count in enumerate((2, 8)):
            is_correct = margins[..., :feature_count].sum(axis=-1) > 0
            accuracies[index, :, repeat] = 100 * is_correct.mean(axis=(1, 2))
    return accuracies


@pytest.mark.parametrize("paired", [True, False])
def test_interval_covers_the_expected_difference_over_catalogues(paired):
    rng = np.random.default_rng(0)
    expected_reference, expected = simulate_accuracies(rng, 5000, 4).mean(axis=(1, 2))
    reference, accuracies = simulate_accuracies(rng, 500, 10)
    if not paired:
        _, accuracies = simulate_accuracies(rng, 500, 10)

    def compute_coverage(overlap):
        scores = (make_scores(values, overlap, tested=20) for values in (accuracies, reference))
        intervals = compare_scores(*scores, paired=paired)
        difference = expected - expected_reference
        return ((intervals["low"] < difference) & (difference < intervals["high"])).mean()

    assert 0.93 < compute_coverage(OVERLAP) < 0.995
    assert compute_coverage(0) < 0.85
