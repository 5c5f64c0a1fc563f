"""Networks of one or more detectors, each with its own noise."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.fft import rfftfreq
from scipy.ndimage import gaussian_filter1d

from ccsn_eos_kedro.detector.conditioning.whitening import WhitenedStrain
from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.segments import PERIOD_S, RATE_HZ, Segment
from ccsn_eos_kedro.errors import InputError

#: The key in `Network.curves` of a single detector whose site is unknown.
NO_SITE = ""
_FINE_HZ = rfftfreq(PERIOD_S * RATE_HZ, 1 / RATE_HZ)[1:]
#: The frequency resolution of a burst of a few ms, to which curves are smoothed.
_RESOLUTION_HZ = 6
#: Off-source times keep this margin from a bounce, a veto or an end of the data, and have this
#: spacing.
_MARGIN_S, _STEP_S = 0.3, 0.001


@dataclass(frozen=True, eq=False)
class Network:
    """Detectors and their noise.

    Attributes
    ----------
    curves
        The noise curves by site, or one under `NO_SITE`.
    strains
        Each detector's real whitened strain, in the same order. If empty, the noise is Gaussian.
    on_source_s
        The first and last time at which `strains` may contain a signal.
    """

    name: str
    curves: Mapping[str, NoiseCurve]
    strains: tuple[WhitenedStrain, ...] = ()
    on_source_s: tuple[float, float] = (np.inf, -np.inf)

    @classmethod
    def from_curve(cls, curve: NoiseCurve) -> Self:
        """Return one detector with Gaussian noise."""
        return cls(curve.name, {NO_SITE: curve})

    @classmethod
    def from_strains(
        cls, name: str, strains: Mapping[str, WhitenedStrain], *signal_times_s: float
    ) -> Self:
        """Return the network that recorded `strains`, with `signal_times_s` on-source."""
        curves = {site: strain.curve for site, strain in strains.items()}
        span_s = min(signal_times_s, default=np.inf), max(signal_times_s, default=-np.inf)
        return cls(name, curves, tuple(strains.values()), span_s)

    @property
    def sites(self) -> tuple[str, ...]:
        """The sites, if they are known."""
        return () if NO_SITE in self.curves else tuple(self.curves)

    @cached_property
    def curve(self) -> NoiseCurve:
        """The curve of one detector with the mean of these detectors' inverse PSDs."""
        if len(self.curves) == 1:
            return next(iter(self.curves.values()))
        power = np.mean([curve.gain(_FINE_HZ) ** 2 for curve in self.curves.values()], axis=0)
        with np.errstate(divide="ignore"):
            return NoiseCurve(self.name, _FINE_HZ, power**-0.5)

    def compute_relative_gains(self, segment: Segment, reference: NoiseCurve) -> np.ndarray:
        """Return the gains that convert a signal whitened by `reference` to each detector's curve.

        The shape is (detectors, frequencies of the segment).
        """
        curves = [reference, *self.curves.values()]
        fine_gains = np.array([curve.gain(_FINE_HZ, segment.band_hz) for curve in curves])
        smoothed_gains = gaussian_filter1d(fine_gains, _RESOLUTION_HZ * PERIOD_S, mode="constant")
        reference_gain, *detector_gains = (
            np.interp(segment.frequency_hz, _FINE_HZ, gain) for gain in smoothed_gains
        )
        floored_gain = np.maximum(reference_gain, 1e-4 * reference_gain.max())
        return np.array(detector_gains) / floored_gain * segment.band

    def is_off_source(self, times_s: np.ndarray, half_width_s: float = 0) -> np.ndarray:
        """Return whether the data within `half_width_s` are off-source: (detectors, times)."""
        first_s, last_s = self.on_source_s
        margin_s = half_width_s + _MARGIN_S
        is_outside = (times_s + margin_s < first_s) | (times_s - margin_s > last_s)
        return np.array(
            [strain.is_usable(times_s, margin_s, margin_s) & is_outside for strain in self.strains]
        )

    @cached_property
    def off_source_times_s(self) -> list[np.ndarray]:
        """For each detector, the times at which its strain is usable and off-source."""
        time_grids_s = [np.arange(strain.start_s, strain.end_s, _STEP_S) for strain in self.strains]
        return [
            times_s[self.is_off_source(times_s)[index]]
            for index, times_s in enumerate(time_grids_s)
        ]

    def extract_segments(self, times_s: np.ndarray, segment: Segment) -> np.ndarray:
        """Extract a segment at each of `times_s`, (n, detectors), as (n, detectors, size)."""
        pairs = zip(self.strains, times_s.T, strict=True)
        return np.stack(
            [strain.extract_segments(centres_s, segment.time_ms) for strain, centres_s in pairs],
            axis=1,
        )

    def draw_noise(
        self, segment: Segment, count: int, rng: np.random.Generator, half_index: int | None = None
    ) -> np.ndarray:
        """Draw whitened noise, shape (count, detectors, size).

        A `half_index` of 0 or 1 restricts real noise to the first or second half of the strain, so
        that training and test noise are disjoint.
        """
        if not self.strains:
            return segment.draw_noise((count, len(self.curves)), rng)
        drawn_times_s = []
        for times_s in self.off_source_times_s:
            if half_index is not None:
                middle_s = np.median(times_s) if len(times_s) else 0
                times_s = times_s[(2 * half_index - 1) * (times_s - middle_s) > _MARGIN_S / 2]
            if not len(times_s):
                raise InputError(f"{self.name} has too little quiet strain to draw noise from.")
            drawn_times_s.append(rng.choice(times_s, count))
        return self.extract_segments(np.column_stack(drawn_times_s), segment)

    def crop(self, start_s: float, end_s: float) -> Self:
        """Return the network with only its strain from `start_s` to `end_s`."""
        return replace(self, strains=tuple(strain.crop(start_s, end_s) for strain in self.strains))

    def compute_fingerprint(self) -> object:
        """Return every value that the noise depends on, as input for `digest`."""
        curves = [(site, curve.frequency_hz, curve.asd) for site, curve in self.curves.items()]
        strains = [(strain.start_s, strain.values, strain.usable) for strain in self.strains]
        return self.name, curves, strains, self.on_source_s
