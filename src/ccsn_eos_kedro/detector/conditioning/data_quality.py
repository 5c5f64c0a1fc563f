"""Detection of the spans of strain that contain no data: gaps, gates and padding."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft
from scipy.ndimage import median_filter, uniform_filter1d
from scipy.signal.windows import blackmanharris

from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.errors import InputError

GAP, GATE, PADDING = "a gap", "a gate (a gap filled with zeros)", "zero padding"
TRANSIENT = "the ringing of a filter at an edge of the data"
UNWHITENED = "a span whose PSD cannot be estimated"

#: The minimum duration of a constant value that is a gap. Quantised samples repeat for less.
_MIN_CONSTANT_S = 1 / 64
#: Above this fraction of the samples, isolated zeros are attributed to quantisation.
_MAX_ISOLATED_ZERO_FRACTION = 1e-4
#: The minimum hop of the noise power's measurement. A window lasts two hops.
_MIN_HOP_SAMPLES = 64
#: The top of the band in which the power is measured.
_MAX_FREQUENCY_HZ = 1536
#: The number of frequency bins that are measured, and the number below them that seismic noise
#: may leak into.
_BIN_COUNT, _GUARD_BIN_COUNT = 41, 7
#: The power, relative to the continuum's peak, below which a bin may hold only spectral leakage.
_STOPBAND_POWER = 1e-6
#: Two thresholds on the power, relative to the median. Noise never falls below the first, and a
#: taper crosses both.
_GATE_POWER, _TAPER_POWER = 0.1, 0.5
#: A Hann or Planck taper ends within this multiple of the span between those thresholds.
_TAPER_LENGTH_FACTOR = 3


class VetoSegment(NamedTuple):
    """An unusable span, on the strain's time axis. `cause` completes "The file has ..."."""

    start_s: float
    end_s: float
    cause: str


def find_runs(mask: np.ndarray) -> np.ndarray:
    """Return the start and stop index of each run of true values, shape (n, 2).

    >>> find_runs(np.array([True, True, False, True])).tolist()
    [[0, 2], [3, 4]]
    """
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def merge_vetoes(vetoes: Iterable[VetoSegment]) -> list[VetoSegment]:
    """Merge the vetoes that have one cause, and that overlap or are adjacent.

    >>> merge_vetoes([VetoSegment(1, 2, GAP), VetoSegment(0, 1, GAP)])
    [VetoSegment(start_s=0, end_s=2, cause='a gap')]
    """
    merged: list[VetoSegment] = []
    for veto in sorted(vetoes, key=lambda veto: (veto.cause, veto.start_s)):
        if merged and merged[-1].cause == veto.cause and veto.start_s <= merged[-1].end_s:
            merged[-1] = merged[-1]._replace(end_s=max(merged[-1].end_s, veto.end_s))
        else:
            merged.append(veto)
    return sorted(merged)


def find_missing_samples(values: np.ndarray, rate_hz: float, start_s: float) -> list[VetoSegment]:
    """Return a veto for each run of samples that are non-finite, zero or constant."""
    zero_runs = find_runs(values == 0)
    if len(zero_runs) > 2 + _MAX_ISOLATED_ZERO_FRACTION * len(values):
        zero_runs = zero_runs[np.diff(zero_runs)[:, 0] >= _MIN_CONSTANT_S * rate_hz]
    constant_runs = find_runs((values[1:] == values[:-1]) & (values[1:] != 0)) + np.array([0, 1])
    constant_runs = constant_runs[np.diff(constant_runs)[:, 0] >= _MIN_CONSTANT_S * rate_hz]
    spans = [(*span, GAP) for span in (*find_runs(~np.isfinite(values)), *constant_runs)]
    spans += [(first, end, _classify_zeros(first, end, len(values))) for first, end in zero_runs]
    return [
        VetoSegment(start_s + int(start) / rate_hz, start_s + int(stop) / rate_hz, cause)
        for start, stop, cause in spans
    ]


