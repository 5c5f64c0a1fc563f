"""The time of the bounce spike, and t_be, D·Δh and f_peak after Richers et al. 2017.

Records must be finite, and may have any step that resolves the ringing.
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import rfft
from scipy.ndimage import convolve1d, gaussian_filter1d
from scipy.signal import firwin

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.hashing import compute_digest
from ccsn_eos_kedro.waveforms.catalogue import MAX_WAVEFORMS, Record
from ccsn_eos_kedro.waveforms.spike import (
    RATE_KHZ,
    SPIKE_WIDTH_MS,
    find_dominant_trough,
    find_spike_index,
    find_zero_crossings,
)

_LOW_PASS = firwin(41, cutoff=2, fs=RATE_KHZ)

_MAX_RECORD_MS = 100_000
_CONTIGUOUS_MS = 20
_LEAD_MS = 10

#: A simulation's bounce time is a few tenths of a ms from the spike, or 1 ms from a broad one.
_TOLERANCE_MS = 2
#: The maximum ratio of the power above 2 kHz to that below. It is under 0.04 in simulations, and 1
#: in white noise at 10 kHz.
_MAX_ROUGHNESS = 0.3
_NO_ROTATION_HINT = (
    "A core that hardly rotates has no spike, so its EOS cannot be told from the bounce"
)
FIND_SPIKE_HINT = (
    "If that is not the bounce, set bounce_at_zero: false, with no bounce_time column, to have the "
    "spike found"
)
_OPPOSITE_SIGN_MESSAGE = (
    "its strain has the opposite sign: it falls before bounce, and the spike points up. "
    "If that holds for the whole source, set reverse_sign: true"
)

#: The grid step and the Gaussian smoothing width with which the spike's minimum is refined.
_FINE_STEP_MS, _SMOOTHING_MS = 0.01, 0.1

_CROSSINGS_START_MS = -2
_MAX_T_BE_MS = 5
_SPECTRUM_START_MS = -10
_RINGING_MS = 6
_BAND_HZ = (600, 1075)
_FFT_POINTS = 4096

#: The spike time for each digest of a record and its bounce time. Screening validates each spike
#: and alignment needs its time, but only a serialised catalogue passes between those two nodes.
_spike_cache_ms: dict[str, float] = {}


class BounceSignal(NamedTuple):
    """The measurements of one waveform. `t_be_ms` is relative to bounce."""

    t_be_ms: float
    delta_h_cm: float
    f_peak_hz: float


def find_bounce_ms(record: Record) -> float:
    """Return the time of the bounce spike's minimum, on the record's time axis.

    For the broad, flat spikes of the fastest rotators it is accurate only to about 1 ms.
    """
    time_ms, strain = _smooth(record)
    spike = find_spike_index(strain)
    if spike is None:
        if find_spike_index(-strain) is not None:
            raise InputError(_OPPOSITE_SIGN_MESSAGE)
        raise InputError(
            "no bounce spike was found, that is, no smooth rise followed by a deep trough. The "
            f"record must start 2 ms or more before bounce. {_NO_ROTATION_HINT}"
        )
    bounce_ms = _refine_minimum_ms(
        record, time_ms[0] + _interpolate_peak(-strain, spike)[0] / RATE_KHZ
    )
    _check_approach(record.time_ms, bounce_ms)
    return bounce_ms


def find_spike_near_ms(record: Record, bounce_ms: float) -> float:
    """Return the time of the spike within `_TOLERANCE_MS` of `bounce_ms`, or raise `InputError`.

    `bounce_ms` is itself evidence, so the criteria are weaker than in `find_bounce_ms`: a first
    trough that is deeper than every nearby extremum is accepted, whatever the shape of the rise.
    """
    key = compute_digest(record, float(bounce_ms))
    if (spike_ms := _spike_cache_ms.get(key)) is None:
        if len(_spike_cache_ms) >= MAX_WAVEFORMS:
            _spike_cache_ms.clear()
        spike_ms = _spike_cache_ms[key] = _locate_spike_ms(record, bounce_ms)
    return spike_ms


def _locate_spike_ms(record: Record, bounce_ms: float) -> float:
    time_ms, strain = _smooth(record)
    if np.var(np.interp(time_ms, *record) - strain) > _MAX_ROUGHNESS * np.var(strain):
        raise InputError("it looks like noise, not a bounce: much of its power is above 2 kHz")
    if (spike := _find_spike_at_zero(time_ms - bounce_ms, strain)) is not None:
        return _refine_minimum_ms(
            record, time_ms[0] + _interpolate_peak(-strain, spike)[0] / RATE_KHZ
        )
    bounce_text = f"its bounce time, t = {bounce_ms:g} ms. {FIND_SPIKE_HINT}"
    if (spike := find_spike_index(strain)) is not None:
        raise InputError(f"its spike is {time_ms[spike] - bounce_ms:+.1f} ms from {bounce_text}")
    if _find_spike_at_zero(time_ms - bounce_ms, -strain) is not None:
        raise InputError(_OPPOSITE_SIGN_MESSAGE)
    raise InputError(
        f"it has no spike within {_TOLERANCE_MS} ms of {bounce_text}. {_NO_ROTATION_HINT}"
    )


def _refine_minimum_ms(record: Record, estimate_ms: float) -> float:
    """Refine a spike's time on a spline, so that it is independent of the sample times."""
    time_ms = (estimate_ms + np.arange(-100, 101) * _FINE_STEP_MS).clip(*record.time_ms[[0, -1]])
    slope = gaussian_filter1d(record.at(time_ms), _SMOOTHING_MS / _FINE_STEP_MS, order=1)
    minima = np.flatnonzero((slope[:-1] < 0) & (slope[1:] >= 0))
    roots_ms = time_ms[minima] - _FINE_STEP_MS * slope[minima] / np.diff(slope)[minima]
    return float(min(roots_ms, key=lambda root_ms: abs(root_ms - estimate_ms), default=estimate_ms))


