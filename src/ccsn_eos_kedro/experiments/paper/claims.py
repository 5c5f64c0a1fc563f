"""Comparison of a run with the paper's published claims, accuracies and class counts."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from ccsn_eos_kedro.experiments.metrics import mean_interval
from ccsn_eos_kedro.options import Options, Span

BORNE_OUT, NOT_BORNE_OUT, INCONCLUSIVE = "borne out", "not borne out", "inconclusive"

#: The columns of the scores that vary within a series. The other columns identify the series.
_VALUE_COLUMNS = ["repeat", "accuracy", "balanced_accuracy", "tested", "baseline"]

#: For each column of the scores, the values to select.
type Filter = dict[str, list[str | float]]


class Criterion(Options):
    """A statistic of the scores, and the range that a claim requires of it.

    Attributes
    ----------
    of
        The scores to test. Each series among them (a model in a scenario, or a point of a sweep)
        must pass, unless `average` combines them.
    minus
        Scores whose mean is subtracted, split by split.
    """

    statistic: str
    of: Filter
    minus: Filter | None = None
    average: bool = False
    within: Span


class Published(Options):
    """The paper's figures: counts by gravity and EOS, (mean, std) by scenario and model."""

    class_counts: dict[str, dict[str, int]]
    accuracies: dict[str, dict[str, tuple[float, float]]]
    claims: dict[str, Annotated[list[Criterion], Field(min_length=1)]]


def compare_counts(table: pd.DataFrame, published: Published) -> pd.DataFrame:
    """Return ``gravity, eos, published, used`` for each of the paper's classes."""
    used_counts = table.value_counts(["gravity", "eos"])
    rows = [
        (gravity, eos, count, used_counts.get((gravity, eos), 0))
        for gravity, counts in published.class_counts.items()
        for eos, count in counts.items()
    ]
    return pd.DataFrame(rows, columns=["gravity", "eos", "published", "used"])


def compare_cells(summary: pd.DataFrame, published: Published) -> pd.DataFrame:
    """Join this run's ``mean`` and ``std`` to each published cell; NaN where it was not run."""
    rows = [
        (scenario, model, *cell)
        for scenario, cells in published.accuracies.items()
        for model, cell in cells.items()
    ]
    cells = pd.DataFrame(rows, columns=["scenario", "model", "published_mean", "published_std"])
    cells = cells.merge(summary[["scenario", "model", "mean", "std"]], how="left")
    return cells.assign(difference=cells["mean"] - cells["published_mean"])


def count_matched(cells: pd.DataFrame) -> int:
    """Count the rows of `compare_cells` that lie within their published standard deviation."""
    return int((cells["difference"].abs() <= cells["published_std"]).sum())


def check_claims(scores: pd.DataFrame, claims: Mapping[str, list[Criterion]]) -> pd.DataFrame:
    """Return a row for each criterion, with its ``outcome`` and its claim's ``overall`` one.

    A series meets a criterion if its 95% interval is inside the range, and contradicts it if the
    two are disjoint. Anything else, or a score that was not computed, is inconclusive. ``value,
    low, high`` are those of the series nearest to failing.
    """
    rows = []
    for claim, criteria in claims.items():
        results = [_evaluate_criterion(scores, criterion) for criterion in criteria]
        overall = _combine_outcomes({result["outcome"] for result in results})
        rows += [{"claim": claim, "overall": overall, **result} for result in results]
    return pd.DataFrame(rows)


def _evaluate_criterion(scores: pd.DataFrame, criterion: Criterion) -> dict[str, Any]:
    minimum, maximum = criterion.within
    value, low, high, outcome = np.nan, np.nan, np.nan, INCONCLUSIVE
    series = _select_series(scores, criterion.of)
    baseline = _select_series(scores, criterion.minus) if criterion.minus else series * 0
    if not (series.empty or baseline.empty):
        series = series.sub(baseline.mean(axis="columns"), axis="index")
        columns = [series.mean(axis="columns")] if criterion.average else series.to_numpy().T
        intervals = np.array([mean_interval(np.asarray(column)) for column in columns])
        means, lows, highs = intervals.T
        outside = (highs < minimum) | (lows > maximum)
        inside = (lows >= minimum) & (highs <= maximum)
        outcome = NOT_BORNE_OUT if outside.any() else BORNE_OUT if inside.all() else INCONCLUSIVE
        margins = np.minimum(means - minimum, maximum - means)
        value, low, high = intervals[np.lexsort((margins, inside, ~outside))[0]]
    requirement = {"statistic": criterion.statistic, "at_least": minimum, "at_most": maximum}
    return requirement | {"value": value, "low": low, "high": high, "outcome": outcome}


def _select_series(scores: pd.DataFrame, filters: Filter) -> pd.DataFrame:
    """Return accuracies as repeats by series, or an empty table if a selected series is missing."""
    if not set(filters) <= set(scores):
        return pd.DataFrame()
    is_match = scores[list(filters)].isin(filters).all(axis="columns")
    matches = scores[is_match].dropna(subset="accuracy")
    expected_count = np.prod([len(values) for values in filters.values()])
    if len(matches[list(filters)].drop_duplicates()) < expected_count:
        return pd.DataFrame()
    key_columns = list(matches.columns.difference(_VALUE_COLUMNS, sort=False))
    groups = matches.set_index("repeat").groupby(key_columns, dropna=False)["accuracy"]
    return pd.concat([accuracy for _, accuracy in groups], axis="columns")


def _combine_outcomes(outcomes: set[str]) -> str:
    """Return the least favourable of `outcomes`."""
    return next(name for name in (NOT_BORNE_OUT, INCONCLUSIVE, BORNE_OUT) if name in outcomes)
