"""The responses of PyCBC's filters, computed with SciPy so that PyCBC need not be installed.

Each function takes the sample rate, and then the arguments of its namesake in ``pycbc.filter``.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import signal

#: PyCBC's ``DYN_RANGE_FAC``, by which it multiplies strain to keep it in single precision.
PYCBC_SCALE = 2.0**69


def _apply_butterworth(
    band_type: str,
    rate_hz: float,
    timeseries: np.ndarray,
    frequency: float,
    filter_order: int = 8,
    attenuation: float = 0.1,
) -> np.ndarray:
    """Apply LAL's zero-phase filter, whose power gain is 1 − `attenuation` at `frequency`."""
    if not (0 < frequency < rate_hz / 2 and 0 < attenuation < 1):
        raise ValueError(f"expected 0 < frequency < {rate_hz / 2:g} and 0 < attenuation < 1")
    exponent = (0.5 if band_type == "highpass" else -0.5) / filter_order
    corner = np.tan(np.pi * frequency / rate_hz) * ((1 - attenuation) ** -0.5 - 1) ** exponent
    sections = signal.butter(filter_order, 2 / np.pi * np.arctan(corner), band_type, output="sos")
    return signal.sosfiltfilt(sections, timeseries)


def _apply_fir(
    band_type: str,
    rate_hz: float,
    timeseries: np.ndarray,
    frequency: float | list[float],
    order: int,
    beta: float = 5.0,
) -> np.ndarray:
    """Apply a zero-phase Kaiser FIR filter with `order` taps on each side of its centre."""
    window = ("kaiser", beta)
    taps = signal.firwin(2 * order + 1, frequency, window=window, pass_zero=band_type, fs=rate_hz)
    return signal.convolve(timeseries, taps, "same")


def _apply_fir_notch(
    rate_hz: float, timeseries: np.ndarray, f1: float, f2: float, order: int, beta: float = 5.0
) -> np.ndarray:
    return _apply_fir("bandstop", rate_hz, timeseries, [f1, f2], order, beta)


PYCBC_FILTERS: dict[str, Callable[..., np.ndarray]] = {
    "highpass": partial(_apply_butterworth, "highpass"),
    "lowpass": partial(_apply_butterworth, "lowpass"),
    "highpass_fir": partial(_apply_fir, "highpass"),
    "lowpass_fir": partial(_apply_fir, "lowpass"),
    "notch_fir": _apply_fir_notch,
}
