from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ccsn_eos_kedro import train
from ccsn_eos_kedro.experiments.classifiers.progenitors import (
    find_progenitor_column,
    make_progenitor_folds,
)
from ccsn_eos_kedro.experiments.splits import SplitError
from ccsn_eos_kedro.reporting.classifiers import make_accuracy_table
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue


def make_table(progenitors):
    return pd.DataFrame({"gravity": "GR", "eos": ["a", "b"] * 24, "star": progenitors})


def add_columns(waveforms, **columns):
    return replace(waveforms, table=waveforms.table.assign(**columns))


def test_earliest_name_is_matched_in_any_case():
    table = pd.DataFrame(columns=["Progenitor", "MPROG"])
    assert find_progenitor_column(table, ["mass", "Mprog", "progenitor"]) == "MPROG"
    assert find_progenitor_column(table, ["mass"]) is None


@pytest.mark.parametrize(("progenitor_count", "fold_count"), [(3, 3), (11, 5)])
def test_each_known_progenitor_is_tested_once_and_never_trained_on(progenitor_count, fold_count):
    table = make_table(["", None, *(f"s{row // 2 % progenitor_count}" for row in range(46))])
    folds = make_progenitor_folds(table, "star", ("GR", "GR"), 5, 0)
    assert len(folds) == fold_count
    assert sorted(np.hstack([fold.test for fold in folds])) == list(range(2, 48))
    for fold in folds:
        assert not set(table["star"][fold.train]) & set(table["star"][fold.test])


@pytest.mark.parametrize(
    ("progenitors", "message"),
    [
        (15, "fewer than two values"),
        ([11, 15] * 24, "no training waveform of some EOS"),
        ([11] * 4 + [15] * 44, "only 2 of the a waveforms.*min_class_size is 5"),
    ],
)
def test_impossible_folds_are_explained(progenitors, message):
    with pytest.raises(SplitError, match=message):
        make_progenitor_folds(make_table(progenitors), "star", ("GR", "GR"), 5, 0)


@pytest.mark.slow
def test_progenitor_that_breaks_the_rule_lowers_accuracy_and_confidence(quick_parameters):
    """The labels of the fast rotators, which have a progenitor of their own, are swapped."""
    waveforms = synthetic_catalogue(0, {"GR": {"SFHo": 80, "LS220": 80}})
    is_fast = waveforms.table["t_over_w"] > waveforms.table["t_over_w"].median()
    eos = np.where((waveforms.table["eos"] == "SFHo") ^ is_fast, "SFHo", "LS220")
    unmarked = add_columns(waveforms, eos=eos)
    marked = add_columns(unmarked, Mprog=np.where(is_fast, 40, 15))
    with_folds, without_folds = (
        train(data, None, ["local_lda"], quick_parameters) for data in (marked, unmarked)
    )
    scores = with_folds.accuracy().iloc[0]
    assert scores["progenitor_mean"] < 50 < 75 < scores["mean"]
    assert scores["mean"] == without_folds.accuracy()["mean"][0]
    assert "progenitor_mean" not in without_folds.accuracy()
    confidences = [
        classifiers.predict(waveforms).filter(regex="^probability_").max(axis=1).mean()
        for classifiers in (with_folds, without_folds)
    ]
    assert confidences[0] < confidences[1] - 0.1
    table = make_accuracy_table(with_folds)
    assert table.display["New progenitor"][0] == f"{scores['progenitor_mean']:.1f}"
    assert "each value of Mprog is held out" in table.caption


@pytest.mark.slow
@pytest.mark.parametrize("gravity", ["GR", "GREP", "corrected"])
def test_progenitors_are_held_out_for_every_gravity(gravity, small_catalogue, quick_parameters):
    waveforms = add_columns(small_catalogue, progenitor=np.arange(len(small_catalogue)) % 2)
    parameters = quick_parameters | {"train": {"gravity": gravity}}
    classifiers = train(waveforms, None, ["local_lda"], parameters)
    assert classifiers.models[0].progenitor_mean > 50
    assert len(classifiers.calibration.references) == 100
    assert "2 plain random splits" in classifiers.tested_on


@pytest.mark.slow
def test_training_continues_if_no_progenitor_can_be_held_out(new_waveforms, quick_parameters):
    classifiers = train(add_columns(new_waveforms, Mprog=12), None, ["nb"], quick_parameters)
    assert classifiers.models[0].progenitor_mean is None
    assert "Mprog cannot be held out" in make_accuracy_table(classifiers).caption
