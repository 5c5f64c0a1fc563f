from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.svm import SVC

from ccsn_eos_kedro.experiments.correction.checks import (
    StressCheck,
    run_stress_checks,
    split_gr_in_half,
)
from ccsn_eos_kedro.experiments.correction.training import MapOptions
from ccsn_eos_kedro.experiments.correction.transfer import (
    METHODS,
    TransferJob,
    compute_gap_closed,
    correct_split,
    get_correction_skip_reason,
    score_campaign_sizes,
    score_methods,
)
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.splits import make_splits
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP
from ccsn_eos_kedro.waveforms.features import plain_features, sample_time_normalised_features
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

CONF = Path(__file__).parents[3] / "conf" / "base"
OPTIONS = yaml.safe_load((CONF / "parameters_grep_correction.yml").read_text())["grep_correction"]
MAP_OPTIONS = MapOptions(**OPTIONS["map"])
CORRECTION = MAP_OPTIONS.build()
FAST_CORRECTION = clone(CORRECTION).set_params(iterations=1)
SVM = Model("svm", "SVM", SVC(C=10, kernel="poly", degree=4))


class InProcessWorkers:
    """Runs jobs in this process, and keeps them for inspection."""

    def run(self, jobs, description):
        self.jobs = jobs
        return [job.run() for job in jobs]


@pytest.fixture(scope="module")
def catalogue():
    raw = yaml.safe_load((CONF / "catalog.yml").read_text())["raw_waveforms"]
    return synthetic_catalogue(raw["seed"], raw["counts"])


@pytest.fixture(scope="module")
def features(catalogue):
    return plain_features(catalogue, (-2, 6), 10)


@pytest.fixture(scope="module")
def splits(features):
    return make_splits(features.table, 2, 0, 0.2, 0.2)


def replace_column_values(features, name, rows, values):
    column = features.table[name].to_numpy().copy()
    column[rows] = values
    return replace(features, table=features.table.assign(**{name: column}))


@pytest.mark.slow
def test_closes_three_quarters_of_the_svms_gap(catalogue, features, splits):
    normalised = sample_time_normalised_features(catalogue, (-1.4, 4.2), 81)
    summary = score_methods(
        METHODS, features, normalised, splits, [SVM], MAP_OPTIONS, InProcessWorkers()
    )
    means = summary.pivot(index="model", columns="method", values="mean")
    assert compute_gap_closed(summary).loc["svm", "mapped"] >= 75

    def score_directly(split):
        train, test = features.get_rows(GREP, split.train), features.get_rows(GR, split.test)
        fitted = clone(SVM.estimator).fit(features.values[train], features.labels[train])
        return 100 * fitted.score(features.values[test], features.labels[test])

    assert means["none"]["svm"] == pytest.approx(
        np.mean([score_directly(split) for split in splits])
    )


def test_shuffling_gr_training_labels_changes_only_trained_on_gr(features, splits):
    split = splits[0]
    rows = features.get_rows(GR, np.r_[split.train, split.validation])
    eos = np.random.default_rng(0).permutation(features.table["eos"].to_numpy()[rows])
    shuffled = replace_column_values(features, "eos", rows, eos)
    methods = ["stretch", "mapped", "corrected", "trained_on_gr"]
    original, permuted = (
        TransferJob(data, split, FAST_CORRECTION, [SVM], methods).run()
        for data in (features, shuffled)
    )
    assert (original["accuracy"] == permuted["accuracy"]).tolist() == [True, True, True, False]

    original, permuted = (
        correct_split(data, split, FAST_CORRECTION) for data in (features, shuffled)
    )
    np.testing.assert_array_equal(original.features.values, permuted.features.values)
    np.testing.assert_array_equal(original.train, permuted.train)
    np.testing.assert_array_equal(original.labels[split.train], permuted.labels[split.train])


def test_the_map_reads_no_test_row_and_no_f_peak(features, splits):
    split = splits[0]
    values = features.values.copy()
    values[np.r_[split.test, split.validation]] = 7
    masked = replace(features, values=values, table=features.table[["eos", "gravity"]])
    expected, actual = (
        correct_split(data, split, FAST_CORRECTION).features.values for data in (features, masked)
    )
    np.testing.assert_allclose(actual[split.train], expected[split.train], atol=1e-12)


def test_a_network_stops_early_on_grep_rows_alone(features, splits):
    validation_inputs = []

    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, X, y, validation_data=None):
            validation_inputs.append(validation_data[0])
            return self

        def predict(self, X):
            return np.zeros(len(X), dtype=int)

    TransferJob(
        features, splits[0], FAST_CORRECTION, [Model("spy", "Spy", Spy())], ["corrected"]
    ).run()
    mapped = correct_split(features, splits[0], FAST_CORRECTION).features
    np.testing.assert_array_equal(
        validation_inputs[0], mapped.values[features.get_rows(GREP, splits[0].validation)]
    )


def test_campaign_uses_only_its_sampled_gr_runs_and_gains_from_grep(features, splits):
    workers = InProcessWorkers()
    curve = score_campaign_sizes(features, splits[:1], [SVM], CORRECTION, [4], workers)
    split = workers.jobs[0].split
    gr = features.get_rows(GR, np.r_[split.train, split.validation])
    assert np.bincount(features.labels[gr]).tolist() == [4] * 4
    assert np.isin(gr, splits[0].train).all()
    means = curve.set_index("method")["mean"]
    assert means["with_grep"] > means["alone"] + 20