def _find_spike_at_zero(time_ms: np.ndarray, strain: np.ndarray) -> int | None:
    first, last = np.searchsorted(time_ms, [-_LEAD_MS, _MAX_T_BE_MS])
    trough = find_dominant_trough(strain[first:last]) if last > first else None
    candidates = find_spike_index(strain), None if trough is None else int(first + trough)
    return next(
        (
            index
            for index in candidates
            if index is not None and abs(time_ms[index]) <= _TOLERANCE_MS
        ),
        None,
    )


def _smooth(record: Record) -> tuple[np.ndarray, np.ndarray]:
    first_ms, last_ms = record.time_ms[[0, -1]]
    if last_ms - first_ms > _MAX_RECORD_MS:
        raise InputError(
            f"it lasts {last_ms - first_ms:.4g} ms, and the limit for finding the spike is "
            f"{_MAX_RECORD_MS / 1000:g} s. Check time_unit"
        )
    time_ms = _make_grid_ms(first_ms, last_ms)
    return time_ms, _apply_low_pass(np.interp(time_ms, *record))


def _check_approach(time_ms: np.ndarray, bounce_ms: float) -> None:
    """Reject a gap before `bounce_ms`: it could contain the spike, leaving only convection."""
    first, last = np.searchsorted(time_ms, [bounce_ms - _CONTIGUOUS_MS, bounce_ms])
    approach_ms = time_ms[max(first - 2, 0) : last + 1]
    steps_ms = np.diff(approach_ms)
    gaps = np.flatnonzero(steps_ms[1:] > np.maximum(SPIKE_WIDTH_MS, 3 * steps_ms[:-1]))
    if len(gaps):
        start, end = approach_ms[gaps[0] + 1 : gaps[0] + 3]
        raise InputError(
            f"it has a gap or blank values between {start:g} and {end:g} ms on its own clock, "
            "which could hide the bounce spike"
        )


