"""The parameters under ``figures``: how every figure looks, and the files that it is written to."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from pydantic import Field, field_validator, model_validator

from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.options import Names, Options

FORMATS = ("png", "pdf", "svg", "eps", "tiff")


class FigureStyle(Options):
    """A style sheet, a journal's column width and the file formats.

    Attributes
    ----------
    style
        The path of a Matplotlib style sheet, or the name of one that Matplotlib knows.
    column_width_in
        The width of a narrow figure. A wide one spans two columns and the gap between them.
    """

    style: str | None
    column_width_in: float = Field(ge=2.5, le=10)
    formats: Names

    @field_validator("formats")
    @classmethod
    def _validate_formats(cls, formats: list[str]) -> list[str]:
        if unsupported := [name for name in formats if name not in FORMATS]:
            raise ValueError(
                f"formats has the unsupported {unsupported}; choose among {', '.join(FORMATS)}"
            )
        return formats

    @model_validator(mode="after")
    def _validate_style(self) -> Self:
        if self.style is not None and not Path(self.style).is_file():
            from matplotlib.style import available

            if self.style not in ["default", *available]:
                raise ValueError(
                    f"the style {self.style!r} is neither a file nor one of Matplotlib's: "
                    f"{', '.join(available)}"
                )
        return self

    def read_settings_files(self) -> list[bytes]:
        """Return the content of the user's files that may affect a figure.

        The paths repeat Matplotlib's search path, so that an unchanged run need not import it.
        """
        config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        directories = [Path(), config_home / "matplotlib", Path.home() / ".matplotlib"]
        directories += [Path(os.environ.get(name, "")) for name in ("MPLCONFIGDIR", "MATPLOTLIBRC")]
        names = ("matplotlibrc", f"stylelib/{self.style}.mplstyle")
        paths = [directory / name for directory in directories for name in names]
        contents = []
        for path in [*paths, directories[-1], Path(self.style or "")]:
            with suppress(OSError):
                contents.append(path.read_bytes())
        return contents


@cache
def get_default_style() -> FigureStyle:
    """Return the style of a plot outside a run, which is that of ``conf/base``."""
    return FigureStyle(**default_parameters()["figures"])
