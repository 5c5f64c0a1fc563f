"""The built-in catalogue: analytic waveforms that stand in for simulations.

Amplitudes, f_peak, the length of the bounce signal and the core's density are fitted to the
results of Richers et al. 2017 by ``scripts/fit_synthetic.py``. The shape that joins them is drawn
after the waveforms of Dimmelmeier et al. 2008, and the change from GR to GREP is invented.
"""

import json
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.polynomial.chebyshev import chebvander
from scipy.special import expit

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, MAX_WAVEFORMS, Catalogue, Record, Source

COEFFICIENTS_PATH = Path(__file__).with_name("synthetic_fit.json")
T_OVER_W = (0.02, 0.18)
TIME_MS = np.arange(-100, 151) / 10
TIME_MS.setflags(write=False)

_TYPICAL_DENSITY_G_CM3 = 3e14


def synthetic_catalogue(seed: int, counts: Mapping[str, Mapping[str, int]]) -> Catalogue:
    """Draw ``counts[gravity][eos]`` waveforms of each class, independently of the other classes.

    The counts may sum to at most `MAX_WAVEFORMS`.

    >>> len(synthetic_catalogue(0, {"GR": {"SFHo": 3, "LS220": 2}, "GREP": {"SFHo": 1}}))
    6
    """
    _check_counts(counts)
    coefficients = _load_coefficients()
    law_probabilities = np.array(coefficients["runs"]) / sum(coefficients["runs"])
    tables, records = [], []
    for gravity, eos_counts in counts.items():
        for eos, count in eos_counts.items():
            rng = np.random.default_rng([seed, zlib.crc32(f"{gravity} {eos}".encode())])
            law_indices = rng.choice(len(law_probabilities), count, p=law_probabilities)
            t_over_w = rng.uniform(T_OVER_W[0], np.array(coefficients["max_t_over_w"])[law_indices])
            a_km = np.array(coefficients["a_km"])[law_indices]
            table, strain_cm = draw_runs(gravity, eos, t_over_w, a_km, rng)
            tables.append(table.assign(id=[f"{eos}_{run:04d}" for run in range(count)]))
            records += [Record(TIME_MS, row) for row in strain_cm]
    return Catalogue.build(pd.concat(tables), records, Source("built-in catalogue", synthetic=True))


