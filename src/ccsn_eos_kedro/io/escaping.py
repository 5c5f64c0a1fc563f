"""Reversible escaping of CSV text that a spreadsheet would evaluate as a formula."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

#: A formula, after any number of apostrophes. Escaping text that already looks escaped makes the
#: mapping one-to-one. A signed decimal number is not a formula.
_FORMULA = re.compile(r"'*(?![+-]?\d+(\.\d+)?$)\s*[=+\-@]")


def escape_formula[T](value: T) -> T | str:
    """Prefix an apostrophe to a formula, and return any other value unchanged.

    >>> [escape_formula(value) for value in ("=A1", "'=A1", "'SFHo", "-2", -2)]
    ["'=A1", "''=A1", "'SFHo", '-2', -2]
    """
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unescape_formula[T](value: T) -> T | str:
    """Invert `escape_formula`.

    >>> [unescape_formula(value) for value in ("'=A1", "''=A1", "'SFHo", "=A1")]
    ['=A1', "'=A1", "'SFHo", '=A1']
    """
    return value.removeprefix("'") if isinstance(value, str) and _FORMULA.match(value) else value


def escape_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of `table` with `escape_formula` applied to its headers and text cells."""
    return _map_text(table, escape_formula)


def unescape_table(table: pd.DataFrame) -> pd.DataFrame:
    """Invert `escape_table`."""
    return _map_text(table, unescape_formula)


def _map_text(table: pd.DataFrame, convert: Callable[[Any], Any]) -> pd.DataFrame:
    converted = table.rename(columns=convert)
    text = converted.select_dtypes(exclude=["number", "bool"])
    converted[text.columns] = text.map(convert)
    return converted
