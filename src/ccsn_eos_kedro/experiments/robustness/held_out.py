"""Accuracy with each value of a column held out, and with less training data."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.fits import Fit, FitResult, Model
from ccsn_eos_kedro.experiments.groups import get_source_columns
from ccsn_eos_kedro.experiments.metrics import TIE_DECIMALS, accuracies, summarise
from ccsn_eos_kedro.experiments.predictions import Columns, Tags, make_fit, run_tagged_jobs
from ccsn_eos_kedro.experiments.splits import Split, SplitError, split_by_value, split_rows
from ccsn_eos_kedro.experiments.subsets import get_min_class_size, sample_per_eos
from ccsn_eos_kedro.waveforms.features import Features

#: The value of the ``split`` column for the shared random splits.
RANDOM = "random"

type TaggedSplit = tuple[Tags, Split]


def find_grouping_columns(table: pd.DataFrame, max_values: int) -> list[str]:
    """Return the source's own columns that have 2 to `max_values` values.

    A column is skipped if it determines the EOS, or partitions the rows as an earlier one does.
    """
    column_by_partition: dict[bytes, str] = {}
    for column in get_source_columns(table):
        codes, values = pd.factorize(table[column])
        if 2 <= len(values) <= max_values and table.groupby(column)["eos"].nunique().max() > 1:
            column_by_partition.setdefault(codes.tobytes(), column)
    return list(column_by_partition.values())


def bin_by_quantile(values: pd.Series, bin_count: int) -> pd.Series:
    """Label each value with its bin, of about equal counts. Ties share a bin, and NaN has none.

    >>> bin_by_quantile(pd.Series([4, 1, 2, 3]), 2).tolist()
    ['3 to 4', '1 to 2', '1 to 2', '3 to 4']
    """
    codes = np.ceil(values.rank(method="max") * bin_count / values.count())
    bounds = values.groupby(codes).agg(["min", "max"])
    digits = next(
        (n for n in range(3, 17) if bounds["min"].map(f"{{:.{n}g}}".format).is_unique), 17
    )
    labels = {
        code: f"{low:.{digits}g} to {high:.{digits}g}" for code, low, high in bounds.itertuples()
    }
    return codes.map(labels).astype(pd.CategoricalDtype(list(labels.values())))


def to_categories(values: pd.Series, max_values: int, bin_count: int) -> pd.Series:
    """Return a column's values as categories, or as quantile bins if they exceed `max_values`."""
    value_count = values.nunique()
    if value_count < 2:
        raise SplitError("the catalogue gives fewer than two values of it")
    if value_count <= max_values:
        return values.astype("category").cat.rename_categories(
            lambda value: str(value).removesuffix(".0") if isinstance(value, float) else str(value)
        )
    if not pd.api.types.is_numeric_dtype(values):
        raise SplitError(f"it is text with {value_count} values, and the limit is {max_values}")
    return bin_by_quantile(values, bin_count)


def make_held_out_splits(
    features: Features, values: pd.Series, splits: Sequence[Split]
) -> list[TaggedSplit]:
    """Hold out each of a column's `values` in turn, once for each of the random `splits`.

    The remaining waveforms have the same validation fraction as the random splits.
    """
    fraction = len(splits[0].validation) / (len(splits[0].train) + len(splits[0].validation))
    tagged_splits: list[TaggedSplit] = []
    for value, fold in split_by_value(features.table, values, splits[0].seed).items():
        tags = {"split": str(values.name), "held_out": value}
        for split in splits:
            try:
                train, validation = split_rows(
                    fold.train, features.labels, fraction, split.seed, features.groups
                )
            except SplitError as error:
                raise SplitError(f"too few waveforms are left without {value}") from error
            held_out_split = replace(split, train=train, validation=validation, test=fold.test)
            tagged_splits.append((tags, held_out_split))
    return tagged_splits


