"""Files named by a local path or by an fsspec URL, such as ``s3://bucket/runs.csv``."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from glob import has_magic
from pathlib import Path
from typing import IO, Annotated, Any, Protocol

from pydantic import BeforeValidator, Field
from upath import UPath

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.options import Options

#: A local or remote file or directory. Both types have the methods of `pathlib.Path`.
Location = Path | UPath
#: An option that holds a path or a URL. It is a string, because `Path` collapses a URL's ``//``.
PathOrUrl = Annotated[
    str, BeforeValidator(lambda path: str(path) if isinstance(path, Location) else path)
]
#: The names of hidden files, and of the notes and scripts that come with a set of waveforms.
NON_DATA_NAME = re.compile(
    r"\.|readme|licen[cs]e|(sources?|notes?|citation|authors|changelog|copying)(\.\w+)?$"
    r"|.*\.(md|rst|pdf|html?|tex|bib|cff|png|jpe?g|py|ipynb|sh|ini|db)$",
    re.IGNORECASE,
)
#: Remote storage clients raise their own exception types, for missing credentials or a timeout.
_CLIENT_PACKAGES = (
    "aiobotocore",
    "aiohttp",
    "azure",
    "botocore",
    "fsspec",
    "gcsfs",
    "google",
    "paramiko",
)


class File(Protocol):
    """The part of `Location` that readers use. An archive member implements it too."""

    @property
    def name(self) -> str: ...  # noqa: D102

    def open(self, mode: Any, /) -> Any: ...  # noqa: D102

    def stat(self) -> Any: ...  # noqa: D102


class StorageOptions(Options):
    """Options that name files. `credentials` are passed to fsspec, as in Kedro's datasets."""

    credentials: dict[str, Any] | None = Field(None, repr=False)

    def locate(self, path: str) -> Location:
        """Return the location of `path`, with these options' `credentials`."""
        return locate(path, self.credentials)


def is_url(path: File | str) -> bool:
    """Return whether `path` starts with a protocol.

    >>> is_url("s3://bucket/runs.csv"), is_url("C:/runs.csv")
    (True, False)
    """
    return re.match(r"[A-Za-z][\w+.-]+(://|::)", str(path)) is not None


def locate(path: Location | str, credentials: Mapping[str, Any] | None = None) -> Location:
    """Return a `Path` for a local path, and a `UPath` that holds the credentials for a URL."""
    if not isinstance(path, str):
        return path
    if not is_url(path):
        return Path(path)
    try:
        url = UPath(path, **(credentials or {}))
        url.fs  # noqa: B018  (Creating the file system detects a missing package or an invalid key.)
    except (ImportError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be opened: {str(error).rstrip('.')}.") from error
    return url


def expand_glob(path: Location) -> list[Location]:
    """Return the data files that match `path`'s name, or ``[path]`` if it is not a pattern."""
    with translate_io_errors(path):
        if not has_magic(path.name) or path.is_file():
            return [path]
        matches: list[Any] = [file for file in path.parent.glob(path.name) if file.is_file()]
    if not (matches := [file for file in matches if not NON_DATA_NAME.match(file.name)]):
        raise InputError(f"No file matches {path}.")
    return sorted(matches, key=str)


def require_local_path(path: Location | str, setting_name: str) -> Path:
    """Return `path` as a `Path`, or raise an `InputError` naming `setting_name` if it is a URL."""
    if is_url(path):
        raise InputError(f"{setting_name} must be a local path, but is the URL {path}.")
    return Path(str(path))


@contextmanager
def translate_io_errors(path: File | str) -> Iterator[None]:
    """Convert a failure to list, open or read `path` into an `InputError` that names it."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist.") from error
    except Exception as error:
        is_client_error = is_url(path) and type(error).__module__.split(".")[0] in _CLIENT_PACKAGES
        if not (is_client_error or isinstance(error, OSError)):
            raise
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(f"{path} cannot be read: {cause}.") from error


@contextmanager
def open_binary(path: File) -> Iterator[IO[bytes]]:
    """Open `path` as a seekable binary stream, as h5py needs, in `translate_io_errors`."""
    with translate_io_errors(path), path.open("rb") as file:
        yield file
