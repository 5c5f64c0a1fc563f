"""A lossless JSON form for parameter values, which may have non-string keys and infinities."""

import math
from collections.abc import Mapping
from typing import Any

_ITEMS, _FLOAT = "$items", "$float"


def encode_typed(value: Any) -> Any:
    """Return `value` with tags for what JSON cannot represent. Other values are unchanged.

    >>> encode_typed({"C": float("inf"), "class_weight": {0: 5}, "degree": 4})
    {'C': {'$float': 'inf'}, 'class_weight': {'$items': [[0, 5]]}, 'degree': 4}
    """
    if isinstance(value, float) and not math.isfinite(value):
        return {_FLOAT: str(value)}
    if isinstance(value, list | tuple):
        return [encode_typed(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    if all(isinstance(key, str) and key not in (_ITEMS, _FLOAT) for key in value):
        return {key: encode_typed(item) for key, item in value.items()}
    return {_ITEMS: encode_typed(list(value.items()))}


def decode_typed(json_object: dict[str, Any]) -> Any:
    """Invert `encode_typed` for one JSON object. Use it as the ``object_hook`` of `json.loads`.

    >>> decode_typed({"$items": [[0, 5]]}), decode_typed({"$float": "-inf"})
    ({0: 5}, -inf)
    """
    if json_object.keys() == {_FLOAT}:
        return float(json_object[_FLOAT])
    if json_object.keys() == {_ITEMS}:
        return dict(json_object[_ITEMS])
    return json_object
