"""A study's methods for a paper, written from its parameters, and the works that they cite."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from importlib.resources import files
from io import BytesIO
from numbers import Real
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from ccsn_eos_kedro import __version__
from ccsn_eos_kedro.io.escaping import unescape_table
from ccsn_eos_kedro.reporting import cells
from ccsn_eos_kedro.waveforms.screening import CORRECTED_FROM, REFERENCE_PREFIX


def render_methods_files(
    parameters: Mapping[str, Any], datasets: Collection[str], catalogue_csv: bytes | None
) -> dict[str, bytes]:
    """Return ``methods.tex`` and ``references.bib``.

    Parameters
    ----------
    parameters
        Those that the study's results depend on, nested as they are in ``conf/``.
    datasets
        The names of the study's results. A method is described only if its result is among them.
    catalogue_csv
        The content of the study's ``catalogue.csv``, if it has one.
    """

    def get_definitions(names: list[str]) -> list[dict[str, Any]]:
        """Return the definitions of the models `names`, each with a ``name`` for prose."""
        definitions = {name: parameters["models"][name] for name in names}
        return [
            model | {"name": model["full_name"] or model["label"] or name}
            for name, model in definitions.items()
        ]

    draft = _load_template().render(
        parameters,
        datasets=datasets,
        catalogue=_read_catalogue(catalogue_csv),
        get_definitions=get_definitions,
        version=__version__,
        REFERENCE=REFERENCE_PREFIX,
        CORRECTED_FROM=CORRECTED_FROM,
    )
    paragraphs = filter(None, map(str.strip, draft.split("\n\n")))
    text = "\n\n".join(paragraphs) + "\n"
    return {"methods.tex": text.encode(), "references.bib": _select_references(text).encode()}


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        undefined=StrictUndefined,
        finalize=_format_parameter,
        trim_blocks=True,
        lstrip_blocks=True,
        variable_start_string="<<",
        variable_end_string=">>",
    )
    return environment.get_template("methods.tex.jinja")


def _read_catalogue(catalogue_csv: bytes | None) -> pd.DataFrame | None:
    """Parse `catalogue_csv`. Return None if it is absent, malformed or has no used waveform."""
    with suppress(ValueError):
        table = pd.read_csv(BytesIO(catalogue_csv or b""), dtype=str, keep_default_na=False)
        if {"eos", "gravity", "t_over_w", "used", "source"} <= set(table):
            return unescape_table(table) if table["used"].eq("True").any() else None
    return None


def _format_parameter(value: object) -> str:
    """Format a parameter as LaTeX: text, a number, or a list in a sentence."""
    if isinstance(value, list | tuple):
        return cells.join_with_and([_format_parameter(member) for member in value])
    if isinstance(value, Real):
        return f"${value:.10g}$" if float(value) < 0 else f"{value:.10g}"
    return cells.format_latex(value)


def _select_references(text: str) -> str:
    """Return the entries of ``references.bib`` that `text` cites."""
    cited_keys = ",".join(re.findall(r"\\cite\{(.*?)\}", text)).split(",")
    entries = files(__package__).joinpath("references.bib").read_text("utf-8").strip().split("\n\n")
    return "\n".join(f"{entry}\n" for entry in entries if re.split("[{,]", entry)[1] in cited_keys)
