"""A directory or archive of text files, labelled by an index table or by the file names."""

import logging
import posixpath
import re
from collections.abc import Iterable, Mapping

import pandas as pd

from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.io.paths import (
    NON_DATA_NAME,
    File,
    Location,
    PathOrUrl,
    is_url,
    translate_io_errors,
)
from ccsn_eos_kedro.readers.archives import list_files, strip_archive_suffix
from ccsn_eos_kedro.readers.cells import Columns
from ccsn_eos_kedro.readers.columns import (
    Role,
    check_no_undeclared_gravity,
    find_roles,
    list_header_names,
    parse_metadata,
    require_roles,
    warn_overridden_columns,
)
from ccsn_eos_kedro.readers.layout import TextLayout
from ccsn_eos_kedro.readers.limits import check_size
from ccsn_eos_kedro.readers.samples import WaveformColumns
from ccsn_eos_kedro.readers.text import TextTable
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Record

logger = logging.getLogger(__name__)


class WaveformDirectory(TextLayout, WaveformColumns):
    """A catalogue with one file of time and strain for each waveform.

    The rows of the table `index`, which is relative to `path`, name the files to read, with or
    without their extensions. Without an index, the files that match `pattern` are read, or all
    files if there is no pattern. The named groups of `pattern` become columns, and `eos` labels
    every file. `where_to_get` is appended to the error for a missing `path`. Only h+ is retained.
    """

    path: PathOrUrl
    index: PathOrUrl | None = None
    pattern: re.Pattern[str] | None = None
    eos: str | None = None
    where_to_get: str = ""
    bounce_at_zero: bool = False

    def read(self) -> Catalogue:
        """Read the labels, and the file of each waveform that is not excluded."""
        path = self._resolve_path()
        with list_files(path) as files:
            table, candidates = (
                self._read_index(path, files) if self.index else self._parse_file_names(path, files)
            )
            if not self.gravity:
                check_no_undeclared_gravity(table, path)
            if self.eos and "eos" in table:
                raise InputError(
                    f"{path}: eos={self.eos!r} conflicts with the EOS labels from index or pattern."
                )
            table = self.assign_bounce_times(table.assign(eos=self.eos) if self.eos else table)
            # A compressed archive is much faster to read in storage order.
            storage_order = {name: position for position, name in enumerate(files)}
            rows = sorted(
                table.index,
                key=lambda row: storage_order[candidates[row][0]] if candidates[row] else 0,
            )
            records = self.read_records(
                table,
                path,
                lambda row: self._read_record(path, table["id"][row], candidates[row], files),
                rows,
            )
        self._warn_unread_files(files, {name for names in candidates for name in names})
        table["file"] = [posixpath.basename(names[0]) if names else "" for names in candidates]
        return self.build_catalogue(table, records, path)

    def _resolve_path(self) -> Location:
        """Return `path`, or the directory that it was extracted to if it is a missing archive."""
        path = self.locate(self.path)
        with translate_io_errors(path):
            if path.exists():
                return path
            if (extracted := path.with_name(strip_archive_suffix(path.name))).exists():
                return extracted
        raise InputError(f"{path} does not exist. {self.where_to_get}".strip())

    def _read_index(
        self, path: Location, files: dict[str, File]
    ) -> tuple[pd.DataFrame, list[list[str]]]:
        """Return the index's metadata, and the candidate file names for each row."""
        index = TextTable(self._locate_index(path, files), list_header_names(self.columns))
        table = self._parse_labels(index, index.to_pandas(), self.columns)
        names_by_id: dict[str, list[str]] = {}
        for name in files:
            for key in {spelling.casefold() for spelling in _list_spellings(name)}:
                names_by_id.setdefault(key, []).append(name)
        candidates = []
        for indexed_name in map(posixpath.normpath, table["id"]):
            matches = names_by_id.get(indexed_name.casefold(), [])
            if not matches and path.is_dir() and (path / indexed_name).is_file():  # Outside path.
                files[indexed_name] = path / indexed_name
            exact_matches = [name for name in matches if indexed_name in _list_spellings(name)]
            candidates.append([indexed_name] if indexed_name in files else exact_matches or matches)
        if self.pattern:
            groups = [self._match_pattern(matches[0]) if matches else {} for matches in candidates]
            labels = self._parse_groups(path, pd.DataFrame(groups).assign(id=table["id"]), {})
            warn_overridden_columns(labels, table, f"pattern={self.pattern.pattern!r}", self.index)
            table = table.join(labels[labels.columns.difference(table.columns, sort=False)])
        return table, candidates

    def _locate_index(self, path: Location, files: Mapping[str, File]) -> File:
        index = str(self.index)
        if index in files:
            return files[index]
        if is_url(index):
            return self.locate(index)
        return (path if path.is_dir() else path.parent) / index

    def _parse_file_names(
        self, path: Location, files: Mapping[str, File]
    ) -> tuple[pd.DataFrame, list[list[str]]]:
        """Return the metadata and the file name of each waveform, from the file names alone."""
        names = [
            name for name in sorted(files) if not NON_DATA_NAME.match(posixpath.basename(name))
        ]
        groups = {
            name: captures for name in names if (captures := self._match_pattern(name)) is not None
        }
        if not groups:
            cause = f"no file that matches the pattern. It has {format_names(files, 6)}"
            raise InputError(f"{path} has {cause if names else 'no waveform files'}.")
        ids = pd.Series([_list_spellings(name)[0] for name in groups])
        ids = ids.mask(ids.duplicated(keep=False), pd.Series(list(groups)))
        cells = pd.DataFrame(list(groups.values()))
        table = self._parse_groups(
            path, cells if "id" in cells else cells.assign(id=ids), self.columns
        )
        return table, [[name] for name in groups]

    def _match_pattern(self, name: str) -> dict[str, str] | None:
        """Return the groups of `pattern` in the base name or path, with or without extension."""
        if not self.pattern:
            return {}
        spellings = [*_list_spellings(posixpath.basename(name)), *_list_spellings(name)]
        match = next(filter(None, map(self.pattern.fullmatch, spellings)), None)
        return match.groupdict("") if match else None

    def _parse_groups(
        self, path: Location, cells: pd.DataFrame, configured_names: Mapping[Role, str]
    ) -> pd.DataFrame:
        return self._parse_labels(
            Columns(path, dict(enumerate(cells))), cells.fillna(""), configured_names
        )

    def _parse_labels(
        self, source: Columns, cells: pd.DataFrame, configured_names: Mapping[Role, str]
    ) -> pd.DataFrame:
        check_size(source.path, waveform_count=len(cells))
        roles = find_roles(source, configured_names)
        require_roles(source, ["id", *configured_names], roles, configured_names)
        return parse_metadata(source, cells, roles, self.eos_names)

    def _read_record(
        self, path: Location, waveform_id: str, candidates: list[str], files: Mapping[str, File]
    ) -> Record:
        if len(candidates) != 1:
            cause = f"it could be {format_names(candidates)}" if candidates else "there is none"
            raise InputError(
                f"{self.index}, waveform {waveform_id}: expected one such file in {path}, "
                f"but {cause}"
            )
        time_ms, strain_cm = self.read_samples(files[candidates[0]])
        keep_mask = self.get_keep_mask(time_ms)
        return Record(time_ms[keep_mask], strain_cm[0, keep_mask])

    def _warn_unread_files(self, files: Iterable[str], read_names: set[str]) -> None:
        extensions = {posixpath.splitext(name)[1] for name in read_names} - {""}
        similar_names = {name for name in files if posixpath.splitext(name)[1] in extensions}
        if names := sorted(similar_names - read_names - {self.index}):
            cause = f"have no row in {self.index}" if self.index else "are excluded by name"
            logger.warning("Skipping files that %s: %s.", cause, format_names(names, 6))


def _list_spellings(name: str) -> list[str]:
    """Return `name` without its extension, without only ``.gz``, and unchanged."""
    uncompressed_name = name.removesuffix(".gz")
    return [posixpath.splitext(uncompressed_name)[0], uncompressed_name, name]
