import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.splits import (
    derive_seed,
    make_folds,
    make_reference_splits,
    make_splits,
)


def make_table(sizes, gravities=("GR", "GREP")):
    rows = [
        (gravity, f"eos{index}")
        for gravity in gravities
        for index, size in enumerate(sizes)
        for _ in range(size)
    ]
    return pd.DataFrame(rows, columns=["gravity", "eos"])


@given(st.lists(st.integers(10, 60), min_size=2, max_size=6), st.integers(0, 2**40))
def test_split_is_stratified_partition(sizes, seed):
    table = make_table(sizes)
    (split,) = make_splits(table, 1, seed, 0.2, 0.2)
    row_sets = {0.64: split.train, 0.16: split.validation, 0.2: split.test}
    assert sorted(np.concatenate(list(row_sets.values()))) == list(range(len(table)))
    for fraction, rows in row_sets.items():
        assert (table.iloc[rows].value_counts() - fraction * table.value_counts()).abs().max() < 2


def test_split_is_independent_of_repeat_count_and_grep_rows():
    short_run = make_splits(make_table([20, 20], ["GR"]), 2, 0, 0.2, 0.2)
    long_run = make_splits(make_table([20, 20]), 5, 0, 0.2, 0.2)
    for short_split, long_split in zip(short_run, long_run, strict=False):
        assert short_split.seed == long_split.seed
        np.testing.assert_array_equal(short_split.test, long_split.test[long_split.test < 40])
    assert len({tuple(split.test) for split in long_run}) == 5


def test_fraction_too_small_for_all_classes_is_rejected():
    with pytest.raises(InputError, match="Cannot hold out 1% of 20"):
        make_splits(make_table([10, 10]), 1, 0, 0.01, 0.2)


def test_ungrouped_split_matches_scikit_learn():
    table = make_table([20, 31, 12], ["GR"])
    (split,) = make_splits(table.assign(split_group=range(63)), 1, 5, 0.2, 0.2)
    _, test = train_test_split(
        range(63), test_size=0.2, stratify=table["eos"], random_state=derive_seed(5, 0, 0)
    )
    assert list(split.test) == sorted(test)


@given(st.integers(0, 2**30), st.integers(8, 200))
def test_splits_and_folds_never_divide_groups(seed, count):
    table = make_table([40, 50, 60])
    groups = np.random.default_rng(seed).integers(count, size=len(table))
    (split,) = make_splits(table.assign(split_group=groups), 1, seed, 0.2, 0.2)
    row_sets = [split.train, split.validation, split.test]
    assert sorted(np.concatenate(row_sets)) == list(range(len(table)))
    assert all(len(table.iloc[rows].drop_duplicates()) == 6 for rows in row_sets)
    assert len(split.test) / len(table) == pytest.approx(0.2, abs=0.12)
    folds = make_folds(table["eos"].to_numpy(str), groups, 3, seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(table)))
    for partition in [row_sets, *((fold.train, fold.test) for fold in folds)]:
        assert sum(len(set(groups[rows])) for rows in partition) == len(set(groups))


@pytest.mark.parametrize("fraction", [0.05, 0.2, 0.3, 0.5, 0.75])
def test_grouped_splits_hold_out_fraction_and_differ(fraction):
    table = make_table([40, 40], ["GR"]).assign(split_group=np.arange(80) % 40)
    splits = make_splits(table, 3, 0, fraction, 0.2)
    assert [len(split.test) for split in splits] == [80 * fraction] * 3
    assert len({tuple(split.test) for split in splits}) == 3


def test_fold_count_is_capped_by_class_and_group_counts():
    labels = np.repeat([0, 1], [3, 4])
    assert len(make_folds(labels, np.arange(7), 12, 0)) == 4
    assert len(make_folds(labels, np.arange(7) % 3, 12, 0)) == 3


def test_reference_splits_follow_shared_splits_or_column():
    table = make_table([30, 30]).assign(mass=[11, 15, 20] * 40, result=range(120))
    splits = make_splits(table, 1, 0, 0.2, 0.2)
    (split,) = make_reference_splits(table, splits, None, "")
    assert list(split.test) == [row for row in splits[0].test if row < 60]
    assert sorted([*split.train, *split.test]) == list(range(60))

    folds = make_reference_splits(table, splits, "mass", "key")
    actual = [(set(table["mass"][fold.test]), len(fold.train)) for fold in folds]
    assert actual == [({mass}, 40) for mass in (11, 15, 20)]
    expected_messages = {
        "missing": "has no column",
        "result": "2 to 20",
        "eos": "every eos0 waveform",
    }
    for column, message in expected_messages.items():
        with pytest.raises(InputError, match=f"key: .*{message}"):
            make_reference_splits(table, splits, column, "key")


def test_too_few_groups_are_rejected():
    table = make_table([10, 10], ["GR"]).assign(split_group=[0] * 10 + [1] * 10)
    with pytest.raises(InputError, match=r"2 groups.*group_by"):
        make_splits(table, 1, 0, 0.2, 0.2)
