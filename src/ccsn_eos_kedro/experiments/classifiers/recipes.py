"""Recipes: unfitted estimators as JSON, with each class and function as an import path."""

import json
from annotationlib import Format
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from inspect import signature
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.migrations.classifiers import migrate_parameters, migrate_removed_class
from ccsn_eos_kedro.models.chain import Chain, make_chain
from ccsn_eos_kedro.models.networks import KerasClassifier

_CONTAINER_FACTORIES: dict[str, Callable[[Any], Any]] = {
    "array": np.array,
    "tuple": tuple,
    "dict": dict,
    "chain": make_chain,
}


def encode_recipe(estimator: Any) -> str:
    """Return the recipe of `estimator`. It omits the parameters that have their default values.

    >>> from sklearn.svm import SVC
    >>> encode_recipe(SVC(C=3))
    '{"import": "sklearn.svm.SVC", "values": {"dict": [{"tuple": ["C", 3]}]}}'
    """
    return json.dumps(_encode_value(estimator))


def decode_recipe(recipe: str) -> Any:
    """Return the estimator of `recipe`. This runs the code that `list_recipe_imports` names."""
    return json.loads(recipe, object_hook=_decode_object)


def list_recipe_imports(recipe: str) -> list[str]:
    """Return the import paths in `recipe`, without importing them."""
    paths: list[object] = []
    json.loads(recipe, object_hook=lambda json_object: paths.append(json_object.get("import")))
    return sorted({str(path) for path in paths if path is not None})


def get_import_path(definition: Any) -> str:
    """Return the shortest import path of a class or function, which is the most stable one."""
    if isinstance(definition, str):
        return definition
    name, modules = definition.__qualname__, definition.__module__.split(".")
    if "<" in name:
        raise InputError(f"{name} cannot be saved. Define it by name at the top of a module")
    for depth in range(1, len(modules)):
        with suppress(ImportError, AttributeError):
            if resolve_name(path := ".".join([*modules[:depth], name])) is definition:
                return path
    return ".".join([*modules, name])


def _encode_value(value: Any) -> Any:
    """Return `value` as JSON data. `_decode_object` inverts each object in that."""
    match value:
        case np.generic():
            return value.item()
        case str() | int() | float() | None:
            return value
        case list():
            return [_encode_value(item) for item in value]
        case np.ndarray():
            return {"array": _encode_value(value.tolist())}
        case tuple():
            return {"tuple": _encode_value(list(value))}
        case dict():
            return {"dict": _encode_value(list(value.items()))}
        case Chain():
            return {"chain": _encode_value(value.steps)}
    if hasattr(value, "__qualname__"):
        return {"import": get_import_path(value)}
    if hasattr(value, "get_params"):
        parameters = value.get_params(deep=False)
        if isinstance(value, KerasClassifier) and "network" in parameters:
            parameters["network"] = value.resolve_builder()
    elif is_dataclass(value):
        parameters = {field.name: getattr(value, field.name) for field in fields(value)}
    else:
        raise InputError(f"a value of type {type(value).__name__} cannot be saved")
    parameters = _drop_defaults(type(value), parameters)
    return {"import": get_import_path(type(value)), "values": _encode_value(parameters)}


def _drop_defaults(cls: type, parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the `parameters` that differ from the defaults of `cls`.

    A later version of a library may remove a parameter or reject its former default.
    """
    defaults: dict[str, str] = {}
    for initializer in filter(None, (vars(base).get("__init__") for base in cls.__mro__[:-1])):
        arguments = signature(initializer, annotation_format=Format.FORWARDREF).parameters.values()
        for argument in arguments:
            defaults.setdefault(argument.name, repr(argument.default))
        # XGBoost's classes pass their other keywords to a base class.
        if not any(argument.kind is argument.VAR_KEYWORD for argument in arguments):
            break
    return {name: value for name, value in parameters.items() if repr(value) != defaults.get(name)}


def _decode_object(json_object: dict[str, Any]) -> Any:
    if "import" not in json_object:
        ((container_type, items),) = json_object.items()
        return _CONTAINER_FACTORIES[container_type](items)
    if "values" not in json_object:
        return resolve_name(json_object["import"])
    instance = _create_instance(json_object["import"], json_object["values"])
    # A path in a string would be imported without appearing in `list_recipe_imports`.
    if isinstance(instance, KerasClassifier) and isinstance(
        instance.get_params().get("network"), str
    ):
        raise ValueError(f"network={instance.network!r} is outside the list of code to trust")
    return instance


def _create_instance(import_path: str, parameters: dict[str, Any]) -> Any:
    """Import a class and call it with stored `parameters`, migrated to the installed libraries."""
    import_path, parameters = migrate_removed_class(import_path, parameters)
    cls = resolve_name(import_path)
    # A user's subclass that inherits `__init__` has the parameters of its base class.
    owner = next(base for base in cls.__mro__ if "__init__" in vars(base))
    if owner.__module__.partition(".")[0] in ("sklearn", "xgboost"):
        parameters = migrate_parameters(owner.__name__, parameters)
    return cls(**parameters)