def measure_bounce(record: Record, bounce_ms: float, f_peak_hz: float = np.nan) -> BounceSignal:
    """Measure the end of the bounce signal, its amplitude and the frequency of the ringing.

    t_be is the third zero crossing from -2 ms after a 2 kHz low-pass, or 5 ms where the rebound
    has not crossed zero by then. f_peak uses the 6 ms after t_be, or as much as the record holds.
    It is unreliable for T/|W| below 0.02 or above 0.17, and is measured only if `f_peak_hz` is NaN.
    """
    first_ms, last_ms = record.time_ms[[0, -1]] - bounce_ms
    time_ms = _make_grid_ms(_SPECTRUM_START_MS, _MAX_T_BE_MS + _RINGING_MS)
    time_ms = time_ms[(time_ms >= first_ms) & (time_ms <= last_ms)]
    too_short_error = InputError(
        f"it covers {first_ms:.4g} to {last_ms:.4g} ms around bounce, too little to measure D·Δh "
        "and f_peak. Give a longer record, or both values"
    )
    if first_ms > -1 or last_ms < 1:
        raise too_short_error
    strain_cm = record.at(bounce_ms + time_ms)
    start = int(np.searchsorted(time_ms, _CROSSINGS_START_MS))
    t_be_ms = _find_bounce_end_ms(time_ms[start:], _apply_low_pass(strain_cm)[start:])
    if last_ms < t_be_ms + 0.5:
        raise too_short_error
    end = int(np.searchsorted(time_ms, t_be_ms))
    spike = start + strain_cm[start:end].argmin()
    rebound = spike + strain_cm[spike:end].argmax()
    delta_h_cm = _interpolate_peak(strain_cm, rebound)[1] + _interpolate_peak(-strain_cm, spike)[1]
    if np.isnan(f_peak_hz):
        f_peak_hz = _measure_peak_frequency_hz(strain_cm, end)
    return BounceSignal(t_be_ms, delta_h_cm, f_peak_hz)


def _find_bounce_end_ms(time_ms: np.ndarray, smoothed: np.ndarray) -> float:
    crossings = find_zero_crossings(smoothed)
    if len(crossings) < 3:
        return _MAX_T_BE_MS
    before, after = smoothed[crossings[2] : crossings[2] + 2]
    return float(min(time_ms[crossings[2]] + before / (before - after) / RATE_KHZ, _MAX_T_BE_MS))


def _measure_peak_frequency_hz(strain: np.ndarray, end: int) -> float:
    """Return the frequency at which the ringing after index `end` adds most to the spectrum."""
    with_ringing = strain[: end + _RINGING_MS * RATE_KHZ]
    excess = np.abs(rfft(with_ringing, _FFT_POINTS)) - np.abs(rfft(strain[:end], _FFT_POINTS))
    step_hz = 1000 * RATE_KHZ / _FFT_POINTS
    band = np.arange(np.ceil(_BAND_HZ[0] / step_hz), _BAND_HZ[1] / step_hz).astype(int)
    peaks = band[(excess[band] > excess[band - 1]) & (excess[band] >= excess[band + 1])]
    # The slope of an out-of-band peak is used only if the band contains no peak.
    candidates = peaks if len(peaks) else band
    position, _ = _interpolate_peak(excess, candidates[excess[candidates].argmax()])
    return float(np.clip(position * step_hz, *_BAND_HZ))


def _make_grid_ms(start_ms: float, end_ms: float) -> np.ndarray:
    return start_ms + np.arange(int((end_ms - start_ms) * RATE_KHZ) + 1) / RATE_KHZ


def _apply_low_pass(strain: np.ndarray) -> np.ndarray:
    return convolve1d(strain, _LOW_PASS, mode="nearest")


def _interpolate_peak(values: np.ndarray, index: int | np.integer) -> tuple[float, float]:
    """Return the fractional index and the height of the maximum at `index`, from a parabola."""
    if 0 < index < len(values) - 1:
        left, centre, right = values[index - 1 : index + 2]
        if left < centre >= right:
            shift = (right - left) / (2 * (2 * centre - left - right))
            return float(index + shift), float(centre + shift * (right - left) / 4)
    return float(index), float(values[index])
