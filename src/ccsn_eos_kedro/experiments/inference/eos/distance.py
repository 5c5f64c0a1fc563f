"""The prior on a signal's waveform, and its source amplitude, for a known distance."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax
from scipy.stats import norm

from ccsn_eos_kedro.experiments.inference import hyperparameters
from ccsn_eos_kedro.experiments.inference.event_data import EventData
from ccsn_eos_kedro.experiments.inference.model_selection.priors import load_priors
from ccsn_eos_kedro.experiments.inference.numerics import log_mean_exp

_SAMPLE_COUNT = 2000


def sample_extrinsic_factors(
    event_data: EventData, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw each detector's antenna factor, shape (detectors, count), and sin²ι / distance in kpc.

    The polarisation and the inclination ι are isotropic, and the distance is log-normal.
    """
    alert = event_data.alert
    patterns = event_data.sky.draw_positions(count, rng).draw_antenna_patterns(rng)
    distance_kpc = alert.distance_kpc or 1
    distances_kpc = distance_kpc * rng.lognormal(0, alert.distance_error_kpc / distance_kpc, count)
    return patterns, (1 - rng.uniform(-1, 1, count) ** 2) / distances_kpc


class AmplitudePosterior(NamedTuple):
    """A signal's amplitude, relative to what each training waveform gives at the alert's distance.

    Attributes
    ----------
    ln_ratios
        The logarithm of the measured `snr` over the predicted one: (waveforms, orientations).
    """

    ln_ratios: np.ndarray
    snr: float

    @classmethod
    def from_snr(
        cls,
        event_data: EventData,
        sensitivities: np.ndarray,
        snrs_at_1_kpc: np.ndarray,
        snr: float,
        rng: np.random.Generator,
    ) -> Self:
        """Draw orientations and distances. `sensitivities` are the detectors' factors on an SNR."""
        patterns, attenuation = sample_extrinsic_factors(event_data, _SAMPLE_COUNT, rng)
        factors = np.linalg.norm(sensitivities[:, None] * patterns, axis=0) * attenuation
        return cls(np.log(snr / np.outer(snrs_at_1_kpc, factors)), snr)

    def compute_log_prior(self, weights: np.ndarray) -> np.ndarray | None:
        """Return each training waveform's log weight, or None if the distance is probably wrong.

        `weights` is their posterior without the distance. A waveform whose amplitude is too low for
        the distance is excluded. One whose amplitude is too high is only disfavoured, because its
        inclination may be small. A wrong distance leaves the SNR with the prior of model selection.
        """
        priors = load_priors()
        ln_right = log_mean_exp(self._compute_ln_densities(self.ln_ratios), axis=1)
        ln_right += np.log1p(-priors.wrong_distance)
        ln_wrong = np.log(priors.wrong_distance * priors.min_snr / self.snr)
        is_right = weights @ np.exp(ln_right) > np.exp(ln_wrong)
        return np.logaddexp(ln_right, ln_wrong) if is_right else None

    def sample_factors(self, indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw the source's amplitude, over that of the training waveform at each of `indices`."""
        ln_factors = np.empty(len(indices))
        for index in np.unique(indices):
            ln_ratios, mask = self.ln_ratios[index], indices == index
            weights = softmax(self._compute_ln_densities(ln_ratios))
            ln_factors[mask] = rng.choice(ln_ratios, mask.sum(), p=weights)
        return np.exp(rng.normal(ln_factors, 1 / self.snr))

    def _compute_ln_densities(self, ln_ratios: np.ndarray) -> np.ndarray:
        return norm.logpdf(ln_ratios, scale=np.hypot(hyperparameters.AMPLITUDE_ERROR, 1 / self.snr))
