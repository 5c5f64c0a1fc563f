"""Validation of a classifier file's contents. A violation raises `ValueError` before any run."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, InstanceOf

#: The maximum uncompressed size of a file.
MAX_FILE_BYTES = 500_000_000
#: The maximum number of operations per waveform, summed over a file's models. An operation produces
#: at most one number, so this bounds memory as well as time.
MAX_OPERATIONS = MAX_FILE_BYTES // 4


def require(condition: object, message: str) -> None:
    """Raise `ValueError` with `message` unless every element of `condition` is true."""
    if not np.all(np.asarray(condition)):
        raise ValueError(message)


def validate_shape(array: np.ndarray, *expected: int | None) -> tuple[int, ...]:
    """Return the shape of `array`, which must be `expected`. None matches any positive length."""
    matches = array.ndim == len(expected) and all(
        length > 0 and expected_length in (length, None)
        for length, expected_length in zip(array.shape, expected, strict=True)
    )
    require(matches, f"an array has shape {array.shape}; expected {expected}")
    return array.shape


def validate_indices(indices: np.ndarray, length: int) -> None:
    """Require every index to be in ``range(length)``."""
    require((indices >= 0) & (indices < length), f"an index is outside the range [0, {length})")


def _validate_finite(array: np.ndarray) -> np.ndarray:
    require(array.dtype.kind in "iuf" and np.isfinite(array), "expected finite real numbers")
    return array


def _validate_integer_dtype(array: np.ndarray) -> np.ndarray:
    require(array.dtype.kind == "i", "expected a signed integer dtype")
    return array


FiniteArray = Annotated[InstanceOf[np.ndarray], AfterValidator(_validate_finite)]
IntegerArray = Annotated[InstanceOf[np.ndarray], AfterValidator(_validate_integer_dtype)]
#: Text with no terminal control codes.
Text = Annotated[str, Field(max_length=100_000, pattern=r"^[\t\n\P{Cc}]*$")]
Name = Annotated[Text, Field(max_length=1000)]
