"""Preparation of each waveform independently: validation, bounce time and measurements."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.bounce import (
    FIND_SPIKE_HINT,
    find_bounce_ms,
    find_spike_near_ms,
    measure_bounce,
)
from ccsn_eos_kedro.waveforms.catalogue import EMPTY_RECORD, Catalogue, Record
from ccsn_eos_kedro.waveforms.inspection import (
    ROUNDING_MS,
    crop_contiguous_samples,
    select_finite_samples,
)

#: The prefix of ``reason`` for a record that does not cover the window.
TOO_SHORT_PREFIX = "it is too short"
_MEASURED_COLUMNS = ["bounce_ms", "delta_h_cm", "f_peak_hz"]
F_PEAK_RANGE_HZ = (100, 5000)
#: Below this T/|W| the spike can be smaller than a simulation's numerical noise.
_MIN_T_OVER_W = 0.005


def prepare_records(
    raw: Catalogue, window_ms: tuple[float, float], is_aligned: ArrayLike = False
) -> Catalogue:
    """Measure each unknown bounce time, D·Δh and f_peak, and crop each record around its bounce.

    The rows keep their order. An invalid waveform gets the error message as its ``reason``, and
    does not affect the others. No EOS is needed. Where the mask `is_aligned` is true,
    ``bounce_ms`` is already a validated spike, which is not located again.

    >>> from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue
    >>> raw = synthetic_catalogue(0, {"GR": {"SFHo": 2}})
    >>> raw.records[1].strain_cm[:] = 0
    >>> prepare_records(raw, (-2, 6)).table["reason"].tolist()
    ['', 'it is flat: the strain is 0 throughout']
    """
    values = raw.table[_MEASURED_COLUMNS].to_numpy(dtype=float, copy=True)
    check_spike = ~np.logical_or(raw.table["t_over_w"].to_numpy() < _MIN_T_OVER_W, is_aligned)
    reasons, records = raw.table["reason"].tolist(), [EMPTY_RECORD] * len(raw)
    for row in np.flatnonzero(raw.table["reason"] == ""):
        try:
            records[row] = _prepare_record(
                raw.records[row], values[row], window_ms, check_spike[row]
            )
        except InputError as error:
            reasons[row] = str(error)
    table = raw.table.assign(reason=pd.array(reasons, dtype=str))
    table[_MEASURED_COLUMNS] = values
    return Catalogue.build(table, records, raw.source)


def _prepare_record(
    record: Record, values: np.ndarray, window_ms: tuple[float, float], check_spike: bool
) -> Record:
    """Return the contiguous samples around bounce, and fill in the NaN `values` in place."""
    source_bounce_ms, delta_h_cm, f_peak_hz = values
    _check_source_values(delta_h_cm, f_peak_hz)
    finite = select_finite_samples(record, window_ms)
    values[0] = bounce_ms = (
        find_bounce_ms(finite) if np.isnan(source_bounce_ms) else source_bounce_ms
    )
    first_ms, last_ms = finite.time_ms[[0, -1]] - bounce_ms
    if first_ms >= 0 > window_ms[0]:
        raise InputError(
            f"it holds no bounce, since it starts {first_ms:.4g} ms after its bounce time, "
            f"t = {bounce_ms:g} ms. {FIND_SPIKE_HINT}"
        )
    if first_ms > window_ms[0] + ROUNDING_MS or last_ms < window_ms[1] - ROUNDING_MS:
        raise InputError(
            f"{TOO_SHORT_PREFIX}: it covers {first_ms:.4g} to {last_ms:.4g} ms around bounce, "
            f"but the window is [{window_ms[0]:g}, {window_ms[1]:g}]"
        )
    contiguous = crop_contiguous_samples(record, finite, bounce_ms, window_ms)
    if check_spike and not np.isnan(source_bounce_ms):
        find_spike_near_ms(contiguous, source_bounce_ms)
    if np.isnan(values).any():
        _, *measured = measure_bounce(contiguous, bounce_ms, f_peak_hz)
        if np.isnan(delta_h_cm) and measured[0] <= 0:
            raise InputError("it has no rebound after its lowest point, so D·Δh is 0")
        values[1:] = np.where(np.isnan(values[1:]), measured, values[1:])
    return contiguous


def _check_source_values(delta_h_cm: float, f_peak_hz: float) -> None:
    hint = "or leave it blank to have it measured"
    if delta_h_cm <= 0 or np.isinf(delta_h_cm):
        raise InputError(f"D·Δh is {delta_h_cm:g} cm. Give a positive value, {hint}")
    low_hz, high_hz = F_PEAK_RANGE_HZ
    if f_peak_hz < low_hz or f_peak_hz > high_hz:
        raise InputError(
            f"f_peak is {f_peak_hz:g} Hz. Give it in Hz, between {low_hz} and {high_hz}, {hint}"
        )
