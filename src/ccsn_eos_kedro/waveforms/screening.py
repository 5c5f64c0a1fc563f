"""Screening of a raw catalogue: selection, validation, measurement and a canonical order."""

from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.io.hashing import compute_digest
from ccsn_eos_kedro.options import Names, Options, Span
from ccsn_eos_kedro.waveforms.catalogue import (
    COLUMNS,
    EMPTY_RECORD,
    GR,
    GREP,
    UNREADABLE_PREFIX,
    Catalogue,
    Source,
)
from ccsn_eos_kedro.waveforms.inspection import find_enclosing_slice
from ccsn_eos_kedro.waveforms.preparation import TOO_SHORT_PREFIX, prepare_records

#: The prefix of ``reason`` for a GR waveform that is excluded from tests, but is used to fit the
#: map from GREP to GR.
REFERENCE_PREFIX = "used only to correct GREP: "
#: The column with the label of the source from whose GREP a waveform was corrected.
CORRECTED_FROM = "corrected_from"

_MAX_T_OVER_W = 0.5  # The virial theorem's limit.


class Selection(Options):
    """Which waveforms to use, and which part of each.

    Attributes
    ----------
    window_ms
        The span around bounce that every record must cover.
    t_over_w
        The range of T/|W| to keep, ends included, or None for any. An unknown T/|W| is kept.
    eos
        The EOS to keep, in any letter case, or None for all.
    min_class_size
        The minimum number of waveforms of one EOS, within GR or within GREP, for a split.
    """

    window_ms: Span
    t_over_w: Span | None
    eos: Names | None
    min_class_size: Annotated[int, Field(ge=1)]


def prepare(raw: Catalogue, selection: Selection) -> Catalogue:
    """Validate and measure the selected waveforms, and set the ``reason`` of the others.

    Every row is returned. The used rows come first, in an order that depends on their content and
    not on their ids or file order, so one set of waveforms always gets the same splits. Their
    records, and those of the GR references, are cropped around bounce. The other records are empty.
    """
    check_labelled(raw)
    marked = _with_columns(raw, reason=_find_exclusion_reasons(raw, selection))
    selected = marked.used()
    if not len(selected):
        reason_counts = marked.table["reason"].value_counts().head(5)
        causes = "; ".join(f"{reason} ({count})" for reason, count in reason_counts.items())
        raise InputError(f"{raw.source.name}: no waveform is left. {causes or 'It holds none'}.")
    has_duplicate_id = selected.table.duplicated(["gravity", "id"])
    _reject_rows(selected, has_duplicate_id, "another {gravity} waveform has this id")
    measured = prepare_records(selected, selection.window_ms)
    _check_measurements(selected, measured)
    ordered = _mark_references(
        _sort_and_deduplicate(measured, selection.window_ms), selection.min_class_size
    )
    used, reasons = ordered.used(), ordered.table["reason"]
    _check_classes(used, selection.min_class_size)

    references = ordered.select(reasons.str.startswith(REFERENCE_PREFIX))
    duplicates = ordered.table[(reasons != "") & ~reasons.str.startswith(REFERENCE_PREFIX)]
    excluded = pd.concat([marked.table[marked.table["reason"] != ""], duplicates])
    excluded = excluded.sort_values(["gravity", "eos", "t_over_w", "reason", "id"])
    table = pd.concat([used.table, references.table, excluded])
    records = used.records + references.records + (EMPTY_RECORD,) * len(excluded)
    return Catalogue.build(table, records, mark_corrected_source(used.table, raw.source))


def select_gr_references(prepared: Catalogue) -> Catalogue:
    """Return the GR waveforms that `prepare` keeps only for the correction of GREP."""
    references = prepared.select(prepared.table["reason"].str.startswith(REFERENCE_PREFIX))
    return _with_columns(references, reason="")


def include_gr_references(prepared: Catalogue) -> Catalogue:
    """Clear the ``reason`` of the GR references, so that `prepare` can select them again."""
    reasons = prepared.table["reason"]
    return _with_columns(
        prepared, reason=reasons.mask(reasons.str.startswith(REFERENCE_PREFIX), "")
    )


