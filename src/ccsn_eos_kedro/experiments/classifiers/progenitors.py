"""Folds that test a model on progenitors that it was not trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.splits import Split, SplitError, split_by_value

#: If there are more progenitors than this, each fold holds out several.
_MAX_FOLD_COUNT = 5


def find_progenitor_column(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    """Return the column that matches the earliest of `names`, in any letter case."""
    columns = {column.casefold(): column for column in table}
    return next((columns[name.casefold()] for name in names if name.casefold() in columns), None)


def make_progenitor_folds(
    table: pd.DataFrame, column: str, gravities: tuple[str, str], min_class_size: int, seed: int
) -> list[Split]:
    """Return folds that test each value of `column` once. A row with no value is in none.

    `gravities` are those of the training and of the test waveforms. Raise `SplitError` unless each
    fold trains on at least `min_class_size` waveforms of every EOS.
    """
    is_trainable, is_testable = ((table["gravity"] == name).to_numpy() for name in gravities)
    values = table[column][is_trainable | is_testable].dropna()
    values = values[values != ""]
    if values.nunique() < 2:
        raise SplitError("the waveforms have fewer than two values of it")
    fold_indices = pd.Series(pd.factorize(values)[0] % _MAX_FOLD_COUNT, values.index, name=column)
    try:
        folds = list(split_by_value(table, fold_indices, seed).values())
    except SplitError:
        raise SplitError("a fold would have no training waveform of some EOS") from None
    folds = [replace(fold, repeat=0, test=fold.test[is_testable[fold.test]]) for fold in folds]
    if not (folds := [fold for fold in folds if len(fold.test)]):
        raise SplitError(f"no {gravities[1]} waveform has a value of it")
    for fold in folds:
        eos = table["eos"].iloc[fold.train[is_trainable[fold.train]]]
        class_sizes = eos.value_counts().reindex(np.unique(table["eos"]), fill_value=0)
        if class_sizes.min() < min_class_size:
            raise SplitError(
                f"a fold would train on only {class_sizes.min()} of the {class_sizes.idxmin()} "
                f"waveforms, and data_engineering.min_class_size is {min_class_size}"
            )
    return folds
