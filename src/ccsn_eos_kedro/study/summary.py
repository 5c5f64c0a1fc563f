"""The console output at the end of a run."""

import sys
from collections.abc import Iterable, Sequence

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.paths import Location
from ccsn_eos_kedro.reporting.artifacts import Artifact
from ccsn_eos_kedro.reporting.pages import Page, gather_notes
from ccsn_eos_kedro.reporting.tables import Table


def print_summary(artifacts: Sequence[Artifact], paths: Sequence[Location]) -> None:
    """Print the headline tables, the artifacts' notes, and the locations of the files."""
    lines = [f"\n{table}" for table in artifacts if isinstance(table, Table) and table.headline]
    lines += ["", *gather_notes([item for item in artifacts if not isinstance(item, Page)])]
    directories = dict.fromkeys(path.parent for path in paths)
    lines += [f"Tables and figures: {directory}" for directory in directories]
    lines += [f"Open {path}" for path in paths if path.suffix == ".html"]
    text, encoding = "\n".join(lines), sys.stdout.encoding or "utf-8"
    if not "→".encode(encoding, "ignore"):
        text = text.replace("→", "->")
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def raise_failures(artifacts: Iterable[Artifact]) -> None:
    """Raise `InputError` if any artifact lists an input that could not be used."""
    if failures := dict.fromkeys(line for artifact in artifacts for line in artifact.failures):
        heading = "The results are written, but these inputs could not be used:"
        raise InputError("\n  ".join([heading, *failures]))
