"""Grid search, within each repeat or once for all repeats as in the paper.

The search returns the best cell of an exhaustive search with fewer fits. Neither optimisation
changes a score. A smaller forest or boosted ensemble is a prefix of a larger one, so one fit
scores every ``n_estimators``. A cell is pruned once even perfect scores on its remaining folds
could not beat a finished cell.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.base import BaseEstimator

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.definitions import Cell, ModelDefinition
from ccsn_eos_kedro.experiments.fits import Fit, FitResult, Model, TunedModel
from ccsn_eos_kedro.experiments.splits import Split, make_folds
from ccsn_eos_kedro.io.hashing import compute_digest
from ccsn_eos_kedro.options import Options
from ccsn_eos_kedro.waveforms.features import Features

_ENSEMBLE_SIZE = "n_estimators"
#: The ensembles whose first n trees equal a fit with ``n_estimators=n``.
_PREFIX_ENSEMBLES = ("RandomForestClassifier", "XGBClassifier")
#: The fraction of the unfinished cells that run all their remaining folds in one round.
_LEADER_FRACTION = 0.02
_TIE_DECIMALS = 12


class Tuning(Options):
    """How many cells to evaluate on how many folds, and whether to search in each repeat."""

    max_cells: PositiveInt | None
    folds: Annotated[int, Field(ge=2)]
    each_repeat: bool


@dataclass(frozen=True)
class GridSearchResult:
    """The best cell of a search, with its mean accuracies over the folds in per cent."""

    model: str
    parameters: Cell
    validation_accuracy: float
    training_accuracy: float
    cells_tried: int
    cells_in_grid: int


@dataclass(frozen=True, eq=False)
class _StagedEnsembleFit(Fit):
    """A fit that predicts with the first n trees for each n in `sizes`: shape (sizes, rows)."""

    sizes: tuple[int, ...] = ()

    def key(self) -> str:
        return compute_digest(super().key(), self.sizes)

    def _predict(self, estimator: BaseEstimator) -> np.ndarray:
        values = self.values[self.test]
        if hasattr(estimator, "get_booster"):
            return np.array([estimator.predict(values, iteration_range=(0, n)) for n in self.sizes])
        votes = np.cumsum([tree.predict_proba(values) for tree in estimator.estimators_], axis=0)
        return np.array([(votes[n - 1] / n).argmax(axis=1) for n in self.sizes])


class GridSearch:
    """One model's cross-validation on `rows`, in rounds that run together with other searches'.

    The first of `cells` is evaluated first, then the others in seeded order. The earlier cell
    wins a tie.
    """

    def __init__(
        self,
        model: Model,
        cells: Sequence[Cell],
        features: Features,
        rows: np.ndarray,
        *,
        folds: int,
        max_cells: int | None,
        seed: int,
    ) -> None:
        self.model = model
        self._features, self._rows, self._seed = features, rows, seed
        labels, groups = features.labels[rows], features.groups[rows]
        min_group_count = min(len(set(groups[labels == label])) for label in set(labels))
        if min_group_count < folds:
            raise InputError(
                f"tuning.folds is {folds}, but the smallest EOS has only {min_group_count} "
                "independent waveforms to tune on"
            )
        self._folds = make_folds(labels, groups, folds, seed)
        self.fold_count = len(self._folds)
        self._cells, self._grid_size = shuffle_cells(cells, seed)[:max_cells], len(cells)
        self._models_by_cell: dict[int, Model] = {}
        # The error rate of each cell on each fold, which is NaN until that fit has run.
        shape = len(self._cells), self.fold_count
        self._training_errors, self._validation_errors = np.full((2, *shape), np.nan)
        # For each fit of the current round, the indices of the cells that it scores and its fold.
        self._plan: list[tuple[list[int], int]] = []

    def plan_round(self, round_index: int) -> list[Fit]:
        """Return the fits of a round. `round_index` runs from 0 to `fold_count`."""
        if round_index == 0:
            # The first cell sets the initial error bound and ranks the folds by error. The folds
            # with the highest error run first, so that other cells are pruned as early as possible.
            self._plan = [([0], fold) for fold in range(self.fold_count)]
        else:
            folds = np.argsort(-self._validation_errors[0], kind="stable")[round_index - 1 :]
            unpruned_cells, _ = self._rank_cells()
            batches = self._group_cells(unpruned_cells)
            # The leading cells run all remaining folds, to tighten the bound for the next round.
            leader_count = ceil(_LEADER_FRACTION * len(batches)) if round_index > 1 else 0
            self._plan = [(batch, fold) for batch in batches[:leader_count] for fold in folds]
            self._plan += [(batch, folds[0]) for batch in batches[leader_count:]]
        return [self._create_fit(batch, fold) for batch, fold in self._plan]

    def record_results(self, results: Iterable[FitResult]) -> None:
        """Score the `results` of the fits that `plan_round` returned last."""
        for (batch, fold), result in zip(self._plan, results, strict=True):
            errors = np.atleast_2d(result.predicted != self._features.labels[self._rows])
            self._training_errors[batch, fold] = errors[:, self._folds[fold].train].mean(axis=1)
            self._validation_errors[batch, fold] = errors[:, self._folds[fold].test].mean(axis=1)

    def get_result(self) -> GridSearchResult:
        """Return the best finished cell and its accuracies."""
        _, best_index = self._rank_cells()
        return GridSearchResult(
            model=self.model.name,
            parameters=self._cells[best_index],
            validation_accuracy=float(100 - 100 * self._validation_errors[best_index].mean()),
            training_accuracy=float(100 - 100 * self._training_errors[best_index].mean()),
            cells_tried=len(self._cells),
            cells_in_grid=self._grid_size,
        )

    def _rank_cells(self) -> tuple[np.ndarray, int]:
        """Return the unfinished cells that could still win, best first, and the best finished."""
        total_errors = np.nansum(self._validation_errors, axis=1).round(_TIE_DECIMALS)
        order = total_errors.argsort(kind="stable")
        first_finished = np.isfinite(self._validation_errors[order]).all(axis=1).argmax()
        return order[:first_finished], order[first_finished]

    def _group_cells(self, indices: np.ndarray) -> list[list[int]]:
        """Group the cells that one fit can score, because only ``n_estimators`` differs."""
        is_ensemble = type(self.model.estimator).__name__ in _PREFIX_ENSEMBLES
        batches = defaultdict(list)
        for index in indices:
            key = self._cells[index] | {_ENSEMBLE_SIZE: None} if is_ensemble else index
            batches[repr(key)].append(index)
        return list(batches.values())

    def _create_fit(self, batch: list[int], fold: int) -> Fit:
        features = self._features
        largest = max(batch, key=lambda index: self._cells[index].get(_ENSEMBLE_SIZE) or 0)
        if largest not in self._models_by_cell:  # A cell's model is built once for all folds.
            model = self.model.with_values(**self._cells[largest]).at_rate(features.rate_khz)
            self._models_by_cell[largest] = model
        model, train = self._models_by_cell[largest], self._rows[self._folds[fold].train]
        arguments = model, features.values, features.labels, train, self._rows, self._seed
        if len(batch) == 1:
            return Fit(*arguments, groups=features.groups)
        sizes = tuple(self._cells[index][_ENSEMBLE_SIZE] for index in batch)
        return _StagedEnsembleFit(*arguments, sizes=sizes)


def run_searches(searches: Sequence[GridSearch], workers: Workers) -> list[GridSearchResult]:
    """Run each round of all `searches` as one batch of jobs, so that no worker is idle."""
    round_count = max((search.fold_count + 1 for search in searches), default=0)
    for round_index in range(round_count):
        plans = [search.plan_round(round_index) for search in searches]
        fits = [fit for plan in plans for fit in plan]
        description = f"Tuning, round {round_index + 1} of {round_count}"
        results = iter(workers.run(fits, description, delay_progress=True))
        for search, plan in zip(searches, plans, strict=True):
            search.record_results(islice(results, len(plan)))
    return [search.get_result() for search in searches]


def list_candidate_cells(definition: ModelDefinition) -> list[Cell]:
    """Return the untuned cell, then the other cells of the grid."""
    untuned = definition.get_untuned_cell()
    # Compared by repr, because 1 == 1.0 == True, which an estimator may interpret differently.
    return [untuned, *(cell for cell in definition.list_cells() if repr(cell) != repr(untuned))]


def shuffle_cells(cells: Sequence[Cell], seed: int) -> list[Cell]:
    """Return the first cell, then the others in seeded order."""
    order = np.random.default_rng(seed).permutation(len(cells) - 1)
    return [cells[0], *(cells[1 + index] for index in order)]


def select_tuning_rows(features: Features, split: Split) -> np.ndarray:
    """Return the training and validation rows of `split` that have the reference gravity."""
    return features.get_rows(features.reference_gravity, np.union1d(split.train, split.validation))


def search_splits(
    models: Mapping[str, Model],
    definitions: Mapping[str, ModelDefinition],
    features: Features,
    splits: Sequence[Split],
    options: Tuning,
    workers: Workers,
) -> dict[str, list[GridSearchResult]]:
    """Tune each model that has a grid, on every split or on the first one only."""
    grids = {
        name: list_candidate_cells(definitions[name]) for name in models if definitions[name].grid
    }
    searches_every_split = options.each_repeat and options.max_cells != 1
    searches = [
        GridSearch(
            models[name],
            cells,
            features,
            select_tuning_rows(features, split),
            folds=options.folds,
            max_cells=options.max_cells,
            seed=split.seed,
        )
        for split in (splits if searches_every_split else splits[:1])
        for name, cells in grids.items()
    ]
    results = run_searches(searches, workers)
    return {name: [result for result in results if result.model == name] for name in grids}


def apply_search_results(model: Model, results: Sequence[GridSearchResult]) -> Model:
    """Return `model` with the best parameters of each repeat's search, if it has any."""
    models = [model.with_values(**result.parameters) for result in results] or [model]
    return TunedModel.from_repeats(models) if len(models) > 1 else models[0]
