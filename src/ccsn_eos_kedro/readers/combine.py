"""Concatenation of catalogues."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.readers.columns import normalise_spellings, rename_reserved_column
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Source


def combine_catalogues(
    parts: Mapping[str, Catalogue], *, shared_time_origin: bool = False, name: str | None = None
) -> Catalogue:
    """Concatenate `parts`, and record each waveform's key in the column ``part``.

    Simulation codes seldom put t = 0 at the same phase of the bounce, and an offset of 0.3 ms
    changes a classifier's prediction. So `bounce_ms` is reset to NaN, for one rule to estimate,
    unless `shared_time_origin` is true. If ids collide, all are prefixed with their part's key.
    """
    column_names = {name for part in parts.values() for name in part.table}
    renaming = {"part": rename_reserved_column("part", column_names)}
    tables = [
        part.table.rename(columns=renaming).assign(part=label) for label, part in parts.items()
    ]
    table = pd.concat(tables, ignore_index=True)
    table["eos"] = normalise_spellings(table["eos"])
    if table.drop_duplicates(["part", "gravity", "id"]).duplicated(["gravity", "id"]).any():
        table["id"] = table["part"] + "/" + table["id"]
    lacks_bounce_time = table["bounce_ms"].isna() & (table["reason"] == "")
    if not shared_time_origin:
        table["bounce_ms"] = np.nan
    elif lacks_bounce_time.any():
        label = table["part"][lacks_bounce_time].iloc[0]
        raise InputError(
            f"shared_time_origin is true, but the part {label!r} has no bounce times. "
            "Set its bounce_at_zero to true, or remove shared_time_origin."
        )
    sources = [part.source for part in parts.values()]
    source = Source(
        name or " + ".join(dict.fromkeys(source.name for source in sources)),
        synthetic=any(source.synthetic for source in sources),
    )
    return Catalogue.build(
        table, [record for part in parts.values() for record in part.records], source
    )
