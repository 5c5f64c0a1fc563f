"""The difference between two studies' accuracies, with its 95% interval."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.metrics import Interval, mean_interval, step_of

_CELL_COLUMNS = ["scenario", "model"]


@dataclass(frozen=True, eq=False)
class SplitScores:
    """One study's accuracy on each of its splits.

    Attributes
    ----------
    table
        ``scenario, model, repeat, accuracy``, and ``tested`` where it is known.
    overlap
        As in `mean_interval`.
    """

    table: pd.DataFrame
    overlap: float

    def group_by_cell(self) -> dict[tuple[str, str], pd.DataFrame]:
        """Return the scores of each scenario and model, indexed by repeat."""
        return dict(iter(self.table.set_index("repeat").groupby(_CELL_COLUMNS, sort=False)))


def subtract_independent(interval: Interval, reference: Interval) -> Interval:
    """Return the difference of two independent means, with their half-widths added in quadrature.

    Each half-width keeps its own Student's t, so the coverage is at least nominal for any ratio of
    the variances.

    >>> subtract_independent(Interval(90, 87, 93), Interval(80, 76, 84))
    Interval(mean=10, low=5.0, high=15.0)
    """
    difference = interval.mean - reference.mean
    half_width = float(np.hypot(interval.high - interval.mean, reference.high - reference.mean))
    return Interval(difference, difference - half_width, difference + half_width)


def compare_scores(scores: SplitScores, reference: SplitScores, *, paired: bool) -> pd.DataFrame:
    """Return ``scenario, model, difference, low, high, paired`` for the cells that both have.

    The difference is `scores` minus `reference`, in percentage points. `paired` states that equal
    repeats are the same split. A cell whose repeats differ between the two is never paired.
    """
    reference_cells, rows = reference.group_by_cell(), []
    for key, cell in scores.group_by_cell().items():
        if (reference_cell := reference_cells.get(key)) is None:
            continue
        if is_paired := paired and set(cell.index) == set(reference_cell.index):
            differences = cell["accuracy"] - reference_cell["accuracy"]
            interval = mean_interval(differences, scores.overlap, step_of(cell))
        else:
            interval = subtract_independent(
                mean_interval(cell["accuracy"], scores.overlap, step_of(cell)),
                mean_interval(
                    reference_cell["accuracy"], reference.overlap, step_of(reference_cell)
                ),
            )
        rows.append((*key, *interval, is_paired))
    types = dict.fromkeys(["difference", "low", "high"], "float") | {"paired": "boolean"}
    return pd.DataFrame(rows, columns=[*_CELL_COLUMNS, *types]).astype(types)
