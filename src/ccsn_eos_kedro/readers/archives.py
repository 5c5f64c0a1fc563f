"""Listing of the files in a directory, or in a tar or zip archive without extracting it."""

import posixpath
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Self

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.paths import File, Location, open_binary, translate_io_errors
from ccsn_eos_kedro.readers import limits
from ccsn_eos_kedro.readers.blocks import DECOMPRESSION_ERRORS

_ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar", ".zip")


@dataclass(frozen=True)
class ArchiveMember:
    """A file inside an archive."""

    archive: Location
    inner_path: str
    st_size: int
    opener: Callable[[], Any]

    @property
    def name(self) -> str:
        """The base name of the file."""
        return posixpath.basename(self.inner_path)

    def open(self, mode: str) -> IO[bytes]:
        """Open the member for binary reading. `mode` is ignored."""
        try:
            return self.opener()
        except (RuntimeError, zipfile.BadZipFile) as error:  # For example, it is encrypted.
            raise InputError(f"{self} cannot be read: {error}.") from error

    def stat(self) -> Self:
        """Return an object with ``st_size``, as `Path.stat` does."""
        return self

    def __str__(self) -> str:
        return f"{self.archive}/{self.inner_path}"


def strip_archive_suffix(name: str) -> str:
    """Return `name` without its archive suffix, if it has one."""
    return next(
        (name[: -len(suffix)] for suffix in _ARCHIVE_SUFFIXES if name.lower().endswith(suffix)),
        name,
    )


@contextmanager
def list_files(path: Location) -> Iterator[dict[str, File]]:
    """Yield the files by their path relative to `path`, in storage order.

    Hidden files are omitted, and so is an archive's common root directory. If `path` is neither a
    directory nor an archive, it is the only entry.
    """
    with translate_io_errors(path), ExitStack() as stack:
        files: dict[str, File]
        if path.is_dir():
            descendants = sorted(file for file in path.rglob("*") if file.is_file())
            files = {"/".join(file.parts[len(path.parts) :]): file for file in descendants}
        elif strip_archive_suffix(path.name) == path.name:
            files = {path.name: path}
        else:
            files = _list_members(path, stack)
        yield {name: file for name, file in files.items() if not _is_hidden(name)}


def _list_members(path: Location, stack: ExitStack) -> dict[str, File]:
    members, total_bytes = {}, 0
    try:
        for count, (name, size, opener) in enumerate(_iter_entries(path, stack), 1):
            total_bytes += size
            if total_bytes > limits.MAX_STREAMED_BYTES or count > limits.MAX_ARCHIVE_ENTRIES:
                raise InputError(
                    f"{path} unpacks to more than the limit of {limits.MAX_STREAMED_BYTES / 1e9:g} "
                    f"GB or {limits.MAX_ARCHIVE_ENTRIES:,} files."
                )
            name = posixpath.normpath(name).lstrip("/")
            if opener and not _is_hidden(name):
                if name in members:
                    raise InputError(f"{path} holds more than one file named {name!r}.")
                members[name] = ArchiveMember(path, name, size, opener)
    except (tarfile.TarError, *DECOMPRESSION_ERRORS) as error:
        raise InputError(f"{path} is truncated, corrupt or not an archive.") from error
    root = posixpath.commonpath([posixpath.dirname(name) for name in members] or [""])
    return {name.removeprefix(root).lstrip("/"): member for name, member in members.items()}


def _iter_entries(path: Location, stack: ExitStack) -> Iterator[tuple[str, int, Callable | None]]:
    """Yield each entry's name, its size in bytes, and its opener, or None if it is not a file."""
    stream = stack.enter_context(open_binary(path))
    if path.name.lower().endswith(".zip"):
        zip_file = stack.enter_context(zipfile.ZipFile(stream))
        for info in zip_file.infolist():
            yield (
                info.filename,
                info.file_size,
                None if info.is_dir() else partial(zip_file.open, info),
            )
    else:
        tar_file = stack.enter_context(tarfile.open(fileobj=stream))  # noqa: SIM115
        for entry in tar_file:
            is_file = entry.isfile() or entry.islnk()
            yield entry.name, entry.size, partial(tar_file.extractfile, entry) if is_file else None
        # tarfile stops silently at truncation or corruption. A valid archive ends in zero blocks.
        if tar_file.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError
        tar_file.fileobj.read(2**20)  # gzip verifies its checksum at the end of the stream.


def _is_hidden(name: str) -> bool:
    return any(component.startswith((".", "__MACOSX")) for component in name.split("/"))