def mark_corrected_source(table: pd.DataFrame, source: Source) -> Source:
    """Return `source` with a suffix on its name if any waveform was corrected from GREP.

    Waveforms that were corrected from synthetic ones stay synthetic, also in a file of their own.
    """
    origins = table.get(CORRECTED_FROM, pd.Series()).dropna().astype(str)
    if (origins == "").all():
        return source
    synthetic = origins.str.endswith(Source("", synthetic=True).label).any()
    suffix = ", corrected from GREP"
    return Source(source.name.removesuffix(suffix) + suffix, source.synthetic or bool(synthetic))


def _mark_references(ordered: Catalogue, min_class_size: int) -> Catalogue:
    """Mark GR waveforms as references, in a catalogue that has GREP.

    Those with no EOS are marked, and all are if any EOS of GREP has under `min_class_size` in GR.
    """
    table = ordered.table
    is_used = table["reason"] == ""
    in_gr, grep_eos = is_used & (table["gravity"] == GR), table["eos"][table["gravity"] == GREP]
    class_sizes = table["eos"][in_gr].value_counts().reindex(grep_eos.unique(), fill_value=0)
    reasons = table["reason"]
    if class_sizes.min() < min_class_size:
        reasons = reasons.mask(in_gr, f"{REFERENCE_PREFIX}GR has too few runs of some EOS to split")
    reasons = reasons.mask(in_gr & (table["eos"] == ""), f"{REFERENCE_PREFIX}the EOS is not given")
    return _with_columns(ordered, reason=reasons)


def _find_exclusion_reasons(raw: Catalogue, selection: Selection) -> pd.Series:
    """Return each waveform's first reason for exclusion that depends only on its table row."""
    table = raw.table
    unreadable = table["reason"].str.startswith(UNREADABLE_PREFIX)
    reasons = table["reason"].mask(unreadable, "")
    if selection.eos is not None:
        folded_eos = table["eos"].str.casefold()
        unknown_names = [name for name in selection.eos if name.casefold() not in set(folded_eos)]
        if unknown_names:
            raise InputError(
                f"{raw.source.name} has no EOS {format_names(unknown_names)}, which "
                f"data_engineering.eos "
                f"asks for. It has {format_names(sorted(set(table['eos'])), 30)}."
            )
        is_selected = folded_eos.isin(["", *(name.casefold() for name in selection.eos)])
        reasons = reasons.mask((reasons == "") & ~is_selected, "EOS not chosen")
    t_over_w = table["t_over_w"]
    _reject_rows(
        raw,
        (reasons == "") & (t_over_w > _MAX_T_OVER_W),
        "T/|W| is {t_over_w:g}, which looks like per cent. Give it as a fraction, such as 0.05",
    )
    if selection.t_over_w is not None:
        low, high = selection.t_over_w
        outside = (t_over_w < low) | (t_over_w > high)
        reasons = reasons.mask((reasons == "") & outside, f"T/|W| outside {low:g} to {high:g}")
    if len(rows := np.flatnonzero(unreadable & (reasons == ""))):
        cause = table["reason"][rows[0]].removeprefix(UNREADABLE_PREFIX)
        raise InputError(f"{cause}.{_format_rejected_ids(raw, rows)}")
    return reasons


def check_labelled(raw: Catalogue) -> None:
    """Raise `InputError` if a used waveform has no EOS, unless it can be a GR reference."""
    table = raw.table
    if len(table) and (table["eos"] == "").all():
        extra_columns = format_names(table.columns.drop(list(COLUMNS)))
        raise InputError(
            f"{raw.source.name} gives no EOS, and training needs one for each waveform. "
            + (f"Its other columns are {extra_columns}. " if extra_columns else "")
            + "Name the column with columns: {eos: ...}, or give a directory an index or pattern."
        )
    is_used = table["reason"] == ""
    corrects_grep = (table["gravity"] == GR) & (table["gravity"][is_used] == GREP).any()
    _reject_rows(raw, is_used & (table["eos"] == "") & ~corrects_grep, "its EOS is blank")


def _check_measurements(selected: Catalogue, measured: Catalogue) -> None:
    """Raise for the first invalid waveform. If it is too short, state the usable window."""
    reasons = measured.table["reason"]
    if not len(rows := np.flatnonzero(reasons != "")):
        return
    advice = ""
    if reasons[rows[0]].startswith(TOO_SHORT_PREFIX):
        times_ms = [time_ms[np.isfinite(strain_cm)] for time_ms, strain_cm in selected.records]
        pairs = zip(times_ms, measured.table["bounce_ms"], strict=True)
        starts, ends = np.array(
            [finite_ms[[0, -1]] - bounce_ms for finite_ms, bounce_ms in pairs if len(finite_ms)]
        ).T
        start, end = np.nanmax(starts), np.nanmin(ends)
        advice = (
            f" Every record covers {start:.4g} to {end:.4g} ms: keep data_engineering.window_ms "
            "inside that."
            if start < 0 < end
            else " Check that the records are whole and that their bounce times are right."
        )
    location, id_list = _describe_row(selected, rows[0]), _format_rejected_ids(selected, rows)
    raise InputError(f"{location}: {reasons[rows[0]]}.{advice}{id_list}")


