"""Noise curves, and the design sensitivities of the detectors."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ccsn_eos_kedro.errors import InputError

#: The design curves, and the file in which bilby ships each.
DESIGN_FILES = {
    "A+": "Aplus_asd.txt",
    "aLIGO": "aLIGO_O4_high_asd.txt",
    "Virgo": "AdV_asd.txt",
    "KAGRA": "KAGRA_design_asd.txt",
    "ET": "ET_D_asd.txt",
    "CE": "CE_asd.txt",
}


@dataclass(frozen=True, eq=False)
class NoiseCurve:
    """A one-sided amplitude spectral density in 1/√Hz, at increasing frequencies.

    An `asd` of inf, 0 or NaN marks a frequency with no data.
    """

    name: str
    frequency_hz: np.ndarray
    asd: np.ndarray

    def at(self, frequency_hz: np.ndarray) -> np.ndarray:
        """Interpolate the ASD on log-log axes, for `frequency_hz` in the curve's range."""
        low_hz, high_hz = self.frequency_hz[[0, -1]]
        if frequency_hz.min() < low_hz or frequency_hz.max() > high_hz:
            raise InputError(
                f"The noise curve {self.name} covers {low_hz:g} to {high_hz:g} Hz, but the "
                f"analysis needs {frequency_hz.min():g} to {frequency_hz.max():g} Hz. "
                "Narrow band_hz."
            )
        is_positive = self.frequency_hz > 0
        log_asd = np.log(np.where(self.asd > 0, self.asd, np.inf)[is_positive])
        log_hz = np.log(np.maximum(frequency_hz, self.frequency_hz[is_positive][0]))
        return np.exp(np.interp(log_hz, np.log(self.frequency_hz[is_positive]), log_asd))

    def gain(
        self, frequency_hz: np.ndarray, band_hz: tuple[float, float] = (0, np.inf)
    ) -> np.ndarray:
        """Return the gain that whitens this noise: 1/ASD, and 0 outside the curve or the band."""
        covered_hz = frequency_hz.clip(*self.frequency_hz[[0, -1]])
        in_band = (band_hz[0] <= frequency_hz) & (frequency_hz <= band_hz[1])
        return (in_band & (covered_hz == frequency_hz)) / self.at(covered_hz)

    def find_band(self, band_hz: tuple[float, float]) -> tuple[float, float]:
        """Return the part of `band_hz` from the lowest to the highest frequency that has data."""
        frequency_hz = np.linspace(*band_hz, 2000)
        covered_hz = frequency_hz[self.gain(frequency_hz) > 0]
        return (float(covered_hz[0]), float(covered_hz[-1])) if len(covered_hz) else band_hz


def design_curve(name: str) -> NoiseCurve:
    """Load one of `DESIGN_FILES` from bilby's directory, without bilby's slow import."""
    if name not in DESIGN_FILES:
        raise InputError(f"{name!r} is not a design curve. Choose from {', '.join(DESIGN_FILES)}.")
    bilby_spec = find_spec("bilby")
    if bilby_spec is None or bilby_spec.origin is None:
        raise InputError(
            f"The {name} design curve comes with bilby, which is not installed. Run "
            "`pip install bilby`, or give an ASD file of your own."
        )
    path = Path(bilby_spec.origin).parent / "gw" / "detector" / "noise_curves" / DESIGN_FILES[name]
    frequency_hz, asd = np.loadtxt(path, unpack=True)
    return NoiseCurve(name, frequency_hz, asd)


def find_curve(name: str, user_curves: Mapping[str, NoiseCurve]) -> NoiseCurve:
    """Return `user_curves[name]` if it exists, and otherwise the design curve `name`."""
    if name not in user_curves and name not in DESIGN_FILES:
        choices = ", ".join([*user_curves, *DESIGN_FILES])
        raise InputError(
            f"There is no noise curve {name!r}. Choose from {choices}, "
            "or add an ASD file to the catalog's noise_curves."
        )
    return user_curves[name] if name in user_curves else design_curve(name)
