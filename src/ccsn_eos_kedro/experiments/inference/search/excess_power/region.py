"""The SNR and the time-frequency region of a signal in a spectrogram."""

from typing import NamedTuple

import numpy as np

from ccsn_eos_kedro.experiments.inference.search.excess_power.likelihood import (
    ModePower,
    TemplateBank,
)
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import (
    CELL_HZ,
    CELL_S,
    ROW_FREQUENCIES_HZ,
    Spectrogram,
)


class Region(NamedTuple):
    """A time-frequency box, in geocentric time, and the share of a signal's power in it."""

    start_s: float
    end_s: float
    low_hz: float
    high_hz: float
    power_share: float


def measure_excess_power(
    bank: TemplateBank, spectrogram: Spectrogram, power: ModePower, columns: np.ndarray
) -> tuple[np.ndarray, Region]:
    """Return each detector's SNR in `spectrogram`, and the box around most of their power.

    Both come from the excess power under the template that is likeliest given `power`. The box
    spans the central 90% in time and in frequency, with the weights of that template.
    """
    weights, support = bank.find_best_template(power, columns)
    excess = spectrogram.compute_excess_power()[:, support, : bank.row_count]
    excess *= weights > 0.05 * weights.max()
    weighted = weights * excess.sum(axis=0)
    start_s, end_s = _find_interval(spectrogram.time_s[support], weighted.sum(axis=1), CELL_S)
    low_hz, high_hz = _find_interval(ROW_FREQUENCIES_HZ, weighted.sum(axis=0), CELL_HZ)
    snrs = np.sqrt(2 * excess.sum(axis=(1, 2), dtype=float).clip(0))
    time_s, frequency_hz = spectrogram.time_s[support], ROW_FREQUENCIES_HZ[: bank.row_count]
    is_inside = np.outer(
        time_s == time_s.clip(start_s, end_s), frequency_hz == frequency_hz.clip(low_hz, high_hz)
    )
    share = 2 * np.sum(excess * is_inside) / max(snrs @ snrs, 1)
    return snrs, Region(start_s, end_s, max(low_hz, 0), high_hz, float(share.clip(0, 1)))


def _find_interval(centres: np.ndarray, power: np.ndarray, width: float) -> tuple[float, float]:
    """Return the outer edges of the cells that hold the central 90% of `power`."""
    cumulative = np.cumsum(power.clip(0))
    first, last = centres[np.searchsorted(cumulative, cumulative[-1] * np.array([0.05, 0.95]))]
    return float(first - width / 2), float(last + width / 2)
