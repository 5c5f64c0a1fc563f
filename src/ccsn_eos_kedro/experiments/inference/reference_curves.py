"""A fixed, coarse family of noise curves, to which the catalogue is fitted.

The coherent sum equalises each detector to the curve of the fit. So events in similar noise can
share one fit, and since the curve is selected from the event's data alone, an answer does not
depend on which events came before it. Each curve has the PSD

    S(f) ∝ (f_low / f)³ + 1 + (f / f_high)²,

which is a floor between seismic and thermal noise, and shot noise.
"""

from itertools import product

import numpy as np

from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.experiments.inference.numerics import normalise_rows

_LOW_CORNERS_HZ, _HIGH_CORNERS_HZ = (20, 40, 80, 160), (125, 250, 500, 1000)
#: The edges of a band that filters have narrowed are rounded outwards to a multiple of this.
_BAND_STEP_HZ = 10
#: The level of the floor, in 1/√Hz. No result depends on it.
_FLOOR_ASD = 1e-23


def select_reference_curve(curve: NoiseCurve, band_hz: tuple[float, float]) -> NoiseCurve:
    """Return the family's curve whose whitening filter has the highest overlap with `curve`'s.

    It covers the part of `band_hz` in which `curve` has data, and its name identifies it.
    """
    low_hz, high_hz = np.divide(curve.find_band(band_hz), _BAND_STEP_HZ)
    low_hz, high_hz = max(_BAND_STEP_HZ * np.floor(low_hz), 1), _BAND_STEP_HZ * np.ceil(high_hz)
    frequency_hz = np.arange(low_hz, high_hz + 1)
    corners_hz = list(product(_LOW_CORNERS_HZ, _HIGH_CORNERS_HZ))
    asds = np.sqrt(
        [(low / frequency_hz) ** 3 + 1 + (frequency_hz / high) ** 2 for low, high in corners_hz]
    )
    index = np.argmax(normalise_rows(1 / asds) @ curve.gain(frequency_hz))
    name = "a smooth curve from {:g} to {:g} Hz, with corners at {} and {} Hz".format(
        low_hz, high_hz, *corners_hz[index]
    )
    return NoiseCurve(name, frequency_hz, _FLOOR_ASD * asds[index])
