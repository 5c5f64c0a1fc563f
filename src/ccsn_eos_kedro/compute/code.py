"""Hashes of source code: this package's, and that of the user's modules.

Code is identified by its files on disk, which are located without importing them. The large
libraries are identified by their versions instead.
"""

import dis
import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
import psutil

from ccsn_eos_kedro.compute.annotations import stringify_annotations
from ccsn_eos_kedro.io.hashing import compute_digest

#: The two scopes of this package's hash: all files, and those outside the presentation modules.
PACKAGE, LIBRARY = "ccsn_eos_kedro", "ccsn_eos_kedro's library"
_PRESENTATION_MODULE = re.compile(
    r"ccsn_eos_kedro.(reporting|study|datasets|pipelines|experiments.formatting)(?!.*parameters)"
)
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_SOURCE_SUFFIXES = (".py", ".json", ".css", ".js", ".jinja", ".md", ".mplstyle", ".bib", ".yaml")
_NON_USER_MODULES = {
    *(PACKAGE, "__main__", "test", *sys.stdlib_module_names),
    *("numpy", "scipy", "sklearn", "xgboost", "tensorflow", "keras"),
    *("cloudpickle", "joblib", "matplotlib", "pandas", "pydantic"),
}
_DOTTED_PATH = re.compile(r"[A-Za-z_]\w*([.:][A-Za-z_]\w*)+")
_DATA_TYPES = (np.ndarray, pd.DataFrame, pd.Series, pd.Index)


class _Pickler(cloudpickle.Pickler):
    """cloudpickle's pickler, extended to functions whose annotations cannot be evaluated."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, FunctionType):
            stringify_annotations(value)
        return super().reducer_override(value)


def serialise(value: object) -> bytes:
    """Pickle `value`, including the code of classes and functions that cannot be imported."""
    buffer = BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


class ModuleCollector(_Pickler):
    """Collects the code that a value contains or names by a dotted path, by pickling the value.

    Attributes
    ----------
    modules
        The names of the modules that define this code.
    dynamic_definitions
        The classes and functions that cannot be imported from a file, such as a notebook's.
    """

    def __init__(self, value: object) -> None:
        super().__init__(BytesIO())
        self.modules: set[str] = set()
        self.dynamic_definitions: list[object] = []
        self.dump(value)

    def persistent_id(self, value: Any) -> str | None:
        """Record the module that `value` refers to, and skip the content of arrays and tables."""
        if isinstance(value, str):
            if _DOTTED_PATH.fullmatch(value):
                self.modules.add(value.replace(":", "."))
        elif isinstance(value, (type, FunctionType)):
            self.modules.add(value.__module__ or "__main__")
            if self.reducer_override(value) is not NotImplemented:
                self.dynamic_definitions.append(value)
        elif isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, CodeType):
            self.modules.update(_find_imports(value))
        elif isinstance(value, _DATA_TYPES):
            return ""
        return None


def select_package_scope(modules: Iterable[str]) -> str:
    """Return `PACKAGE` if `modules` include a presentation module, and `LIBRARY` otherwise.

    The library never imports a presentation module, so no other code is reachable from it.
    """
    return PACKAGE if any(map(_PRESENTATION_MODULE.match, modules)) else LIBRARY


def hash_user_modules(modules: Iterable[str]) -> dict[str, str]:
    """Hash the user's modules among `modules` and their imports, by top-level name."""
    hashes: dict[str, str] = {}
    pending = list(modules)
    while pending:
        name = pending.pop().partition(".")[0]
        if name in _NON_USER_MODULES or name in hashes or not (paths := _list_source_files(name)):
            continue
        hashes[name] = hash_source_files(name)
        for path in paths:
            if "-packages" not in path:  # An installed package's dependencies are not followed.
                with suppress(SyntaxError, ValueError):  # Importing the module reports these.
                    pending += _find_imports(compile(Path(path).read_bytes(), path, "exec"))
    return hashes


def hash_source_files(name: str) -> str:
    """Hash the current files of `PACKAGE`, `LIBRARY` or the top-level module `name`."""
    paths = _list_source_files(name)
    return compute_digest([hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in paths])


def hash_running_package(library_versions: Mapping[str, str]) -> str:
    """Hash `get_library_versions` and the package, both as it was imported and as it is on disk."""
    return compute_digest(library_versions, _imported_hashes[PACKAGE], hash_source_files(PACKAGE))


def find_mismatched_code(expected_hashes: Mapping[str, str]) -> list[str]:
    """Return the names whose code in this process differs, or may, from `expected_hashes`."""
    for name in expected_hashes.keys() - _imported_hashes.keys():
        modified_at = max(map(os.path.getmtime, _list_source_files(name)), default=0)
        edited_since_import = name in sys.modules and modified_at > psutil.Process().create_time()
        _imported_hashes[name] = "" if edited_since_import else hash_source_files(name)
    return [name for name in expected_hashes if _imported_hashes[name] != expected_hashes[name]]


def _list_source_files(name: str) -> list[str]:
    if name in (PACKAGE, LIBRARY):
        start = len(str(_PACKAGE_DIRECTORY.parent)) + 1
        return [
            path
            for path in _walk_files(str(_PACKAGE_DIRECTORY), _SOURCE_SUFFIXES)
            if name == PACKAGE or not _PRESENTATION_MODULE.match(path, start)
        ]
    with suppress(ImportError, ValueError):
        if spec := find_spec(name):
            directories = spec.submodule_search_locations or ()
            paths = [path for directory in directories for path in _walk_files(directory, (".py",))]
            return paths or ([str(spec.origin)] if spec.has_location else [])
    return []


def _walk_files(root: str, suffixes: tuple[str, ...]) -> list[str]:
    """List the files below `root`, except hidden ones such as an editor's lock files."""
    paths = (f"{parent}{os.sep}{name}" for parent, _, names in os.walk(root) for name in names)
    visible_paths = (path for path in paths if f"{os.sep}." not in path.removeprefix(root))
    return sorted(path for path in visible_paths if path.endswith(suffixes))


def _find_imports(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _find_imports(instruction.argval)


#: The hash of each scope and user module when this process first used it.
_imported_hashes = {name: hash_source_files(name) for name in (PACKAGE, LIBRARY)}
