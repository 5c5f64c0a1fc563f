"""Validation of an estimator's parameters."""

from numbers import Integral

from sklearn.base import BaseEstimator

from ccsn_eos_kedro.errors import InputError


def validate_integers(estimator: BaseEstimator, **min_values: int) -> None:
    """Raise `InputError` unless each named parameter is an integer of at least the given value."""
    for name, min_value in min_values.items():
        value = getattr(estimator, name)
        if not (isinstance(value, Integral) and int(value) >= min_value):
            raise InputError(
                f"{type(estimator).__name__}: {name} must be an integer of at least {min_value}, "
                f"not {value!r}."
            )
