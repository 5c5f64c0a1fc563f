"""A table with one row for each sample."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.readers.cells import format_number_error
from ccsn_eos_kedro.readers.columns import Role, normalise_code, parse_metadata
from ccsn_eos_kedro.readers.layout import TextLayout
from ccsn_eos_kedro.readers.limits import check_size
from ccsn_eos_kedro.readers.samples import build_ordered_record, has_two_waveforms
from ccsn_eos_kedro.readers.text import TextTable
from ccsn_eos_kedro.waveforms.catalogue import UNREADABLE_PREFIX, Record

logger = logging.getLogger(__name__)


def read_long(
    table: TextTable, roles: Mapping[Role, int], layout: TextLayout
) -> tuple[pd.DataFrame, list[Record]]:
    """Return the waveforms' metadata and records. A waveform is keyed by gravity and id.

    An extra column that varies within a waveform is dropped with a warning.
    """
    cells, errors, metadata_indices, time_ms, strain_cm = _scan_samples(table, roles, layout)
    rows = parse_metadata(table, cells, roles, layout.eos_names)
    rows["id"] = rows["id"].map(normalise_code)
    waveforms = rows.groupby([key for key in ("gravity", "id") if key in rows], sort=False)
    check_size(table.path, waveform_count=waveforms.ngroups)
    varies = waveforms.nunique() > 1
    for role in roles:
        if role in varies and varies[role].any():
            waveform = rows[waveforms.ngroup() == varies[role].argmax()]
            raise InputError(
                f"{table.path}, waveform {waveform['id'].iloc[0]}: its rows disagree on "
                f"{table.names[roles[role]]!r} "
                f"({format_names(map(str, waveform[role].unique()), 4)}). "
                "Either the file is truncated, or ids are reused: then set columns: "
                "{id_prefix: ...} to the column that distinguishes them."
            )
    if len(varying_columns := varies.columns[varies.any()]):
        logger.warning(
            "%s: ignoring the columns %s, which vary within a waveform.",
            table.path,
            format_names(varying_columns),
        )
    metadata = waveforms.first().drop(columns=varying_columns).reset_index()

    groups = waveforms.ngroup().to_numpy()
    waveform_indices = groups[metadata_indices]
    end_offsets = np.cumsum(np.bincount(waveform_indices, minlength=len(metadata)))
    sample_indices = np.split(np.argsort(waveform_indices, kind="stable"), end_offsets[:-1])
    # An unreadable last row is not a truncation, and is reported below.
    if not np.isnan(time_ms[sample_indices[-1]]).any():
        ends_ms = [np.fmax.reduce(time_ms[indices]) for indices in sample_indices]
        _check_last_waveform_complete(table, metadata, ends_ms)
    sample_indices = [indices[layout.get_keep_mask(time_ms[indices])] for indices in sample_indices]
    for indices in sample_indices:
        if has_two_waveforms(time_ms[indices], strain_cm[indices]):
            raise _build_shared_id_error(table, rows.iloc[np.unique(metadata_indices[indices])])
    metadata["reason"] = ""
    for row, error in errors.items():
        location = f"{table.path}, waveform {rows['id'][row]}"
        metadata.loc[groups[row], "reason"] = f"{UNREADABLE_PREFIX}{location}{error}"
    records = [
        build_ordered_record(time_ms[indices], strain_cm[indices]) for indices in sample_indices
    ]
    return metadata, records


def _build_shared_id_error(table: TextTable, rows: pd.DataFrame) -> InputError:
    distinct_counts = rows.nunique()
    varying_columns = distinct_counts[distinct_counts > 1].sort_values().index
    advice = "Give each its own id."
    if len(varying_columns):
        name = varying_columns[0]
        advice = f"If the ids are reused for each {name!r}, set columns: {{id_prefix: {name}}}."
    return InputError(
        f"{table.path}: several waveforms share the id {rows['id'].iloc[0]}. {advice}"
    )


def _scan_samples(
    table: TextTable, roles: Mapping[Role, int], layout: TextLayout
) -> tuple[pd.DataFrame, dict[int, str], np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct metadata rows, their errors by row, and three arrays of samples.

    The arrays hold each sample's metadata row index, its time in ms and its strain in cm.
    """
    time_key, strain_key = str(roles["time"]), str(roles["strain"])
    metadata_keys = [key for key in map(str, table.names) if key not in (time_key, strain_key)]
    key_positions = [roles[key] for key in ("gravity", "id_prefix", "id") if key in roles]
    metadata_batches, errors, samples, row_offset, sample_count = [], {}, [], 0, 0
    for batch in table.iter_batches(list(table.names)):
        time_ms = table.parse(batch[time_key]) * layout.ms_per_unit
        # Each waveform's first and last rows are retained too, to detect truncation.
        keep_mask = (
            layout.get_keep_mask(time_ms)
            | _get_boundary_mask(batch, key_positions)
            | ~np.isfinite(time_ms)
        )
        batch, time_ms = batch.filter(keep_mask), time_ms[keep_mask]
        strain_cm = table.parse(batch[strain_key]) * layout.cm_per_unit
        cells = table.to_pandas(batch.select(metadata_keys))
        rows = cells.groupby(list(cells), sort=False).ngroup().to_numpy()
        invalid_rows = np.flatnonzero(~np.isfinite(time_ms) | np.isinf(strain_cm))
        for index in invalid_rows[np.unique(rows[invalid_rows], return_index=True)[1]].tolist():
            column = strain_key if np.isfinite(time_ms[index]) else time_key
            cause = format_number_error(batch[column][index])
            error = f", column {table.names[int(column)]!r}: {cause}"
            errors[row_offset + rows[index]] = (
                ": a row has no time" if np.isnan(time_ms[index]) else error
            )
        time_ms[invalid_rows] = np.nan
        metadata_batches.append(cells.iloc[np.unique(rows, return_index=True)[1]])
        samples.append((row_offset + rows, time_ms, strain_cm))
        row_offset += len(metadata_batches[-1])
        sample_count += len(rows)
        waveform_count = metadata_batches[-1][table.names[roles["id"]]].nunique()
        check_size(table.path, waveform_count=waveform_count, sample_count=sample_count)
    rows, time_ms, strain_cm = (np.concatenate(arrays) for arrays in zip(*samples, strict=True))
    return pd.concat(metadata_batches, ignore_index=True), errors, rows, time_ms, strain_cm


def _get_boundary_mask(batch: pa.Table, key_positions: list[int]) -> np.ndarray:
    """Return the mask of rows whose key differs from that of the previous or the next row."""
    columns = [batch[str(position)] for position in key_positions]
    changed = [pc.not_equal(cells[1:], cells[:-1]).fill_null(True).to_numpy() for cells in columns]
    boundaries = np.pad(np.any(changed, axis=0), 1, constant_values=True)
    return boundaries[:-1] | boundaries[1:]


def _check_last_waveform_complete(
    table: TextTable, metadata: pd.DataFrame, ends_ms: list[float]
) -> None:
    """Detect truncation between two rows, if all waveforms but the last end at the same time."""
    *other_ends_ms, last_end_ms = ends_ms
    if len(other_ends_ms) > 2 and min(other_ends_ms) == max(other_ends_ms) > last_end_ms:
        raise InputError(
            f"{table.path} is truncated: its last waveform, {metadata['id'].iloc[-1]}, "
            f"stops before {other_ends_ms[0]:g} ms, which all the others reach."
        )
