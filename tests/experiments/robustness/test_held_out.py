import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.robustness import held_out
from ccsn_eos_kedro.experiments.splits import make_splits
from ccsn_eos_kedro.waveforms.catalogue import OPTIONAL_COLUMNS
from ccsn_eos_kedro.waveforms.features import Features

KNN_MODEL = Model("knn", "k-NN", KNeighborsClassifier(1))
ROWS = np.arange(200)
#: Only neighbours in rotation predict the EOS: the feature's sign flips between adjacent bins.
TABLE = pd.DataFrame({"id": ROWS, **OPTIONAL_COLUMNS, "eos": np.tile(["a", "b"], 100)}).assign(
    t_over_w=(ROWS // 2) / 1000, mass=np.tile([12.0, 12.0, 20.0, 20.0], 50)
)
VALUES = np.column_stack([TABLE["t_over_w"], (ROWS + ROWS // 40) % 2])
FEATURES = Features(TABLE, np.arange(2), VALUES)
SPLITS = make_splits(TABLE, 2, 0, 0.2, 0.2)


def test_held_out_rotation_defeats_nearest_neighbour_model(workers):
    folds, reasons = held_out.plan_splits(FEATURES, TABLE[["t_over_w", "mass"]], SPLITS, 10, 5)
    scores = held_out.predict_splits(FEATURES, folds, [KNN_MODEL], workers, "")
    summary = held_out.pool_predictions(scores, ["split"]).set_index("split")
    assert not reasons
    assert summary["mean"]["random"] > 90
    assert summary["mean"]["mass"] > 85
    assert summary["mean"]["t_over_w"] == 0
    assert summary["trained_on"].tolist() == [128, 128, 80]
    assert summary["tested_on"].tolist() == [40, 200, 200]

    def score_directly(split):
        fitted = KNeighborsClassifier(1).fit(VALUES[split.train], TABLE["eos"][split.train])
        return 100 * fitted.score(VALUES[split.test], TABLE["eos"][split.test])

    assert summary["mean"]["random"] == pytest.approx(
        np.mean([score_directly(split) for split in SPLITS])
    )

    curve = held_out.score_rotation_bins(scores[scores["split"] == "mass"], TABLE["t_over_w"], 2)
    np.testing.assert_allclose(curve[["low", "high"]], [[0, 0.049], [0.05, 0.099]])
    assert curve["mean"].mean() == pytest.approx(summary["mean"]["mass"])


def test_held_out_value_is_only_tested_and_missing_values_are_excluded():
    mass = TABLE["mass"].where(ROWS >= 8)
    folds = held_out.make_held_out_splits(FEATURES, held_out.to_categories(mass, 10, 5), SPLITS)
    assert [tags["held_out"] for tags, _ in folds] == ["12", "12", "20", "20"]
    for tags, split in folds:
        name = tags["held_out"]
        assert set(mass[split.test]) == {float(name)}
        assert set(mass[np.r_[split.train, split.validation]]) == {32 - float(name)}


def test_near_copies_of_test_rows_are_excluded_from_training_and_validation():
    groups = np.where(ROWS < 120, ROWS // 12 * 2 + ROWS % 2, ROWS)
    features = Features(TABLE.assign(split_group=groups), FEATURES.axis, VALUES)
    folds, reasons = held_out.plan_splits(features, TABLE[["t_over_w", "mass"]], SPLITS, 10, 5)
    assert not reasons
    for _, split in folds[len(SPLITS) :]:
        group_sets = [set(groups[rows]) for rows in (split.train, split.validation, split.test)]
        assert len(set.union(*group_sets)) == sum(map(len, group_sets))

    linked_features = Features(TABLE.assign(split_group=ROWS // 4), FEATURES.axis, VALUES)
    assert (
        "same side"
        in held_out.plan_splits(linked_features, TABLE[["mass"]], SPLITS, 10, 5)[1]["mass"]
    )


def test_best_model_is_found_for_each_split():
    means = {"split": ["random"] * 2 + ["A"] * 2, "model": list("xyxy"), "mean": [80, 90, 70, 60]}
    actual = held_out.find_best_models(pd.DataFrame(means))
    assert actual.reset_index().to_numpy().tolist() == [["random", "y", 90, 90], ["A", "x", 70, 60]]


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=40), st.integers(2, 10))
def test_quantile_bins_are_ordered_and_disjoint(values, count):
    values = pd.Series(values)
    bins = held_out.bin_by_quantile(values, count)
    bounds = values.groupby(bins).agg(["min", "max"]).to_numpy()
    assert bins.notna().all()
    assert len(bounds) <= count
    assert (bounds[1:, 0] > bounds[:-1, 1]).all()


def test_grouping_columns_exclude_redundant_and_eos_columns():
    table = TABLE.assign(
        redundant=2 * TABLE["mass"],
        alias=TABLE["eos"],
        high_cardinality=ROWS // 2,
        constant=1,
        split_group=ROWS % 7,
        A=ROWS % 3,
    )
    assert held_out.find_grouping_columns(table, 10) == ["mass", "A"]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (np.full(200, np.nan), "fewer than two values"),
        (ROWS.astype(str), "text with 200 values"),
        (TABLE["eos"], "every a waveform has the value a"),
        (ROWS > 1, "too few waveforms are left without True"),
    ],
)
def test_skipped_column_has_reason(values, reason):
    folds, reasons = held_out.plan_splits(FEATURES, pd.DataFrame({"x": values}), SPLITS, 10, 5)
    assert len(folds) == len(SPLITS)
    assert reason in reasons["x"]


def test_training_sizes_end_with_full_split(workers):
    curve = held_out.score_training_sizes(FEATURES, SPLITS, [KNN_MODEL], [8, 2, 999], workers)
    assert curve["trained_on"].tolist() == [4, 16, 128]
    assert curve["mean"].iloc[-1] > curve["mean"].iloc[0] + 20


def test_column_named_random_is_skipped():
    columns = pd.DataFrame({"random": TABLE["mass"]})
    assert "has that name" in held_out.plan_splits(FEATURES, columns, SPLITS, 10, 5)[1]["random"]
