"""A table with one row for each waveform, and one column for each time."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import PositiveFloat

from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.options import Options
from ccsn_eos_kedro.readers.cells import MISSING, NUMBER, format_number_error, parse_numbers
from ccsn_eos_kedro.readers.columns import Role, parse_metadata
from ccsn_eos_kedro.readers.layout import TextLayout
from ccsn_eos_kedro.readers.limits import check_size
from ccsn_eos_kedro.readers.samples import find_time_order
from ccsn_eos_kedro.readers.text import TextTable
from ccsn_eos_kedro.waveforms.catalogue import UNREADABLE_PREFIX, Record

logger = logging.getLogger(__name__)

_NUMBERED_NAME = re.compile(rf"(\D*?)({NUMBER})(\D*)")
_MIN_TIME_COLUMNS = 5


class Clock(Options):
    """The start time and sample rate of columns whose headers are sample indices."""

    start_ms: float
    rate_hz: PositiveFloat


def read_wide(
    table: TextTable, roles: Mapping[Role, int], layout: TextLayout, clock: Clock | None
) -> tuple[pd.DataFrame, list[Record]]:
    """Return the waveforms' metadata and records. Only the columns in `keep_ms` are parsed."""
    positions, header_values = _find_time_columns(table, roles.values())
    metadata_positions = sorted(set(table.names) - set(positions))
    time_ms = header_values * layout.ms_per_unit
    if clock:
        time_ms = clock.start_ms + (header_values - header_values.min()) * 1000 / clock.rate_hz
    order = find_time_order(time_ms)
    if len(dropped_indices := np.setdiff1d(np.arange(len(time_ms)), order)):
        names = format_names(table.names[positions[index]] for index in dropped_indices)
        raise InputError(
            f"{table.path}: later columns repeat the times of {names}. Give each a distinct time."
        )
    order = order[layout.get_keep_mask(time_ms[order])]
    time_ms, positions = time_ms[order], [positions[index] for index in order]

    metadata_batches, strain_cm, errors = [], list[np.ndarray](), {}
    for batch in table.iter_batches([*metadata_positions, *positions]):
        row_offset, row_count = len(strain_cm), batch.num_rows
        check_size(
            table.path,
            waveform_count=row_offset + row_count,
            sample_count=(row_offset + row_count) * len(positions),
        )
        metadata_batches.append(table.to_pandas(batch.select(range(len(metadata_positions)))))
        columns = batch.columns[len(metadata_positions) :]
        cells = pa.chunked_array(
            [chunk for column in columns for chunk in column.chunks], pa.string()
        )
        strain = np.ascontiguousarray(table.parse(cells).reshape(len(positions), row_count).T)
        for row in np.flatnonzero(np.isinf(strain).any(axis=1)).tolist():
            column_index = int(np.isinf(strain[row]).argmax())
            name = table.names[positions[column_index]]
            errors[row_offset + row] = (
                f"column {name!r}: {format_number_error(columns[column_index][row])}"
            )
        strain_cm.extend(strain * layout.cm_per_unit)
    cells = pd.concat(metadata_batches, ignore_index=True)
    metadata = parse_metadata(table, cells, roles, layout.eos_names).assign(reason="")
    for row, error in errors.items():
        location = f"{table.path}, waveform {metadata['id'][row]}"
        metadata.loc[row, "reason"] = f"{UNREADABLE_PREFIX}{location}, {error}"
    return metadata, [Record(time_ms, strain) for strain in strain_cm]


def _find_time_columns(
    table: TextTable, role_positions: Collection[int]
) -> tuple[list[int], np.ndarray]:
    """Return the positions and the values of the time headers.

    They are the largest family of headers that differ only in a number, as t_0.1 and t_0.2 do. A
    header outside it that appears to be a malformed time is an error.
    """
    families: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for position, name in table.names.items():
        if match := _NUMBERED_NAME.fullmatch(name):
            prefix, number, suffix = match.groups()
            families[prefix.casefold(), suffix.casefold()][position] = number.replace(",", ".")
    affixes, times = max(families.items(), key=lambda item: len(item[1]), default=(("", ""), {}))
    if len(times) < _MIN_TIME_COLUMNS:
        raise InputError(
            f"{table.path} is neither wide, with times for headers, nor long, with columns "
            f"'t(ms)' and 'amplitude'. It has {format_names(table.names.values(), 20)}. "
            "If it is long, set columns: {time: ..., strain: ...}."
        )
    positions, values = list(times), parse_numbers(pa.chunked_array([list(times.values())]))
    valid_positions = {*np.array(positions)[np.isfinite(values)], *role_positions}
    sample_positions = _find_missing_sample_positions(table.names, positions, values)
    for position in range(table.column_count):
        name = table.names.get(position, "")
        if position not in valid_positions and (
            position in sample_positions or _is_malformed_time(name, *affixes)
        ):
            raise InputError(
                f"{table.path}, column {position + 1}: cannot read the header {name!r} as a time "
                f"like {table.names[positions[0]]!r}. Correct it. If the column holds no strain, "
                "give it a name that starts with a letter and move it away from the times."
            )
    for family in families.values():
        if family is not times and len(family) >= _MIN_TIME_COLUMNS:
            names = format_names((table.names[position] for position in family), 4)
            logger.warning("%s: reading %s as extra columns, not as strain.", table.path, names)
    return positions, values


def _is_malformed_time(name: str, prefix: str, suffix: str) -> bool:
    """Return whether a header has a digit, and no word but a time unit, `prefix` and `suffix`.

    >>> [_is_malformed_time(name, "t_", "") for name in ("(3)", "t_3-", "3 ms", "omega_0")]
    [True, True, True, False]
    """
    number = name.casefold().removeprefix(prefix.strip("_= ")).removesuffix(suffix)
    return bool(re.fullmatch(r"[\W_]*\d(?:[\W\d_]|e(?=[-+\d]))*(?:m?s\W*)?", number))


def _find_missing_sample_positions(
    names: Mapping[int, str], positions: list[int], times: np.ndarray
) -> set[int]:
    """Return the positions at which the order of the time columns implies another sample.

    These lie between adjacent `times` that skip a step, or next to either end if the header there
    is a missing value, a spreadsheet error or has the next time in it. The result is empty unless
    `times` are monotonic.
    """
    steps = np.diff(times)
    if not ((steps > 0).all() or (steps < 0).all()):
        return set()
    step = np.median(steps)
    gaps = np.flatnonzero(steps / step > 1.5)
    missing = {
        position for index in gaps for position in range(positions[index] + 1, positions[index + 1])
    }
    ends = {positions[0] - 1: times[0] - step, positions[-1] + 1: times[-1] + step}
    for position, next_time in ends.items():
        if name := names.get(position):
            decimals = map(float, re.findall(r"-?\d+\.\d+", name))  # Not the 0 of omega_0.
            has_next_time = any(abs((value - next_time) / step) < 0.25 for value in decimals)
            if has_next_time or re.match(MISSING, name) or re.fullmatch(r"#.*[!?]", name):
                missing.add(position)
    return missing
