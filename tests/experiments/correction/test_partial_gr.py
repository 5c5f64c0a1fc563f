"""GR runs that cover the EOS unequally do not bias a corrected training set."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import FOUR_EOS

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.classifiers import train
from ccsn_eos_kedro.experiments.correction.training import select_balanced_rows, training_set
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

PARAMETERS = {
    "train": {"gravity": "corrected"},
    "evaluation": {"repeats": 1},
    "compute": {"n_jobs": 1},
}
SUBSET_COUNTS = [counts for counts in product((0, 30), repeat=4) if any(counts)]
UNEQUAL_COUNTS = [(30, 1, 1, 1), (4, 4, 30, 4), (30, 30, 1, 30), (10, 30, 10, 10)]


def make_catalogue(gr_counts):
    """Return 30 GREP runs of each EOS, and `gr_counts` GR runs in the order of `FOUR_EOS`."""
    gr = {eos: count for eos, count in zip(FOUR_EOS, gr_counts, strict=True) if count}
    return synthetic_catalogue(31, {"GREP": dict.fromkeys(FOUR_EOS, 30), "GR": gr})


@cache
def score_on_balanced_gr(gr_counts):
    """Train `local_lda`, and return its metrics on 50 new GR waveforms of each EOS."""
    test = synthetic_catalogue(131, {"GR": dict.fromkeys(FOUR_EOS, 50)})
    classifiers = train(make_catalogue(gr_counts), None, ["local_lda"], PARAMETERS)
    predictions, true_eos = classifiers.predict(test), test.table["eos"]
    sets = predictions["set_90"].str.split(", ")
    return {
        "accuracy": (predictions["eos"] == true_eos).mean(),
        "max_class_share": predictions["eos"].value_counts(normalize=True).max(),
        "coverage": np.mean([eos in names for eos, names in zip(true_eos, sets, strict=True)]),
    }


@pytest.mark.slow
@pytest.mark.parametrize("gr_counts", SUBSET_COUNTS + UNEQUAL_COUNTS, ids=str)
def test_gr_runs_of_any_eos_subset_do_not_degrade_predictions(gr_counts):
    metrics = score_on_balanced_gr(gr_counts)
    assert metrics["accuracy"] >= score_on_balanced_gr((0, 0, 0, 0))["accuracy"]
    assert metrics["max_class_share"] < 0.55


@pytest.mark.slow
@pytest.mark.parametrize("gr_counts", SUBSET_COUNTS + UNEQUAL_COUNTS, ids=str)
def test_credible_sets_cover_the_true_eos(gr_counts):
    assert score_on_balanced_gr(gr_counts)["coverage"] >= 0.87


def test_default_gravity_is_corrected_if_gr_lacks_an_eos():
    training = training_set(make_catalogue((5, 5, 5, 0)), None)
    assert training.gravity == "corrected"
    assert training.waveforms.table["corrected_from"].notna().all()
    assert "15 of them are used for the map and not for training" in training.note


def test_gravity_gr_with_only_references_suggests_corrected():
    catalogue = make_catalogue((5, 5, 5, 0))
    grep, gr = (catalogue.select(catalogue.table["gravity"] == name) for name in ("GREP", "GR"))
    with pytest.raises(InputError, match=r"Its 15 GR runs .* Set key to 'corrected'"):
        training_set(grep, "GR", "key", gr)


@pytest.mark.slow
@pytest.mark.parametrize("gr_counts", (30 * np.eye(4, dtype=int)).tolist(), ids=FOUR_EOS)
def test_unlabelled_runs_of_one_eos_give_the_no_gr_training_set(gr_counts):
    catalogue = make_catalogue(gr_counts)
    table = catalogue.table
    table = table.assign(eos=table["eos"].mask(table["gravity"] == "GR", ""))
    training = training_set(replace(catalogue, table=table), "corrected")
    expected = training_set(make_catalogue((0, 0, 0, 0)), "corrected")
    np.testing.assert_array_equal(training.waveforms.records, expected.waveforms.records)
    assert "do not determine a map" in training.note


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([30, 0, 0, 0], [0, 0, 0, 0]),
        ([30, 1, 1, 1], [3, 1, 1, 1]),
        ([100, 9, 12, 40], [15, 9, 12, 15]),
        ([4, 4, 4, 4], [4, 4, 4, 4]),
        ([116, 120, 108, 108], [116, 120, 108, 108]),
    ],
)
def test_classes_are_undersampled_to_the_rarest_plus_counting_noise(counts, expected):
    labels = pd.Series(np.repeat(FOUR_EOS, counts))
    sample = labels[select_balanced_rows(labels, FOUR_EOS)]
    assert [(sample == eos).sum() for eos in FOUR_EOS] == expected


@given(st.lists(st.sampled_from("ab")))
def test_balanced_rows_are_sorted_and_unique(labels):
    rows = select_balanced_rows(pd.Series(labels, dtype=str), ["a", "b"])
    assert (np.diff(rows) > 0).all()
    assert len(rows) >= 2 * min(map(labels.count, "ab"))
