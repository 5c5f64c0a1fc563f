"""Content hashes that are identical in every process."""

import hashlib
import json
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

import numpy as np

#: Maps (function, id of its argument) to (weak reference to the argument, result).
_memo: ContextVar[dict[tuple[object, int], tuple[weakref.ref[Any], Any]] | None] = ContextVar(
    "hash_memo", default=None
)


@contextmanager
def reuse_hashes() -> Iterator[None]:
    """Hash each array or model only once within this block, in which none may be modified.

    No hash outlives the block, so an in-place edit between two blocks is always detected.
    """
    with _memo.set({}):
        yield


def memoise_hash[Value, Hash](function: Callable[[Value], Hash]) -> Callable[[Value], Hash]:
    """Memoise `function` by the identity of its argument, but only within `reuse_hashes`."""

    @wraps(function)
    def get_hash(value: Value) -> Hash:
        if (memo := _memo.get()) is None:
            return function(value)
        key = function, id(value)
        if key not in memo or memo[key][0]() is not value:  # A freed object's id can be reused.
            memo[key] = weakref.ref(value), function(value)
        return memo[key][1]

    return get_hash


def compute_digest(*values: object) -> str:
    """Return the SHA-256 of numeric arrays and JSON values, nested in any way.

    >>> compute_digest({"a": np.arange(3), "b": 2}) == compute_digest({"b": 2, "a": np.arange(3)})
    True
    >>> compute_digest(np.zeros((2, 3))) == compute_digest(np.zeros((3, 2)))
    False
    >>> compute_digest({0: 5}) == compute_digest({"0": 5})
    False
    """
    text = json.dumps(_encode_keys(values), sort_keys=True, default=_encode_numpy)
    return hashlib.sha256(text.encode()).hexdigest()


def hash_rows(array: np.ndarray, rows: np.ndarray) -> str:
    """Hash the content of ``array[rows]``. Within `reuse_hashes`, `array` is read only once.

    >>> array = np.arange(6).reshape(3, 2)
    >>> hash_rows(array, np.array([2, 0])) == hash_rows(array[::-1], np.array([0, 2]))
    True
    """
    row_format = f"{array.dtype.str}{array.shape[1:]}".encode()
    return hashlib.sha256(row_format + _hash_each_row(array)[rows].tobytes()).hexdigest()


@memoise_hash
def _hash_each_row(array: np.ndarray) -> np.ndarray:
    if array.dtype.hasobject:
        raise TypeError("cannot hash the content of an array with dtype=object")
    return np.array([hashlib.sha256(row.tobytes()).digest() for row in array], dtype="V32")


@memoise_hash
def _hash_array(array: np.ndarray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()


def _encode_keys(value: object) -> object:
    """Replace each mapping key by its repr, because JSON writes both 0 and "0" as "0"."""
    if isinstance(value, str):  # Fast path for the commonest type.
        return value
    if isinstance(value, list | tuple):
        return [_encode_keys(item) for item in value]
    if isinstance(value, Mapping):
        return {repr(key): _encode_keys(item) for key, item in value.items()}
    return value


def _encode_numpy(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.dtype.str, value.shape, _hash_array(value)
    raise TypeError(f"cannot hash the content of a {type(value).__name__}")
