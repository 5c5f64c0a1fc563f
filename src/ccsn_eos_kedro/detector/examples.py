"""Simulated detector data: coloured noise, glitches, injections and ``inference``'s examples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq
from scipy.signal import resample

from ccsn_eos_kedro.detector.curves import NoiseCurve, design_curve
from ccsn_eos_kedro.detector.observations import Event, Strain
from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.detector.sites import (
    SITES,
    compute_antenna_response,
    parse_network,
    rotate_antenna_patterns,
)
from ccsn_eos_kedro.waveforms.catalogue import GR, Record
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue
from ccsn_eos_kedro.waveforms.units import CM_PER_KPC

_DURATION_S = 2
#: The offset of the true bounce from the reported bounce time.
_BOUNCE_OFFSET_MS = 3.7
#: The length of each taper as a fraction of the record. It never reaches the bounce.
_TAPER_FRACTION = 0.05
#: The oversampling of a record relative to the strain, which prevents aliasing.
_OVERSAMPLING = 4
#: The example event is at the Galactic centre, at a GPS time in 2030 when all three sites have a
#: strong antenna response.
_GALACTIC_CENTRE_DEG = (266.42, -29.01)
_EVENT_S = 1_580_003_000.0
_EVENT_DURATION_S = 32
_POLARISATION_RAD = 0.4


def draw_coloured_noise(
    curve: NoiseCurve, duration_s: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw Gaussian strain at `RATE_HZ`, with no power outside the curve's range."""
    sample_count = round(duration_s * RATE_HZ)
    frequency_hz = rfftfreq(sample_count, 1 / RATE_HZ)
    in_range = (frequency_hz >= curve.frequency_hz[0]) & (frequency_hz <= curve.frequency_hz[-1])
    gain = np.zeros(len(frequency_hz))
    gain[in_range] = curve.at(frequency_hz[in_range]) * np.sqrt(RATE_HZ / 2)
    return irfft(rfft(rng.standard_normal(sample_count)) * gain, sample_count)


def sine_gaussian(frequency_hz: float, quality: float, phase: float) -> Record:
    """Return a glitch of unit amplitude, exp(-t²/τ²)·cos(2πft + phase) with τ = Q/(√2·πf)."""
    time_ms = np.linspace(-20, 20, 801)
    tau_ms = 1000 * quality / (np.sqrt(2) * np.pi * frequency_hz)
    carrier = np.cos(2 * np.pi * frequency_hz * time_ms / 1000 + phase)
    return Record(time_ms, np.exp(-((time_ms / tau_ms) ** 2)) * carrier)


def gaussian_strains(
    network: str | Sequence[str], start_s: float, duration_s: float, rng: np.random.Generator
) -> dict[str, Strain]:
    """Draw noise for each site of a network, such as HLV, from the site's design curve."""
    curves = {site: design_curve(SITES[site].design_curve) for site in parse_network(network)}
    return {
        site: Strain(
            site,
            draw_coloured_noise(curve, duration_s, rng),
            RATE_HZ,
            start_s,
            None,
            curve.name,
            site,
        )
        for site, curve in curves.items()
    }


def add_signal(strain: Strain, record: Record, bounce_s: float, distance_kpc: float) -> Strain:
    """Return `strain` plus the tapered `record` from `distance_kpc`, at optimal orientation.

    The record's bounce is at its time 0, and arrives at `bounce_s`.
    """
    first_ms, last_ms = record.time_ms[[0, -1]]
    bounce_index = (bounce_s - strain.start_s) * strain.rate_hz
    # The 50 ms of padding on each side contain the ringing of the low-pass filter.
    padded_ms = np.array([first_ms - 50, last_ms + 50])
    start, stop = (bounce_index + padded_ms * strain.rate_hz / 1000).astype(int)
    fine_indices = np.arange(_OVERSAMPLING * start, _OVERSAMPLING * stop) / _OVERSAMPLING
    time_ms = (fine_indices - bounce_index) * 1000 / strain.rate_hz
    in_record = (time_ms > first_ms) & (time_ms < last_ms)
    max_taper_ms = _TAPER_FRACTION * (last_ms - first_ms)
    rise_ms, fall_ms = np.clip([-first_ms / 2, last_ms / 2], 1e-9, max_taper_ms)
    ramp = np.minimum((time_ms - first_ms) / rise_ms, (last_ms - time_ms) / fall_ms).clip(0, 1)
    signal = np.sin(np.pi / 2 * ramp) ** 2
    signal[in_record] *= record.at(time_ms[in_record]) / (distance_kpc * CM_PER_KPC)
    indices, values = np.arange(start, stop), strain.values.astype(float)
    in_strain = (indices >= 0) & (indices < len(values))
    values[indices[in_strain]] += resample(signal, len(indices))[in_strain]
    return replace(strain, values=values)


def inject_signal(
    record: Record,
    strains: Mapping[str, Strain],
    bounce_s: float,
    ra_deg: float,
    dec_deg: float,
    distance_kpc: float,
    polarisation_rad: float = 0,
    name: str = "injection",
    *,
    cross_cm: np.ndarray | None = None,
) -> Event:
    """Project a signal onto each site, and add it to the site's strain at the site's delay.

    `record` holds D·h+ with its bounce at time 0, and `cross_cm` holds D·h× at the same times.
    `bounce_s` is the GPS time at the Earth's centre. With no `cross_cm` the source is axisymmetric
    and viewed from its equator: for an inclination ι, divide `distance_kpc` by sin² ι.
    """
    ra_rad, dec_rad = np.radians([ra_deg, dec_deg])
    [f_pluses], [f_crosses], [delays_s] = compute_antenna_response(
        list(strains), ra_rad, dec_rad, bounce_s
    )
    injected = {}
    for site, plus, cross, delay_s in zip(strains, f_pluses, f_crosses, delays_s, strict=True):
        f_plus, f_cross = rotate_antenna_patterns(plus, cross, polarisation_rad)
        strain_cm = f_plus * record.strain_cm + (0 if cross_cm is None else f_cross * cross_cm)
        projection = Record(record.time_ms, strain_cm)
        injected[site] = add_signal(strains[site], projection, bounce_s + delay_s, distance_kpc)
    return Event(name, bounce_s, injected, ra_deg, dec_deg)


def observe(
    name: str, record: Record, distance_kpc: float, curve: NoiseCurve, rng: np.random.Generator
) -> Strain:
    """Inject `record`, whose bounce is at time 0, into Gaussian noise at optimal orientation."""
    bounce_s = _DURATION_S / 2
    noise = Strain(
        name, draw_coloured_noise(curve, _DURATION_S, rng), RATE_HZ, 0.0, bounce_s, curve.name
    )
    return add_signal(noise, record, bounce_s + _BOUNCE_OFFSET_MS / 1000, distance_kpc)


def example_event(distance_kpc: float, seed: int) -> Event:
    """Simulate a bounce at the Galactic centre, in the design noise of H1, L1 and V1."""
    [record] = synthetic_catalogue(seed, {GR: {"HSDD2": 1}}).records
    start_s, rng = _EVENT_S - _EVENT_DURATION_S / 2, np.random.default_rng([seed, 1])
    event = inject_signal(
        record,
        gaussian_strains("HLV", start_s, _EVENT_DURATION_S, rng),
        _EVENT_S + _BOUNCE_OFFSET_MS / 1000,
        *_GALACTIC_CENTRE_DEG,
        distance_kpc,
        _POLARISATION_RAD,
        f"synthetic HSDD2 at {distance_kpc:g} kpc in H1, L1 and V1",
    )
    return replace(event, bounce_s=_EVENT_S)
