"""The statistics that the paper's tables and the report's findings state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ccsn_eos_kedro.experiments import metrics
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.metrics import Interval
from ccsn_eos_kedro.experiments.paper.scenarios import TABLE_5, TRANSFER
from ccsn_eos_kedro.experiments.paper.sweeps import SWEEP_COLUMNS
from ccsn_eos_kedro.waveforms.catalogue import GR

_CELL_COLUMNS = ["scenario", "model"]


def summarise_cells(scores: pd.DataFrame, scenarios: Sequence[str]) -> pd.DataFrame:
    """Return ``scenario, model, mean, std, repeats, balanced_mean`` from `score_fits`."""
    balanced = scores.groupby(_CELL_COLUMNS)["balanced_accuracy"].mean().rename("balanced_mean")
    summary = metrics.summarise(scores, _CELL_COLUMNS).join(balanced, on=_CELL_COLUMNS)
    return pd.concat([summary[summary["scenario"] == name] for name in scenarios])


def compute_baselines(scores: pd.DataFrame) -> pd.Series:
    """Return the mean accuracy of always predicting the majority EOS, by scenario."""
    return scores.groupby("scenario", sort=False)["baseline"].mean()


def compute_drops(scores: pd.DataFrame, normalised_cells: pd.DataFrame) -> list[float]:
    """Return each time-normalised cell's loss of accuracy from its unnormalised `scores`."""
    means = scores.groupby(_CELL_COLUMNS)["accuracy"].mean()
    return [
        means[TABLE_5[cell.scenario], cell.model] - cell.mean
        for cell in normalised_cells.itertuples()
    ]


def select_averaged_models(models: Mapping[str, Model]) -> list[str]:
    """Return the names of the models that averages include: not ``ours``, if there are others."""
    return [name for name, model in models.items() if not model.ours] or list(models)


def average_over_models(
    summary: pd.DataFrame, models: Mapping[str, Model], column: str = "mean"
) -> pd.Series:
    """Average `column` over each scenario's `select_averaged_models`."""
    included = summary[summary["model"].isin(select_averaged_models(models))]
    return included.groupby("scenario")[column].mean()


@dataclass(frozen=True, eq=False)
class Ranking:
    """The paired comparison of one scenario's models.

    Attributes
    ----------
    accuracies
        Repeats by models, the best first.
    baseline
        Each repeat's accuracy from always predicting the majority EOS.
    overlap, step
        As in `metrics.mean_interval`.
    """

    accuracies: pd.DataFrame
    baseline: pd.Series
    overlap: float
    step: float

    @classmethod
    def from_scores(cls, scores: pd.DataFrame, scenario: str, overlap: float) -> Self:
        """Rank the models of one `scenario` in the `scores` from `score_fits`."""
        scores = scores[scores["scenario"] == scenario]
        baseline = scores.groupby("repeat")["baseline"].first()
        return cls(metrics.by_repeat(scores), baseline, overlap, metrics.step_of(scores))

    @property
    def models(self) -> list[str]:
        """The models' names, the best first."""
        return list(self.accuracies)

    @property
    def best_models(self) -> list[str]:
        """The names of the best model and of any that tie with it."""
        means = self.accuracies.mean().round(metrics.TIE_DECIMALS)
        return list(means.index[means == means.max()])

    @property
    def is_at_chance(self) -> bool:
        """Whether no model is significantly more accurate than the baseline.

        A guess has a binomial variance on one split, so the test also works with a single repeat.
        It allows for the splits' overlap as `metrics.mean_interval` does, and for the selection of
        the best model by Bonferroni's correction.
        """
        repeat_count, model_count = self.accuracies.shape
        baseline = self.baseline.mean()
        split_variance = baseline * (100 - baseline) * self.step / 100
        standard_error = np.sqrt((1 / repeat_count + self.overlap) * split_variance)
        critical_z = ndtri(1 - (1 - metrics.CONFIDENCE) / (2 * model_count))
        return bool(self.accuracies.mean().max() - baseline <= critical_z * standard_error)

    def compute_lead(self, model: str, other_model: str) -> Interval:
        """Return a model's lead in percentage points over `other_model`."""
        leads = self.accuracies[model] - self.accuracies[other_model]
        return metrics.mean_interval(leads, self.overlap, self.step)


def rank_scenarios(scores: pd.DataFrame, overlap: float) -> dict[str, Ranking]:
    """Return the `Ranking` of each scenario in the `scores` from `score_fits`."""
    return {
        name: Ranking.from_scores(scores, name, overlap) for name in scores["scenario"].unique()
    }


def compute_transfer_loss(rankings: Mapping[str, Ranking], models: Mapping[str, Model]) -> Interval:
    """Return the averaged models' loss in points on GR, from training on GREP instead of on GR."""
    reference = rankings[GR]
    losses = (reference.accuracies - rankings[TRANSFER].accuracies)[select_averaged_models(models)]
    return metrics.mean_interval(losses.mean(axis="columns"), reference.overlap, reference.step)


def find_most_overpredicted_eos(counts: pd.DataFrame) -> tuple[str, float, float]:
    """Return the EOS whose predictions in `confusion` most exceed its true count.

    Also return its percentage of the predictions, and of the true labels.
    """
    predicted, true = (
        100 * counts.groupby(column)["count"].sum() / counts["count"].sum()
        for column in ("predicted", "eos")
    )
    eos = (predicted - true).idxmax()
    return eos, predicted[eos], true[eos]


def find_most_confused_pair(counts: pd.DataFrame) -> tuple[str, str, float] | None:
    """Return the pair of EOS with the most errors in `confusion`, and its percentage of them."""
    errors = counts[(counts["eos"] != counts["predicted"]) & (counts["count"] > 0)]
    if errors.empty:
        return None
    pairs = np.sort(errors[["eos", "predicted"]], axis=1)
    pair_counts = errors["count"].groupby(list(pairs.T)).sum()
    first_eos, second_eos = pair_counts.idxmax()
    return first_eos, second_eos, 100 * pair_counts.max() / pair_counts.sum()


def summarise_sweep(scores: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return one sweep's points with ``mean, std, repeats, model``; NaN where not applicable."""
    columns = SWEEP_COLUMNS[name]
    summary = metrics.summarise(scores[scores["sweep"] == name], [*columns, "model"])
    return summary[[*columns, "mean", "std", "repeats", "model"]]


def find_best_short_window(windows: pd.DataFrame) -> pd.Series:
    """Return the most accurate of the shortest `windows` from `summarise_sweep`."""
    lengths_ms = (windows["end_ms"] - windows["start_ms"]).round(6)
    return windows.loc[windows.loc[lengths_ms == lengths_ms.min(), "mean"].idxmax()]


def find_lowest_sufficient_rate(means: pd.Series, tolerance: float) -> float:
    """Return the rate down to which `means`, by rate, are at most `tolerance` below the top rate's.

    >>> find_lowest_sufficient_rate(pd.Series({1: 80, 3: 90, 7: 92, 10: 90}), tolerance=1)
    3.0
    """
    means = means.sort_index(ascending=False)
    return float(means.index[(means >= means.iloc[0] - tolerance).cummin()][-1])