def _sort_and_deduplicate(measured: Catalogue, window_ms: tuple[float, float]) -> Catalogue:
    """Sort the waveforms, and exclude each that duplicates an earlier one inside `window_ms`."""
    amplitudes, digests = [], []
    for record, bounce_ms in zip(measured.records, measured.table["bounce_ms"], strict=True):
        window = find_enclosing_slice(record, bounce_ms, window_ms)
        amplitudes.append(np.std(record.strain_cm[window]))
        digests.append(compute_digest(record.strain_cm[window] + 0.0))  # -0.0 + 0.0 is 0.0
    # Unlike a hash, the amplitude keeps its order when a file rounds the strain differently.
    keys = measured.table[["gravity", "eos", "t_over_w"]].assign(std=amplitudes, digest=digests)
    keys = keys.join(measured.table[["delta_h_cm", "f_peak_hz", "id"]])
    keys = keys.sort_values(list(keys))
    ordered = measured.select(keys.index)

    table = ordered.table
    duplicates = table[["gravity", "eos", "id"]].groupby(keys["digest"].to_numpy())
    original = duplicates.transform("first")
    has_conflict = (original["gravity"] != table["gravity"]) | (original["eos"] != table["eos"])
    description = original["id"] + " (" + original["gravity"] + ", " + original["eos"] + ")"
    _reject_rows(
        _with_columns(ordered, duplicate_of=description),
        has_conflict,
        "it is labelled {gravity}, {eos}, but has exactly the strain of waveform {duplicate_of}",
    )
    reasons = ("duplicate of " + original["id"]).where(original["id"] != table["id"], "")
    return _with_columns(ordered, reason=reasons)


def _check_classes(used: Catalogue, min_class_size: int) -> None:
    name = used.source.name
    sizes = pd.crosstab(used.table["eos"], used.table["gravity"])
    if len(sizes) < 2:
        raise InputError(
            f"{name}: every waveform that is used has the EOS {sizes.index[0]!r}. Classifying "
            "needs at least two."
        )
    if (sizes == 0).any(axis=None):
        in_gr, in_grep = (format_names(sizes.index[sizes[gravity] > 0]) for gravity in (GR, GREP))
        raise InputError(
            f"{name}: GR and GREP must hold the same EOS, but GR has {in_gr} and GREP has "
            f"{in_grep}. Choose those they share with data_engineering.eos."
        )
    for (eos, gravity), size in sizes.stack().items():
        if size < min_class_size:
            raise InputError(
                f"{name}: the EOS {eos!r} has {size} usable {gravity} waveforms, and a split needs "
                f"{min_class_size}. Add runs, or choose the other EOS with data_engineering.eos."
            )


def _with_columns(catalogue: Catalogue, **columns: object) -> Catalogue:
    return replace(catalogue, table=catalogue.table.assign(**columns))


def _reject_rows(catalogue: Catalogue, is_invalid: pd.Series | np.ndarray, cause: str) -> None:
    """Raise for the first row where `is_invalid`, with its values formatted into `cause`."""
    rows = np.flatnonzero(is_invalid)
    if len(rows):
        cause = cause.format_map(catalogue.table.iloc[rows[0]])
        raise InputError(
            f"{_describe_row(catalogue, rows[0])}: {cause}.{_format_rejected_ids(catalogue, rows)}"
        )


def _format_rejected_ids(catalogue: Catalogue, rows: np.ndarray) -> str:
    names = format_names(catalogue.table["id"].iloc[rows], 6)
    return f" {len(rows)} waveforms are refused: {names}." if len(rows) > 1 else ""


def _describe_row(catalogue: Catalogue, row: int) -> str:
    file, gravity, name = catalogue.table.loc[row, ["file", "gravity", "id"]]
    return f"{file or catalogue.source.name}, {gravity} waveform {name}"
