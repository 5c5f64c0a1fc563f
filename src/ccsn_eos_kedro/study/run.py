"""One run of a study: its lock, its lineage, and the earlier datasets that it may reuse."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn
from uuid import uuid4

from filelock import FileLock, Timeout
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ccsn_eos_kedro.compute import code
from ccsn_eos_kedro.compute.versions import compute_fingerprint, get_library_versions
from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.io.atomic import remove_partial_files, write_file
from ccsn_eos_kedro.study.lineage import CODE, PARAMETER_PREFIX, Lineage
from ccsn_eos_kedro.study.manifest import Manifest, read_manifest
from ccsn_eos_kedro.study.results import Results
from ccsn_eos_kedro.study.staging import Staging

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    """A study's `results`, and the local file with the lineage of its intermediate datasets."""

    results: Results
    lineage_path: Path

    @property
    def intermediate_directory(self) -> Path:
        """The local directory of the lineage file, the staged files and the cached images."""
        return self.lineage_path.parent

    @contextmanager
    def start_run(self) -> Iterator[Run]:
        """Hold the study lock for a run, and save the run's lineage if the block succeeds."""
        directory = self.intermediate_directory
        with acquire_lock(directory), Staging(directory / ".staging") as staging:
            read_manifest(self.results.manifest_path)  # Report bad credentials before any fit.
            remove_partial_files(directory, "**/")
            run = Run(read_manifest(self.lineage_path), staging)
            yield run
            write_file(self.lineage_path, run.previous.merge(run.lineage).to_json())


@contextmanager
def acquire_lock(directory: Path) -> Iterator[None]:
    """Hold the lock of the study whose intermediate directory is `directory`."""
    lock = FileLock(directory.with_name(f".{directory.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("Waiting for another run of the study '%s' to end", directory.name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


class Run:
    """Records the inputs and outputs of a run's nodes.

    Attributes
    ----------
    previous
        The lineage of the intermediate datasets that earlier runs saved.
    lineage
        The lineage of this run's datasets.
    staging
        Where the reporting datasets write their files.
    """

    def __init__(self, previous: Manifest, staging: Staging) -> None:
        self.previous, self.staging = previous, staging
        self.lineage = Lineage({CODE: code.hash_running_package(get_library_versions())})
        self._user_code: dict[str, dict[str, str]] = {}
        self._cached_inputs: Collection[str] = ()

    def record_inputs(self, inputs: Mapping[str, Any]) -> None:
        """Record the versions of the parameters and sources among a node's `inputs`."""
        for name, value in inputs.items():
            if name == "parameters":
                groups = {PARAMETER_PREFIX + key: group for key, group in value.items()}
                self.record_inputs(groups)
                self.lineage.add_dataset(name, "", self._add_code_dependencies(groups))
            elif name in self.lineage.versions or _is_compute_setting(name, value):
                continue
            elif name.startswith(PARAMETER_PREFIX):
                self.lineage.versions[name] = value = _to_builtin_types(value)
                hashes = code.hash_user_modules(code.ModuleCollector(value).modules)
                self._user_code[name] = {f"{CODE} of {module}": hashes[module] for module in hashes}
                self.lineage.versions |= self._user_code[name]
            else:
                self.lineage.versions[name] = _compute_version(value)

    def record_outputs(self, outputs: Mapping[str, Any], inputs: Collection[str]) -> None:
        """Record a node's `outputs`, which depend on its `inputs` and on the code."""
        dependencies = self._add_code_dependencies(inputs)
        for name, value in outputs.items():
            self.lineage.add_dataset(name, _compute_version(value), dependencies)

    def _add_code_dependencies(self, inputs: Collection[str]) -> list[str]:
        """Return `inputs` with the package's code, and the user's modules that they name."""
        user_code = (module for name in inputs for module in self._user_code.get(name, ()))
        return [CODE, *inputs, *user_code]

    def reuse_cached_inputs(
        self, slice_inputs: set[str], pipeline_outputs: set[str], load: Callable[[str], Any]
    ) -> None:
        """Let a slice of a pipeline start from earlier runs' datasets, unless they are outdated.

        Parameters
        ----------
        slice_inputs
            The free inputs of the slice.
        pipeline_outputs
            All outputs of the unsliced pipeline.
        load
            Loads a dataset by name. It returns None for an intermediate one that is missing.
        """
        datasets = slice_inputs & pipeline_outputs
        self._cached_inputs = self.previous.dependencies.keys() & datasets
        cached = self.previous.select(self._cached_inputs)
        sources = cached.versions.keys() - pipeline_outputs
        self.record_inputs({name: load(name) for name in sources if not name.startswith(CODE)})
        self.validate_cached_inputs()
        if missing := sorted(datasets.difference(self._cached_inputs)):
            _reject_slice(
                f"{format_names(missing)}, which no run has made with these data and parameters"
            )
        for name in sorted(datasets):
            if (value := load(name)) is None:
                _reject_slice(f"{name!r}, which is not kept from an earlier run")
            if _compute_version(value) != cached.versions[name]:
                _reject_slice(f"{name!r}, whose file has changed since it was made")
        self.lineage = cached.merge(self.lineage)

    def load_unchanged_outputs(
        self, outputs: Sequence[str], inputs: Collection[str], load: Callable[[str], Any]
    ) -> list[Any] | None:
        """Return a node's stored `outputs`, if an earlier run computed them from the same `inputs`.

        Return None if a dependency has changed, or if a stored file is missing or was modified.
        """
        dependencies = self.lineage.find_upstream(self._add_code_dependencies(inputs))
        if any(self.previous.dependencies.get(name) != dependencies for name in outputs):
            return None
        if self.previous.describe_changes(outputs, self.lineage.versions):
            return None
        values = [load(name) for name in outputs]
        versions = [self.previous.versions[name] for name in outputs]
        return values if list(map(_compute_version, values)) == versions else None

    def validate_cached_inputs(self) -> None:
        """Raise `InputError` if this run has changed a dependency of a reused dataset."""
        if changes := self.previous.describe_changes(self._cached_inputs, self.lineage.versions):
            _reject_slice(f"files that were made before these changed: {'; '.join(changes)}")


def _reject_slice(invalid_input: str) -> NoReturn:
    raise InputError(
        f"This slice of the pipeline would start from {invalid_input}. Run it from its start, by "
        "--pipeline or --to-outputs: finished fits are cached, so that does only what is new."
    )


def _is_compute_setting(name: str, value: object) -> bool:
    """Return whether an input only decides where jobs run, and so changes no result."""
    return isinstance(value, Workers) or name.partition(".")[0] == f"{PARAMETER_PREFIX}compute"


def _to_builtin_types(value: object) -> Any:
    """Convert a parameter to dictionaries, lists and scalars. Keys keep their types."""
    if isinstance(value, BaseModel):
        return _to_builtin_types(value.model_dump(by_alias=True))
    if isinstance(value, Mapping):
        return {key: _to_builtin_types(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_to_builtin_types(item) for item in value]
    return to_jsonable_python(value)


def _compute_version(value: object) -> str:
    try:
        return compute_fingerprint(value)
    except Exception:  # A user's node may return anything, such as a stream.
        return uuid4().hex  # This matches no other version, so dependants are never reused.
