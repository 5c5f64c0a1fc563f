"""Support for user code whose annotations name types imported under ``TYPE_CHECKING``.

Python defers the evaluation of annotations, but scikit-learn (`inspect.signature`) and cloudpickle
(``__annotations__``) force it, and fail with `NameError`. Neither uses the values.
"""

from annotationlib import Format, get_annotations
from functools import cache
from inspect import unwrap
from types import FunctionType


def stringify_annotations(function: FunctionType) -> None:
    """Replace the annotations of `function` by their source text, if they cannot be evaluated."""
    try:
        get_annotations(function)
    except NameError, AttributeError:
        function.__annotations__ = get_annotations(function, format=Format.STRING)


def stringify_estimator_annotations(value: object) -> None:
    """Apply `stringify_annotations` to the methods of every estimator nested in `value`."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            stringify_estimator_annotations(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        for base in type(value).__mro__:
            _stringify_method_annotations(base)
        stringify_estimator_annotations(value.get_params(deep=False))


@cache
def _stringify_method_annotations(cls: type) -> None:
    for attribute in list(vars(cls).values()):
        if isinstance(attribute, FunctionType):
            stringify_annotations(attribute)
            if isinstance(wrapped := unwrap(attribute), FunctionType):
                stringify_annotations(wrapped)