def draw_runs(
    gravity: str, eos: str, t_over_w: np.ndarray, a_km: np.ndarray, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the table of n runs and their strain in cm at `TIME_MS`, shape (n, m)."""
    fits = _load_coefficients()["fits"]
    shared_basis, eos_basis = build_shared_basis(t_over_w, a_km), build_eos_basis(t_over_w)

    def evaluate_trend(name: str) -> np.ndarray:
        log_trend = shared_basis @ fits[name]["shared"] + eos_basis @ fits[name]["eos"][eos]
        return np.exp(log_trend)[:, None]

    def draw_scatter(name: str, variance_fraction: float = 1) -> np.ndarray:
        sigma = fits[name]["scatter"] * np.sqrt(variance_fraction)
        return rng.lognormal(0, sigma, (len(t_over_w), 1))

    spin = _normalise_rotation(t_over_w)[:, None]
    density = evaluate_trend("density_g_cm3") / _TYPICAL_DENSITY_G_CM3
    # GREP lacks time dilation, and its error grows with the core's density.
    grep = density * (gravity == GREP)
    speed = 1 + 0.15 * np.cbrt(grep)
    time_ms = TIME_MS * speed
    t_be_ms = evaluate_trend("t_be_ms") * draw_scatter("t_be_ms")
    # The fitted table cannot separate the ringing's intrinsic scatter from the error of measuring
    # f_peak in a short spectrum, so each gets half of the variance.
    f_peak_hz = evaluate_trend("f_peak_hz") * draw_scatter("f_peak_hz", 0.5)
    f_measured_hz = f_peak_hz * speed * draw_scatter("f_peak_hz", 0.5)
    trough_cm = evaluate_trend("trough_cm") * draw_scatter("trough_cm")
    peak_cm = evaluate_trend("peak_cm") * draw_scatter("peak_cm") * (1 + grep * (0.1 - 0.25 * spin))

    strain_cm = (
        _compute_bounce(time_ms / t_be_ms, trough_cm, peak_cm, spin, grep)
        + trough_cm * _compute_ringing(time_ms - t_be_ms, f_peak_hz / 1000, density, spin, grep)
        + _draw_convection(time_ms, spin, rng)
    )
    in_rebound = (time_ms > 0.15 * t_be_ms) & (time_ms < t_be_ms)
    table = pd.DataFrame(
        {
            "eos": eos,
            "gravity": gravity,
            "t_over_w": t_over_w,
            "delta_h_cm": np.ptp(np.where(in_rebound | (abs(time_ms) < 0.3), strain_cm, 0), axis=1),
            "f_peak_hz": f_measured_hz.ravel(),
            "bounce_ms": 0.0,
            "A_km": a_km,
        }
    )
    return table, strain_cm


def build_shared_basis(t_over_w: np.ndarray, a_km: np.ndarray) -> np.ndarray:
    """Return the basis that every EOS shares: polynomials in log T/|W| and in 1/A."""
    rotation = chebvander(np.interp(np.log(t_over_w), np.log(T_OVER_W), (-1, 1)), 6)
    shear = 300 / a_km[:, None]
    return np.hstack([rotation[:, 3:], rotation[:, :5] * shear, rotation[:, :3] * shear**2])


def build_eos_basis(t_over_w: np.ndarray) -> np.ndarray:
    """Return the basis that is fitted for each EOS: a quadratic in log T/|W|."""
    return chebvander(np.interp(np.log(t_over_w), np.log(T_OVER_W), (-1, 1)), 2)


def _normalise_rotation(t_over_w: np.ndarray) -> np.ndarray:
    return np.interp(t_over_w, T_OVER_W, (0, 1))


def _compute_bounce(
    phase: np.ndarray,
    trough_cm: np.ndarray,
    peak_cm: np.ndarray,
    spin: np.ndarray,
    grep: np.ndarray,
) -> np.ndarray:
    """Return the rise, spike and rebound. `phase` is 0 at bounce and 1 at t_be."""
    after_spike = phase - 0.15
    lead = (0.17 + 0.25 * spin**2) * (1 - 0.1 * grep * spin)
    before_turn = np.logaddexp(0, -8 * (after_spike + 2 * lead)) / 8
    rise = expit(-(after_spike + 2 * lead) / (0.3 * lead)) / (1 + before_turn / (2.5 * lead)) ** 1.2
    spike = np.exp(-0.5 * (after_spike / np.where(after_spike < 0, lead, 0.15)) ** 2)
    rebound = np.exp(-0.5 * ((phase - 0.65) / 0.16) ** 2)
    return trough_cm * ((0.6 - 0.15 * spin) * rise - spike) + peak_cm * rebound


def _compute_ringing(
    time_ms: np.ndarray, f_khz: np.ndarray, density: np.ndarray, spin: np.ndarray, grep: np.ndarray
) -> np.ndarray:
    """Return three damped modes and a decaying offset, in spike depths. Time is from t_be."""
    age_ms = np.maximum(time_ms, -1)
    dynamical_khz = 0.71 * np.sqrt(density)  # √(Gρ)/2π

    def compute_mode(frequency_khz: np.ndarray, decay_ms: float) -> np.ndarray:
        return -np.sin(2 * np.pi * frequency_khz * age_ms) * np.exp(-age_ms / decay_ms)

    modes = (
        (0.27 - 0.14 * spin) * (1 - 0.12 * grep) * compute_mode(f_khz, 7)
        + (0.09 - 0.04 * spin) * (1 + 0.4 * grep * spin) * compute_mode(0.6 * dynamical_khz, 4)
        + (0.07 - 0.03 * spin) * compute_mode(1.6 * dynamical_khz * (1 + 0.04 * grep), 3)
    )
    offset = 0.11 * np.exp(-age_ms / (3 + 6 * spin))
    return expit(time_ms / 0.08) * (modes - offset)


def _draw_convection(time_ms: np.ndarray, spin: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return random slow oscillations in cm, which start at about 6 ms and which rotation damps."""
    frequency_khz = rng.uniform(0.08, 0.35, (4, *spin.shape))
    phase = rng.uniform(0, 2 * np.pi, frequency_khz.shape)
    oscillations = np.sin(2 * np.pi * frequency_khz * time_ms + phase).sum(axis=0)
    return (13 - 7 * spin) * expit((time_ms - 6.5) / 0.6) * oscillations


@cache
def _load_coefficients() -> dict:
    return json.loads(COEFFICIENTS_PATH.read_text(encoding="utf-8"))


def _check_counts(counts: Mapping[str, Mapping[str, int]]) -> None:
    eos_names = _load_coefficients()["fits"]["f_peak_hz"]["eos"]
    if not any(counts.values()):
        raise InputError("The built-in catalogue's counts name no EOS.")
    for gravity, eos_counts in counts.items():
        if gravity not in (GR, GREP):
            raise InputError(f"The built-in catalogue has {GR} and {GREP}, not {gravity!r}.")
        for eos, count in eos_counts.items():
            if eos not in eos_names:
                raise InputError(
                    f"The built-in catalogue has no EOS {eos!r}. It has {', '.join(eos_names)}."
                )
            if not isinstance(count, int) or count < 1:
                raise InputError(
                    f"The built-in catalogue's count for {gravity} {eos} must be a whole number "
                    f"above 0, not {count!r}."
                )
    total_count = sum(sum(eos_counts.values()) for eos_counts in counts.values())
    if total_count > MAX_WAVEFORMS:
        raise InputError(
            f"The built-in catalogue's counts sum to {total_count:,}, which is more than the limit "
            f"of {MAX_WAVEFORMS:,} waveforms."
        )