def plan_splits(
    features: Features,
    columns: pd.DataFrame,
    splits: Sequence[Split],
    max_values: int,
    bin_count: int,
) -> tuple[list[TaggedSplit], dict[str, str]]:
    """Return the random splits and those that hold out `columns`, and each skipped one's reason."""
    tagged_splits: list[TaggedSplit] = [
        ({"split": RANDOM, "held_out": ""}, split) for split in splits
    ]
    skip_reasons = {}
    for column, values in columns.items():
        try:
            if column == RANDOM:
                raise SplitError("the random split has that name")
            categories = to_categories(values, max_values, bin_count)
            tagged_splits += make_held_out_splits(features, categories, splits)
        except SplitError as error:
            skip_reasons[column] = str(error)
    return tagged_splits, skip_reasons


def predict_splits(
    features: Features,
    tagged_splits: Sequence[TaggedSplit],
    models: Iterable[Model],
    workers: Workers,
    description: str,
) -> pd.DataFrame:
    """Train and test on the reference gravity.

    Returns the splits' tags and ``model, repeat, trained_on, row, eos, predicted``.
    """
    gravity = features.reference_gravity
    tagged_fits = [
        (
            {**tags, "model": model.name, "repeat": split.repeat},
            make_fit(features, gravity, model, split),
        )
        for (tags, split), model in product(tagged_splits, models)
    ]
    predictions = run_tagged_jobs(tagged_fits, workers, description).to_frame(_tabulate_predictions)
    return predictions[features.gravity[predictions["row"]] == gravity].reset_index(drop=True)


def _tabulate_predictions(fit: Fit, outcome: FitResult) -> Columns:
    return {
        "trained_on": np.full(len(fit.test), len(fit.train)),
        "row": fit.test,
        "eos": fit.labels[fit.test],
        "predicted": outcome.predicted,
    }


def pool_predictions(predictions: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Pool each repeat's test waveforms within the groups `by`, then summarise over repeats.

    Adds the mean numbers of waveforms that a fit is ``trained_on`` and a repeat is ``tested_on``.
    """
    keys = [*by, "repeat"]
    counts = predictions.groupby(keys)["trained_on"].agg(trained_on="mean", tested_on="size")
    sizes = counts.groupby(list(by)).mean().round().astype(int)
    return summarise(accuracies(predictions, keys), by).join(sizes, on=list(by))


def find_best_models(summary: pd.DataFrame) -> pd.DataFrame:
    """Return each split's ``best_model`` and ``best_mean``, and a ``reference_mean``.

    The reference is the model that is best on the random splits.
    """
    means = summary.pivot_table(index="split", columns="model", values="mean", sort=False)
    means = means.round(TIE_DECIMALS)
    best_models = means.idxmax(axis=1)
    return pd.DataFrame(
        {
            "best_model": best_models,
            "best_mean": means.max(axis=1),
            "reference_mean": means[best_models[RANDOM]],
        }
    )


def score_rotation_bins(
    predictions: pd.DataFrame, rotation: pd.Series, bin_count: int
) -> pd.DataFrame:
    """Pool each ``split`` and ``model`` in quantile bins of `rotation`, which is indexed by row.

    ``low``, ``median`` and ``high`` describe the values in the bin.
    """
    bins = bin_by_quantile(rotation, bin_count)
    ranges = rotation.groupby(bins).agg(low="min", median="median", high="max")
    binned = predictions.assign(bin=bins.loc[predictions["row"]].to_numpy()).dropna(subset="bin")
    summary = pool_predictions(binned, ["split", "model", "bin"])
    return ranges.merge(summary, left_index=True, right_on="bin").drop(columns="bin")


def score_training_sizes(
    features: Features,
    splits: Sequence[Split],
    models: Iterable[Model],
    sizes_per_eos: Sequence[int],
    workers: Workers,
) -> pd.DataFrame:
    """Pool the random splits with `sizes_per_eos` training waveforms, and with all of them."""
    gravity = features.reference_gravity
    min_class_size = get_min_class_size(features, gravity, splits)
    tagged_splits = [
        (
            {"per_eos": str(size)},
            replace(split, train=sample_per_eos(features, gravity, split, size)),
        )
        for size in sorted({size for size in sizes_per_eos if size < min_class_size})
        for split in splits
    ]
    tagged_splits += [({"per_eos": "all"}, split) for split in splits]
    predictions = predict_splits(features, tagged_splits, models, workers, "Training sizes")
    return pool_predictions(predictions, ["per_eos", "model"])
