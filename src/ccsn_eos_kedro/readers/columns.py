"""The roles of a table's columns, and the decoding of its id, EOS and gravity columns."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Literal

import pandas as pd

from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.io.paths import File
from ccsn_eos_kedro.readers.cells import Columns
from ccsn_eos_kedro.readers.header import normalise_column_name
from ccsn_eos_kedro.waveforms.catalogue import COLUMNS, GR, GREP

logger = logging.getLogger(__name__)

Role = Literal[
    "id",
    "id_prefix",
    "eos",
    "gravity",
    "t_over_w",
    "delta_h_cm",
    "f_peak_hz",
    "bounce_time",
    "time",
    "strain",
]

#: The names that are recognised without a ``columns`` option, in order of preference.
DEFAULT_NAMES: dict[Role, tuple[str, ...]] = {
    "id": ("sample_id", "run_id", "id", "name", "file"),
    "id_prefix": (),
    "eos": ("EOS",),
    "gravity": ("GR_or_GREP", "gravity"),
    "t_over_w": ("T/|W|", "t_over_w", "beta_ic_b"),
    "delta_h_cm": ("D Delta h", "delta_h_cm", "delta_dh"),
    "f_peak_hz": ("f_peak", "f_peak_hz"),
    "bounce_time": (),
    "time": ("t(ms)", "time_ms", "time", "t"),
    "strain": ("amplitude", "strain_cm", "strain"),
}
SAMPLE_ROLES: tuple[Role, ...] = ("time", "strain")
_NUMERIC_ROLES: tuple[Role, ...] = ("t_over_w", "delta_h_cm", "f_peak_hz", "bounce_time")
_RESERVED_NAMES = {*COLUMNS, "used", "source", "bounce_time"}


def list_header_names(configured_names: Mapping[Role, str]) -> list[str]:
    """Return the configured and default column names, by which a header is recognised."""
    return [
        *configured_names.values(),
        *(name for names in DEFAULT_NAMES.values() for name in names),
    ]


def find_roles(table: Columns, configured_names: Mapping[Role, str]) -> dict[Role, int]:
    """Return the position of each role's column, by its configured or else its default name."""
    positions: dict[str, list[int]] = {}
    for position, name in table.names.items():
        positions.setdefault(normalise_column_name(name), []).append(position)
    configured_keys = {normalise_column_name(name) for name in configured_names.values()}
    roles = {}
    for role, default_names in DEFAULT_NAMES.items():
        default_keys = [
            key for key in map(normalise_column_name, default_names) if key not in configured_keys
        ]
        keys = (
            [normalise_column_name(configured_names[role])]
            if role in configured_names
            else default_keys
        )
        matches = next((positions[key] for key in keys if key in positions), [])
        if len(matches) > 1:
            names = format_names(table.names[position] for position in matches)
            raise InputError(f"{table.path} has more than one column for {role}: {names}.")
        if matches:
            roles[role] = matches[0]
    return roles


def require_roles(
    table: Columns,
    required_roles: Iterable[Role],
    roles: Mapping[Role, int],
    configured_names: Mapping[Role, str],
) -> None:
    """Raise an `InputError` if one of `required_roles` is not in `roles`."""
    for role in required_roles:
        if role not in roles:
            expected = " or ".join(
                map(
                    repr,
                    [configured_names[role]] if role in configured_names else DEFAULT_NAMES[role],
                )
            )
            raise InputError(
                f"{table.path} has no column for {role}: expected {expected}, found "
                f"{format_names(table.names.values(), 20)}. Name it with columns: {{{role}: ...}}."
            )


