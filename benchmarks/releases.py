"""Check out the reference release and ``HEAD`` from the git history, to run them side by side.

Both run on the installed libraries. Uncommitted changes are not measured.
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.inputs import ROOT
from benchmarks.measure import measure_command

RELEASE, RELEASE_COMMIT = "0.3.0", "de39755"


@dataclass(frozen=True)
class Checkout:
    """A project directory whose commands import the package from its own ``src/``."""

    directory: Path

    @classmethod
    def from_commit(cls, commit, directory):
        """Export `commit` to `directory`, and compile it so that no timing includes that."""
        archive = directory.parent / f"{directory.name}.tar"
        subprocess.run(["git", "archive", "-o", archive, commit], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, directory)
        (directory / "conf/local").mkdir(exist_ok=True)
        checkout = cls(directory)
        checkout.run_python("-m", "compileall", "-q", "src")
        return checkout

    @property
    def environment(self):
        """The environment variables of the checkout's commands."""
        return os.environ | {"PYTHONPATH": str(self.directory / "src")}

    def write_conf(self, name, values):
        """Write `values` to ``conf/local/<name>.yml``."""
        (self.directory / f"conf/local/{name}.yml").write_text(yaml.safe_dump(values))

    def run_python(self, *arguments, **variables):
        """Run Python with additional environment `variables`, and return its standard output."""
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=self.directory, env=self.environment | variables
        )

    def measure_kedro(self, *arguments):
        """Run a Kedro command, and return its `Usage`."""
        command = [sys.executable, "-m", "kedro", *arguments]
        return measure_command(command, cwd=self.directory, env=self.environment)


@contextmanager
def open_checkouts():
    """Yield temporary checkouts of the reference release and of ``HEAD``, in that order."""
    with TemporaryDirectory() as directory:
        yield [
            Checkout.from_commit(commit, Path(directory, commit))
            for commit in (RELEASE_COMMIT, "HEAD")
        ]


def print_comparison(label, release_value, head_value):
    """Print a measurement of both checkouts, and return the ratio of ``HEAD`` to the release."""
    ratio = head_value / release_value
    print(
        f"{label}: {release_value:.1f} in {RELEASE} and {head_value:.1f} at HEAD, {ratio:.2f}×",
        flush=True,
    )
    return ratio
