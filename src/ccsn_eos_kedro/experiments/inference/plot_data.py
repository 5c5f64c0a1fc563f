"""The tables behind an answer's figures: whitened strain, spectrogram and noise curves."""

import numpy as np
import pandas as pd
from scipy.fft import irfft, rfft

from ccsn_eos_kedro.detector.network import Network
from ccsn_eos_kedro.experiments.calibration import CREDIBILITY
from ccsn_eos_kedro.experiments.inference.event_data import EventData
from ccsn_eos_kedro.experiments.inference.search.burst_models import BURST_WINDOW_MS
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import (
    EMISSION_S,
    ROW_FREQUENCIES_HZ,
    Spectrogram,
)
from ccsn_eos_kedro.experiments.inference.search.triggers import Trigger

_RECONSTRUCTION_COUNT = 200
#: The spectrogram starts this long before the earliest bounce time.
_SPECTROGRAM_LEAD_S = 0.2


def tabulate_whitened_strain(
    trigger: Trigger, rng: np.random.Generator, *, reconstruct: bool
) -> pd.DataFrame:
    """Return each detector's data around `trigger`, and if `reconstruct` the signal's posterior."""
    event_data, segment = trigger.event_data, trigger.analysis.segment
    delays_ms = event_data.sky.delay_ms[:, trigger.stream.geometry.sky_indices[0]]
    window_ms = np.add(BURST_WINDOW_MS, (delays_ms.min() - 10, delays_ms.max() + 10))
    indices = segment.find_indices(*window_ms)
    time_ms = segment.time_ms[indices] + 1000 * (trigger.centre_s - event_data.alert.bounce_s)
    table = pd.DataFrame(
        {
            "detector": np.repeat(list(event_data.network.curves), len(indices)),
            "time_ms": np.tile(time_ms, len(delays_ms)),
            "data": trigger.segments[:, indices].ravel(),
        }
    )
    if not reconstruct:
        return table.assign(fit=np.nan, low=np.nan, high=np.nan)
    samples = trigger.result.bursts[0].sample_reconstructions(_RECONSTRUCTION_COUNT, rng)
    projections = irfft(trigger.stream.responses[:, None] * rfft(samples))
    quantiles = 0.5, (1 - CREDIBILITY) / 2, (1 + CREDIBILITY) / 2
    median, low, high = np.quantile(projections[..., indices], quantiles, axis=1).reshape(3, -1)
    return table.assign(fit=median, low=low, high=high)


def tabulate_excluded_strain(event_data: EventData, table: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the data at the times of `table`, for each detector of `event_data` that it lacks."""
    network, time_ms = event_data.network, table["time_ms"].unique()
    return [
        pd.DataFrame({"detector": site, "time_ms": time_ms}).assign(
            data=strain.extract_segments(event_data.alert.bounce_s, time_ms)[0]
        )
        for site, strain in zip(network.curves, network.strains, strict=True)
        if site not in set(table["detector"])
    ]


def tabulate_spectrogram(event_data: EventData, band_hz: tuple[float, float]) -> pd.DataFrame:
    """Return each detector's power over the on-source span and the emission after it."""
    start_s, end_s = event_data.alert.span_s
    delays_s = event_data.sky.delay_ms.mean(axis=1) / 1000
    spectrogram = Spectrogram.from_strains(event_data.network.strains, delays_s, (start_s, end_s))
    columns = spectrogram.find_columns(start_s - _SPECTROGRAM_LEAD_S, end_s + EMISSION_S)
    rows = np.flatnonzero((band_hz[0] <= ROW_FREQUENCIES_HZ) & (band_hz[1] >= ROW_FREQUENCIES_HZ))
    power = np.sum(np.abs(spectrogram.values[:, columns][:, :, rows]) ** 2, axis=-1)
    time_s = spectrogram.time_s[columns] - event_data.alert.bounce_s
    axes = [list(event_data.network.curves), time_s, ROW_FREQUENCIES_HZ[rows]]
    index = pd.MultiIndex.from_product(axes, names=["detector", "time_s", "frequency_hz"])
    return pd.DataFrame({"power": power.ravel()}, index).reset_index()


def tabulate_noise_curves(network: Network, band_hz: tuple[float, float]) -> pd.DataFrame:
    """Return each detector's ASD at the frequencies in `band_hz` where it is finite."""
    frequency_hz, tables = np.geomspace(*band_hz, 400), []
    for site, curve in network.curves.items():
        gain = curve.gain(frequency_hz)
        columns = {"frequency_hz": frequency_hz[gain > 0], "asd": 1 / gain[gain > 0]}
        tables.append(pd.DataFrame({"detector": site, **columns}))
    return pd.concat(tables, ignore_index=True)
