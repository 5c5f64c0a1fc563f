"""The posterior over EOS and physical parameters, calibrated on held-out waveforms."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.fft import rfft
from scipy.special import log_softmax, softmax

from ccsn_eos_kedro.compute.jobs import Call, run_jobs
from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.calibration import fit_temperature
from ccsn_eos_kedro.experiments.inference import hyperparameters
from ccsn_eos_kedro.experiments.inference.eos.clock_error import ClockErrorModel
from ccsn_eos_kedro.experiments.inference.eos.estimates import (
    IntervalCalibration,
    match_intervals,
    mix_moments,
)
from ccsn_eos_kedro.experiments.inference.eos.labels import (
    FREQUENCY_COLUMN,
    MAX_WAVEFORMS,
    Labels,
    sample_balanced_indices,
)
from ccsn_eos_kedro.experiments.inference.eos.likelihood import (
    SNR_LEVELS,
    Likelihood,
    LikelihoodResult,
)
from ccsn_eos_kedro.experiments.inference.numerics import log_sum_exp
from ccsn_eos_kedro.experiments.inference.search.burst import BurstSearch, get_search_span_ms
from ccsn_eos_kedro.experiments.inference.search.burst_models import GaussianBank, build_bounce_bank
from ccsn_eos_kedro.experiments.splits import Split, make_folds
from ccsn_eos_kedro.options import Options

#: A small catalogue gets more folds, since it cannot spare a fifth of its waveforms.
_FOLD_COUNT, _SMALL_CATALOGUE_FOLD_COUNT, _SMALL_CATALOGUE_SIZE = 5, 12, 200
#: The prior has one Gaussian for each waveform and clock factor, and at most this many in all.
_MAX_GAUSSIANS = 4500
#: The temperature has knots at the lowest, middle and highest SNR level. These are the
#: interpolation weights, shape (levels, knots).
_KNOT_WEIGHTS = (1 - np.abs(np.linspace(0, 2, len(SNR_LEVELS))[:, None] - np.arange(3))).clip(0)
#: A small catalogue's waveforms are repeated with different clock errors, up to this many in all.
_MIN_PERTURBED_COUNT = 800
_BATCH_SIZE = 1000


class BayesOptions(Options):
    """The number of `neighbours` that define each Gaussian, and of `calibration_injections`."""

    neighbours: Annotated[int, Field(ge=1, le=100)]
    calibration_injections: Annotated[int, Field(ge=500, le=100_000)]


class Posterior(NamedTuple):
    """The posterior of each of n segments.

    Attributes
    ----------
    probabilities, ln_b
        Each EOS's probability, and its log Bayes factor against the likeliest: (n, classes).
    weights
        The probability of each training waveform, shape (n, k).
    goodness_of_fit
        The fraction of held-out waveforms at the same SNR level whose misfit is at least as large.
    estimates
        Each quantity's estimate and the ends of its 90% interval, shape (n, quantities, 3).
    """

    probabilities: np.ndarray
    ln_b: np.ndarray
    weights: np.ndarray
    goodness_of_fit: np.ndarray
    estimates: np.ndarray


class _PerturbedSignals(NamedTuple):
    """Whitened `signals` of training `rows`, with random errors and these `clock_factors`."""

    rows: np.ndarray
    signals: np.ndarray
    clock_factors: np.ndarray


class _CalibrationData(NamedTuple):
    """The uncalibrated results for n noisy injections, with their true EOS `codes` and values.

    The last four fields have a column for each EOS.
    """

    codes: np.ndarray
    true_values: np.ndarray
    level: np.ndarray
    log_densities: np.ndarray
    log_evidences: np.ndarray
    first_moments: np.ndarray
    second_moments: np.ndarray

    @classmethod
    def concatenate(cls, batches: Sequence[_CalibrationData]) -> Self:
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def without_eos(self, code: int) -> Self:
        codes, true_values, level, *by_eos = (values[self.codes != code] for values in self)
        by_eos = [np.delete(values, code, axis=1) for values in by_eos]
        return type(self)(codes - (codes > code), true_values, level, *by_eos)


class _Calibration(NamedTuple):
    """By SNR level: the temperature, the held-out misfits, and the widths of the intervals."""

    temperatures: np.ndarray
    misfits: list[np.ndarray]
    intervals: IntervalCalibration


class EosClassifier:
    """A Bayesian classifier, fitted to `rows` of sampled waveforms whose bounce is at time 0.

    It accepts noisy segments of any SNR. The whole burst constrains the bounce time, and only the
    window constrains the EOS. Probabilities, intervals and the goodness of fit are calibrated by
    cross-validation, on noisy copies of the training signals with random errors from `clock_model`.
    """

    def __init__(
        self,
        strain_cm: np.ndarray,
        labels: Labels,
        rows: np.ndarray,
        clock_model: ClockErrorModel,
        options: BayesOptions,
        seed: int,
    ) -> None:
        self.segment, self.clock_model, self.options = clock_model.segment, clock_model, options
        self._seed = seed
        self._fingerprint = compute_fingerprint(
            [strain_cm, labels, rows, clock_model, options, seed]
        )
        self.classes, codes = np.unique(labels.eos[rows], return_inverse=True)
        rng = np.random.default_rng(seed)
        max_count = min(MAX_WAVEFORMS, _MAX_GAUSSIANS // len(clock_model.deviations))
        subsample = sample_balanced_indices(codes, rng, max_count)
        self.rows, self._codes = rows[subsample], codes[subsample]
        self._values = labels.quantities.to_numpy(float)[self.rows]
        self._is_frequency = labels.quantities.columns == FREQUENCY_COLUMN
        self._folds = self._make_folds(labels.groups[self.rows], seed)

        grid_signals = clock_model.whiten_on_grid(strain_cm[self.rows])
        self._windows = clock_model.extract_windows(grid_signals)
        perturbed_count = max(len(self.rows), _MIN_PERTURBED_COUNT if clock_model.error else 0)
        indices = np.resize(np.arange(len(self.rows)), perturbed_count)
        signals, clock_factors = clock_model.perturb(strain_cm[self.rows[indices]], rng)
        self._perturbed = _PerturbedSignals(indices, signals.astype(np.float32), clock_factors)
        self.likelihood, self.bounce_bank = self._fit_models(np.arange(len(self.rows)))
        nominal_signals = grid_signals[len(grid_signals) // 2]
        #: The training signals' mean power spectrum, which sums to 1.
        self.power_spectrum = np.mean(np.abs(rfft(nominal_signals)) ** 2, axis=0)
        self.power_spectrum /= self.power_spectrum.sum()
        self._held_out: _CalibrationData | None = None

    @cached_property
    def calibration(self) -> _Calibration:
        """The result of the cross-validation. Only a bounce needs it, and it takes seconds."""
        return self._calibrate(self._get_held_out())

    def without_eos(self, name: str) -> Self:
        """Return a classifier that is fitted to the other EOS, with no new cross-validation.

        It is calibrated on the other EOS's injections and evidences in this one's cross-validation.
        """
        code, classifier = self.classes.tolist().index(name), copy(self)
        indices = np.flatnonzero(self._codes != code)
        classifier.likelihood, classifier.bounce_bank = self._fit_models(indices)
        classifier.classes, classifier.rows = np.delete(self.classes, code), self.rows[indices]
        classifier._codes = self._codes[indices] - (self._codes[indices] > code)
        classifier._values = self._values[indices]
        classifier._held_out = self._get_held_out().without_eos(code)
        classifier._fingerprint = compute_fingerprint([self, name])
        for attribute in ("calibration", "_windows", "_perturbed", "_folds"):
            vars(classifier).pop(attribute, None)
        return classifier

    def compute_fingerprint(self) -> str:
        """Return the hash of the constructor's arguments."""
        return self._fingerprint

    @property
    def _bounds(self) -> np.ndarray:
        return np.array([self._values.min(axis=0), self._values.max(axis=0)])

    def compute_likelihood(
        self, bursts: Sequence[BurstSearch], streams: np.ndarray
    ) -> LikelihoodResult:
        """Average the likelihood over m equally probable `streams` of each burst: (n, m, size)."""
        burst_count, stream_count = streams.shape[:2]
        arrival_steps = [
            steps for burst in bursts for steps in [burst.select_arrival_steps()] * stream_count
        ]
        result = self.likelihood(streams.reshape(burst_count * stream_count, -1), arrival_steps)
        log_weights = log_softmax(result.log_likelihood, axis=1)
        return LikelihoodResult(
            log_sum_exp(log_weights.reshape(burst_count, stream_count, -1), axis=1),
            *(values[::stream_count] for values in result[1:]),
        )

    def compute_posterior(
        self,
        likelihood: LikelihoodResult,
        eos_prior: ArrayLike = 1.0,
        log_prior: np.ndarray | None = None,
    ) -> Posterior:
        """Apply `eos_prior`, a weight for each EOS, and `log_prior`, a log weight for each row."""
        temperatures, misfits, intervals = self.calibration
        values = self._scale_frequencies(self._values, likelihood.clock_factors)
        log_evidences, conditionals, moments = _reduce_by_eos(
            likelihood.log_likelihood, self._codes, values
        )
        ln_b = log_evidences / temperatures[likelihood.level, None]
        if log_prior is not None:
            # The temperature was fitted without this prior, so it divides only the shape's part.
            weighted, conditionals, moments = _reduce_by_eos(
                likelihood.log_likelihood + log_prior, self._codes, values
            )
            ln_b += weighted - log_evidences
        with np.errstate(divide="ignore"):
            probabilities = softmax(ln_b + np.log(eos_prior), axis=1)
        mean, std = mix_moments(moments, probabilities)
        half_widths = intervals.compute_half_widths(std, likelihood.level)
        estimates = mean[..., None] + half_widths[..., None] * [0, -1, 1]
        lower_bounds = np.where(self._bounds[0] >= 0, 0, -np.inf)[:, None]
        p_values = [
            1 - np.sum(misfits[level] < misfit) / (len(misfits[level]) + 1)
            for level, misfit in zip(likelihood.level, likelihood.misfit, strict=True)
        ]
        weights = conditionals * probabilities[:, self._codes]
        return Posterior(
            probabilities, ln_b, weights, np.array(p_values), estimates.clip(lower_bounds)
        )

    def sample_posterior(
        self,
        likelihood: LikelihoodResult,
        posterior: Posterior,
        count: int,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw `count` indices into `rows`, and their quantities, from one segment's posterior."""
        [weights], [estimates] = posterior.weights, posterior.estimates
        indices = rng.choice(len(weights), count, p=weights / weights.sum())
        # A property of the EOS, such as its stiffness, gets no scatter.
        first_rows = np.unique(self._codes, return_index=True)[1]
        varies_within_eos = (self._values != self._values[first_rows[self._codes]]).any(axis=0)
        values = self._scale_frequencies(self._values, likelihood.clock_factors[0])[indices]
        calibrated = match_intervals(values, estimates[:, 1:].T, rng)
        return indices, np.where(varies_within_eos, calibrated, values)

    def _scale_frequencies(self, values: np.ndarray, clock_factors: np.ndarray) -> np.ndarray:
        """Convert the simulated frequency in `values` to the signal's, by `clock_factors`."""
        return values * np.where(self._is_frequency, clock_factors[..., None], 1)

    def _make_folds(self, groups: np.ndarray, seed: int) -> list[Split]:
        """Return folds in which every training waveform has a neighbour of the same EOS."""
        is_small = len(groups) < _SMALL_CATALOGUE_SIZE
        fold_count = _SMALL_CATALOGUE_FOLD_COUNT if is_small else _FOLD_COUNT
        folds = make_folds(self._codes, groups, fold_count, seed)
        for code, name in enumerate(self.classes):
            if min(np.sum(self._codes[fold.train] == code) for fold in folds) < 2:
                raise InputError(
                    "The Bayesian classifier needs 3 independent training waveforms of each EOS, "
                    f"but {name} has {len(set(groups[self._codes == code]))}."
                )
        return folds

    def _fit_models(self, indices: np.ndarray) -> tuple[Likelihood, GaussianBank]:
        """Fit the models of the window and of the whole burst to the waveforms at `indices`."""
        windows, codes = self._windows[:, :, indices], self._codes[indices]
        return (
            Likelihood(windows, self.clock_model, codes, self.options.neighbours),
            build_bounce_bank(self._perturbed.signals[indices].astype(float), self.segment),
        )

    def _get_held_out(self) -> _CalibrationData:
        calibrate_classifiers([self])
        assert self._held_out is not None
        return self._held_out

    def _predict_held_out(self, fold_index: int) -> _CalibrationData:
        """Fit to a fold's training rows, and analyse injections of its test rows."""
        fold, rng = self._folds[fold_index], np.random.default_rng([self._seed, 1 + fold_index])
        segment, codes, perturbed = self.segment, self._codes[fold.train], self._perturbed
        (likelihood, bank), batches = self._fit_models(fold.train), []
        spans_ms = segment.span_ms, get_search_span_ms(segment)
        count = -(-self.options.calibration_injections * len(fold.test) // len(self.rows))
        test_indices = np.flatnonzero(np.isin(perturbed.rows, fold.test))
        indices = np.resize(rng.permutation(test_indices), count)
        for batch in np.array_split(indices, count // _BATCH_SIZE + 1):
            rows, signals, clock_factors = (column[batch] for column in perturbed)
            # Every SNR level, including the first and last, gets an equal share of the injections.
            snr = SNR_LEVELS[0] * np.sqrt(2) ** rng.uniform(-0.5, len(SNR_LEVELS) - 0.5, len(rows))
            scales = snr / np.linalg.norm(signals[:, segment.window], axis=1)
            injections = segment.inject(scales[:, None] * signals, rng)
            bursts = (BurstSearch(data, segment, bank, *spans_ms) for data in injections)
            result = likelihood(injections, [burst.select_arrival_steps() for burst in bursts])
            values = self._scale_frequencies(self._values[fold.train], result.clock_factors)
            log_evidences, _, moments = _reduce_by_eos(result.log_likelihood, codes, values)
            true_values = self._scale_frequencies(self._values[rows], clock_factors)
            results = result.level, _sum_by_eos(result.log_density, codes), log_evidences, *moments
            batches.append(_CalibrationData(self._codes[rows], true_values, *results))
        return _CalibrationData.concatenate(batches)

    def _calibrate(self, held_out: _CalibrationData) -> _Calibration:
        """Fit the temperature, the misfit distribution and the intervals at each SNR level."""
        level, log_evidences = held_out.level, held_out.log_evidences
        one_hot = np.eye(len(self.classes))[held_out.codes]
        knots = fit_temperature(
            log_evidences, one_hot, hyperparameters.TEMPERATURE_BOUNDS, _KNOT_WEIGHTS[level]
        )
        temperatures = np.exp(_KNOT_WEIGHTS @ np.log(knots))
        misfit = -log_sum_exp(held_out.log_densities, axis=1)
        misfits = [misfit[level == index] for index in range(len(SNR_LEVELS))]
        probabilities = softmax(log_evidences / temperatures[level, None], axis=1)
        moments = np.array([held_out.first_moments, held_out.second_moments])
        mean, std = mix_moments(moments, probabilities)
        intervals = IntervalCalibration.fit(np.abs(mean - held_out.true_values), std, level)
        return _Calibration(temperatures, misfits, intervals)


def calibrate_classifiers(
    classifiers: Sequence[EosClassifier], workers: Workers | None = None
) -> None:
    """Cross-validate each of `classifiers` unless that is done, with a job for each fold."""
    pending = [classifier for classifier in classifiers if classifier._held_out is None]
    jobs = [
        Call(EosClassifier._predict_held_out, (classifier, fold_index))
        for classifier in pending
        for fold_index in range(len(classifier._folds))
    ]
    results = iter(run_jobs(jobs, workers, "Calibrating the EOS") if jobs else ())
    for classifier in pending:
        batches = [next(results) for _ in classifier._folds]
        classifier._held_out = _CalibrationData.concatenate(batches)


def _sum_by_eos(log_values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return ln Σ exp(log_values) over each EOS's waveforms: (n, k) to (n, EOS)."""
    return np.column_stack(
        [log_sum_exp(log_values[:, codes == code], axis=1) for code in np.unique(codes)]
    )


def _reduce_by_eos(
    log_likelihood: np.ndarray, codes: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Reduce the training waveforms' `log_likelihood`, shape (n, k), to each EOS.

    Returns its log evidence less the maximum, each waveform's probability given its EOS, and the
    first two moments of `values` given each EOS. `values` has the shape (n, k, quantities), and the
    moments (2, n, EOS, quantities).
    """
    masks = [codes == code for code in np.unique(codes)]
    log_totals = _sum_by_eos(log_likelihood, codes)
    conditionals = np.exp(log_likelihood - log_totals[:, codes])
    weighted = conditionals[..., None] * [values, values**2]
    moments = np.stack([weighted[:, :, mask].sum(axis=2) for mask in masks], axis=2)
    log_evidences = log_totals - np.log(np.bincount(codes))
    return log_evidences - log_evidences.max(axis=1, keepdims=True), conditionals, moments
