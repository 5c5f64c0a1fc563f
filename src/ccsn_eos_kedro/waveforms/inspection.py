"""Validation of one record. Each error states only the cause, and the caller names the waveform."""

import numpy as np

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.catalogue import Record
from ccsn_eos_kedro.waveforms.units import PLAUSIBLE_STRAIN_CM

#: The tolerance within which times are equal, which allows for a file's rounding.
ROUNDING_MS = 1e-3

_MAX_STEP_MS = 0.5  # Two samples for each cycle at 1 kHz.
_TOLERATED_STEP_MS = 0.25
_TOLERATED_UNIFORM_STEP_MS = 0.15  # Below the step across one missing sample at 10 kHz.
_MIN_HALF_SPAN_MS = 25
_MARGIN_MS = 5


def select_finite_samples(record: Record, window_ms: tuple[float, float]) -> Record:
    """Return the finite samples, after checking the units of their times and strain."""
    is_finite = np.isfinite(record.strain_cm)
    if not is_finite.all():
        record = Record(record.time_ms[is_finite], record.strain_cm[is_finite])
    time_ms = record.time_ms
    if len(time_ms) < 2:
        raise InputError("it has fewer than two samples that are not blank")
    duration_ms, min_step_ms = time_ms[-1] - time_ms[0], np.diff(time_ms).min()
    if min_step_ms > _MAX_STEP_MS + ROUNDING_MS:
        raise InputError(
            f"its samples are at least {min_step_ms:.4g} ms apart, and the ringing needs "
            f"{_MAX_STEP_MS} ms or less. Are times in ms being read as seconds? Check time_unit"
        )
    if duration_ms < window_ms[1] - window_ms[0] and duration_ms / len(time_ms) < ROUNDING_MS:
        raise InputError(
            f"its {len(time_ms)} samples span only {duration_ms:.4g} ms. Are times in seconds "
            "being read as ms? Check time_unit"
        )
    _check_strain(record.strain_cm, "throughout")
    return record


def crop_contiguous_samples(
    record: Record, finite: Record, bounce_ms: float, window_ms: tuple[float, float]
) -> Record:
    """Copy the contiguous samples around `window_ms`, as far as later steps can need them.

    `finite` is the result of `select_finite_samples` for `record`, and covers the window.
    """
    span_ms = (
        min(-_MIN_HALF_SPAN_MS, window_ms[0] - _MARGIN_MS),
        max(_MIN_HALF_SPAN_MS, window_ms[1] + _MARGIN_MS),
    )
    span = find_enclosing_slice(finite, bounce_ms, span_ms)
    time_ms, strain_cm = finite.time_ms[span], finite.strain_cm[span]
    window = find_enclosing_slice(Record(time_ms, strain_cm), bounce_ms, window_ms)

    steps_ms = np.diff(time_ms)
    window_steps = slice(window.start, window.stop - 1)
    max_step_ms = _compute_max_step_ms(steps_ms[window_steps])
    skips_blank = np.diff(np.searchsorted(record.time_ms, time_ms)) > 1
    breaks = np.flatnonzero(skips_blank | (steps_ms > max_step_ms + ROUNDING_MS))
    breaks_before, breaks_inside, breaks_after = np.split(
        breaks, np.searchsorted(breaks, [window_steps.start, window_steps.stop])
    )
    if len(breaks_inside):
        defect = "a blank, NaN or infinite value" if skips_blank[breaks_inside[0]] else "a gap"
        start, end = time_ms[breaks_inside[0] : breaks_inside[0] + 2] - bounce_ms
        raise InputError(
            f"it has {defect} inside the window, between {start:.4g} and {end:.4g} ms from bounce"
        )
    _check_strain(strain_cm[window], "inside the window")
    contiguous = slice(
        breaks_before[-1] + 1 if len(breaks_before) else 0,
        breaks_after[0] + 1 if len(breaks_after) else None,
    )
    return Record(time_ms[contiguous].astype(float), strain_cm[contiguous].astype(float))


def find_enclosing_slice(record: Record, bounce_ms: float, span_ms: tuple[float, float]) -> slice:
    """Return the shortest slice that encloses `span_ms` around bounce, clipped to the record."""
    start, end = bounce_ms + span_ms[0] + ROUNDING_MS, bounce_ms + span_ms[1] - ROUNDING_MS
    first, last = np.searchsorted(record.time_ms, [start, end])
    return slice(max(first - 1, 0), min(last + 1, len(record.time_ms)))


def _compute_max_step_ms(steps_ms: np.ndarray) -> float:
    """Return the longest step that is not a gap. The limit is lower if the steps are uniform."""
    median_ms = np.median(steps_ms)
    is_uniform = np.mean(np.abs(steps_ms - median_ms) < ROUNDING_MS) > 0.9
    tolerated_ms = _TOLERATED_UNIFORM_STEP_MS if is_uniform else _TOLERATED_STEP_MS
    return float(np.clip(1.5 * median_ms, tolerated_ms, _MAX_STEP_MS))


def _check_strain(strain_cm: np.ndarray, location: str) -> None:
    range_cm = np.ptp(strain_cm)
    if range_cm == 0:
        raise InputError(f"it is flat: the strain is {strain_cm[0]:g} {location}")
    if not PLAUSIBLE_STRAIN_CM[0] < range_cm < PLAUSIBLE_STRAIN_CM[1]:
        raise InputError(
            f"its strain varies by {range_cm:.3g} cm {location}, and a bounce gives 1 to 1000 cm. "
            "Set distance_kpc where the file holds h, and leave it out where it holds D·h in cm"
        )
