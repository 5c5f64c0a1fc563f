"""Upper limits on a bounce, from injections with an event's noise and sky prior."""

from collections.abc import Callable

import numpy as np
from scipy.constants import G, c
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.injections import Injector
from ccsn_eos_kedro.detector.segments import RATE_HZ, Segment
from ccsn_eos_kedro.detector.signals import shift_to_bounce, whiten_records
from ccsn_eos_kedro.experiments.calibration import CREDIBILITY
from ccsn_eos_kedro.experiments.inference.analysis import CoherentAnalysis
from ccsn_eos_kedro.experiments.inference.eos.distance import sample_extrinsic_factors
from ccsn_eos_kedro.experiments.inference.event_data import EventData
from ccsn_eos_kedro.experiments.inference.injections.emission import Emission
from ccsn_eos_kedro.experiments.inference.injections.recovery import (
    Injection,
    build_injection_selector,
)
from ccsn_eos_kedro.experiments.inference.model_selection.comparison import ModelSelector
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Record
from ccsn_eos_kedro.waveforms.units import CM_PER_KPC

_MAX_WAVEFORMS, _INJECTION_COUNT, _ORIENTATION_COUNT = 100, 40, 20_000
#: The step between injections, which is about the width of the efficiency curve.
_LN_SNR_STEP = 0.2
_SOLAR_MASS_KG = 1.98841e30


def compute_upper_limits(
    analysis: CoherentAnalysis,
    waveforms: Catalogue,
    event_data: EventData,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Return the amplitudes at which 90% of the catalogue's bounces would have been detected.

    ``hrss`` is that of the wave at the Earth, so it does not depend on the inclination. With a
    distance, ``delta_h_cm`` and ``energy_msun`` are the source's, at an isotropic inclination.
    """
    segment, network = analysis.segment, event_data.network
    waveforms = sample_waveforms(waveforms, _MAX_WAVEFORMS, rng)
    records = shift_to_bounce(waveforms)
    injector = Injector.from_records(records, network, segment)
    selector = build_injection_selector(analysis, event_data, rng)
    slope, intercept = _fit_efficiency(selector, records, rng)

    def compute_efficiency(snrs: np.ndarray) -> np.ndarray:
        return expit(slope * np.log(snrs) + intercept)

    rows = rng.integers(len(records), size=_ORIENTATION_COUNT)
    patterns, attenuation = sample_extrinsic_factors(event_data, _ORIENTATION_COUNT, rng)
    if not network.sites:
        patterns = injector.draw_positions(_ORIENTATION_COUNT, rng).draw_antenna_patterns(rng)
    snrs = np.linalg.norm(injector.snrs[rows] * patterns.T, axis=1)
    source_snrs = snrs * attenuation if event_data.alert.distance_kpc else None
    return solve_limits(compute_efficiency, waveforms, segment, rows, snrs, source_snrs)


def sample_waveforms(waveforms: Catalogue, max_count: int, rng: np.random.Generator) -> Catalogue:
    """Draw up to `max_count` of `waveforms`, in their order."""
    return waveforms.select(np.sort(rng.permutation(len(waveforms))[:max_count]))


def solve_limits(
    compute_efficiency: Callable[[np.ndarray], np.ndarray],
    waveforms: Catalogue,
    segment: Segment,
    rows: np.ndarray,
    snrs: np.ndarray,
    source_snrs: np.ndarray | None,
) -> dict[str, float]:
    """Return the amplitudes at which the mean of `compute_efficiency`, a function of SNR, is 90%.

    Each of `rows` is a draw of one of `waveforms`. `snrs` are the draws' SNRs at 1 kpc, seen from
    the equator. `source_snrs` are those at the alert's distance and a random inclination, or None
    if it has no distance, which leaves only the limit on ``hrss``.
    """

    def solve_limit(unit_snrs: np.ndarray) -> float:
        def compute_excess(ln_factor: float) -> float:
            return compute_efficiency(np.exp(ln_factor) * unit_snrs).mean() - CREDIBILITY

        return float(np.exp(brentq(compute_excess, -99, 99)))

    hrss, energy_msun = compute_hrss_and_energy(shift_to_bounce(waveforms), segment)
    limits = {"hrss": solve_limit(snrs / hrss[rows])}
    if source_snrs is not None:
        delta_h_cm = waveforms.table["delta_h_cm"].to_numpy()
        limits["delta_h_cm"] = solve_limit(source_snrs / delta_h_cm[rows])
        limits["energy_msun"] = solve_limit(source_snrs / np.sqrt(energy_msun[rows])) ** 2
    return limits


def compute_hrss_and_energy(
    records: list[Record], segment: Segment
) -> tuple[np.ndarray, np.ndarray]:
    """Return each record's equatorial h_rss at 1 kpc, and its energy in M☉c², in the band.

    An axisymmetric source radiates E = (2/15)·(c³/G)·D²·∫ḣ² dt, with h seen from its equator.
    """
    # With these curves, the squared SNRs are 2∫h² dt and 2∫ḣ² dt.
    frequency_hz = np.array([1, RATE_HZ / 2])
    curves = (
        NoiseCurve("flat", frequency_hz, np.ones(2)),
        NoiseCurve("falling", frequency_hz, 1 / (2 * np.pi * frequency_hz)),
    )
    hrss, derivative_rss = (
        signals.snr_at_1_kpc / np.sqrt(2) for signals in whiten_records(records, segment, *curves)
    )
    return hrss, 2 / 15 * c / G * (derivative_rss * CM_PER_KPC / 100) ** 2 / _SOLAR_MASS_KG


def _fit_efficiency(
    selector: ModelSelector, records: list[Record], rng: np.random.Generator
) -> tuple[float, float]:
    """Return the slope and the intercept of the log odds of detection against ln SNR.

    Each SNR is a step below the last if that was detected, and else a step above it. Such a
    staircase keeps the injections near the threshold, wherever it is (Dixon and Mood 1948).
    """
    ln_snrs, detections = [np.log(selector.model.priors.min_snr)], []
    for index in rng.integers(len(records), size=_INJECTION_COUNT):
        injection = Injection.draw(selector, Emission.from_record(records[index]), rng)
        detections.append(injection.recover(np.exp(ln_snrs[-1])).is_detection)
        ln_snrs.append(ln_snrs[-1] + _LN_SNR_STEP * (-1 if detections[-1] else 1))
    # A non-detection at SNR 1 and a detection at a very high SNR keep the fit finite.
    ln_snr = np.array([*ln_snrs[:-1], 0, max(ln_snrs) + np.log(10)])
    model = LogisticRegression(alpha=1e-3).fit(ln_snr[:, None], [*detections, False, True])
    return model.coef_.item(), model.intercept_.item()
