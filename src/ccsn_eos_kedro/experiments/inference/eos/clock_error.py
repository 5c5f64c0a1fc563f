"""The simulations' clock error, which scales all of a waveform's frequencies by one factor.

The logarithm of the factor is Gaussian. The likelihood sums over a grid of factors, and each of its
Gaussians is widened to span the grid's step.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.signal import hilbert
from scipy.special import log_softmax, ndtri

from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.segments import FINE_STEP_MS, STEP_MS, Segment
from ccsn_eos_kedro.detector.signals import WhitenedSignals, whiten_sampled
from ccsn_eos_kedro.experiments.inference import hyperparameters

#: Random factors are drawn from this many quantiles, so that waveforms can be whitened in batches.
_QUANTILE_COUNT = 16


@dataclass(frozen=True, eq=False)
class ClockErrorModel:
    """A relative standard `error` in the frequencies of waveforms that `curve` whitens."""

    error: float
    segment: Segment
    curve: NoiseCurve

    @cached_property
    def deviations(self) -> np.ndarray:
        """The grid of clock errors, from -2 to 2 standard deviations."""
        step_count = max(int(np.ceil(2 * self.error / hyperparameters.MAX_CLOCK_STEP - 1e-9)), 2)
        return np.linspace(-2, 2, 2 * step_count + 1) if self.error else np.zeros(1)

    @property
    def log_weights(self) -> np.ndarray:
        """The log prior probability of each of `deviations`."""
        return log_softmax(-(self.deviations**2) / 2)

    @property
    def factors(self) -> np.ndarray:
        """The factor on the frequencies at each of `deviations`."""
        return np.exp(self.error * self.deviations)

    @property
    def _perturbation_matrices(self) -> list[np.ndarray]:
        """The linear maps from a signal to each perturbation, in the window, of its Gaussian.

        They are those of `compute_perturbations`, and half a step of the grid of arrival times.
        """
        identity = np.eye(self.segment.size)
        matrices = self.compute_perturbations(identity)
        if self.segment.jitter_ms:
            matrices.append(self.segment.apply_delay(identity, FINE_STEP_MS / 2) - identity)
        return [matrix[:, self.segment.window] for matrix in matrices]

    def whiten(self, strain_cm: np.ndarray, clock_factor: float = 1) -> WhitenedSignals:
        """Whiten sampled waveforms, with their frequencies multiplied by `clock_factor`."""
        return whiten_sampled(strain_cm, self.segment, self.curve, speed_factor=clock_factor)[0]

    def whiten_on_grid(self, strain_cm: np.ndarray) -> np.ndarray:
        """Whiten sampled waveforms at each of `factors`: (factors, waveforms, size)."""
        return np.array([self.whiten(strain_cm, factor).segments for factor in self.factors], float)

    def extract_windows(self, signals: np.ndarray) -> np.ndarray:
        """Return the window of `signals` and of each perturbation, along a new first axis."""
        perturbations = [signals @ matrix for matrix in self._perturbation_matrices]
        return np.array([signals[..., self.segment.window], *perturbations], np.float32)

    def compute_perturbations(self, signals: np.ndarray) -> list[np.ndarray]:
        """Return the change of whitened `signals` for one standard deviation of each other error.

        A detector's calibration rotates the phase. A simulation with a clock error is unlikely to
        be otherwise exact, so its clock may also drift, and its spectrum may be tilted.
        """
        segment = self.segment
        rotation = hyperparameters.PHASE_ERROR_RAD * hilbert(signals).imag
        if not self.error:
            return [rotation]
        drift_ms = segment.time_ms.clip(*segment.window_ms) ** 2 / hyperparameters.CLOCK_DRIFT_MS
        drift = drift_ms * np.gradient(signals, STEP_MS, axis=-1)
        echoes = [
            segment.apply_delay(signals, sign * hyperparameters.ECHO_DELAY_MS) for sign in (-1, 1)
        ]
        return [rotation, *(self.error * perturbation for perturbation in (drift, *echoes))]

    def perturb(self, strain_cm: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Whiten sampled waveforms with random errors. Return the signals and the clock factors."""
        quantiles = (rng.permutation(len(strain_cm)) % _QUANTILE_COUNT + 0.5) / _QUANTILE_COUNT
        factors = np.exp(self.error * ndtri(quantiles))
        signals = np.empty((len(strain_cm), self.segment.size))
        for factor in np.unique(factors):
            mask = factors == factor
            signals[mask] = self.whiten(strain_cm[mask], factor).segments
        for perturbation in self.compute_perturbations(signals):
            signals += rng.standard_normal((len(signals), 1)) * perturbation
        return signals, factors
