"""The detectors of a forecast, from the names in ``conf/``."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ccsn_eos_kedro.detector.curves import NoiseCurve, find_curve
from ccsn_eos_kedro.detector.network import NO_SITE, Network
from ccsn_eos_kedro.detector.observations import Strain
from ccsn_eos_kedro.detector.sites import SITES, normalise_site_name, parse_network
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.inference.event_data import resolve_curve

#: Every job holds a copy of the strain, so a longer file is truncated to this.
_MAX_DURATION_S = 256


@dataclass(frozen=True)
class NoiseSources:
    """The user's noise `curves` and real `strain`, by name, and the band of the whitening."""

    curves: Mapping[str, NoiseCurve]
    strain: Mapping[str, Mapping[str, Strain]]
    band_hz: tuple[float, float]

    def build_detector(self, name: str) -> Network:
        """Return the single detector that has the noise curve or the strain called `name`."""
        if name not in self.strain:
            return Network.from_curve(find_curve(name, self.curves))
        if len(self.strain[name]) > 1:
            raise InputError(
                f"The strain {name!r} has several detectors ({', '.join(self.strain[name])}). List "
                "it under detector_noise.networks."
            )
        return self._build_from_strain(name, {NO_SITE: next(iter(self.strain[name].values()))})

    def build_network(self, name: str, curves: Mapping[str, str]) -> Network:
        """Return the sites in `curves`, else those of the strain or network (HLV) called `name`."""
        if name in self.strain and not curves:
            return self._build_from_strain(name, self.strain[name])
        names = curves or {site: SITES[site].design_curve for site in parse_network(name)}
        by_name = {curve: find_curve(curve, self.curves) for curve in names.values()}
        return Network(
            name, {normalise_site_name(site): by_name[curve] for site, curve in names.items()}
        )

    def _build_from_strain(self, name: str, strains: Mapping[str, Strain]) -> Network:
        whitened = {}
        for site, strain in strains.items():
            cropped = replace(strain, values=strain.values[: int(_MAX_DURATION_S * strain.rate_hz)])
            whitened[site] = cropped.whitened(self.band_hz, resolve_curve(strain, self.curves))
        return Network.from_strains(name, whitened)
