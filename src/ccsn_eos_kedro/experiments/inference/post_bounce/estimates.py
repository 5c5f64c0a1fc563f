"""The h_rss, the energy and the dominant frequency of emission, from its posterior samples."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from ccsn_eos_kedro.experiments.inference.eos.estimates import PERCENTILES
from ccsn_eos_kedro.experiments.inference.event_data import Alert
from ccsn_eos_kedro.experiments.inference.post_bounce.posterior import EmissionSamples
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import CELL_HZ
from ccsn_eos_kedro.gravity.units import KM_S, MSUN
from ccsn_eos_kedro.waveforms.units import CM_PER_KPC

#: The track covers the highest-power columns that sum to this fraction of the total power.
_TRACK_POWER_SHARE = 0.9
#: The standard deviation, in cells, of the Gaussian that smooths the power before peak finding.
_RIDGE_SMOOTHING = 0.7


def compute_strengths(
    samples: EmissionSamples, alert: Alert, rng: np.random.Generator
) -> pd.DataFrame:
    """Return each sample's ``hrss`` and, if `alert` has a distance, its ``energy_msun``.

    A source that radiates equally in all directions emits E = π²·(c³/G)·D²·∫f²·d(h_rss²).
    """
    spectra = samples.strain_power.sum(axis=1)
    strengths = pd.DataFrame({"hrss": np.sqrt(spectra.sum(axis=1))})
    if alert.distance_kpc:
        factors = rng.lognormal(0, alert.distance_error_kpc / alert.distance_kpc, len(spectra))
        distances_km = factors * alert.distance_kpc * CM_PER_KPC / 1e5
        energy_km = np.pi**2 * distances_km**2 * (spectra @ samples.frequency_hz**2) * KM_S
        strengths["energy_msun"] = energy_km / MSUN
    return strengths


def compute_track(samples: EmissionSamples, alert_s: float) -> pd.DataFrame:
    """Return the ``frequency_hz`` of the received power's peak at each ``time_s`` from `alert_s`.

    Where two components are about as loud, the peak's posterior has a mode at each. The estimate is
    the median weighted by 1/f, which minimises the expected relative error; the unweighted median
    minimises the error in Hz. ``low`` and ``high`` bound the 90% interval, which is widened by the
    resolution of half a row, and to include the estimate.
    """
    power = gaussian_filter(samples.received_power, _RIDGE_SMOOTHING, mode="constant", axes=(1, 2))
    column_power = np.median(samples.received_power.sum(axis=2), axis=0)
    order = np.argsort(-column_power)
    count = np.searchsorted(column_power[order].cumsum(), _TRACK_POWER_SHARE * column_power.sum())
    columns = np.sort(order[: count + 1])

    # A parabola through the peak and its two neighbours resolves a fraction of a row.
    power = np.pad(power[:, columns], [(0, 0), (0, 0), (1, 1)], "reflect")
    rows = power[..., 1:-1].argmax(axis=2, keepdims=True)
    below, peak, above = np.take_along_axis(power, rows + np.arange(3), axis=2).transpose(2, 0, 1)
    offsets = (above - below) / np.maximum(4 * peak - 2 * (above + below), 1e-300)
    ridges_hz = samples.frequency_hz[rows[..., 0]] + CELL_HZ * offsets
    estimate = np.quantile(ridges_hz, 0.5, axis=0, weights=1 / ridges_hz, method="inverted_cdf")
    _, low, high = np.percentile(ridges_hz, PERCENTILES, axis=0)
    low, high = np.minimum(low - CELL_HZ / 2, estimate), high + CELL_HZ / 2
    time_s = samples.time_s[columns] - alert_s
    return pd.DataFrame({"time_s": time_s, "frequency_hz": estimate, "low": low, "high": high})
