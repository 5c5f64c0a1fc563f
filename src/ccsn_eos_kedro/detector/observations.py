"""The inputs of inference: a detector's strain, an event, or a noise-free simulated waveform."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import combinations
from typing import Any, Self

import numpy as np

from ccsn_eos_kedro.detector.conditioning.chunks import split_into_chunks
from ccsn_eos_kedro.detector.conditioning.noise_estimation import NoiseEstimate
from ccsn_eos_kedro.detector.conditioning.prewhitening import RawStrain
from ccsn_eos_kedro.detector.conditioning.psd import PSD_FREQUENCY_HZ
from ccsn_eos_kedro.detector.conditioning.whitening import WhitenedStrain, whiten
from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.sites import (
    check_position,
    normalise_neutrino_detector_name,
    normalise_site_name,
)
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.bounce import find_bounce_ms
from ccsn_eos_kedro.waveforms.catalogue import Record
from ccsn_eos_kedro.waveforms.units import CM_PER_KPC, PLAUSIBLE_STRAIN_CM

#: Limits on a bounce's change of strain, as fractions of its range: the minimum over 2 ms, and the
#: maximum over 0.01 ms. A time unit that is wrong by a factor of 1000 violates one of them.
_MIN_CHANGE_IN_2_MS, _MAX_CHANGE_IN_10_US = 0.015, 0.5
#: The maximum error of an alert's time, on each side.
MAX_TIME_ERROR_S = 5
#: The range of an alert's distance. The nearest star that may collapse, Spica, is at 77 pc. The
#: maximum includes M31 and M33, and is three times the distance at which the loudest bounce of
#: Dimmelmeier et al. (2008) has an SNR of 8 in CE.
MIN_DISTANCE_KPC, MAX_DISTANCE_KPC = 0.07, 1000
#: The length of a sequence of samples that two detectors never share.
_PROBE_SAMPLES = 32


@dataclass(frozen=True, eq=False)
class Strain(RawStrain):
    """One detector's strain, with the attributes of `RawStrain`."""

    def at_site(self, site: str) -> Self:
        """Return a copy labelled with `site`. Raise `InputError` if it belongs to another site."""
        if self.site not in (None, normalise_site_name(site)):
            raise InputError(f"{self.name} is listed as {site}, but holds {self.site}'s strain.")
        return replace(self, site=normalise_site_name(site))

    def estimate_curve(self) -> NoiseCurve:
        """Estimate the noise curve near the bounce, without signals. It is inf outside the band."""
        psd, (low_hz, high_hz) = NoiseEstimate(split_into_chunks(self)[0].strain).estimate_psd()
        in_band = (low_hz <= PSD_FREQUENCY_HZ) & (high_hz >= PSD_FREQUENCY_HZ)
        asd = np.where(in_band, np.sqrt(psd), np.inf)
        return NoiseCurve(f"estimated from {self.name}", PSD_FREQUENCY_HZ[1:], asd[1:])

    def whitened(
        self, band_hz: tuple[float, float], curve: NoiseCurve | None = None
    ) -> WhitenedStrain:
        """Whiten in `band_hz` with `curve` if it matches the noise, and else with an estimate."""
        return whiten(self, band_hz, curve)


@dataclass(frozen=True, eq=False)
class Event:
    """One bounce, in the strain of several detectors.

    Attributes
    ----------
    bounce_s
        The approximate GPS time of bounce.
    strains
        By site, such as H1.
    ra_deg, dec_deg, sky_error_deg
        The position, or None if it is unknown, and its standard error.
    left_out
        The error message of each site whose files could not be read.
    time_error_s
        The error of `bounce_s` on each side. With None it is half the analysis's jitter.
    seen_at
        The neutrino detector at which `bounce_s` was measured, or None for the Earth's centre.
    distance_kpc, distance_error_kpc
        The distance, or None if it is unknown, and its standard error.
    """

    name: str
    bounce_s: float
    strains: Mapping[str, Strain]
    ra_deg: float | None = None
    dec_deg: float | None = None
    sky_error_deg: float = 0
    left_out: Mapping[str, str] = field(default_factory=dict)
    _: KW_ONLY
    time_error_s: float | None = None
    seen_at: str | None = None
    distance_kpc: float | None = None
    distance_error_kpc: float = 0

    def __post_init__(self) -> None:
        check_position(self.name, self.ra_deg, self.dec_deg)
        if self.time_error_s is not None and not 0 <= self.time_error_s <= MAX_TIME_ERROR_S:
            raise InputError(
                f"{self.name}: time_error_s must be from 0 to {MAX_TIME_ERROR_S}, not "
                f"{self.time_error_s:g}."
            )
        _validate_distance(self.name, self.distance_kpc, self.distance_error_kpc)
        if self.seen_at is not None:
            object.__setattr__(self, "seen_at", normalise_neutrino_detector_name(self.seen_at))
        # Each strain gets the bounce time, so that its PSD estimate excludes the on-source span.
        timing: dict[str, Any] = {"bounce_s": self.bounce_s, "time_error_s": self.time_error_s or 0}
        timed_strains = {
            normalise_site_name(site): replace(strain.at_site(site), **timing)
            for site, strain in self.strains.items()
        }
        check_distinct(timed_strains)
        object.__setattr__(self, "strains", timed_strains)


