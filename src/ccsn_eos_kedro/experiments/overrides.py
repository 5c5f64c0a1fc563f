"""The parameters of a call from Python: those of ``conf/base``, with the caller's overrides."""

from collections.abc import Mapping
from typing import Any

from ccsn_eos_kedro.defaults import UNSET, default_parameters, merge_parameters
from ccsn_eos_kedro.errors import InputError


def override_defaults(parameters: Mapping[str, Any] | None) -> dict[str, Any]:
    """Merge `parameters` into the defaults. Raise `InputError` for a key that those lack."""
    defaults = default_parameters()
    _validate_keys(parameters or {}, defaults)
    return merge_parameters(defaults, parameters or {})


def _validate_keys(
    parameters: Mapping[str, Any], defaults: Mapping[str, Any], prefix: str = ""
) -> None:
    """Reject a key that `defaults` lacks, and a scalar in place of a group of parameters."""
    for key, value in parameters.items():
        if key not in defaults:
            raise InputError(f"parameters: {prefix}{key}: no such parameter.")
        if not isinstance(defaults[key], Mapping) or (isinstance(value, str) and value == UNSET):
            continue
        if not isinstance(value, Mapping):
            raise InputError(f"parameters: {prefix}{key} must be a mapping, not {value!r}.")
        if key != "models":  # Users add their own models and values.
            _validate_keys(value, defaults[key], f"{prefix}{key}.")
