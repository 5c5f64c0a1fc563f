"""The installed command: make the current directory a Kedro project, and run it."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from ccsn_eos_kedro import __version__
from ccsn_eos_kedro.defaults import CONF_DIRECTORY

_PYPROJECT = """\
[tool.kedro]
package_name = "ccsn_eos_kedro"
project_name = "ccsn_eos_kedro"
kedro_init_version = "1.7.0"
source_dir = "."
"""


def main() -> None:
    """Act as ``kedro run``. After parsing the options, set up the directory if necessary."""
    directory = Path.cwd()
    if not (directory / "conf/logging.yml").exists():  # Kedro reads this on its first import.
        os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(CONF_DIRECTORY / "logging.yml"))
    from kedro.framework.project import configure_project

    from ccsn_eos_kedro.cli import run

    @click.command(params=[*run.params], epilog=f"The defaults are in {CONF_DIRECTORY}")
    @click.version_option(__version__, prog_name="ccsn-eos-kedro")
    @click.pass_context
    def run_command(context: click.Context, /, **options: Any) -> None:
        """Run pipelines in the current directory, with the overrides in its conf/."""
        try:
            set_up_project(directory)
        except OSError as error:
            raise click.ClickException(f"Cannot set up {directory}: {error}") from None
        sys.path.insert(0, str(directory))  # For the user's models, as under `kedro run`.
        configure_project("ccsn_eos_kedro")
        context.invoke(run, **options)

    run_command(prog_name="ccsn-eos-kedro", help_option_names=["-h", "--help"])


def set_up_project(directory: Path) -> None:
    """Create the project files that `directory` lacks. No file is ever overwritten."""
    from ccsn_eos_kedro.migrations.configuration import LAYERED_CONF_MARKER

    pyproject = directory / "pyproject.toml"
    if pyproject.exists() and b"ccsn_eos_kedro" not in pyproject.read_bytes():
        sys.exit(f"Error: {pyproject} belongs to another project. Start in an empty directory.")
    is_new = not pyproject.exists()
    for name in ("conf/local", "data/01_raw"):
        (directory / name).mkdir(parents=True, exist_ok=True)
    for path, text in {
        pyproject: _PYPROJECT + LAYERED_CONF_MARKER,
        directory / ".telemetry": "consent: false\n",
        directory / "conf/logging.yml": (CONF_DIRECTORY / "logging.yml").read_text("utf-8"),
    }.items():
        if not path.exists():
            path.write_text(text, "utf-8")
    if is_new:
        click.echo(f"Set up {directory}. Values in conf/local override those in {CONF_DIRECTORY}")


if __name__ == "__main__":
    main()
