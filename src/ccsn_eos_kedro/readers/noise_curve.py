"""A noise curve from a user's file."""

import numpy as np

from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.paths import Location
from ccsn_eos_kedro.readers.text import read_series

#: A median below this indicates a PSD: detectors' ASDs are 1e-25 to 1e-20 per √Hz.
_MIN_ASD = 1e-30


def read_curve(name: str, path: Location | str) -> NoiseCurve:
    """Read two columns, in any row order: frequency in Hz, and the ASD in 1/√Hz.

    An ASD of 0, inf or NaN marks a frequency at which the detector has no sensitivity.
    """
    frequency_hz, asd = read_series(path)
    frequency_hz, rows = np.unique(frequency_hz, return_index=True)
    asd = asd[rows]
    if (is_negative := asd < 0).any():
        raise InputError(
            f"{path}: the ASD cannot be negative, but is {asd[is_negative][0]:g} at "
            f"{frequency_hz[is_negative][0]:g} Hz."
        )
    is_valid = (frequency_hz > 0) & (asd > 0) & np.isfinite(asd)
    if is_valid.sum() < 2:
        raise InputError(f"{path} has fewer than 2 positive frequencies with a positive ASD.")
    if (median_asd := np.median(asd[is_valid])) < _MIN_ASD:
        raise InputError(
            f"{path} has a median of {median_asd:.2g}, below {_MIN_ASD:g}, which indicates a "
            "power spectral density. Give its square root, the ASD."
        )
    first_index, last_index = np.flatnonzero(is_valid)[[0, -1]]
    band = slice(first_index, last_index + 1)
    return NoiseCurve(name, frequency_hz[band], np.where(is_valid, asd, np.inf)[band])