def parse_metadata(
    table: Columns, cells: pd.DataFrame, roles: Mapping[Role, int], eos_names: Mapping[str, str]
) -> pd.DataFrame:
    """Convert the text `cells` of each waveform to a catalogue's columns, plus extra columns.

    Without an id column, a waveform's id is its row index from 0. A blank EOS stays blank.
    """
    names = {
        role: table.names[position] for role, position in roles.items() if role not in SAMPLE_ROLES
    }
    role_cells = {role: cells[name] for role, name in names.items()}
    ids = role_cells.get("id", cells.index.to_series().astype(str))
    if (ids == "").any():
        raise InputError(f"{table.path} has a blank cell in the id column {ids.name!r}.")

    def describe_cell(role: Role, row: int) -> str:
        return f"waveform {ids.iloc[row]}, column {role_cells[role].name!r}"

    def decode_role(role: Role, code_names: Mapping[str, str]) -> pd.Series:
        values = (
            decode_names(role_cells[role], code_names)
            if code_names
            else normalise_spellings(role_cells[role])
        )
        if role == "eos":
            values = values.mask(role_cells[role] == "", "")
        if (is_unknown := values.isna()).any():
            row = int(is_unknown.argmax())
            cell = role_cells[role].iloc[row]
            codes = ", ".join(f"{code} ({name})" for code, name in code_names.items())
            cause = f"unknown code {cell!r}. Expected {codes}" if cell else "the cell is blank"
            raise InputError(f"{table.path}, {describe_cell(role, row)}: {cause}.")
        return values

    if "id_prefix" in role_cells:  # The column is also retained as an extra column.
        ids = cells[names.pop("id_prefix")].map(normalise_code) + "/" + ids.map(normalise_code)
    metadata = {"id": ids}
    if "eos" in role_cells:
        metadata["eos"] = decode_role("eos", eos_names)
    if "gravity" in role_cells:
        metadata["gravity"] = decode_role("gravity", {"0": GR, "1": GREP})
    for role in _NUMERIC_ROLES:
        if role in role_cells:
            metadata[role] = table.parse_strict(role_cells[role], partial(describe_cell, role))
    for name, column in cells.drop(columns=list(names.values())).items():
        key = rename_reserved_column(name, cells.columns) if name in _RESERVED_NAMES else name
        metadata[key] = table.infer_type(column)
    return pd.DataFrame(metadata)


def rename_reserved_column(name: str, existing_names: Collection[str]) -> str:
    """Return `name` with the suffix ``_in_file``, repeated until it is not in `existing_names`.

    >>> rename_reserved_column("source", ["source", "source_in_file"])
    'source_in_file_in_file'
    """
    while (name := f"{name}_in_file") in existing_names:
        pass
    return name


def warn_overridden_columns(
    overridden: pd.DataFrame, preferred: pd.DataFrame, source: object, preferred_source: object
) -> None:
    """Warn of each column of `overridden` that has other values in `preferred`, by row label."""
    shared = overridden.columns.intersection(preferred.columns)
    overridden_values, preferred_values = (
        overridden[shared],
        preferred.loc[overridden.index, shared],
    )
    differs = (
        overridden_values.notna()
        & (overridden_values.astype(object) != preferred_values.astype(object))
    ).any()
    if differs.any():
        logger.warning(
            "%s: ignoring the columns %s, which have other values in %s.",
            source,
            format_names(shared[differs]),
            preferred_source,
        )


def check_no_undeclared_gravity(metadata: pd.DataFrame, path: File) -> None:
    """Raise if there is no gravity column but another column mentions GREP.

    Every waveform would otherwise default to GR.
    """
    if "gravity" in metadata:
        return
    for name, column in metadata.items():
        if "grep" in name.casefold() or (column.astype(str).str.upper() == "GREP").any():
            raise InputError(
                f"{path}: the column {name!r} appears to distinguish GR from GREP. Set columns: "
                f"{{gravity: {name}}}, or declare one gravity for all with gravity: GR or GREP."
            )


def normalise_code(cell: str) -> str:
    """Return an integer that was written as a float without its decimals, and other text as is.

    >>> [normalise_code(cell) for cell in ("1.0", "2,00", "3.000e+00", "007", "1.5", "1e3")]
    ['1', '2', '3', '007', '1.5', '1e3']
    """
    if re.fullmatch(r"-?\d{1,15}[.,]\d+([eEdD][-+]?\d{1,2})?", cell):
        value = float(cell.lower().replace(",", ".").replace("d", "e"))
        if value.is_integer():
            return str(int(value))
    return cell


def normalise_eos_name(name: str) -> str:
    """Return the comparison key of an EOS name or code, which ignores case and whitespace."""
    return "".join(unicodedata.normalize("NFKC", normalise_code(name)).split()).casefold()


def normalise_spellings(names: pd.Series) -> pd.Series:
    """Replace `names` that differ only in case or whitespace by their most frequent spelling.

    >>> normalise_spellings(pd.Series(["SFHo", "sfho", "SFHo", "LS 220", "LS220"])).tolist()
    ['SFHo', 'SFHo', 'SFHo', 'LS220', 'LS220']
    """
    counts = Counter(names.map(normalise_code))
    ranked = sorted(counts, key=lambda name: (-counts[name], len(name), name))
    return decode_names(names, {name: name for name in reversed(ranked)})


def decode_names(cells: pd.Series, names: Mapping[str, str]) -> pd.Series:
    """Map each cell that is a key or a value of `names` to that value, and any other to NaN."""
    names_by_key = {normalise_eos_name(name): name for name in names.values()}
    names_by_key |= {normalise_eos_name(code): name for code, name in names.items()}
    return cells.map({cell: names_by_key.get(normalise_eos_name(cell)) for cell in cells.unique()})
