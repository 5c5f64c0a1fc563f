"""Reductions of predictions: equations 2-4 of the paper, and differences between models."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.typing import SeriesGroupBy
from scipy.special import stdtrit

CONFIDENCE = 0.95
#: Mean accuracies that agree to this many decimals differ only by rounding.
TIE_DECIMALS = 9

_FIT_COLUMNS = ("scenario", "model", "repeat")


def in_scenarios(predictions: Mapping[str, tuple[pd.DataFrame, str]]) -> pd.DataFrame:
    """Stack predictions under a ``scenario`` column, keeping each one's test gravity only.

    `predictions` maps each scenario to its table of predictions and its test gravity.
    """
    tables = [
        table[table["gravity"] == test_gravity].assign(scenario=scenario)
        for scenario, (table, test_gravity) in predictions.items()
    ]
    return pd.concat(tables, ignore_index=True)


def accuracy(true: ArrayLike, predicted: ArrayLike) -> float:
    """Return the percentage of correct predictions (equation 2).

    >>> accuracy(["SFHo", "LS220", "SFHo", "SFHo"], ["SFHo"] * 4)
    75.0
    """
    return float(100 * np.mean(np.asarray(true) == np.asarray(predicted)))


def accuracies(predictions: pd.DataFrame, by: Sequence[str] = _FIT_COLUMNS) -> pd.DataFrame:
    """Return the columns `by`, with each group's `accuracy` of ``predicted`` against ``eos``."""
    return (100 * _group_correct(predictions, by).mean()).reset_index(name="accuracy")


def _group_correct(predictions: pd.DataFrame, by: Sequence[str]) -> SeriesGroupBy:
    """Group the mask of correct predictions by the columns `by`, in order of appearance."""
    is_correct = pd.Series(predictions["eos"].to_numpy() == predictions["predicted"].to_numpy())
    keys = [predictions[name].reset_index(drop=True) for name in by]
    return is_correct.groupby(keys, sort=False)


def score_fits(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the `accuracies` of each fit, with the number of waveforms ``tested``.

    ``balanced_accuracy`` is the mean of the accuracies on each EOS, and ``baseline`` is the
    accuracy of always predicting the scenario's majority EOS.
    """
    # The predictions are grouped once. Every score derives from the counts of each fit and EOS.
    counts = _group_correct(predictions, [*_FIT_COLUMNS, "eos"]).agg(correct="sum", tested="size")
    class_sizes = counts["tested"].groupby(["scenario", "eos"]).sum().groupby("scenario")
    is_majority = counts.index.droplevel(["model", "repeat"]).isin(list(class_sizes.idxmax()))
    fits = counts.assign(
        majority=counts["tested"] * is_majority, recall=100 * (counts["correct"] / counts["tested"])
    ).groupby(list(_FIT_COLUMNS), sort=False)
    totals = fits.sum()
    scores = {
        "accuracy": 100 * (totals["correct"] / totals["tested"]),
        "balanced_accuracy": fits["recall"].mean(),
        "tested": totals["tested"],
        "baseline": 100 * (totals["majority"] / totals["tested"]),
    }
    return pd.DataFrame(scores).reset_index()


def summarise(scores: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Return ``mean``, ``std`` and ``repeats`` of the ``accuracy`` column in each group.

    The standard deviation is NumPy's, with no Bessel correction.

    >>> summarise(pd.DataFrame({"model": "rf", "accuracy": [80, 90]}), ["model"])
      model  mean  std  repeats
    0    rf  85.0  5.0        2
    """
    groups = scores.groupby(list(by), sort=False)["accuracy"]
    columns = {"mean": groups.mean(), "std": groups.std(ddof=0), "repeats": groups.count()}
    return pd.DataFrame(columns).reset_index()


def confusion(predictions: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Return each group's ``count`` of every true ``eos`` and ``predicted`` pair, zeros too."""
    classes = sorted({*predictions["eos"].unique(), *predictions["predicted"].unique()})
    grid = predictions[list(by)].drop_duplicates()
    for column in ("eos", "predicted"):
        grid = grid.merge(pd.DataFrame({column: classes}), how="cross")
    counts = predictions.value_counts(list(grid.columns)).reset_index()
    return grid.merge(counts, how="left").fillna({"count": 0}).astype({"count": int})


def precision_and_recall(counts: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Reduce `confusion` to ``precision`` and ``recall`` in per cent (equations 3 and 4).

    Precision is NaN for an EOS that is never predicted.
    """
    totals = {
        name: counts.groupby([*by, column])["count"].transform("sum")
        for name, column in (("precision", "predicted"), ("recall", "eos"))
    }
    rates = counts.assign(**{name: 100 * counts["count"] / total for name, total in totals.items()})
    return rates.loc[counts["eos"] == counts["predicted"], [*by, "eos", *totals]]


class Interval(NamedTuple):
    """A mean, and the bounds of its 95% interval."""

    mean: float
    low: float
    high: float


def mean_interval(
    values: np.ndarray | pd.Series, overlap: float = 0.0, step: float = 0.0
) -> Interval:
    """Return the mean over repeats, and the bounds of its 95% interval.

    With ``overlap=0`` the interval covers the variance between splits of this catalogue. With the
    ratio of test to training rows it also corrects for the rows that the splits share, and so
    generalises to similar catalogues (Nadeau and Bengio 2003). One repeat gives infinite bounds.

    Accuracies are multiples of `step`, the weight of one waveform, so a few can be equal by chance.
    The variance is therefore at least that of a sample in which one value differs by `step`.
    """
    count, mean = len(values), float(np.mean(values))
    if count < 2:
        return Interval(mean, -np.inf, np.inf)
    variance = max(np.var(values, ddof=1), step**2 / count)
    standard_error = np.sqrt((1 / count + overlap) * variance)
    half_width = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * standard_error)
    return Interval(mean, mean - half_width, mean + half_width)


def by_repeat(scores: pd.DataFrame) -> pd.DataFrame:
    """Return one scenario's accuracies as repeats by models, stably sorted with the best first."""
    wide = scores.pivot(index="repeat", columns="model", values="accuracy")
    means = wide[scores["model"].unique()].mean().round(TIE_DECIMALS)
    return wide[means.sort_values(ascending=False, kind="stable").index]


def step_of(scores: pd.DataFrame) -> float:
    """Return one test waveform's weight in percentage points, or 0 with no ``tested`` column."""
    return 100 / scores["tested"].mean() if "tested" in scores else 0.0


def lead_of_best(scores: pd.DataFrame, overlap: float) -> pd.DataFrame:
    """Compare each scenario's best model with each other one, split by split.

    Returns ``scenario, best, model, lead, low, high`` in percentage points.
    """
    rows = []
    for scenario, scenario_scores in scores.groupby("scenario", sort=False):
        wide, step = by_repeat(scenario_scores), step_of(scenario_scores)
        best_model, *other_models = wide.columns
        for model in other_models:
            lead = mean_interval(wide[best_model] - wide[model], overlap, step)
            rows.append((scenario, best_model, model, *lead))
    return pd.DataFrame(rows, columns=["scenario", "best", "model", "lead", "low", "high"])
