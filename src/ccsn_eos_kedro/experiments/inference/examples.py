"""Synthetic observations that demonstrate each verdict."""

from dataclasses import replace

import numpy as np

from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.examples import example_event, observe, sine_gaussian
from ccsn_eos_kedro.detector.observations import Event, Observation, Simulation
from ccsn_eos_kedro.experiments.inference.injections.emission import simulate_supernova
from ccsn_eos_kedro.waveforms.catalogue import GR, Record
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

#: The distance of the low-SNR bounce, as a multiple of `distance_kpc`.
_LOW_SNR_DISTANCE_FACTOR = 6
#: The supernova with no bounce is this many times nearer than the bounce, for a similar SNR.
_NO_BOUNCE_DISTANCE_DIVISOR = 15


def make_example_observations(
    curve: NoiseCurve, distance_kpc: float, seed: int
) -> list[Observation]:
    """Return a noise-free waveform, then in `curve` a bounce, a glitch, noise and a far bounce."""
    rng, far_kpc = np.random.default_rng(seed), _LOW_SNR_DISTANCE_FACTOR * distance_kpc
    sfho, ls220 = synthetic_catalogue(seed, {GR: {"SFHo": 1, "LS220": 1}}).records
    time_ms, pulse = sine_gaussian(frequency_hz=500, quality=8, phase=0)
    glitch = Record(time_ms, pulse * np.abs(sfho.strain_cm).max())
    return [
        Simulation("synthetic LS220, no noise", ls220),
        observe(f"synthetic SFHo at {distance_kpc:g} kpc", sfho, distance_kpc, curve, rng),
        observe("synthetic glitch", glitch, distance_kpc, curve, rng),
        observe("synthetic noise", sfho, np.inf, curve, rng),
        observe(f"synthetic SFHo at {far_kpc:g} kpc", sfho, far_kpc, curve, rng),
    ]


def example_events(distance_kpc: float, seed: int) -> list[Event]:
    """Return a bounce in H1, L1 and V1, and a supernova with no bounce and ``time_error_s=1``."""
    noise, near_kpc = example_event(np.inf, seed), distance_kpc / _NO_BOUNCE_DISTANCE_DIVISOR
    name = f"synthetic supernova with no bounce at {near_kpc:.2g} kpc"
    position = float(noise.ra_deg or 0), float(noise.dec_deg or 0)
    event = simulate_supernova(seed).inject(
        noise.strains, noise.bounce_s + 0.4, *position, near_kpc, name=name
    )
    return [
        example_event(distance_kpc, seed),
        replace(event, bounce_s=noise.bounce_s, time_error_s=1),
    ]
