"""A detector's strain, from one or more files in any published layout."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ccsn_eos_kedro.detector.conditioning.data_quality import (
    GAP,
    VetoSegment,
    make_out_of_range_error,
    merge_vetoes,
)
from ccsn_eos_kedro.detector.conditioning.pycbc_filters import PYCBC_SCALE
from ccsn_eos_kedro.detector.observations import Strain
from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.io.paths import Location, expand_glob, locate, translate_io_errors
from ccsn_eos_kedro.readers.limits import MAX_SAMPLES
from ccsn_eos_kedro.readers.strain.layouts import read_frames, read_hdf5, read_text
from ccsn_eos_kedro.readers.strain.series import FLAGS, MAX_GRID_ERROR, Series, fit_series

#: The duration of strain that is kept around a bounce.
MAX_DURATION_S = 4096
#: No detector's strain has a lower peak.
_MIN_PEAK_STRAIN = 1e-26
#: The observatories end a file's name with its GPS start and its duration.
_SPAN_IN_NAME = re.compile(r"-(\d{9,10})-(\d+)\.[^-]*$")


def read_strain(
    source: Any,
    bounce_s: float | None = None,
    *,
    noise_curve: str | None = None,
    channel: str | None = None,
    time_unit: Literal["s", "ms"] = "s",
    ignore_flags: Collection[str] = (),
    filter: str | None = None,
    scale: float | Literal["pycbc"] = 1,
) -> Strain:
    """Read strain from a path, a URL, a pattern, a list of those, or a GWpy ``TimeSeries``.

    Parameters
    ----------
    source
        A file is HDF5 from GWOSC, GWpy or PyCBC, frames, GWOSC's text, or two columns of text.
        Several files are joined by their times, with gaps between them.
    bounce_s
        The bounce time on the file's clock. The `MAX_DURATION_S` of data nearest to it are kept,
        or all data if it is None.
    noise_curve, filter
        As in `Strain`.
    channel
        The series to read, from a file that has several.
    time_unit
        The unit of the time column of a two-column text file.
    ignore_flags
        The flags to ignore, such as ``BURST_CAT2``.
    scale
        The factor by which the strain was multiplied. ``pycbc`` is PyCBC's ``DYN_RANGE_FAC``, 2⁶⁹.
    """
    if unknown_flags := set(ignore_flags) - set(FLAGS):
        raise InputError(
            f"ignore_flags has {format_names(unknown_flags)}. Choose from {format_names(FLAGS)}."
        )
    span_s = (
        (-np.inf, np.inf)
        if bounce_s is None
        else (bounce_s - MAX_DURATION_S, bounce_s + MAX_DURATION_S)
    )
    files = source if isinstance(source, list | tuple) else [source]
    segments: Iterable[Series | VetoSegment]
    if files and all(isinstance(file, str | Location) for file in files):
        paths = [path for file in files for path in expand_glob(locate(file))]
        name = paths[0].name + f" and {len(paths) - 1} more" * (len(paths) > 1)
        segments = _read_files(paths, channel, time_unit, span_s)
    elif hasattr(source, "times") and hasattr(source, "channel"):
        name = str(source.name or source.channel or "TimeSeries")
        segments = [_from_gwpy(name, source)]
    else:
        raise InputError(
            f"Strain comes from paths or a GWpy TimeSeries, not a {type(source).__name__}. For an "
            "array, use Strain(name, values, rate_hz, start_s, bounce_s)."
        )
    strain = _merge_segments(name, segments, bounce_s, span_s)
    if scale != 1:
        strain = _remove_scale(strain, scale)
    ignored_causes = [FLAGS[flag] for flag in ignore_flags]
    flags = tuple(veto for veto in strain.flags if veto.cause not in ignored_causes)
    return replace(strain, noise_curve=noise_curve, filter=filter, flags=flags)


def _remove_scale(strain: Strain, scale: float | Literal["pycbc"]) -> Strain:
    factor = PYCBC_SCALE if scale == "pycbc" else scale
    if isinstance(factor, str) or not 0 < factor < np.inf:
        raise InputError(f"{strain.name}: scale is {scale!r}; expected a positive number or pycbc.")
    values = strain.values / factor
    if 0 < (peak := np.fmax.reduce(np.abs(values))) < _MIN_PEAK_STRAIN:
        raise InputError(
            f"{strain.name} peaks at {peak:.2g} after division by scale: {scale}, which is below "
            "any detector's noise. Omit scale for strain that was not multiplied."
        )
    return replace(strain, values=values)


def _from_gwpy(name: str, series: Any) -> Series:
    """Convert a GWpy series, fitting a step to its times if they are not exactly uniform."""
    time_s, label = series.times.to_value("s"), f"{name} {series.channel}"
    if len(time_s) > 1 and np.ptp(np.diff(time_s)) > 0:
        return fit_series(name, time_s, series.value, label)
    return Series(series.value, series.dt.to_value("s"), series.t0.to_value("s"), label)


def _read_files(
    paths: list[Location], channel: str | None, time_unit: str, span_s: tuple[float, float]
) -> Iterator[Series | VetoSegment]:
    """Read each file. Among several, an unreadable one is a gap if its name gives its span."""
    errors, read_count = [], 0
    for path in paths:
        match = _SPAN_IN_NAME.search(path.name) if len(paths) > 1 else None
        gap = VetoSegment(int(match[1]), int(match[1]) + int(match[2]), GAP) if match else None
        if gap and not _overlaps_span(gap, span_s):
            yield gap
            continue
        try:
            if path.suffix.lower() in (".hdf5", ".h5", ".hdf"):
                yield from read_hdf5(path, channel)
            elif path.suffix.lower() == ".gwf":
                yield from read_frames(path, channel, span_s)
            else:
                yield from read_text(path, time_unit)
            read_count += 1
        except InputError as error:
            if not gap:
                raise
            errors.append(error)
            yield gap._replace(cause=f"a file that cannot be read ({path.name})")
    if errors and not read_count:
        raise errors[0]


def _merge_segments(
    name: str,
    segments: Iterable[Series | VetoSegment],
    bounce_s: float | None,
    span_s: tuple[float, float],
) -> Strain:
    """Merge the `segments` to be kept from `span_s` onto one time grid, with NaN in the gaps."""
    cropped, vetoes, bounds_s = [], [], []
    for segment in segments:
        if isinstance(segment, Series):
            cropped.append(_crop_series(name, segment, span_s))
        else:
            vetoes.append(segment)
        bounds_s += [segment.start_s, segment.end_s]
    start_s, end_s = min(bounds_s, default=0), max(bounds_s, default=0)
    if bounce_s is not None and not start_s <= bounce_s < end_s:
        raise make_out_of_range_error(name, bounce_s, start_s, end_s)
    cropped = [series for series in cropped if len(series.values)]
    if bounce_s is not None and cropped:
        span_s = _select_span(bounce_s, *_get_extent([*cropped, *vetoes], span_s))
        cropped = [_crop_series(name, series, span_s) for series in cropped]
    if not (cropped := [series for series in cropped if len(series.values)]):
        raise InputError(f"{name} has no strain where it is needed, only gaps.")
    vetoes = merge_vetoes(veto for veto in vetoes if _overlaps_span(veto, span_s))
    start_s, end_s = _get_extent([*cropped, *vetoes], span_s)
    origin_s, step_s = cropped[0].start_s, cropped[0].step_s
    start_s = origin_s - int((origin_s - start_s) / step_s + MAX_GRID_ERROR) * step_s
    if len(cropped) > 1 and (end_s - start_s) / step_s > MAX_SAMPLES:
        raise InputError(f"{name} span more than the limit of {MAX_SAMPLES:,} samples.")
    end_s = max(end_s, *(series.end_s for series in cropped))
    values = np.full(round((end_s - start_s) / step_s), np.nan)
    for series in cropped:
        first_index, end_index = (np.array([series.start_s, series.end_s]) - start_s) / step_s
        grid_error = max(
            abs(first_index - round(first_index)),
            abs(end_index - round(first_index) - len(series.values)),
        )
        if grid_error > MAX_GRID_ERROR or series.site != cropped[0].site:
            raise InputError(f"{name} do not have one detector and one sample rate.")
        target = values[round(first_index) :][: len(series.values)]
        is_filled = ~np.isnan(target)
        if (np.abs(target[is_filled] - series.values[is_filled]) > 0).any():
            raise InputError(f"{name} hold different samples for one time, from {series.start_s}.")
        np.copyto(target, series.values, where=~is_filled)
    return Strain(
        name, values, 1 / step_s, start_s, bounce_s, site=cropped[0].site, flags=tuple(vetoes)
    )


def _overlaps_span(segment: Series | VetoSegment, span_s: tuple[float, float]) -> bool:
    return span_s[0] < segment.end_s and segment.start_s < span_s[1]


def _get_extent(
    segments: list[Series | VetoSegment], span_s: tuple[float, float]
) -> tuple[float, float]:
    """Return the first and the last time within `span_s` that `segments` cover."""
    segments = [segment for segment in segments if _overlaps_span(segment, span_s)]
    return (
        max(span_s[0], min(segment.start_s for segment in segments)),
        min(span_s[1], max(segment.end_s for segment in segments)),
    )


def _select_span(bounce_s: float, start_s: float, end_s: float) -> tuple[float, float]:
    """Return the `MAX_DURATION_S` from `start_s` to `end_s` that are nearest to `bounce_s`.

    >>> _select_span(5000, 0, 9000), _select_span(5000, 0, 5010), _select_span(20, 0, 32)
    ((2952, 7048), (914, 5010), (0, 32))
    """
    first_s = max(start_s, min(bounce_s - MAX_DURATION_S // 2, end_s - MAX_DURATION_S))
    return first_s, min(first_s + MAX_DURATION_S, end_s)


def _crop_series(name: str, series: Series, span_s: tuple[float, float]) -> Series:
    """Load only the samples of `series` within `span_s`."""
    values, step_s, start_s, _ = series
    if len(values.shape) != 1 or values.dtype.kind not in "fiu" or not len(values):
        raise InputError(f"{name} does not hold one series of real numbers.")
    if not (0 < step_s < np.inf and np.isfinite(start_s)):
        raise InputError(f"{name} starts at {start_s} s in steps of {step_s} s, which cannot be.")
    # The tolerance keeps a sample whose GPS time is rounded to just outside the span.
    positions = (np.array(span_s) - start_s) / step_s - MAX_GRID_ERROR
    first_index, end_index = np.ceil(positions).clip(0, len(values)).astype(int)
    with translate_io_errors(name):
        return series._replace(
            values=values[first_index:end_index], start_s=start_s + int(first_index) * step_s
        )
