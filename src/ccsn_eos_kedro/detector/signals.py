"""Sampling and whitening of simulated waveforms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal.windows import tukey

from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.segments import RATE_HZ, Segment
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Record
from ccsn_eos_kedro.waveforms.features import get_prepared_spans_ms, make_time_grid_ms
from ccsn_eos_kedro.waveforms.units import CM_PER_KPC

#: The sample rate before the band-pass, at which nothing aliases into the band.
_SAMPLING_KHZ = 4 * RATE_HZ / 1000
#: The maximum span around bounce that is sampled from a record.
FULL_SPAN_MS = (-32, 72)
#: The maximum length of the end taper. The start taper covers all that precedes the window.
_MAX_END_TAPER_MS = 5
#: The minimum length of a taper. A shorter one would ring in the band.
TAPER_MS = 0.4
_BATCH_SIZE = 128
_TIME_MS = make_time_grid_ms(FULL_SPAN_MS, _SAMPLING_KHZ)

type Sampler = Callable[[Record, Segment], np.ndarray]


@dataclass(frozen=True, eq=False)
class WhitenedSignals:
    """Whitened waveforms with their bounce at time 0.

    Attributes
    ----------
    segments
        Each signal at an SNR of 1, shape (n, segment.size).
    snr_at_1_kpc
        Each signal's SNR at the best orientation.
    """

    segments: np.ndarray
    snr_at_1_kpc: np.ndarray


def shift_to_bounce(waveforms: Catalogue) -> list[Record]:
    """Return the records of a prepared catalogue, each shifted so that its bounce is at time 0."""
    get_prepared_spans_ms(waveforms, "none")
    pairs = zip(waveforms.records, waveforms.table["bounce_ms"], strict=True)
    return [Record(time_ms - bounce_ms, strain_cm) for (time_ms, strain_cm), bounce_ms in pairs]


def sample_full_record(record: Record, segment: Segment) -> np.ndarray:
    """Sample `record`, whose bounce is at time 0, over `FULL_SPAN_MS`, and taper its ends.

    A real signal continues beyond the window, and whitening mixes those samples into it.
    """
    start_ms, end_ms = segment.window_ms
    in_record = (record.time_ms[0] <= _TIME_MS) & (record.time_ms[-1] >= _TIME_MS)
    time_ms, strain_cm = _TIME_MS[in_record], np.zeros(len(_TIME_MS))
    rise = (time_ms - time_ms[0]) / max(start_ms - time_ms[0], TAPER_MS)
    fall = (time_ms[-1] - time_ms) / np.clip(time_ms[-1] - end_ms, TAPER_MS, _MAX_END_TAPER_MS)
    taper = np.sin(np.pi / 2 * np.minimum(rise, fall).clip(max=1)) ** 2
    strain_cm[in_record] = record.at(time_ms) * taper
    return strain_cm


def sample_tapered_window(record: Record, segment: Segment, *, tukey_alpha: float) -> np.ndarray:
    """Sample only the window of a record, and taper it, as the published studies do."""
    start_ms, end_ms = segment.window_ms
    in_window = (start_ms - TAPER_MS <= _TIME_MS) & (end_ms + TAPER_MS >= _TIME_MS)
    strain_cm = np.zeros(len(_TIME_MS))
    strain_cm[in_window] = record.at(_TIME_MS[in_window]) * tukey(in_window.sum(), tukey_alpha)
    return strain_cm


def sample_records(
    records: Sequence[Record], segment: Segment, sampler: Sampler = sample_full_record
) -> np.ndarray:
    """Return D·h in cm on one fine grid of times, for records whose bounce is at time 0."""
    if segment.window_ms[0] < _TIME_MS[0] or segment.window_ms[1] > _TIME_MS[-1]:
        raise InputError("In noise, window_ms must lie within {} to {} ms.".format(*FULL_SPAN_MS))
    return np.array([sampler(record, segment) for record in records], np.float32)


def whiten_sampled(
    strain_cm: np.ndarray, segment: Segment, *curves: NoiseCurve, speed_factor: float = 1
) -> list[WhitenedSignals]:
    """Whiten `sample_records`' output with each curve. Time is divided by `speed_factor`."""
    segments = np.empty((len(curves), len(strain_cm), segment.size), np.float32)
    snrs = np.empty(segments.shape[:2])
    for start in range(0, len(strain_cm), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        strain = strain_cm[rows].astype(float) / CM_PER_KPC
        for curve_index, whitened in enumerate(
            segment.whiten(_TIME_MS / speed_factor, strain, *curves)
        ):
            snrs[curve_index, rows] = norms = np.linalg.norm(whitened, axis=1)
            segments[curve_index, rows] = whitened[:, : segment.size] / norms[:, None]
    return list(map(WhitenedSignals, segments, snrs, strict=True))


def whiten_records(
    records: Sequence[Record], segment: Segment, *curves: NoiseCurve
) -> list[WhitenedSignals]:
    """Whiten full-length `records`, whose bounce is at time 0, with each curve."""
    return whiten_sampled(sample_records(records, segment), segment, *curves)
