"""An event's off-source data, which calibrate its noise and stand in for its on-source data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq

from ccsn_eos_kedro.detector.conditioning.whitening import WhitenedStrain
from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.network import Network
from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.experiments.inference.search.excess_power.calibration import NoiseCalibration
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import (
    EMISSION_S,
)

#: The search reads this much data on each side of the span of bounce times.
SEARCH_RADIUS_S = EMISSION_S + 0.125
#: Off-source data start this long after the emission.
_MARGIN_S = 0.3
#: The calibration uses up to this duration on each side of the on-source data.
_CALIBRATION_S = 64
#: Injections need this duration of real noise. With less, they get the second of Gaussian noise.
_MIN_INJECTION_NOISE_S, _GAUSSIAN_NOISE_S = 8, 64


@dataclass(frozen=True, eq=False)
class OffSourceData:
    """Each detector's usable off-source samples, joined into one periodic series from time 0.

    A series starts with the data after the on-source span, and ends with those before it.
    """

    strains: tuple[WhitenedStrain, ...]

    @classmethod
    def from_network(cls, network: Network) -> Self:
        """Cut ``network.on_source_s`` and the unusable samples out of its strain."""
        start_s, end_s = np.add(network.on_source_s, [-SEARCH_RADIUS_S, _MARGIN_S])
        start_s = min(start_s, end_s)  # A network with no signal has an empty span.
        strains = []
        for strain in network.strains:
            pieces = strain.crop(end_s, np.inf), strain.crop(-np.inf, start_s)
            values = np.concatenate([piece.values[piece.usable] for piece in pieces], dtype="f4")
            strains.append(strain.with_samples(values, 0))
        return cls(tuple(strains))

    @classmethod
    def from_curves(
        cls, curves: Sequence[NoiseCurve], band_hz: tuple[float, float], rng: np.random.Generator
    ) -> Self:
        """Draw whitened Gaussian noise in `band_hz`, wherever each of `curves` has data."""
        size, strains = _GAUSSIAN_NOISE_S * RATE_HZ, []
        for curve in curves:
            curve_band_hz = curve.find_band(band_hz)
            frequency_hz = rfftfreq(size, 1 / RATE_HZ)
            in_band = frequency_hz == frequency_hz.clip(*curve_band_hz)
            values = irfft(rfft(rng.standard_normal(size, np.float32)) * in_band)
            usable = np.ones(size, bool)
            strains.append(
                WhitenedStrain(curve.name, values, usable, 0, curve, curve_band_hz, (), ())
            )
        return cls(tuple(strains))

    @classmethod
    def from_network_or_curves(
        cls, network: Network, band_hz: tuple[float, float], rng: np.random.Generator
    ) -> Self:
        """Apply `from_network`, or `from_curves` unless that `supports_injections`."""
        if (off_source := cls.from_network(network)).supports_injections:
            return off_source
        return cls.from_curves(list(network.curves.values()), band_hz, rng)

    @property
    def duration_s(self) -> float:
        """The duration of the shortest series."""
        return min((strain.end_s for strain in self.strains), default=0)

    @property
    def supports_injections(self) -> bool:
        """Whether there is enough noise to give varied injections."""
        return self.duration_s >= _MIN_INJECTION_NOISE_S

    @cached_property
    def calibration(self) -> NoiseCalibration:
        """The calibration of all the detectors, with arrays of shape (detectors, rows)."""
        calibrations = []
        for strain in self.strains:
            size = min(len(strain.values), 2 * _CALIBRATION_S * RATE_HZ)
            values = strain.values[np.arange(size) - size // 2]
            calibrations.append(NoiseCalibration.from_noise(strain.with_samples(values, 0)))
        return NoiseCalibration(*np.stack(calibrations, axis=1))

    def extract(self, times_s: np.ndarray, span_s: tuple[float, float]) -> list[WhitenedStrain]:
        """Return the data that a search of `span_s` reads, as if it began at each of `times_s`."""
        offsets = np.arange(round((span_s[1] - span_s[0] + 2 * SEARCH_RADIUS_S) * RATE_HZ))
        first_indices = np.rint((times_s - SEARCH_RADIUS_S) * RATE_HZ).astype(int)
        return [
            strain.with_samples(
                strain.values.take(first + offsets, mode="wrap"), span_s[0] - SEARCH_RADIUS_S
            )
            for strain, first in zip(self.strains, first_indices, strict=True)
        ]

    def draw(self, span_s: tuple[float, float], rng: np.random.Generator) -> list[WhitenedStrain]:
        """Apply `extract` at a random time in each detector."""
        return self.extract(rng.uniform(0, [strain.end_s for strain in self.strains]), span_s)
