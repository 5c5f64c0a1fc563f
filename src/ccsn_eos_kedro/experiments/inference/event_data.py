"""The input of the analysis: an observation's whitened strain, noise curves and sky prior."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.detector.conditioning.whitening import WhitenedStrain
from ccsn_eos_kedro.detector.curves import NoiseCurve, find_curve
from ccsn_eos_kedro.detector.network import NO_SITE, Network
from ccsn_eos_kedro.detector.observations import Event, Observation, Simulation, Strain, Unreadable
from ccsn_eos_kedro.detector.segments import Segment
from ccsn_eos_kedro.detector.signals import FULL_SPAN_MS, whiten_records
from ccsn_eos_kedro.detector.sky import Sky
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.inference.search.burst_models import BURST_WINDOW_MS
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import EMISSION_S

#: Returns the noise curve declared for a strain, or None to estimate one from its data.
type CurveResolver = Callable[[Strain], NoiseCurve | None]
#: No detector took data before this GPS time.
_MIN_GPS_S = 6e8
#: The data must be usable for this long before and after every possible bounce time.
_REQUIRED_PADDING_MS = (-2 * BURST_WINDOW_MS[0], 2 * BURST_WINDOW_MS[1])
#: Maximum offset between a simulation's bounce time and its spike.
_SIMULATION_TIME_ERROR_S = 6e-4


class Alert(NamedTuple):
    """The user's constraints on a supernova. The attributes are those of `Event`."""

    bounce_s: float
    time_error_s: float
    seen_at: str | None = None
    ra_deg: float | None = None
    dec_deg: float | None = None
    sky_error_deg: float = 0
    distance_kpc: float | None = None
    distance_error_kpc: float = 0

    @property
    def span_s(self) -> tuple[float, float]:
        """The on-source span of bounce times, ``bounce_s ± time_error_s``."""
        return self.bounce_s - self.time_error_s, self.bounce_s + self.time_error_s

    def build_sky_prior(self, sites: Sequence[str]) -> Sky:
        """Return the sky prior, with the delays of `sites` relative to `seen_at`."""
        if not sites:
            return Sky.make_overhead()
        position = self.ra_deg, self.dec_deg, self.sky_error_deg
        return Sky.from_localisation(sites, self.bounce_s, *position, seen_at=self.seen_at)


@dataclass(frozen=True, eq=False)
class EventData:
    """The whitened strain of a `network`, with its `alert` and its `sky` prior.

    Attributes
    ----------
    notes
        Sentences for the user on how the data were conditioned.
    excluded_detectors
        The reason for each excluded site.
    noise_free_segment
        For a simulated waveform, its whitened segment, shape (1, size). Otherwise None.
    """

    name: str
    alert: Alert
    network: Network
    sky: Sky
    notes: tuple[str, ...] = ()
    excluded_detectors: Mapping[str, str] = field(default_factory=dict)
    noise_free_segment: np.ndarray | None = None

    @classmethod
    def from_strains(cls, name: str, alert: Alert, strains: Mapping[str, WhitenedStrain]) -> Self:
        """Build from whitened `strains`, keyed by site or by `NO_SITE`."""
        curve_names = ", ".join(strain.curve.name for strain in strains.values())
        start_s, end_s = alert.span_s
        network = Network.from_strains(curve_names, strains, start_s, end_s + EMISSION_S)
        notes = tuple(note for strain in strains.values() for note in strain.notes)
        notes += tuple(
            f"{strain.name}: the noise level is {abs(change.ratio - 1):.0%} "
            f"{'higher' if change.ratio > 1 else 'lower'} than usual, at most, from "
            f"{change.start_s:.1f} to {change.end_s:.1f} s. That is corrected."
            for strain in strains.values()
            for change in strain.level_changes
            if change.start_s < end_s + EMISSION_S and change.end_s > start_s
        )
        return cls(name, alert, network, alert.build_sky_prior(network.sites), notes)

    @classmethod
    def from_network(cls, network: Network, alert: Alert) -> Self:
        """Describe an `alert` in `network`, for injections into its noise."""
        return cls(network.name, alert, network, alert.build_sky_prior(network.sites))

    @property
    def has_noise(self) -> bool:
        """Whether the data are detector strain, and not a simulated waveform."""
        return self.noise_free_segment is None

    def without_detector(self, site: str, reason: str) -> Self:
        """Return a copy that excludes `site`, and records the `reason`."""
        strains = dict(zip(self.network.sites, self.network.strains, strict=True))
        sky = self.sky.select_detectors([key != site for key in strains])
        remaining = {key: strain for key, strain in strains.items() if key != site}
        network = self.from_strains(self.name, self.alert, remaining).network
        excluded = {**self.excluded_detectors, site: reason}
        return replace(self, network=network, sky=sky, excluded_detectors=excluded)

    def with_strains(self, strains: Sequence[WhitenedStrain]) -> Self:
        """Return a copy with other `strains` of the same detectors."""
        return replace(self, network=replace(self.network, strains=tuple(strains)))

    def with_all_sky_prior(self) -> Self:
        """Return a copy whose sky prior ignores the alert's position."""
        alert = self.alert._replace(ra_deg=None, dec_deg=None)
        return replace(self, sky=alert.build_sky_prior(self.network.sites))

    def with_note(self, note: str) -> Self:
        """Return a copy with `note` prepended to `notes`."""
        return replace(self, notes=(note, *self.notes))

    def compute_fingerprint(self) -> str:
        """Return the hash of the content, which is computed once because the strain may be long."""
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        return compute_fingerprint([getattr(self, item.name) for item in fields(self)])


