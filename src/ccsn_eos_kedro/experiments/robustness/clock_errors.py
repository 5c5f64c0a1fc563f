"""Accuracy and confidence on waveforms whose frequencies differ from the simulations'."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.calibration import fit_temperature
from ccsn_eos_kedro.experiments.classifiers.custom_models import compute_outputs
from ccsn_eos_kedro.experiments.clocks import ClockAugmenter
from ccsn_eos_kedro.experiments.fits import Fit, Model
from ccsn_eos_kedro.experiments.metrics import accuracy, summarise
from ccsn_eos_kedro.experiments.predictions import make_fit, run_tagged_jobs
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.io.hashing import compute_digest

_TEMPERATURE_BOUNDS = (1e-4, 1e4)


@dataclass(frozen=True, eq=False)
class _ClockErrorJob:
    """Fits once, and tests at k clock errors. `test_values` has shape (k, n, m)."""

    fit: Fit
    test_values: np.ndarray
    test_labels: np.ndarray

    def key(self) -> str:
        fit = self.fit
        validation = fit.values[fit.validation], fit.labels[fit.validation]
        return compute_digest(fit.key(), validation, self.test_values, self.test_labels)

    def run(self) -> pd.DataFrame:
        estimator, classes = self.fit.fit_estimator()
        values = np.concatenate(self.test_values)
        predicted = classes[np.ravel(estimator.predict(values))].reshape(len(self.test_values), -1)
        confidence = self._compute_confidence(estimator, classes, values).reshape(predicted.shape)
        accuracies = [accuracy(self.test_labels, labels) for labels in predicted]
        return pd.DataFrame({"accuracy": accuracies, "confidence": 100 * confidence.mean(axis=1)})

    def _compute_confidence(
        self, estimator: BaseEstimator, classes: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        """Return each row's top probability, calibrating decision scores on the validation rows."""
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(values).max(axis=1)
        if not hasattr(estimator, "decision_function"):
            return np.full(len(values), np.nan)
        fit = self.fit
        validation_scores, test_scores = (
            compute_outputs(estimator, rows, follows_predict=False)
            for rows in (fit.values[fit.validation], values)
        )
        # Label smoothing with the weight of one row keeps the temperature above 0 with no errors.
        targets = (fit.labels[fit.validation, None] == classes) + 1 / validation_scores.size
        temperature = fit_temperature(validation_scores, targets, _TEMPERATURE_BOUNDS)
        return softmax(test_scores / temperature, axis=1).max(axis=1)


def score_clock_errors(
    augmenter: ClockAugmenter,
    splits: Sequence[Split],
    models: Iterable[Model],
    clock_errors: Sequence[float],
    allowance: float,
    workers: Workers,
) -> pd.DataFrame:
    """Test each model on waveforms whose frequencies are all off by each of `clock_errors`.

    It is trained without augmentation, and with augmentation for a clock error of `allowance`.
    Returns ``allowance, clock_error, model, mean, std, repeats, confidence``. The confidence is the
    mean probability of the predicted EOS, in per cent.
    """
    features = augmenter.features
    gravity = features.reference_gravity
    scaled_values = np.stack([augmenter.scale_frequencies(1 + error) for error in clock_errors])
    tagged_jobs = []
    for training_error, model, split in product(sorted({0.0, allowance}), models, splits):
        fit = augmenter.augment_fit(make_fit(features, gravity, model, split), training_error)
        test = features.get_rows(gravity, split.test)
        job = _ClockErrorJob(fit, scaled_values.take(test, axis=1), features.labels[test])
        tagged_jobs.append(({"allowance": training_error, "model": model.name}, job))
    results = run_tagged_jobs(tagged_jobs, workers, "Clock errors")
    scores = results.to_frame(lambda _, job_scores: job_scores.assign(clock_error=clock_errors))
    by = ["allowance", "clock_error", "model"]
    return summarise(scores, by).join(scores.groupby(by)["confidence"].mean(), on=by)
