"""The record of a run that ends every page."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import yaml

from ccsn_eos_kedro import __version__
from ccsn_eos_kedro.compute.versions import get_library_versions
from ccsn_eos_kedro.reporting.pages import Provenance
from ccsn_eos_kedro.waveforms.catalogue import Catalogue


def describe_run(waveforms: Catalogue) -> Provenance:
    """Name the data and the software. A Kedro run adds the parameters of each page."""
    counts = waveforms.table["gravity"].value_counts().sort_index()
    versions = {"ccsn_eos_kedro": __version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in ("kedro", "pandas")} | get_library_versions()
    facts = {
        "Source": waveforms.source.label,
        "Waveforms": ", ".join(f"{count} {gravity}" for gravity, count in counts.items()),
        "Data hash (SHA-256)": waveforms.content_hash(),
        "Software": ", ".join(f"{name} {release}" for name, release in versions.items()),
    }
    return Provenance(facts, "")


def with_parameters(provenance: Provenance, parameters: Mapping[str, Any]) -> Provenance:
    """Add `parameters` to `provenance`, unless it already has those of an earlier run."""
    if provenance.parameters:
        return provenance
    parameters = _remove_parameters(parameters, provenance.unused_parameters)
    text = yaml.safe_dump(parameters, sort_keys=False, allow_unicode=True, default_flow_style=None)
    seed = {"Seed": str(parameters["seed"])} if "seed" in parameters else {}
    return Provenance({**provenance.facts, **seed}, text)


def _remove_parameters(
    parameters: Mapping[str, Any], names: Sequence[str], prefix: str = ""
) -> dict[str, Any]:
    return {
        key: _remove_parameters(value, names, f"{prefix}{key}.")
        if isinstance(value, Mapping)
        else value
        for key, value in parameters.items()
        if f"{prefix}{key}" not in names
    }
