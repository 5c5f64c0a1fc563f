"""Atomic writes to local and remote files, which never truncate or lose existing content."""

import logging
import os
import re
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any
from uuid import uuid4
from zlib import crc32

import psutil
from upath.implementations.cloud import CloudPath

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.paths import Location, translate_io_errors

logger = logging.getLogger(__name__)

#: The name of the directory that receives outdated and replaced files.
ARCHIVE_DIRECTORY = "_earlier"

_HOST_ID = crc32(socket.gethostname().encode())
_PARTIAL_NAME = re.compile(r"\.(?P<host_id>\d+)-(?P<pid>\d+)-\w+\.partial")
#: Another machine's processes cannot be listed, so its partial files expire after this time.
_REMOTE_WRITE_TIMEOUT_S = 3600


def read_file(path: Location) -> bytes | None:
    """Return the content of `path`, or None if it does not exist."""
    with translate_io_errors(path), suppress(FileNotFoundError):
        return path.read_bytes()
    return None


def write_file(path: Location, content: bytes) -> None:
    """Create or overwrite `path` atomically."""
    with write_transaction({path: content}):
        pass


@contextmanager
def write_transaction(files: Mapping[Location, bytes]) -> Iterator[None]:
    """Write `files` to hidden partial files on entry, and rename them if the block succeeds.

    A full disk therefore raises before the block has changed anything.
    """
    writer_id = f"{_HOST_ID}-{os.getpid()}"
    partial_paths = {path: path.with_name(f".{writer_id}-{uuid4().hex}.partial") for path in files}
    try:
        for path, content in files.items():
            with prepare_write(path):
                partial_paths[path].write_bytes(content)
        yield
        for path in files:
            move_file(partial_paths[path], path)
            del partial_paths[path]
    finally:
        with suppress(Exception):  # If the store is unreachable, the next run removes them.
            for partial_path in partial_paths.values():
                partial_path.unlink(missing_ok=True)


def remove_partial_files(directory: Location, subdirectory_pattern: str = "") -> None:
    """Delete the partial files that killed processes left, and keep those of running writers.

    `subdirectory_pattern` is a glob prefix such as ``*/``. This process must not be writing there.
    """
    with translate_io_errors(directory):
        paths: list[Any] = list(directory.glob(f"{subdirectory_pattern}.*.partial"))
        for path in paths:
            with suppress(FileNotFoundError):  # Its writer has just renamed it.
                if path.is_file() and not _has_running_writer(path):
                    path.unlink()


def _has_running_writer(partial_path: Location) -> bool:
    if not (writer := _PARTIAL_NAME.fullmatch(partial_path.name)):
        return False
    if int(writer["host_id"]) != _HOST_ID:
        return time.time() - partial_path.stat().st_mtime < _REMOTE_WRITE_TIMEOUT_S
    return int(writer["pid"]) != os.getpid() and psutil.pid_exists(int(writer["pid"]))


def move_file(path: Location, target: Location) -> None:
    """Move `path` to `target` within one file system, overwriting `target`."""
    with prepare_write(target):
        (path.replace if isinstance(path, Path) else path.rename)(target)  # type: ignore[arg-type]


def replace_file(path: Location, content: bytes) -> None:
    """Write `path`, and archive any different content that it had in ``_earlier/`` beside it."""
    old_content = read_file(path)
    remove_partial_files(path.parent)
    if old_content == content:
        return
    if old_content is not None:
        archive_directory = choose_archive_directory(path.parent, path.stem)
        write_file(archive_directory / path.name, old_content)
        logger.info("%s is replaced. The earlier one is in %s", path.name, archive_directory)
    write_file(path, content)


def choose_archive_directory(parent: Location, name: str) -> Location:
    """Return the path ``<parent>/_earlier/<name>_<time>``, with a suffix if that exists."""
    stem = f"{name}_{datetime.now():%Y-%m-%d_%H%M%S}"
    names = (f"{stem}_{number}" if number else stem for number in count())
    candidates = (parent / ARCHIVE_DIRECTORY / name for name in names)
    with translate_io_errors(parent):
        return next(directory for directory in candidates if not directory.exists())


@contextmanager
def prepare_write(path: Location) -> Iterator[None]:
    """Create the parent of `path`, and translate I/O errors in the block into `InputError`."""
    try:
        with translate_io_errors(path):
            if not isinstance(path, CloudPath):  # There, mkdir would create a missing bucket.
                path.parent.mkdir(parents=True, exist_ok=True)
            yield
    except InputError as error:
        cause = getattr(error.__cause__, "strerror", None) or error.__cause__
        raise InputError(f"{path} cannot be written: {cause}.") from error
