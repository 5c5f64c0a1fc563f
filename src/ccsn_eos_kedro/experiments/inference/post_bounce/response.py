"""The network's response to emission whose position and polarisation are uncertain."""

import numpy as np
from scipy.special import softmax

from ccsn_eos_kedro.detector.injections import GPS_S
from ccsn_eos_kedro.detector.sites import rotate_antenna_patterns
from ccsn_eos_kedro.detector.sky import Sky
from ccsn_eos_kedro.experiments.inference import hyperparameters
from ccsn_eos_kedro.experiments.inference.event_data import EventData
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import ROW_FREQUENCIES_HZ

_PRIOR_SAMPLE_COUNT = 1000
#: The relative error of a mode's predicted power, from the calibration and the template's spectrum.
_POWER_ERROR = 0.2


def draw_positions(event_data: EventData, count: int, rng: np.random.Generator) -> Sky:
    """Draw from the sky prior. For a detector with no site, the source may be anywhere."""
    if event_data.network.sites:
        return event_data.sky.draw_positions(count, rng)
    ra_rad, sin_dec = rng.uniform(0, 2 * np.pi, count), rng.uniform(-1, 1, count)
    return Sky.from_positions(["H1"], GPS_S, ra_rad, np.arcsin(sin_dec))


def sample_prior_responses(
    event_data: EventData, delays_ms: np.ndarray, gains: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the network's modes, and draws of the power in each for a unit h_rss² in a cell.

    `delays_ms` were removed from each detector's spectrogram, and `gains` are its factors on h²,
    shape (detectors, rows). The results have the shapes (rows, detectors, modes) and (draws, modes,
    rows), with the most sensitive mode first.
    """
    sky = draw_positions(event_data, _PRIOR_SAMPLE_COUNT, rng)
    angles_rad = rng.uniform(0, np.pi, _PRIOR_SAMPLE_COUNT)
    # The degree of linear polarisation is 1 for an axisymmetric source, and near 0 for turbulence.
    degrees = rng.beta(0.5, 0.5, _PRIOR_SAMPLE_COUNT)
    patterns = rotate_antenna_patterns(sky.plus, sky.cross, angles_rad)
    patterns *= np.sqrt((1 + np.outer([1, -1], degrees)) / 2)[:, None]

    delays_s = (sky.delay_ms - delays_ms[:, None]) / 1000
    phases = -2 * np.pi * ROW_FREQUENCIES_HZ[: gains.shape[1], None, None] * delays_s
    transfer = np.sqrt(gains.T / gains.max())[..., None] * np.exp(1j * phases)
    projections = np.concatenate(transfer * patterns[:, None], axis=-1)
    modes = np.linalg.eigh(projections @ projections.conj().mT)[1][..., ::-1]
    powers = np.abs(modes.conj().mT @ projections) ** 2
    powers += hyperparameters.INCOHERENT_FRACTION * np.abs(modes.mT) ** 2 @ np.abs(projections) ** 2
    return modes, gains.max() * np.add(*np.split(powers, 2, axis=-1)).T


def compute_response_weights(
    responses: np.ndarray, excess: np.ndarray, template: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the posterior probability of each of `responses`, from the modes' shares of the power.

    `excess` has the shape (modes, columns, rows). `template` is the strain's power in each cell up
    to a factor, and `weights` is its matched filter.
    """
    measured = np.sum(weights * excess, axis=(1, 2))
    variances = np.sum(weights**2) + 2 * np.sum(weights**2 * excess, axis=(1, 2)).clip(0)
    errors = np.sqrt(variances + (_POWER_ERROR * measured) ** 2)
    predicted = responses @ np.sum(weights * template, axis=0) / errors
    snrs = (predicted @ (measured / errors)).clip(0) / np.linalg.norm(predicted, axis=1)
    return softmax(snrs**2 / 2)
