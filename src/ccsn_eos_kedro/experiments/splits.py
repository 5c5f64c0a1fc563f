"""Every kind of split: random splits, K folds, and each value of a column held out in turn.

A random split is stratified by EOS. No split divides a group that
`ccsn_eos_kedro.experiments.groups` marks.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, train_test_split

from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.experiments.limits import SPLIT_LIMIT
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, select_reference_gravity
from ccsn_eos_kedro.waveforms.features import get_split_groups

_NO_ROWS = np.empty(0, dtype=int)
_MAX_COLUMN_VALUES = 20


class SplitError(InputError):
    """The catalogue does not allow the requested split."""


@dataclass(frozen=True, eq=False)
class Split:
    """A partition of the waveforms, or a fold of a cross-validation.

    Attributes
    ----------
    repeat, seed
        The split's index in its sequence, and the seed of the models that are fitted on it.
    train, validation, test
        Row indices of waveforms. Only a model that stops early receives the validation rows.
    grouped
        Whether there were related runs, which the split keeps on one side.
    column
        The column of which one value is tested. It is empty for a random split.
    """

    repeat: int
    seed: int
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    grouped: bool = False
    column: str = ""


def compute_overlap(splits: Sequence[Split]) -> float:
    """Return the ratio of test to training rows, which is the `overlap` of `mean_interval`."""
    return sum(len(split.test) for split in splits) / sum(len(split.train) for split in splits)


def describe_splits(splits: Sequence[Split]) -> str:
    """Return a description of `splits` for a caption.

    >>> table = pd.DataFrame({"gravity": "GR", "eos": ["a", "b"] * 20})
    >>> describe_splits(make_splits(table, 1, 0, 0.2, 0.2))
    'one plain random split'
    >>> describe_splits(make_splits(table.assign(split_group=table.index // 2), 4, 0, 0.2, 0.2))
    '4 random splits that keep related runs together'
    """
    split, count = splits[0], len(splits)
    if split.column:
        return f"{count} folds that each hold out one value of {split.column}"
    number, noun, verb = ("one", "split", "keeps") if count == 1 else (count, "splits", "keep")
    if split.grouped:
        return f"{number} random {noun} that {verb} related runs together"
    return f"{number} plain random {noun}"


def derive_seed(*entropy: int) -> int:
    """Return a seed that depends on all of `entropy`, and is independent of any other tuple's."""
    return int(np.random.SeedSequence([len(entropy), *entropy]).generate_state(1)[0] >> 1)


def make_splits(
    table: pd.DataFrame, repeats: int, seed: int, test_fraction: float, validation_fraction: float
) -> list[Split]:
    """Split a catalogue's table `repeats` times, stratified by EOS within GR and within GREP.

    `validation_fraction` is a fraction of the rows outside the test set. A split does not depend
    on `repeats`, so a longer run extends a shorter one.
    """
    SPLIT_LIMIT.check(len(table) * repeats)
    groups = get_split_groups(table)
    is_grouped = _has_duplicates(groups)
    strata = (table["gravity"] + " " + table["eos"]).to_numpy(dtype=str)
    # GR and GREP are split separately, so that adding one does not change the other's splits. That
    # is impossible if a group has runs of both.
    subsets = [np.flatnonzero(table["gravity"] == gravity) for gravity in (GR, GREP)]
    if np.isin(groups[subsets[0]], groups[subsets[1]]).any():
        subsets = [np.arange(len(table))]

    def partition_rows(rows: np.ndarray, subset_seed: int) -> tuple[np.ndarray, ...]:
        remaining, test = split_rows(rows, strata, test_fraction, subset_seed, groups)
        return *split_rows(remaining, strata, validation_fraction, subset_seed, groups), test

    splits = []
    for repeat in range(repeats):
        partitions = [
            partition_rows(rows, derive_seed(seed, repeat, index))
            for index, rows in enumerate(subsets)
            if len(rows)
        ]
        train, validation, test = map(np.concatenate, zip(*partitions, strict=True))
        splits.append(Split(repeat, derive_seed(seed, repeat), train, validation, test, is_grouped))
    return splits


def split_rows(
    rows: np.ndarray, labels: np.ndarray, fraction: float, seed: int, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the remaining `rows` and a held-out `fraction`, stratified by ``labels[rows]``."""
    try:
        if _has_duplicates(groups[rows]):
            held_out = rows[_sample_groups(labels[rows], groups[rows], fraction, seed)]
        else:
            _, held_out = train_test_split(
                rows, test_size=fraction, stratify=labels[rows], random_state=seed
            )
    except ValueError as error:
        raise SplitError(
            f"Cannot hold out {fraction:.0%} of {len(rows)} waveforms with every EOS on both "
            f"sides. {error}"
        ) from error
    return np.setdiff1d(rows, held_out), np.sort(held_out)


def make_folds(labels: np.ndarray, groups: np.ndarray, max_folds: int, seed: int) -> list[Split]:
    """Return `max_folds` stratified folds that test each row once, or fewer if groups are few."""
    is_grouped = _has_duplicates(groups)
    class_sizes = np.unique(labels, return_counts=True)[1]
    fold_count = min(max_folds, len(np.unique(groups)), int(class_sizes.max()))
    if fold_count < 2:
        raise SplitError("Cross-validation needs two independent waveforms of an EOS.")
    splitter_class = StratifiedGroupKFold if is_grouped else StratifiedKFold
    with warnings.catch_warnings():
        # A small class may be missing from a fold. A caller that cannot allow that checks first.
        warnings.filterwarnings("ignore", "The least populated class")
        splitter = splitter_class(fold_count, shuffle=True, random_state=seed)
        folds = list(splitter.split(labels, labels, groups if is_grouped else None))
    return [
        Split(index, seed, train, _NO_ROWS, test, is_grouped)
        for index, (train, test) in enumerate(fold for fold in folds if len(fold[1]))
    ]


def split_by_value(table: pd.DataFrame, values: pd.Series, seed: int) -> dict[str, Split]:
    """Return a fold for each distinct value, which tests on that value and trains on the others.

    `values` is indexed by row of `table`, and a row with no value is on neither side. A run in the
    same group as a test row is excluded from training.
    """
    groups, eos = get_split_groups(table), table["eos"].to_numpy(dtype=str)
    is_grouped, rows = _has_duplicates(groups), values.dropna().index.to_numpy()
    folds = {}
    for index, (value, members) in enumerate(values.groupby(values)):
        test = members.index.to_numpy()
        train = rows[~np.isin(groups[rows], groups[test])]
        if len(missing_eos := np.setdiff1d(eos[test], eos[train])):
            raise SplitError(
                f"every {missing_eos[0]} waveform has the value {value}, or must stay on the same "
                "side of a split as one that has"
            )
        folds[str(value)] = Split(
            index, seed + index, train, _NO_ROWS, test, is_grouped, str(values.name)
        )
    return folds


def make_reference_splits(
    table: pd.DataFrame, splits: Sequence[Split], column: str | None, parameter_name: str
) -> list[Split]:
    """Split the waveforms of the reference gravity into training and test rows only.

    The test rows are those of `splits`, or those with each value of `column` if it is given.
    `parameter_name` is the parameter that set `column`, for error messages.
    """
    rows = np.flatnonzero(table["gravity"] == select_reference_gravity(table))
    if column is None:
        test_sets = [np.intersect1d(rows, split.test) for split in splits]
        return [
            replace(split, train=np.setdiff1d(rows, test), validation=_NO_ROWS, test=test)
            for split, test in zip(splits, test_sets, strict=True)
        ]
    values = get_column(table, column, parameter_name).iloc[rows]
    if not 2 <= (value_count := values.nunique()) <= _MAX_COLUMN_VALUES:
        raise InputError(
            f"{parameter_name}: {column!r} must have 2 to {_MAX_COLUMN_VALUES} values, "
            f"not {value_count}."
        )
    try:
        return list(split_by_value(table, values, splits[0].seed).values())
    except SplitError as error:
        message = f"{parameter_name}: cannot hold out {column!r}, because {error}."
        raise InputError(message) from None


def get_column(table: pd.DataFrame, column: str, parameter_name: str) -> pd.Series:
    """Return the `column` that a parameter names, or raise `InputError` listing the columns."""
    if column not in table:
        raise InputError(
            f"{parameter_name}: the catalogue has no column {column!r}. "
            f"It has {format_names(table.columns, 30)}."
        )
    return table[column]


def _has_duplicates(groups: np.ndarray) -> bool:
    return len(np.unique(groups)) < len(groups)


def _sample_groups(
    labels: np.ndarray, groups: np.ndarray, fraction: float, seed: int
) -> np.ndarray:
    """Return the row indices of k out of n grouped folds, where k/n approximates `fraction`."""
    ratio = Fraction(fraction).limit_denominator(max(10, int(np.ceil(1 / fraction))))
    folds = make_folds(labels, groups, ratio.denominator, seed)
    held_out_count = max(1, round(fraction * len(folds)))
    # The largest groups are always assigned to the first folds, so the folds are shuffled.
    order = np.random.default_rng(seed).permutation(len(folds))
    for shift in range(len(folds)):
        indices = np.roll(order, shift)[:held_out_count]
        held_out = np.concatenate([folds[index].test for index in indices])
        if set(labels[held_out]) == set(np.delete(labels, held_out)):
            return held_out
    raise ValueError(
        f"They form {len(set(groups))} groups that must stay whole, which is too few. See "
        "group_by, keep_stars_together and keep_near_copies_together under data_engineering."
    )
