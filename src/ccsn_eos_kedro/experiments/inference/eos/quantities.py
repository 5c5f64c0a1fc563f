"""The physical parameters to estimate: columns of the catalogue, and properties of each EOS."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.fft import rfft, rfftfreq

from ccsn_eos_kedro.detector.signals import FULL_SPAN_MS
from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.waveforms.catalogue import select_reference_gravity

_SYMBOLS = {
    "hrss": "h_rss (1/√Hz)",
    "energy_msun": "energy (M☉c²)",
    "t_over_w": "T/|W|",
    "f_peak_hz": "f_peak (Hz)",
    "delta_h_cm": "D·Δh (cm)",
}
#: f_peak is defined if at least this share of a waveform's energy is within this fraction of it.
#: Most waveforms of Dimmelmeier et al. 2008 have 0.3 to 0.7, and those whose spectra peak near
#: 200 Hz have under 0.12.
_MIN_RINGING_SHARE, _RINGING_HALF_WIDTH = 0.2, 0.15


def get_symbol(column: str) -> str:
    """Return the conventional symbol and unit of `column`, or its name if it has none."""
    return _SYMBOLS.get(column, column)


def has_ringing(strain_cm: np.ndarray, f_peak_hz: np.ndarray) -> np.ndarray:
    """Return whether each waveform, sampled over `FULL_SPAN_MS`, radiates at its `f_peak_hz`.

    A catalogue gives every waveform an f_peak, even one whose spectrum has no peak in that band.
    """
    step_s = np.ptp(FULL_SPAN_MS) / 1000 / (strain_cm.shape[1] - 1)
    frequency_hz = rfftfreq(strain_cm.shape[1], step_s)
    energy = np.abs(frequency_hz * rfft(strain_cm)) ** 2
    is_near = np.abs(frequency_hz / f_peak_hz[:, None] - 1) <= _RINGING_HALF_WIDTH
    return np.sum(energy * is_near, axis=1) >= _MIN_RINGING_SHARE * energy.sum(axis=1)


def select_quantities(
    table: pd.DataFrame, columns: Sequence[str], by_eos: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return each waveform's value of `columns`, and of each column of the table `by_eos`.

    `by_eos` is indexed by EOS, in any letter case. A column that some waveform lacks is all NaN,
    because an estimate from the others would be biased.
    """
    by_eos = pd.DataFrame() if by_eos is None else by_eos
    if duplicates := [name for name in by_eos if name in table]:
        raise InputError(f"The catalogue and eos_properties both have a column {duplicates[0]!r}.")
    numeric = table.select_dtypes("number")
    if missing_columns := [name for name in columns if name not in numeric and name not in by_eos]:
        raise InputError(
            f"inference.estimate: the catalogue has no numeric column {missing_columns[0]!r}. It "
            f"has {format_names(numeric.columns, 30)}."
        )
    values = numeric[[name for name in columns if name in numeric]]
    if len(by_eos.columns):
        eos, properties = table["eos"].str.casefold(), by_eos.rename(index=str.casefold)
        if len(missing_eos := table["eos"][~eos.isin(properties.index)]):
            raise InputError(
                f"eos_properties has no row for {missing_eos.iloc[0]!r}. It has "
                f"{format_names(by_eos.index)}."
            )
        values = values.join(properties.loc[eos].set_axis(table.index))
    is_complete = values.notna()[table["gravity"] == select_reference_gravity(table)].all()
    return values.astype(float) * np.where(is_complete, 1, np.nan)
