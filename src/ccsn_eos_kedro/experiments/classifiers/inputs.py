"""The accepted forms of waveforms, and the preprocessing that training and prediction share."""

from collections.abc import Iterable
from os import PathLike
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.options import Options, Span
from ccsn_eos_kedro.readers.catalogue import read_catalogue
from ccsn_eos_kedro.readers.samples import build_ordered_record
from ccsn_eos_kedro.waveforms.alignment import align_records
from ccsn_eos_kedro.waveforms.catalogue import EMPTY_RECORD, Catalogue, Source
from ccsn_eos_kedro.waveforms.features import Amplitude, Features, plain_features

#: A catalogue, a path, or pairs of times in ms and D·h in cm.
type Waveforms = Catalogue | str | PathLike[str] | Iterable[tuple[ArrayLike, ArrayLike]]


def as_catalogue(waveforms: Waveforms, **layout: Any) -> Catalogue:
    """Return `waveforms` as a catalogue. `layout` has the options of a path's catalog entry."""
    if isinstance(waveforms, str | PathLike):
        return read_catalogue(waveforms, **layout)
    if layout:
        raise InputError(f"{', '.join(layout)}: such options are only for reading a path.")
    if isinstance(waveforms, Catalogue):
        return waveforms
    records, reasons = [], []
    for pair in waveforms:
        if not hasattr(pair, "__len__") or len(pair) != 2 or np.ndim(pair[0]) != 1:
            raise InputError("waveforms must be a list of pairs: [(time_ms, strain_cm), ...].")
        try:
            time_ms, strain_cm = np.array(pair, dtype=float)
            if not np.isfinite(time_ms).all():
                raise ValueError("a time is not finite")
            record, reason = build_ordered_record(time_ms, strain_cm), ""
        except ValueError as error:
            record, reason = EMPTY_RECORD, f"its times and strain cannot be used: {error}"
        records.append(record)
        reasons.append(reason)
    table = pd.DataFrame({"id": range(len(records)), "reason": reasons})
    return Catalogue.build(table, records, Source("arrays"))


class Preparation(Options):
    """How a waveform is sampled into a feature row, after alignment on its bounce spike."""

    window_ms: Span
    rate_khz: Annotated[float, Field(gt=0, le=100)]
    amplitude: Amplitude

    def apply(self, waveforms: Catalogue) -> tuple[pd.DataFrame, Features | None]:
        """Return the table of all `waveforms`, and the features of those with no ``reason``."""
        aligned = align_records(waveforms, self.window_ms)
        usable = aligned.used()
        return aligned.table, self.extract_features(usable) if len(usable) else None

    def extract_features(self, aligned: Catalogue) -> Features:
        """Return the features of waveforms that are already aligned."""
        return plain_features(aligned, self.window_ms, self.rate_khz, self.amplitude)
