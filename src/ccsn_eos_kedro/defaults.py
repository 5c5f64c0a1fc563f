"""The package's default configuration, and the merging of a user's overrides into it."""

import re
from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import OmegaConf

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.options import SimulationError

_PACKAGE_DIRECTORY = Path(__file__).parent
#: The directory ``conf/``: inside the package in a wheel, next to ``src/`` in a clone.
CONF_DIRECTORY = (
    _PACKAGE_DIRECTORY / "conf"
    if (_PACKAGE_DIRECTORY / "conf").is_dir()
    else _PACKAGE_DIRECTORY.parents[1] / "conf"
)
#: As a parameter's value, this removes the key that the defaults have.
UNSET = "<unset>"
#: Stands for the mapping key ``null`` inside OmegaConf, which rejects that key.
NULL_KEY = "<null>"
#: YAML 1.1 parses these as octal or sexagesimal numbers, which users do not intend.
_NON_DECIMAL_NUMBER = re.compile(r"[-+]?(0\d+|\d+(:\d+)+(\.\d*)?)")
_NUMBER_LIKE_NAME = re.compile(r"\d[\w.:+-]*")


def default_parameters() -> dict[str, Any]:
    """Return the parameters of ``conf/base``, for use outside Kedro.

    >>> sorted(default_parameters()["compute"])
    ['n_jobs', 'scheduler']
    """
    return deepcopy(_read_default_parameters())


@cache
def _read_default_parameters() -> dict[str, Any]:
    files = [OmegaConf.load(path) for path in sorted(CONF_DIRECTORY.glob("base/parameters*.yml"))]
    return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.merge(*files), resolve=True))


@cache
def get_default_simulation_error() -> SimulationError:
    """Return the ``simulation_error`` of ``conf/base``, for a Python call that omits it."""
    return SimulationError(**default_parameters()["simulation_error"])


def merge_parameters(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge `overrides` into a copy of `base` recursively. The value `UNSET` removes its key."""
    merged = dict(base)
    for key, value in overrides.items():
        if isinstance(value, str) and value == UNSET:
            merged.pop(key, None)
        elif isinstance(value, Mapping):
            base_value = merged.get(key)
            merged[key] = merge_parameters(
                base_value if isinstance(base_value, dict) else {}, value
            )
        else:
            merged[key] = value
    return merged


@cache
def quote_ambiguous_scalars(text: str, source: str) -> str:
    """Quote the scalars that YAML would misread as numbers, and replace null keys by `NULL_KEY`.

    `source` names the text in an error message.

    >>> quote_ambiguous_scalars("{study: 1.10, id: 010, ra: 17:45:40, rate: 1.10}", "")
    "{study: '1.10', id: '010', ra: '17:45:40', rate: 1.10}"
    """
    try:
        tokens = list(yaml.scan(text))
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {error}") from error
    for key, separator, token in reversed(list(zip(tokens, tokens[1:], tokens[2:], strict=False))):
        if not (isinstance(token, yaml.ScalarToken) and token.plain):
            continue
        is_value = isinstance(separator, yaml.ValueToken)
        is_name = is_value and getattr(key, "value", None) in ("study", "name")
        if isinstance(separator, yaml.KeyToken) and token.value in ("null", "Null", "NULL", "~"):
            replacement = NULL_KEY
        elif (_NUMBER_LIKE_NAME if is_name else _NON_DECIMAL_NUMBER).fullmatch(token.value):
            replacement = token.value
        else:
            continue
        text = f"{text[: token.start_mark.index]}'{replacement}'{text[token.end_mark.index :]}"
    return text
