"""A table of nuclear parameters, with one row for each EOS."""

import logging
import re

import numpy as np
import pandas as pd

from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.io.paths import PathOrUrl, StorageOptions
from ccsn_eos_kedro.readers.text import read_table

logger = logging.getLogger(__name__)


class EosProperties(StorageOptions):
    """A table with a column ``eos``, and a column of numbers for each property."""

    filepath: PathOrUrl | None

    def read(self) -> pd.DataFrame:
        """Return the properties, indexed by EOS. The table is empty if `filepath` is None."""
        if self.filepath is None:
            return pd.DataFrame()
        table = read_table(path := self.locate(self.filepath))
        eos_columns = [name for name in table if name.casefold() == "eos"]
        if len(eos_columns) != 1 or len(table.columns) < 2:
            raise InputError(
                f"{path} needs one column called eos and a column for each property, but has "
                f"{format_names(table.columns)}."
            )
        eos = table.pop(eos_columns[0]).map(
            lambda name: f"{name:g}" if isinstance(name, float) else name
        )
        if eos.isin(["", "nan"]).any():
            raise InputError(f"{path} has a row with no EOS. Delete it, if it only holds units.")
        if len(duplicates := eos[eos.str.casefold().duplicated()]):
            raise InputError(f"{path} has more than one row for {duplicates.iloc[0]!r}.")
        text_columns = [name for name in table if not table[name].map(_has_number).any()]
        numbers = table.drop(columns=text_columns).apply(pd.to_numeric, errors="coerce")
        if numbers.empty:
            raise InputError(f"{path} has no column of numbers.")
        if text_columns:
            logger.warning(
                "%s: ignoring the columns %s, which hold no numbers.",
                path,
                format_names(text_columns),
            )
        for name, values in numbers.items():
            if (is_invalid := ~np.isfinite(values)).any():
                cell = table[name][is_invalid].iloc[0]
                description = repr(cell) if isinstance(cell, str) and cell else "missing"
                raise InputError(
                    f"{path}: {name} must be a number, but is {description} "
                    f"for {eos[is_invalid].iloc[0]}."
                )
        return numbers.set_axis(eos)


def _has_number(cell: object) -> bool:
    """Return whether `cell` starts with a number, which may be followed by a unit."""
    return bool(re.match(r"\W*\d", str(cell)))