def _validate_distance(name: str, distance_kpc: float | None, error_kpc: float) -> None:
    """Reject an impossible distance or error, and name the unit that it may be in."""
    if distance_kpc is None:
        if error_kpc:
            raise InputError(f"{name}: distance_error_kpc needs a distance_kpc.")
        return
    if not (0 < distance_kpc < np.inf and 0 <= error_kpc < np.inf):
        raise InputError(
            f"{name}: a distance of {distance_kpc:g} ± {error_kpc:g} kpc must be positive, with an "
            "error that is not negative."
        )
    if not MIN_DISTANCE_KPC <= distance_kpc <= MAX_DISTANCE_KPC:
        hints = [
            f" If it is in {unit}, write distance_kpc: {distance_kpc * unit_kpc:.4g}."
            for unit, unit_kpc in {"Mpc": 1e3, "pc": 1e-3, "cm": 1 / CM_PER_KPC}.items()
            if MIN_DISTANCE_KPC <= distance_kpc * unit_kpc <= MAX_DISTANCE_KPC
        ]
        raise InputError(
            f"{name}: distance_kpc is {distance_kpc:g}; expected {MIN_DISTANCE_KPC} kpc (the "
            f"nearest progenitor) to {MAX_DISTANCE_KPC} kpc (beyond the reach of ET and CE)."
            + "".join(hints)
        )
    if error_kpc > distance_kpc:
        raise InputError(
            f"{name}: distance_error_kpc is {error_kpc:g}, which exceeds distance_kpc, "
            f"{distance_kpc:g}. Give both in kpc, or omit both."
        )


def check_distinct(strains: Mapping[str, Strain]) -> None:
    """Reject identical samples under two sites, whose noise would be fully coherent."""
    for (site, strain), (other_site, other_strain) in combinations(strains.items(), 2):
        # The files may be cropped differently, so a few probes are searched for at every offset.
        changes = np.abs(np.diff(strain.values[::_PROBE_SAMPLES])) > 0
        change_indices = _PROBE_SAMPLES * np.flatnonzero(changes)
        for start in change_indices[:: len(change_indices) // 8 + 1]:
            probe = strain.values[start : start + _PROBE_SAMPLES]
            match_indices = np.flatnonzero(other_strain.values == probe[0])
            if len(set(probe)) > _PROBE_SAMPLES / 2 and any(
                np.array_equal(other_strain.values[index : index + _PROBE_SAMPLES], probe)
                for index in match_indices
            ):
                raise InputError(
                    f"{site} and {other_site} hold the same samples. Check their files."
                )


@dataclass(frozen=True)
class Unreadable:
    """A file that could not be read. Other observations are still analysed."""

    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class Simulation:
    """A waveform with no noise.

    Attributes
    ----------
    record, cross_cm
        The polarisation h+, and h× at the same times if it is known. The unit of strain is
        arbitrary where only the shape matters.
    bounce_ms
        The time of bounce on the record's time axis. With None, the bounce spike is located.
    """

    name: str
    record: Record
    bounce_ms: float | None = None
    cross_cm: np.ndarray | None = None

    def polarisations_cm(self) -> tuple[np.ndarray, np.ndarray]:
        """Return times in ms from the bounce, and D·h+ and D·h× in cm, with shape (2, times)."""
        time_ms, plus_cm = self.record
        strains_cm = np.array([plus_cm, 0 * plus_cm if self.cross_cm is None else self.cross_cm])
        time_ms = time_ms - 1000 * self.bounce_s
        if not PLAUSIBLE_STRAIN_CM[0] < (peak_cm := abs(strains_cm).max()) < PLAUSIBLE_STRAIN_CM[1]:
            raise InputError(
                f"{self.name} reaches a D·h of {peak_cm:.3g} cm, which no supernova does. Give "
                "distance_kpc for a dimensionless strain, and leave it out for D·h in cm."
            )
        return time_ms, strains_cm

    @property
    def bounce_s(self) -> float:
        """The time of bounce on the record's clock."""
        self._validate_record()
        try:
            return (
                find_bounce_ms(self.record) if self.bounce_ms is None else self.bounce_ms
            ) / 1000
        except InputError as error:
            raise InputError(f"{self.name}: {error}, or give its bounce_ms.") from None

    def from_bounce(self, window_ms: tuple[float, float] = (0, 0)) -> Record:
        """Check the record, which must cover `window_ms`, and return it with its bounce at 0."""
        record = Record(self.record.time_ms - 1000 * self.bounce_s, self.record.strain_cm)
        (first_ms, last_ms), (start_ms, end_ms) = record.time_ms[[0, -1]], window_ms
        if first_ms > start_ms or last_ms < end_ms:
            raise InputError(
                f"{self.name} covers {first_ms:.4g} to {last_ms:.4g} ms around bounce, and "
                f"{start_ms:g} to {end_ms:g} ms is needed. Check its time_unit and bounce_ms."
            )
        if not np.interp(np.linspace(start_ms - 1, end_ms + 1), *record).any():
            raise InputError(f"{self.name} is zero around its bounce.")
        return record

    def _validate_record(self) -> None:
        time_ms, strain = self.record
        if len(time_ms) < 4 or not np.isfinite(self.record).all():
            raise InputError(f"{self.name} has fewer than 4 samples, or some that are not finite.")
        change_in_2_ms, change_in_10_us = (
            np.abs(np.interp(time_ms + lag_ms, time_ms, strain) - strain).max()
            for lag_ms in (2, 0.01)
        )
        strain_range, step_ms = np.ptp(strain), np.median(np.diff(time_ms))
        too_slow = step_ms > 2 or change_in_2_ms < _MIN_CHANGE_IN_2_MS * strain_range
        too_fast = np.ptp(time_ms) < 1 or change_in_10_us > _MAX_CHANGE_IN_10_US * strain_range
        if too_slow or too_fast:
            raise InputError(
                f"{self.name} lasts {np.ptp(time_ms):.4g} ms, and changes far too "
                f"{'slowly' if too_slow else 'quickly'} for a bounce. Check its time_unit."
            )


Observation = Strain | Simulation | Event | Unreadable
