"""A model's accuracy and calibration, from its outputs for held-out waveforms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from ccsn_eos_kedro.experiments import metrics
from ccsn_eos_kedro.experiments.calibration import compute_credible_sets, fit_temperature
from ccsn_eos_kedro.experiments.classifiers.custom_models import compute_outputs
from ccsn_eos_kedro.experiments.classifiers.export import export_classifier
from ccsn_eos_kedro.experiments.classifiers.local_calibration import (
    LocalCalibration,
    limit_probabilities,
)
from ccsn_eos_kedro.experiments.classifiers.steps import Logarithm, Softmax, Step, run_steps
from ccsn_eos_kedro.experiments.clocks import ClockAugmenter
from ccsn_eos_kedro.experiments.fits import Fit
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.io.hashing import compute_digest
from ccsn_eos_kedro.waveforms.features import Features

#: The number of copies with a clock error that are scored, in addition to each test waveform.
_TEST_COPY_COUNT = 5
#: A forest or k-NN may give a probability of 0, which no temperature changes without a floor.
_LOGARITHM = Logarithm(floor=1e-4)
#: The fields of `LocalCalibration`. The prior has the weight of that in Laplace's rule.
_NEIGHBOUR_COUNT, _PRIOR_WEIGHT = 24, 2
_THRESHOLDS = np.append(0, expit(np.arange(-2, 7.1, 0.25)))
_MAX_REFERENCE_COUNT = 1000


class QueryOutputs(NamedTuple):
    """A fit's outputs for its queries, shape (row_count, class_count).

    `values` are scores if `only_scores`, and otherwise probabilities.
    """

    values: np.ndarray
    only_scores: bool


@dataclass(frozen=True, eq=False)
class QueriedFit(Fit):
    """A fit that returns the outputs of its model's saved form for the rows of `queries`."""

    queries: np.ndarray = field(kw_only=True)

    def key(self) -> str:
        """Return the cache key, which includes `queries`."""
        return compute_digest(super().key(), self.queries)

    def run(self) -> QueryOutputs:  # type: ignore[override]
        """Fit the model, and evaluate it on `queries`."""
        estimator, _ = self.fit_estimator()
        only_scores = not hasattr(estimator, "predict_proba")
        training_data = self.values[self.train], self.labels[self.train]
        if only_scores and (steps := export_classifier(estimator, *training_data)):
            return QueryOutputs(run_steps(steps, self.queries), only_scores)
        return QueryOutputs(compute_outputs(estimator, self.queries), only_scores)


def make_held_out_fit(clocks: ClockAugmenter, fit: Fit, clock_error: float) -> QueriedFit:
    """Augment `fit` for `clock_error`. The queries are its test rows, followed by their copies."""
    rows = clocks.make_copies(clock_error, _TEST_COPY_COUNT) if clock_error else fit.values[None]
    queries = np.concatenate(rows[:, fit.test])
    return QueriedFit(**vars(clocks.augment_fit(fit, clock_error)), queries=queries)