def test_a_campaign_allows_an_eos_that_grep_lacks(features, splits):
    with_extra_eos = replace_column_values(features, "eos", np.arange(30), "only in GR")
    assert set(with_extra_eos.gravity[:30]) == {GR}
    corrected = correct_split(with_extra_eos, splits[0], FAST_CORRECTION, gr_labelled=True)
    np.testing.assert_array_equal(corrected.labels, with_extra_eos.labels)


def test_cache_key_depends_on_every_input(features, splits):
    job = TransferJob(features, splits[0], FAST_CORRECTION, [SVM], ["none"])
    changes = [
        {},
        {"features": replace(features, values=2 * features.values)},
        {"features": replace_column_values(features, "gravity", 0, GREP)},
        {"features": replace(features, table=features.table.assign(split_group=0))},
        {"split": splits[1]},
        {"correction": CORRECTION},
        {"models": [SVM.with_values(C=1)]},
        {"methods": ["mapped"]},
        {"gr_labelled": True},
    ]
    assert len({replace(job, **change).key() for change in changes}) == len(changes)


def test_rejects_an_unknown_method(features, splits):
    with pytest.raises(ValueError, match="unknown method 'magic'"):
        TransferJob(features, splits[0], FAST_CORRECTION, [SVM], ["magic"]).run()


def test_skip_reason_names_the_missing_data(features):
    grep = features.get_rows(GREP)
    assert not get_correction_skip_reason(features)
    assert "no GREP" in get_correction_skip_reason(
        replace_column_values(features, "gravity", grep, GR)
    )
    assert "no GR " in get_correction_skip_reason(
        replace_column_values(features, "gravity", features.get_rows(GR), GREP)
    )
    assert "in common" in get_correction_skip_reason(
        replace_column_values(features, "eos", grep, "other")
    )


@pytest.mark.parametrize("name", [name for name in OPTIONS["checks"] if name != "no_distortion"])
@pytest.mark.slow
def test_closes_three_quarters_of_the_gap_that_a_distortion_opens(features, splits, name):
    checks = {name: StressCheck(**OPTIONS["checks"][name])}
    summary = run_stress_checks(features, splits[:1], [SVM], CORRECTION, checks, InProcessWorkers())
    means = summary.set_index("method")["mean"]
    gap = means["trained_on_gr"] - means["none"]
    assert gap > 20
    assert means["mapped"] - means["none"] >= 0.75 * gap


def test_map_preserves_accuracy_without_a_distortion(features, splits):
    checks = {"none": StressCheck(distortion="none", size=0)}
    summary = run_stress_checks(features, splits, [SVM], CORRECTION, checks, InProcessWorkers())
    means = summary.set_index("method")["mean"]
    # One test waveform is worth 1.1 points.
    assert means["mapped"] >= means["none"] - 1.1


@pytest.mark.parametrize("unequal", [None, "eos_shares", "rotation"])
def test_halves_are_disjoint_gr_training_rows(features, splits, unequal):
    halves, split = split_gr_in_half(features, splits[0], unequal)
    assert np.isin(split.train, features.get_rows(GR, splits[0].train)).all()
    assert set(halves.gravity[split.test]) == set(features.gravity[split.test]) == {GR}
    gr, grep = (halves.get_rows(gravity, split.train) for gravity in (GR, GREP))
    ratios = np.bincount(halves.labels[gr]) / np.bincount(halves.labels[grep])
    rotation = halves.table["t_over_w"].to_numpy()
    if unequal == "eos_shares":
        assert ratios[[0, -1]] == pytest.approx([1 / 3, 3], rel=0.1)
    elif unequal == "rotation":
        assert rotation[gr].min() > rotation[grep].min() + 0.02
        assert rotation[gr].max() > rotation[grep].max() + 0.02
    else:
        assert ratios == pytest.approx(1, abs=0.04)


def test_one_group_of_training_runs_cannot_be_halved(features, splits):
    single_group = replace(features, table=features.table.assign(split_group=0))
    assert "too few groups" in StressCheck(distortion="none", size=0).get_skip_reason(
        single_group, splits
    )


def test_rejects_an_unknown_distortion():
    with pytest.raises(ValueError, match="'none', 'stretch'"):
        StressCheck(distortion="twist", size=0.1)


@pytest.mark.parametrize(
    ("none", "f_peak", "std", "closed"),
    [
        (20, 50, 3, 75),
        (50, 20, 3, 75),
        (20, 89, 0, np.nan),
        (88, 20, 0, np.nan),
        (0, 75, 12, np.nan),
    ],
)
def test_gap_closed_is_nan_for_an_insignificant_gap(none, f_peak, std, closed):
    summary = pd.DataFrame({"method": METHODS, "mean": [none, f_peak, 80, 80, 80, 90], "std": std})
    np.testing.assert_equal(
        compute_gap_closed(summary.assign(model="a")).loc["a", "mapped"], closed
    )