def resolve_curve(strain: Strain, custom_curves: Mapping[str, NoiseCurve]) -> NoiseCurve | None:
    """Look up ``strain.noise_curve``, if it is set, in `custom_curves` and the design curves."""
    return find_curve(strain.noise_curve, custom_curves) if strain.noise_curve else None


def condition_observation(
    observation: Observation,
    segment: Segment,
    get_curve: CurveResolver,
    simulation_curve: NoiseCurve,
    simulation_snr: float,
) -> EventData | Unreadable:
    """Whiten `observation`, or return the reason why it cannot be analysed.

    A `Simulation` is whitened by `simulation_curve` and scaled to `simulation_snr`.
    """
    try:
        match observation:
            case Event():
                return _condition_event(observation, segment, get_curve)
            case Strain():
                return _condition_strain(observation, segment, get_curve)
            case Simulation():
                return _condition_simulation(observation, segment, simulation_curve, simulation_snr)
    except InputError as error:
        return Unreadable(observation.name, str(error))
    return observation


def _condition_event(event: Event, segment: Segment, get_curve: CurveResolver) -> EventData:
    if (event.ra_deg is not None or event.seen_at) and event.bounce_s < _MIN_GPS_S:
        raise InputError(f"A position needs a GPS time, and {event.bounce_s} s is none.")
    alert = Alert(*(getattr(event, name) for name in Alert._fields))
    if event.time_error_s is None:
        alert = alert._replace(time_error_s=segment.jitter_ms / 2000)
    strains, excluded = {}, dict(event.left_out)
    for site, strain in event.strains.items():
        try:
            strains[site] = _whiten_strain(
                strain, alert, alert.build_sky_prior([site]), segment, get_curve
            )
        except InputError as error:
            excluded[site] = str(error)
    if not strains:
        raise InputError(" ".join(["No detector can be used.", *excluded.values()]))
    return replace(EventData.from_strains(event.name, alert, strains), excluded_detectors=excluded)


def _condition_strain(strain: Strain, segment: Segment, get_curve: CurveResolver) -> EventData:
    if strain.bounce_s is None:
        raise InputError(f"{strain.name} needs a bounce_s.")
    alert = Alert(strain.bounce_s, strain.time_error_s or segment.jitter_ms / 2000)
    whitened = _whiten_strain(strain, alert, Sky.make_overhead(), segment, get_curve)
    return EventData.from_strains(strain.name, alert, {NO_SITE: whitened})


def _condition_simulation(
    simulation: Simulation, segment: Segment, curve: NoiseCurve, snr: float
) -> EventData:
    # Some simulations of non-rotating stars start their output after the bounce.
    start_ms = simulation.record.time_ms[0] - 1000 * simulation.bounce_s
    starts_late = 0 <= start_ms < min(np.ptp(simulation.record.time_ms) / 10, FULL_SPAN_MS[1] / 2)
    window_ms = (start_ms, segment.window_ms[1] + start_ms) if starts_late else segment.window_ms
    [signals] = whiten_records([simulation.from_bounce(window_ms)], segment, curve)
    return EventData(
        simulation.name,
        Alert(simulation.bounce_s, _SIMULATION_TIME_ERROR_S),
        Network.from_curve(curve),
        Sky.make_overhead(),
        notes=(f"The record starts {start_ms:.3g} ms after its bounce.",) if starts_late else (),
        noise_free_segment=snr * signals.segments.astype(float),
    )


def _whiten_strain(
    strain: Strain, alert: Alert, sky: Sky, segment: Segment, get_curve: CurveResolver
) -> WhitenedStrain:
    """Whiten `strain`. Raise `InputError` unless the whole on-source span is usable."""
    timed_strain = replace(strain, time_error_s=alert.time_error_s)
    whitened = timed_strain.whitened(segment.band_hz, get_curve(strain))
    padding_ms = np.add(_REQUIRED_PADDING_MS, [-sky.delay_ms.min(), sky.delay_ms.max()])
    whitened.require_usable(alert.bounce_s, *(alert.time_error_s + padding_ms / 1000))
    return whitened
