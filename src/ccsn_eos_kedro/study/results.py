"""A study's results directory, which stays consistent and never loses a file."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from posixpath import basename

from ccsn_eos_kedro.io.atomic import (
    ARCHIVE_DIRECTORY,
    choose_archive_directory,
    move_file,
    read_file,
    remove_partial_files,
    write_file,
    write_transaction,
)
from ccsn_eos_kedro.io.paths import Location, translate_io_errors
from ccsn_eos_kedro.reporting.methods import render_methods_files
from ccsn_eos_kedro.reporting.pages import link_pages, replace_page_links
from ccsn_eos_kedro.reporting.style import FORMATS
from ccsn_eos_kedro.study.lineage import CODE, Lineage
from ccsn_eos_kedro.study.manifest import Manifest, read_manifest

logger = logging.getLogger(__name__)

_MANIFEST_NAME = "study.json"
_MAX_LOGGED_CHANGES = 5

type Files = dict[Location, bytes]


@dataclass(frozen=True)
class Results:
    """A `directory` whose ``study.json`` lists each published file with its lineage.

    With `has_methods`, it also gets a draft of the methods behind those files.
    """

    directory: Location
    has_methods: bool = True

    @property
    def manifest_path(self) -> Location:
        """The path of ``study.json``."""
        return self.directory / _MANIFEST_NAME

    def remove_partial_files(self, stems: Iterable[Location]) -> None:
        """Delete what a killed `publish` left. `stems` are the paths of the catalog's artifacts."""
        for directory in {self.directory, *(stem.parent for stem in stems)}:
            remove_partial_files(directory)
        remove_partial_files(self.directory.parent / ARCHIVE_DIRECTORY, "*/")

    def publish(
        self, outputs: Mapping[str, Files], lineage: Lineage, stems: Mapping[str, Location]
    ) -> None:
        """Write a run's files, after archiving those that it outdates or replaces.

        The steps are ordered so that an interruption at any point leaves no contradictory files.

        Parameters
        ----------
        outputs
            The files of each reporting dataset that the run has saved.
        lineage
            The run's lineage.
        stems
            The path, without a suffix, of every reporting dataset in the catalog.
        """
        old_manifest = read_manifest(self.manifest_path)
        if not old_manifest.files:
            old_manifest = self._build_fallback_manifest(stems)
        outdated = old_manifest.find_outdated(lineage.versions)
        outdated_paths = self._find_files(old_manifest, outdated, stems)
        new_files = {path: content for files in outputs.values() for path, content in files.items()}
        old_files = {path: read_file(path) for path in new_files.keys() - outdated_paths}
        to_write = {
            path: content
            for path, content in new_files.items()
            if _strip_page_links(path, old_files.get(path)) != content
        }
        to_archive = outdated_paths | {path for path in to_write if old_files.get(path) is not None}
        to_archive |= self._find_files(old_manifest, outputs, stems) - new_files.keys()

        listing = {name: old_manifest.files[name] for name in old_manifest.files.keys() - outdated}
        listing |= {name: list(map(self._format_path, files)) for name, files in outputs.items()}
        manifest = replace(old_manifest.merge(lineage).select(listing), files=listing)
        for path, content in self._render_methods(manifest, new_files).items():
            if (old_content := read_file(path)) != content:
                to_write[path] = content
                # An unedited draft is overwritten if no result is archived, since it only grows.
                if old_content is not None and (
                    to_archive or old_content != self._render_methods(old_manifest, {}).get(path)
                ):
                    to_archive.add(path)
        if (manifest_json := manifest.to_json()) != read_file(self.manifest_path):
            to_write = {self.manifest_path: manifest_json} | to_write
        published = self._find_files(old_manifest, old_manifest.files, stems) | new_files.keys()
        remaining = published - to_archive | to_write.keys()
        with write_transaction(to_write | _update_page_links(remaining, to_write)):
            changes = old_manifest.describe_changes(outdated, lineage.versions) if outdated else []
            archived_paths = self._archive_files(to_archive, changes)
        for path, html in _update_page_links(archived_paths, {}).items():
            write_file(path, html)

    def _render_methods(self, manifest: Manifest, new_files: Files) -> Files:
        """Return ``methods.tex`` and ``references.bib`` for the datasets of `manifest`."""
        if not self.has_methods:
            return {}
        path = self.directory / "catalogue.csv"
        is_listed = any(path.name in names for names in manifest.files.values())
        catalogue_csv = (new_files.get(path) or read_file(path)) if is_listed else None
        files = render_methods_files(
            manifest.get_parameters(manifest.files), manifest.files, catalogue_csv
        )
        return {self.directory / name: content for name, content in files.items()}

    def _build_fallback_manifest(self, stems: Mapping[str, Location]) -> Manifest:
        """List every file that is named like a result as outdated, so that it gets archived."""
        names = {stem.name for stem in stems.values() if stem.parent == self.directory}
        # A gallery's files have a number after the stem.
        pattern = re.compile(rf"({'|'.join(map(re.escape, names))})(\.|_\d)")
        with translate_io_errors(self.directory):
            file_names = [
                path.name
                for path in (self.directory.iterdir() if self.directory.exists() else ())
                if pattern.match(path.name) and _has_result_format(path)
            ]
        versions = {CODE: "", _MANIFEST_NAME: ""}
        return Manifest(versions, {_MANIFEST_NAME: [CODE]}, {_MANIFEST_NAME: file_names})

    def _format_path(self, path: Location) -> str:
        return path.name if path.parent == self.directory else path.as_posix()

    def _find_files(
        self, manifest: Manifest, datasets: Iterable[str], stems: Mapping[str, Location]
    ) -> set[Location]:
        """Return the existing files of `datasets`, in directories that the catalog still names."""
        with translate_io_errors(self.directory):
            return {
                path
                for dataset in datasets
                for directory in {self.directory, stems.get(dataset, self.manifest_path).parent}
                for name in manifest.files.get(dataset, ())
                if self._format_path(path := directory / basename(name)) == name and path.exists()
            }

    def _archive_files(self, paths: set[Location], changes: list[str]) -> list[Location]:
        """Move `paths` to ``_earlier/`` with a copy of the manifest, and log the `changes`."""
        archives = {
            directory: choose_archive_directory(
                directory.parent if directory == self.directory else directory, self.directory.name
            )
            for directory in {path.parent for path in paths}
        }
        if self.directory in archives and (manifest_json := read_file(self.manifest_path)):
            write_file(archives[self.directory] / _MANIFEST_NAME, manifest_json)
        targets = {path: archives[path.parent] / path.name for path in paths}
        for path, target in targets.items():
            move_file(path, target)
        if targets:
            logged = changes[:_MAX_LOGGED_CHANGES] + ["..."] * (len(changes) > _MAX_LOGGED_CHANGES)
            logger.info(
                "Moved %s, outdated or replaced, to %s%s",
                "1 file" if len(paths) == 1 else f"{len(paths)} files",
                " and ".join(map(str, archives.values())),
                f". Changed: {'; '.join(logged)}" if changes else "",
            )
        return list(targets.values())


def _has_result_format(path: Location) -> bool:
    if path.suffix == ".txt":
        return b"Left out because" in path.read_bytes()
    return path.suffix[1:] in ("csv", "tex", "bib", "html", *FORMATS)


def _strip_page_links(path: Location, content: bytes | None) -> bytes | None:
    return replace_page_links(content, {}) if content and path.suffix == ".html" else content


def _update_page_links(paths: Iterable[Location], new_files: Files) -> Files:
    """Link each page to the others in its directory, and return the pages that change."""
    pages_by_directory: dict[Location, dict[str, bytes]] = {}
    for path in paths:
        if path.suffix == ".html" and (html := new_files.get(path) or read_file(path)):
            pages_by_directory.setdefault(path.parent, {})[path.name] = html
    return {
        directory / name: html
        for directory, pages in pages_by_directory.items()
        for name, html in link_pages(pages).items()
        if html != pages[name]
    }
