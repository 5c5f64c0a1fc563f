"""Alignment of waveforms to a common time origin and amplitude definition.

Each source has its own convention for the time of bounce and for D·Δh, and a new waveform may have
neither. So time is counted from the minimum of the bounce spike, and D·Δh is measured, regardless
of the source's values.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.bounce import find_bounce_ms, find_spike_near_ms
from ccsn_eos_kedro.waveforms.catalogue import Catalogue
from ccsn_eos_kedro.waveforms.features import make_time_grid_ms
from ccsn_eos_kedro.waveforms.inspection import (
    ROUNDING_MS,
    crop_contiguous_samples,
    select_finite_samples,
)
from ccsn_eos_kedro.waveforms.preparation import F_PEAK_RANGE_HZ, prepare_records

_SPIKE_WINDOW_MS = (-1, 1)


def align_records(waveforms: Catalogue, window_ms: tuple[float, float]) -> Catalogue:
    """Align raw or prepared waveforms on their spikes. An error becomes its row's ``reason``."""
    retimed, is_aligned = _set_bounce_to_spike(waveforms)
    return prepare_records(retimed, window_ms, is_aligned)


def align(waveforms: Catalogue, window_ms: tuple[float, float], rate_khz: float) -> Catalogue:
    """Align a prepared catalogue on its spikes. Raise `InputError` for the first failure.

    The result is guaranteed to cover only the window that `find_shared_window` returns.
    """
    retimed, is_aligned = _set_bounce_to_spike(waveforms)
    aligned = prepare_records(retimed, find_shared_window(retimed, window_ms, rate_khz), is_aligned)
    if len(failures := aligned.table[aligned.table["reason"] != ""]):
        failure = failures.iloc[0]
        raise InputError(
            f"Cannot align the {failure['gravity']} waveform {failure['id']} on its spike: "
            f"{failure['reason']}."
        )
    return aligned


def find_shared_window(
    waveforms: Catalogue, window_ms: tuple[float, float], rate_khz: float
) -> tuple[float, float]:
    """Return `window_ms` without the samples at its ends that any record lacks.

    A record that was cropped to the window around its source's bounce time lacks a few of them.
    """
    starts_ms, ends_ms = waveforms.spans_ms().T
    first_ms, last_ms = starts_ms.max() - ROUNDING_MS, ends_ms.min() + ROUNDING_MS
    if first_ms <= window_ms[0] and window_ms[1] <= last_ms:
        return window_ms
    grid_ms = make_time_grid_ms(window_ms, rate_khz).round(9)
    shared_ms = grid_ms[(first_ms <= grid_ms) & (grid_ms <= last_ms)]
    if len(shared_ms) < 2:
        raise InputError(
            f"Around their spikes, the waveforms share fewer than two samples of window_ms="
            f"[{window_ms[0]:g}, {window_ms[1]:g}] at rate_khz={rate_khz:g}."
        )
    return float(shared_ms[0]), float(shared_ms[-1])


def _set_bounce_to_spike(waveforms: Catalogue) -> tuple[Catalogue, np.ndarray]:
    """Set each ``bounce_ms`` to its spike, and reset the values that must be measured again.

    Also return the mask of the rows whose spike `find_spike_near_ms` has validated.
    """
    table = waveforms.table
    times_ms = table["bounce_ms"].to_numpy(dtype=float, copy=True)
    is_aligned = np.zeros(len(table), bool)
    for row in np.flatnonzero(table["reason"] == ""):
        record, source_bounce_ms = waveforms.records[row], times_ms[row]
        # A slowly rotating core has no spike, and keeps its time. `prepare_records` raises any
        # other error again, and records it.
        with suppress(InputError):
            finite = select_finite_samples(record, _SPIKE_WINDOW_MS)
            if np.isnan(source_bounce_ms):
                times_ms[row] = find_bounce_ms(finite)
            elif finite.time_ms[0] < source_bounce_ms < finite.time_ms[-1]:
                contiguous = crop_contiguous_samples(
                    record, finite, source_bounce_ms, _SPIKE_WINDOW_MS
                )
                times_ms[row] = find_spike_near_ms(contiguous, source_bounce_ms)
                is_aligned[row] = True
    f_peak_hz = table["f_peak_hz"].where(table["f_peak_hz"].between(*F_PEAK_RANGE_HZ))
    table = table.assign(bounce_ms=times_ms, delta_h_cm=np.nan, f_peak_hz=f_peak_hz)
    return replace(waveforms, table=table), is_aligned