@dataclass(frozen=True, eq=False)
class HeldOutWaveforms:
    """The test waveforms of the random splits and of the progenitor folds.

    Attributes
    ----------
    split_tables
        For each split, its test waveforms' ``eos`` label and ``waveform`` index, and whether it
        ``is_random``.
    rows, groups
        The feature row and the group of each distinct waveform.
    """

    split_tables: list[pd.DataFrame]
    rows: np.ndarray
    groups: np.ndarray

    @classmethod
    def from_splits(cls, splits: Sequence[tuple[Features, Split]], classes: np.ndarray) -> Self:
        """Collect the test rows of `splits`. Rows with the same id are one waveform."""
        tests = [(features, split.test) for features, split in splits]
        split_ids = [features.table["id"].iloc[test] for features, test in tests]
        waveform_indices, _ = pd.factorize(pd.concat(split_ids))
        first_occurrences = np.unique(waveform_indices, return_index=True)[1]
        split_indices = np.split(waveform_indices, np.cumsum(list(map(len, split_ids)))[:-1])
        split_tables = [
            pd.DataFrame(
                {
                    "eos": np.searchsorted(classes, features.table["eos"].iloc[split.test]),
                    "waveform": indices,
                    "is_random": not split.column,
                }
            )
            for (features, split), indices in zip(splits, split_indices, strict=True)
        ]
        rows = np.vstack([features.values[test] for features, test in tests])
        groups = np.hstack([features.groups[test] for features, test in tests])
        return cls(split_tables, rows[first_occurrences], groups[first_occurrences])

    @property
    def calibration(self) -> LocalCalibration:
        """The local calibration whose references are these waveforms, or a sample of them."""
        return LocalCalibration(
            references=self.rows[self._reference_slice],
            thresholds=_THRESHOLDS,
            neighbour_count=_NEIGHBOUR_COUNT,
            prior_weight=_PRIOR_WEIGHT,
        )

    def calibrate_and_score(
        self, split_outputs: Sequence[QueryOutputs], clock_error: float, min_temperature: float
    ) -> tuple[list[Step], dict[str, Any]]:
        """Return a model's global calibration steps, and its held-out fields of `Classifier`.

        `split_outputs` has each split's result of the job from `make_held_out_fit`.
        `min_temperature` applies to models that give probabilities, and 1 forbids sharpening them.
        """
        predictions = self._tabulate_predictions(split_outputs)
        originals = predictions[predictions["is_original"] & predictions["is_random"]]
        predictions = predictions[~predictions["is_original"]] if clock_error else predictions
        values = np.vstack([outputs.values for outputs in split_outputs])[predictions.index]
        labels, is_random = predictions["eos"].to_numpy(), predictions["is_random"].to_numpy()
        is_correct, waveforms = labels == values.argmax(axis=1), predictions["waveform"].to_numpy()

        steps: list[Step] = []
        if split_outputs[0].only_scores:
            steps = [fit_softmax(values[is_random], labels[is_random])]
        elif clock_error:
            scores = _LOGARITHM(values[is_random])
            steps = [_LOGARITHM, fit_softmax(scores, labels[is_random], min_temperature)]
        probabilities = run_steps(steps, values)
        counts = self._count_answers(waveforms, probabilities.max(axis=1), is_correct)
        limits = self._cross_validate_limits(counts)[waveforms]
        credible_sets = compute_credible_sets(limit_probabilities(probabilities, limits))
        split_scores = metrics.score_fits(predictions[is_random])
        return steps, {
            **metrics.summarise(split_scores, ["model"]).loc[0, ["mean", "std"]],
            "balanced_mean": split_scores["balanced_accuracy"].mean(),
            "exact_clock_mean": metrics.accuracies(originals)["accuracy"].mean(),
            "coverage": 100 * credible_sets[np.arange(len(labels)), labels][is_random].mean(),
            "progenitor_mean": None if is_random.all() else 100 * is_correct[~is_random].mean(),
            "held_out_counts": counts,
        }

    @property
    def _reference_slice(self) -> slice:
        return slice(None, None, ceil(len(self.rows) / _MAX_REFERENCE_COUNT))

    def _tabulate_predictions(self, split_outputs: Sequence[QueryOutputs]) -> pd.DataFrame:
        """Return a row for each query of each split, with the columns that `metrics` needs."""
        frames: list[pd.DataFrame] = []
        for table, (values, _) in zip(self.split_tables, split_outputs, strict=True):
            copy_indices, row_indices = np.divmod(np.arange(len(values)), len(table))
            columns = {"is_original": copy_indices == 0, "predicted": values.argmax(axis=1)}
            frames.append(table.iloc[row_indices].assign(repeat=len(frames), **columns))
        return pd.concat(frames, ignore_index=True).assign(scenario="", model="")

    def _count_answers(
        self, waveforms: np.ndarray, confidences: np.ndarray, is_correct: np.ndarray
    ) -> np.ndarray:
        """Return the `counts` of `LocalCalibration`, from each answer's highest probability."""
        histogram = np.zeros((2, len(self.rows), len(_THRESHOLDS)))
        bins = waveforms, np.searchsorted(_THRESHOLDS, confidences, side="right") - 1
        np.add.at(histogram[0], bins, 1)
        np.add.at(histogram[1], bins, is_correct)
        counts = histogram[:, self._reference_slice, ::-1].cumsum(axis=2)[:, :, ::-1]
        return counts / counts[0, :, :1]

    def _cross_validate_limits(self, counts: np.ndarray) -> np.ndarray:
        """Return each waveform's limit, from the references outside its own group."""
        calibration, reference_groups = self.calibration, self.groups[self._reference_slice]

        def compute_limits(indices: np.ndarray) -> np.ndarray:
            is_same_group = self.groups[indices, None] == reference_groups
            return calibration.compute_limits(self.rows[indices], counts, is_same_group)

        return run_steps([compute_limits], np.arange(len(self.rows)))


def fit_softmax(scores: np.ndarray, labels: np.ndarray, min_temperature: float = 0) -> Softmax:
    """Return the softmax whose temperature maximises the likelihood of held-out `labels`.

    The targets are smoothed by a total weight of one row, as in Platt's method, so that the
    temperature of a model with no errors stays positive.
    """
    targets = (labels[:, None] == np.arange(scores.shape[1])) + 1 / scores.size
    scale = scores.std() or 1.0
    temperature = fit_temperature(scores, targets, (scale / 2e4, scale * 2e4))[0]
    return Softmax(temperature=max(temperature, min_temperature))