def find_gates(
    values: np.ndarray, psd: np.ndarray, is_valid: np.ndarray, on_source: np.ndarray, start_s: float
) -> list[VetoSegment]:
    """Find gates and zero padding with their tapers, even if a filter has since smeared the zeros.

    `values` are at `RATE_HZ`, and `psd` is their PSD at every 1 Hz, or is empty. Their power is a
    median over frequency, so that neither spectral lines nor seismic noise can mask a drop in it.
    The reference power excludes the `on_source` samples, relative to which stationary noise could
    be mistaken for a gate.
    """
    hop, bins = _select_gate_bins(psd)
    if len(values) < 2 * hop:
        return []
    windows = sliding_window_view(values, 2 * hop)[::hop]
    is_complete = sliding_window_view(is_valid, 2 * hop)[::hop].min(axis=1)
    if not is_complete.any():
        return []
    off_source = is_complete & ~on_source[: len(windows) * hop : hop]
    power = np.abs(rfft(windows * blackmanharris(2 * hop))[:, bins]) ** 2
    reference_power = power[off_source if off_source.any() else is_complete]
    median_power = np.median(reference_power, axis=0).clip(min=np.finfo(float).tiny)
    relative_power = np.median(power / median_power, axis=1) * is_complete
    is_gated = is_complete & (relative_power < _GATE_POWER)
    is_tapered = uniform_filter1d(relative_power.clip(max=1.5), 3) < _TAPER_POWER
    vetoes = []
    for first, end in find_runs(is_gated | is_tapered):
        if len(gated_indices := first + np.flatnonzero(is_gated[first:end])):
            # The time resolution is one hop, and a gap next to the taper does not count as taper.
            leading_hops = _TAPER_LENGTH_FACTOR * (is_complete[first : gated_indices[0]].sum() + 1)
            trailing_hops = _TAPER_LENGTH_FACTOR * is_complete[gated_indices[-1] : end].sum()
            span = np.array([first - leading_hops, end + 1 + trailing_hops]) * hop
            from_s, to_s = (start_s + span / RATE_HZ).tolist()
            vetoes.append(
                VetoSegment(from_s, to_s, _classify_zeros(first, end, len(relative_power)))
            )
    return vetoes


def _select_gate_bins(psd: np.ndarray) -> tuple[int, slice]:
    """Return the hop of the shortest window with `_BIN_COUNT` bins in the passband, and the bins.

    A filter's stopband holds leakage, which is correlated between bins and so often fades as a
    gate does. Unfiltered strain is measured from 224 to 1536 Hz.
    """
    low_hz, high_hz = 0, _MAX_FREQUENCY_HZ
    if len(continuum := median_filter(psd[:high_hz], 51, mode="nearest")):
        passband_hz = np.flatnonzero(continuum >= _STOPBAND_POWER * continuum.max())
        low_hz, high_hz = passband_hz[0], passband_hz[-1] + 1
    step_hz = min((high_hz - low_hz) / _BIN_COUNT, high_hz / (_BIN_COUNT + _GUARD_BIN_COUNT))
    hop = max(_MIN_HOP_SAMPLES, round(RATE_HZ / step_hz / 2))
    end = round(high_hz * 2 * hop / RATE_HZ)
    return hop, slice(end - _BIN_COUNT, end)


def _classify_zeros(first: int, end: int, size: int) -> str:
    return PADDING if first == 0 or end == size else GATE


def make_out_of_range_error(name: str, bounce_s: float, start_s: float, end_s: float) -> InputError:
    """Return the error for a `bounce_s` outside the data's span, `start_s` to `end_s`."""
    return InputError(
        f"{name} runs from {start_s:.3f} to {end_s:.3f} s, which does not include the bounce "
        f"time, {bounce_s:.3f} s."
    )


def make_veto_error(
    name: str, vetoes: Sequence[VetoSegment], start_s: float, end_s: float, bounce_s: float
) -> InputError:
    """Return the error that names the veto, or the end of the file, nearest to `bounce_s`."""
    if not start_s <= bounce_s < end_s:
        return make_out_of_range_error(name, bounce_s, start_s, end_s)
    boundaries = VetoSegment(-np.inf, start_s, ""), VetoSegment(end_s, np.inf, "")
    nearest = min(
        [*vetoes, *boundaries],
        key=lambda candidate: max(candidate.start_s - bounce_s, bounce_s - candidate.end_s, 0),
    )
    if nearest in boundaries:
        return InputError(
            f"{name} runs from {start_s:.3f} to {end_s:.3f} s, so the bounce time, "
            f"{bounce_s:.3f} s, is too near the end of the file."
        )
    preposition = "at" if nearest.start_s - 1e-3 <= bounce_s <= nearest.end_s + 1e-3 else "too near"
    causes = [
        candidate.cause for candidate in vetoes if candidate.start_s <= bounce_s <= candidate.end_s
    ] or [nearest.cause]
    return InputError(
        f"{name} has {' and '.join(dict.fromkeys(causes))} {preposition} "
        f"the bounce time, {bounce_s:.3f} s: from {max(nearest.start_s, start_s):.3f} "
        f"to {min(nearest.end_s, end_s):.3f} s."
    )
