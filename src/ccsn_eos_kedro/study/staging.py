"""The staging directory, which holds a run's result files until all of them can be published."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from ccsn_eos_kedro.io.atomic import prepare_write
from ccsn_eos_kedro.io.paths import Location
from ccsn_eos_kedro.study.results import Files


class Staging:
    """A local directory with a subdirectory for each reporting dataset.

    It is a context manager, which removes the directory on exit, and on entry too if a killed run
    has left it.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._targets: dict[str, list[Location]] = {}
        self._deferred: dict[str, Callable[[], Files]] = {}

    def __enter__(self) -> Self:
        shutil.rmtree(self.directory, ignore_errors=True)
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)

    def write(self, dataset: str, files: Mapping[Location, bytes]) -> None:
        """Stage the files of `dataset`. Their keys are the paths to publish them at."""
        for target, content in files.items():
            with prepare_write(path := self.directory / dataset / target.name):
                path.write_bytes(content)
        self._targets[dataset] = list(files)

    def defer_write(self, dataset: str, render_files: Callable[[], Files]) -> None:
        """Stage the files of `dataset` only when `read` needs them, by calling `render_files`."""
        self._deferred[dataset] = render_files

    def read(self) -> dict[str, Files]:
        """Return the files of each dataset, keyed by the paths to publish them at."""
        while self._deferred:
            dataset, render_files = self._deferred.popitem()
            self.write(dataset, render_files())
        return {
            dataset: {path: (self.directory / dataset / path.name).read_bytes() for path in targets}
            for dataset, targets in sorted(self._targets.items())
        }
