"""The parameters under ``detector_noise``."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from ccsn_eos_kedro.detector.injections import ORIENTATIONS, RANDOM, AtDistance, AtSnr
from ccsn_eos_kedro.detector.network import Network
from ccsn_eos_kedro.detector.segments import Jitter
from ccsn_eos_kedro.experiments.noise.comparisons import NoiseProtocol, SweepPoint
from ccsn_eos_kedro.experiments.noise.networks import NoiseSources
from ccsn_eos_kedro.options import Numbers, Options, Positive


class DetectorEntry(Options):
    """A noise curve, and the distances at which to inject into it."""

    noise_curve: str
    distances_kpc: Numbers[Positive]


class NetworkEntry(Options):
    """A network, and the network SNRs and distances at which to inject into it.

    `name` is a key of ``noise_strain`` or a network such as HLV, unless `curves` gives each site's
    curve. If `anywhere` is true, the injections are also analysed with the sky position unknown.
    """

    name: str
    curves: dict[str, str] = Field(default_factory=dict)
    snrs: Numbers[Positive] | None = None
    distances_kpc: Numbers[Positive] | None = None
    anywhere: bool = False

    @model_validator(mode="after")
    def _require_points(self) -> Self:
        if not (self.snrs or self.distances_kpc):
            raise ValueError(f"network {self.name!r} needs snrs or distances_kpc")
        return self


class DetectorNoise(NoiseProtocol):
    """The sweeps over SNR and over distance."""

    noise_curve: str
    snrs: Numbers[Positive]
    jitters_ms: Numbers[Jitter]
    detectors: list[DetectorEntry]
    networks: list[NetworkEntry]
    hold_out: str | None
    distance_jitter_ms: Jitter
    reach_accuracy: Annotated[float, Field(gt=0, lt=100)]
    detection_injections: Annotated[int, Field(ge=0, le=1000)]

    @model_validator(mode="after")
    def _reject_duplicates(self) -> Self:
        for parameter, key in (("detectors", "noise_curve"), ("networks", "name")):
            counts = Counter(getattr(entry, key) for entry in getattr(self, parameter))
            for value, count in counts.items():
                if count > 1:
                    raise ValueError(
                        f"{parameter} has {count} entries with {key}={value!r}; "
                        "each may appear only once"
                    )
        return self

    def iter_sweeps(
        self, sources: NoiseSources
    ) -> Iterator[tuple[Network, float, list[SweepPoint]]]:
        """Yield each sweep's network, jitter in ms, and SNRs or distances, the slowest first."""
        for entry in self.networks:
            points = [
                SweepPoint(AtSnr(snr), entry.anywhere, estimate=True) for snr in entry.snrs or ()
            ]
            for distance_kpc in entry.distances_kpc or ():
                points.append(SweepPoint(AtDistance(RANDOM, distance_kpc), entry.anywhere))
            yield sources.build_network(entry.name, entry.curves), self.distance_jitter_ms, points
        for detector in self.detectors:
            points = [
                SweepPoint(AtDistance(orientation, distance_kpc))
                for orientation in ORIENTATIONS
                for distance_kpc in detector.distances_kpc
            ]
            yield sources.build_detector(detector.noise_curve), self.distance_jitter_ms, points
        single_detector = sources.build_detector(self.noise_curve)
        for jitter_ms in self.jitters_ms:
            yield single_detector, jitter_ms, [SweepPoint(AtSnr(snr)) for snr in self.snrs]
