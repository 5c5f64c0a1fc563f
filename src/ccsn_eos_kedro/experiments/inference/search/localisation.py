"""The time and the sky position of a bounce, from a trigger's posterior."""

import numpy as np
from scipy.special import softmax

from ccsn_eos_kedro.detector.segments import STEP_MS
from ccsn_eos_kedro.experiments.calibration import CREDIBILITY
from ccsn_eos_kedro.experiments.inference.result import Position
from ccsn_eos_kedro.experiments.inference.search.triggers import Trigger


def estimate_bounce_s(trigger: Trigger) -> float:
    """Return the best-fitting bounce time, which for an event is geocentric."""
    return float(_to_geocentric_s(trigger, trigger.result.estimate_bounce_ms()[0]))


def sample_bounce_times_s(trigger: Trigger, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` bounce times from the posterior over arrival times and sky positions."""
    result = trigger.result
    [burst] = result.bursts
    # The burst model gives the distribution's shape, and the EOS likelihood its sub-sample peak.
    shifts = burst.shifts - burst.shifts[burst.arrival_ln_b.argmax()]
    shifts = rng.choice(shifts, count, p=softmax(burst.arrival_ln_b.astype(float)))
    peak_ms = result.likelihood.delay_ms[0]
    arrivals_ms = peak_ms + STEP_MS * (shifts + rng.triangular(-1, 0, 1, count))
    return _to_geocentric_s(trigger, arrivals_ms - rng.choice(result.select_offsets_ms(0), count))


def estimate_position(trigger: Trigger) -> Position | None:
    """Return the sky position, or None for a single detector or an exactly known position."""
    sky, indices = trigger.event_data.sky, trigger.stream.geometry.sky_indices
    if 1 in sky.plus.shape:
        return None
    ra, dec = sky.ra_rad[indices], sky.dec_rad[indices]
    cosines = np.sin(dec) * np.sin(dec[0]) + np.cos(dec) * np.cos(dec[0]) * np.cos(ra - ra[0])
    radius = max(np.quantile(np.arccos(cosines.clip(-1, 1)), CREDIBILITY), sky.spacing_rad)
    return Position(*np.degrees([ra[0] % (2 * np.pi), dec[0], radius]).tolist())


def _to_geocentric_s(trigger: Trigger, time_ms: np.ndarray) -> np.ndarray:
    """Convert `time_ms` in the segment from the neutrino detector's time to geocentric time."""
    sky_index = trigger.stream.geometry.sky_indices[0]
    return trigger.centre_s + (time_ms - trigger.event_data.sky.clock_ms[sky_index]) / 1000
