"""The base classes of catalogue readers: shared options, and the assembly of a `Catalogue`."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field

from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.io.paths import File, Location, PathOrUrl, StorageOptions, require_local_path
from ccsn_eos_kedro.options import Span
from ccsn_eos_kedro.readers.columns import Role, normalise_eos_name
from ccsn_eos_kedro.readers.download import fetch_doi_file
from ccsn_eos_kedro.readers.limits import check_size
from ccsn_eos_kedro.readers.samples import Units
from ccsn_eos_kedro.waveforms.catalogue import (
    EMPTY_RECORD,
    UNREADABLE_PREFIX,
    Catalogue,
    Record,
    Source,
)

NO_BOUNCE = "did not bounce"


class Layout(StorageOptions):
    """A catalogue's location and format. ``docs/data-sources.md`` describes each option."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str | None = None
    gravity: Literal["GR", "GREP"] | None = None
    leave_out_eos: tuple[str, ...] = ()
    keep_ms: Span = (-50.0, 50.0)
    reverse_sign: bool = False

    @abstractmethod
    def read(self) -> Catalogue:
        """Read the catalogue."""

    def get_exclusion_reasons(self, table: pd.DataFrame, path: File) -> pd.Series:
        """Return the reason for excluding each waveform, or an empty string."""
        names = table.get("eos", pd.Series("", index=table.index))
        keys = names.map(normalise_eos_name)
        for name in self.leave_out_eos:
            if not (keys == normalise_eos_name(name)).any():
                raise InputError(
                    f"leave_out_eos names {name!r}, but {path} has only "
                    f"{format_names(sorted(set(names)), 30)}."
                )
        reasons = table.get("reason", pd.Series("", index=table.index))
        is_excluded = keys.isin([normalise_eos_name(name) for name in self.leave_out_eos])
        return reasons.mask(is_excluded, "its EOS is in leave_out_eos")

    def read_records(
        self,
        table: pd.DataFrame,
        path: File,
        read_record: Callable[[int], Record],
        rows: Iterable[int],
    ) -> list[Record]:
        """Read the `rows` that are not excluded. Read errors are stored in ``table['reason']``."""
        table["reason"] = self.get_exclusion_reasons(table, path)
        records, sample_count = [EMPTY_RECORD] * len(table), 0
        for row in rows:
            try:
                records[row] = EMPTY_RECORD if table["reason"][row] else read_record(row)
            except InputError as error:
                table.loc[row, "reason"] = UNREADABLE_PREFIX + str(error).rstrip(".")
            sample_count += len(records[row].time_ms)
            check_size(path, sample_count=sample_count)
        return records

    def build_catalogue(
        self, table: pd.DataFrame, records: Sequence[Record], path: File
    ) -> Catalogue:
        """Return the catalogue, with `gravity`, `reverse_sign` and `name` applied."""
        if self.gravity:
            if "gravity" in table and (table["gravity"] != self.gravity).any():
                raise InputError(
                    f"{path}: gravity={self.gravity!r} conflicts with its gravity column."
                )
            table = table.assign(gravity=self.gravity)
        if self.reverse_sign:
            records = [Record(time_ms, -strain_cm) for time_ms, strain_cm in records]
        name = (path.resolve() if isinstance(path, Path) else path).name
        return Catalogue.build(table, records, Source(self.name or name))


class SingleFileLayout(Layout):
    """A layout in a single file, which is downloaded from `doi` if it is missing."""

    filepath: PathOrUrl
    doi: str | None = None

    def fetch_file(self) -> Location:
        """Return the file's location, after downloading it if it is missing and has a `doi`."""
        if self.doi:
            fetch_doi_file(
                self.doi, require_local_path(self.filepath, "The filepath of an entry with a doi")
            )
        return self.locate(self.filepath)


class TextLayout(Layout, Units):
    """A layout in text files, with configurable column names and units."""

    columns: dict[Role, str] = Field(default_factory=dict)
    eos_names: dict[str, str] = Field(default_factory=dict)
    bounce_at_zero: bool

    def get_keep_mask(self, time_ms: np.ndarray) -> np.ndarray:
        """Return the mask of `time_ms` within `keep_ms`. It is all true unless `bounce_at_zero`."""
        start_ms, end_ms = self.keep_ms if self.bounce_at_zero else (-np.inf, np.inf)
        return (start_ms <= time_ms) & (time_ms <= end_ms)

    def assign_bounce_times(self, table: pd.DataFrame) -> pd.DataFrame:
        """Set ``bounce_ms``, and exclude the runs whose ``bounce_time`` is blank or negative."""
        table = table.assign(bounce_ms=0.0 if self.bounce_at_zero else np.nan)
        if "bounce_time" in table:
            time_ms = table.pop("bounce_time") * self.ms_per_unit
            table["reason"] = np.where(time_ms >= 0, table.get("reason", ""), NO_BOUNCE)
            table["bounce_ms"] = table["bounce_ms"].fillna(time_ms).where(time_ms >= 0)
        return table

    def build_catalogue(
        self, table: pd.DataFrame, records: Sequence[Record], path: File
    ) -> Catalogue:
        """Also mark each waveform with too few samples in `keep_ms` as unreadable."""
        catalogue = super().build_catalogue(table, records, path)
        table, span = catalogue.table.copy(), f"keep_ms, {list(self.keep_ms)}"
        sample_counts = np.array([len(record.time_ms) for record in records])
        causes = [
            f"no sample lies in {span}. Either the file is cut off, or its clock does not start at "
            "bounce: set bounce_at_zero to false",
            f"only one sample lies in {span}. Are times in ms being read as s? Check time_unit",
        ]
        for count, cause in enumerate(causes if self.time_unit == "s" else causes[:1]):
            rows = table[(sample_counts == count) & (table["reason"] == "")]
            for row in rows.itertuples():
                table.loc[row.Index, "reason"] = (
                    f"{UNREADABLE_PREFIX}{row.file}, waveform {row.id}: {cause}"
                )
        return replace(catalogue, table=table)
