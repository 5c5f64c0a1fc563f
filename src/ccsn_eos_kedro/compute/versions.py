"""Fingerprints of values, and the versions of the libraries that compute them."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import metadata
from types import FunctionType, NoneType
from typing import Any

import joblib
import numpy as np
import pandas as pd
from pydantic import BaseModel

from ccsn_eos_kedro.io.hashing import compute_digest

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "xgboost", "tensorflow", "keras")
_SCALAR_TYPES = (str, int, float, NoneType)
_NUMERIC_KINDS = "biufc"


@cache
def get_library_versions() -> dict[str, str]:
    """Return the versions of the numerical libraries."""
    return {
        library: distribution.version
        for library in _LIBRARIES
        for name in (library, f"{library}-cpu")
        for distribution in metadata.distributions(name=name)
    }


def compute_fingerprint(value: object) -> str:
    """Hash the content of `value`, identically in every process and after a save and load.

    An object with a ``compute_fingerprint`` method is identified by that method's result. A class
    or function is identified by its name, since `compute.code` hashes its code.

    >>> compute_fingerprint({1: (2, 3)}) == compute_fingerprint({1: [2, 3]})
    True
    >>> compute_fingerprint({1: 2}) == compute_fingerprint({"1": 2})
    False
    """
    return compute_digest(_describe(value))


def _describe(value: Any) -> object:
    if isinstance(value, _SCALAR_TYPES):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _NUMERIC_KINDS:
        return value
    if isinstance(value, np.ndarray | np.generic):
        return _describe(value.tolist())
    if isinstance(value, list | tuple):
        return [_describe(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(compute_fingerprint, value))
    if isinstance(value, Mapping):
        return {"items": [(_describe(key), _describe(item)) for key, item in value.items()]}
    if isinstance(value, pd.DataFrame):
        table = value if value.index.dtype.kind == "i" else value.reset_index(allow_duplicates=True)
        return [
            (str(name), _describe_column(column)) for name, column in table.infer_objects().items()
        ]
    if isinstance(value, type | FunctionType):
        return value.__module__, value.__qualname__
    if callable(getattr(value, "compute_fingerprint", None)):
        return value.compute_fingerprint()
    if hasattr(value, "get_params"):
        return _describe(type(value)), _describe(value.get_params(deep=False))
    if is_dataclass(value):
        field_values = [getattr(value, field.name) for field in fields(value)]
        return type(value).__name__, _describe(field_values)
    if isinstance(value, BaseModel):
        return type(value).__name__, _describe(dict(value))
    return joblib.hash(value)


def _describe_column(column: pd.Series) -> object:
    if column.empty or column.dtype == object:
        return _describe(column.tolist())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in _NUMERIC_KINDS:
        return column.to_numpy()
    return pd.util.hash_pandas_object(column, index=False).to_numpy()
