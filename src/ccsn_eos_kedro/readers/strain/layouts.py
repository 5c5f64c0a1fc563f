"""The layouts of strain files. Each reader yields series of samples and veto segments."""

import re
from collections.abc import Iterator
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ccsn_eos_kedro.detector.conditioning.data_quality import GAP, VetoSegment
from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.io.paths import Location, open_binary
from ccsn_eos_kedro.readers.strain.series import (
    Series,
    find_flag_channels,
    find_flag_vetoes,
    fit_series,
    select_channel,
)
from ccsn_eos_kedro.readers.text import ColumnCountError, read_column, read_series

#: The attributes that hold the step and the start, in the HDF5 of GWOSC, GWpy and PyCBC.
_TIME_ATTRIBUTES = (("Xspacing", "Xstart"), ("dx", "x0"), ("delta_t", "start_time"))
#: Detectors sample at 4 to 20 kHz, and the wrong unit of time is a factor of 1000.
_RATE_RANGE_HZ = (100, 1e6)


def read_hdf5(path: Location, channel: str | None) -> Iterator[Series | VetoSegment]:
    """Read HDF5 as GWOSC publishes it, or as GWpy or PyCBC saves it."""
    import h5py

    with open_binary(path) as stream, h5py.File(stream) as file:
        names: list[str] = []
        file.visit(names.append)
        clocks = {
            name: [float(file[name].attrs[key]) for key in clock]
            for name in names
            for clock in _TIME_ATTRIBUTES
            if not name.startswith("quality/") and set(clock) <= set(file[name].attrs)
        }
        if not clocks:
            expected = ", or ".join(map(" and ".join, _TIME_ATTRIBUTES))
            raise InputError(
                f"{path} is not laid out as GWOSC's, GWpy's or PyCBC's files are: no dataset has "
                f"{expected}. It holds {format_names(names) or 'nothing'}."
            )
        name = select_channel(path.name, clocks, None if "strain/Strain" in clocks else channel)
        values, (step_s, start_s) = file[name], clocks[name]
        if (unit := _decode_attribute(values.attrs.get("xunit", "s"))) != "s":
            raise InputError(f"{path.name} is a series in {unit}, and strain is one in s.")
        labels = [values.attrs.get("channel", ""), values.attrs.get("name", ""), Path(name).name]
        labels += [file["meta/Detector"][()]] if "meta/Detector" in file else []
        yield Series(values, step_s, start_s, " ".join(map(_decode_attribute, labels)))
        for mask, bit_names in find_flag_channels(clocks, name).items():
            states = Series(file[mask][()], clocks[mask][0], clocks[mask][1])
            yield from find_flag_vetoes(states, bit_names)
        for mask in ("quality/simple/DQ", "quality/injections/Inj"):
            if f"{mask}mask" in file and f"{mask}Shortnames" in file:
                bits = map(_decode_attribute, file[f"{mask}Shortnames"][()])
                yield from find_flag_vetoes(Series(file[f"{mask}mask"][()], 1, start_s), bits)


def read_frames(
    path: Location, channel: str | None, span_s: tuple[float, float]
) -> Iterator[Series | VetoSegment]:
    """Read one channel of the frames that overlap `span_s`, with the optional package gwframe."""
    try:
        import gwframe
    except ImportError:
        raise InputError(f"{path.name} needs gwframe. Run `pip install gwframe`.") from None

    with open_binary(path) as stream, TemporaryDirectory() as directory:
        local_file = path if isinstance(path, Path) else Path(directory, path.name)
        if local_file is not path:  # gwframe lists the frames of a local file only.
            with local_file.open("wb") as destination:
                copyfileobj(stream, destination)
        try:
            # Unless the checksum is verified first, one flipped bit can crash the interpreter.
            with gwframe.FrameReader(local_file, validate_checksum=True) as reader:
                channel = select_channel(path.name, reader.channels, channel)
                for frame in reader.frames:
                    gap = VetoSegment(frame.start, frame.start + frame.duration, GAP)
                    overlaps_span = gap.start_s < span_s[1] and span_s[0] < gap.end_s
                    yield from (
                        overlaps_span and list(_read_frame(reader, frame.index, channel))
                    ) or [gap]
        except InputError:
            raise
        except Exception as error:  # The C++ library raises its own exception types.
            raise InputError(f"{path} is damaged, or holds no frames: {error}") from None


def _read_frame(reader: Any, index: int, channel: str) -> Iterator[Series | VetoSegment]:
    """Yield a frame's strain, with NaN where it is invalid, and the detector's veto segments."""
    masks = find_flag_channels(reader.channels, channel)
    for name in [channel, *masks]:
        try:
            vector = reader.read(name, index, allow_invalid=True)
        except ValueError:  # This frame lacks the channel, as happens in Virgo's files.
            continue
        series = Series(vector.array, vector.dt, vector.start, name)
        if name != channel:
            yield from find_flag_vetoes(
                series, re.findall(r"\d+:(\w+)", vector.unit) or masks[name]
            )
        else:
            is_invalid = False if vector.mask is None else vector.mask
            yield series._replace(values=np.where(is_invalid, np.nan, vector.array))


def read_text(path: Location, time_unit: str) -> Iterator[Series]:
    """Read two columns of time and strain, or GWOSC's one column under its header."""
    try:
        time, values = read_series(path)
    except InputError as series_error:
        try:
            comments, values = read_column(path)
        except ColumnCountError:
            raise series_error from None
        yield _parse_gwosc_series(path, " ".join(" ".join(comments).split()), values)
        return
    series = fit_series(path, time / (1000 if time_unit == "ms" else 1), values)
    if not _RATE_RANGE_HZ[0] < 1 / series.step_s < _RATE_RANGE_HZ[1]:
        raise InputError(
            f"{path} has {1 / series.step_s:.4g} samples a second if its times are in {time_unit}. "
            "Check its time_unit."
        )
    yield series


def _parse_gwosc_series(path: Location, header: str, values: Any) -> Series:
    """Return the series of `values`, with the rate and start time from GWOSC's `header`."""
    rate = re.search(r"([1-9]\d*) samples per second", header, re.IGNORECASE)
    start = re.search(r"starting GPS (\d+\.?\d*)(?: duration (\d+))?", header, re.IGNORECASE)
    if not rate or not start:
        raise InputError(
            f"{path} has one column, and no header like GWOSC's, with '# This file has 4096 "
            "samples per second' and '# starting GPS 1186741846'. Add that, or a column of times."
        )
    if start[2] and len(values) != int(start[2]) * int(rate[1]):
        raise InputError(
            f"{path} has {len(values)} samples, but its header says {start[2]} s at {rate[1]} Hz. "
            "A lost row would shift every later time."
        )
    sites = re.findall(r"\bfor ([A-Z]\d)\b", header)
    return Series(values, 1 / int(rate[1]), float(start[1]), "".join(sites[-1:]))


def _decode_attribute(value: bytes | str) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
