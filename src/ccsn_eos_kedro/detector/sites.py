"""The detectors' geometry, antenna patterns and time delays.

The geometry is LAL's, and is tested against it. Cosmic Explorer, which LAL lacks, is located at
Hanford, as in bilby. The arm vectors come from ``bilby_cython``. Positions are ICRS, and ERFA
rotates them to the Earth-fixed frame, with the precession and nutation that LAL omits.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import erfa
import numpy as np
from numpy.typing import ArrayLike
from scipy.constants import speed_of_light

from ccsn_eos_kedro.errors import InputError, format_names

#: The semi-axes of the WGS 84 ellipsoid.
_EQUATORIAL_M, _POLAR_M = 6378137.0, 6356752.314
#: The Julian date at which GPS time starts, and the constant offset of TAI from GPS time.
_GPS_EPOCH_JD, _TAI_MINUS_GPS_S = 2444244.5, 19


class Site(NamedTuple):
    """One interferometer: its design curve, its vertex, and its arms' azimuths north of east."""

    design_curve: str
    latitude_deg: float
    longitude_deg: float
    elevation_m: float
    azimuths_deg: tuple[float, float]
    tilts_rad: tuple[float, float] = (0.0, 0.0)

    @property
    def position_m(self) -> np.ndarray:
        """The geocentric position of the vertex."""
        return _compute_position_m(self.latitude_deg, self.longitude_deg, self.elevation_m)

    @property
    def tensor(self) -> np.ndarray:
        """The detector tensor, (x⊗x − y⊗y)/2 for arms along x and y."""
        try:
            from bilby_cython.geometry import calculate_arm, detector_tensor
        except ImportError:
            raise InputError(
                "A network of detectors needs bilby. Run `pip install bilby`."
            ) from None

        coordinates_rad = np.radians([self.longitude_deg, self.latitude_deg])
        arms = zip(self.tilts_rad, np.radians(self.azimuths_deg), strict=True)
        return detector_tensor(
            *(calculate_arm(tilt, azimuth, *coordinates_rad) for tilt, azimuth in arms)
        )


#: ET's curve is that of one interferometer with its arms at 90°. The tensors supply the sin 60°,
#: so the triangle as a whole has 1.5 times the SNR of that one, on average.
SITES = {
    "H1": Site("A+", 46.455147, -119.407657, 142.6, (125.9994, 215.9994), (-6.195e-4, 1.25e-5)),
    "L1": Site("A+", 30.562894, -90.774240, -6.6, (197.7165, 287.7165), (-3.121e-4, -6.107e-4)),
    "V1": Site("Virgo", 43.631414, 10.504497, 51.9, (70.5674, 160.5674)),
    "K1": Site("KAGRA", 36.411860, 137.305956, 414.2, (29.60377, 119.60358), (3.141e-3, -3.627e-3)),
    "I1": Site("A+", 19.613306, 77.030861, 440.0, (117.61565, 207.61648)),
    "ET1": Site("ET", 43.631414, 10.504497, 51.9, (70.5674, 130.5674)),
    "ET2": Site("ET", 43.716283, 10.545780, 59.7, (190.53887, 250.53889), (-7.836e-4, -1.5702e-3)),
    "ET3": Site("ET", 43.699757, 10.423819, 59.7, (310.62311, 10.62313), (-1.5685e-3, -7.819e-4)),
    "CE": Site("CE", 46.455147, -119.407657, 142.6, (125.9994, 215.9994), (-6.195e-4, 1.25e-5)),
}
#: KAGRA's published data are calibrated in this band alone.
VALID_HZ: dict[str | None, tuple[float, float]] = {"K1": (30, 1500)}
#: The names of the Einstein Telescope's three interferometers in frames and channels.
ALIASES = {"E1": "ET1", "E2": "ET2", "E3": "ET3"}
#: The latitude and longitude of each neutrino detector, in degrees. Their depths, and the rounding,
#: change a time by under 0.02 ms.
NEUTRINO_DETECTORS = {
    "Super-Kamiokande": (36.43, 137.31),
    "Hyper-Kamiokande": (36.36, 137.31),
    "KamLAND": (36.42, 137.32),
    "IceCube": (-89.99, -63.45),
    "JUNO": (22.12, 112.52),
    "KM3NeT/ARCA": (36.27, 16.10),
    "KM3NeT/ORCA": (42.80, 6.03),
    "LVD": (42.42, 13.52),
    "XENONnT": (42.42, 13.52),
    "Borexino": (42.42, 13.52),
    "DarkSide-20k": (42.42, 13.52),
    "HALO-1kT": (42.42, 13.52),
    "SNO+": (46.48, -81.20),
    "HALO": (46.48, -81.20),
    "DUNE": (44.35, -103.75),
    "LZ": (44.35, -103.75),
    "NOvA": (48.38, -92.83),
    "MicroBooNE": (41.84, -88.27),
    "SBND": (41.84, -88.27),
    "Baksan": (43.28, 42.69),
    "PandaX-4T": (28.20, 101.70),
}
#: The other names in SNEWS 2.0's messages and software, which locates KM3NeT at ARCA.
_SHORT_NAMES = {
    **dict.fromkeys(("SK", "Super-K"), "Super-Kamiokande"),
    **dict.fromkeys(("HK", "Hyper-K"), "Hyper-Kamiokande"),
    **dict.fromkeys(("IC", "ICE"), "IceCube"),
    **dict.fromkeys(("KM3", "KM3NeT", "ARCA"), "KM3NeT/ARCA"),
    "ORCA": "KM3NeT/ORCA",
    "DS-20K": "DarkSide-20k",
    "KL": "KamLAND",
    "SNOP": "SNO+",
}
_INITIALS = {"H": "H1", "L": "L1", "V": "V1", "K": "K1", "I": "I1"}


def normalise_site_name(name: str) -> str:
    """Return the key of `SITES` for `name`, in any case or alias, or raise `InputError`."""
    if (site := ALIASES.get(name.upper(), name.upper())) not in SITES:
        raise InputError(f"{name!r} is none of the sites {format_names(SITES)}.")
    return site


def normalise_neutrino_detector_name(name: str) -> str:
    """Return the key of `NEUTRINO_DETECTORS` for `name`, or raise `InputError`.

    >>> normalise_neutrino_detector_name("super k"), normalise_neutrino_detector_name("ICECUBE")
    ('Super-Kamiokande', 'IceCube')
    """
    for spelling in NEUTRINO_DETECTORS | _SHORT_NAMES:
        if re.sub(r"\W", "", spelling).casefold() == re.sub(r"\W", "", name).casefold():
            return _SHORT_NAMES.get(spelling, spelling)
    raise InputError(
        f"seen_at is {name!r}, which is none of {', '.join(NEUTRINO_DETECTORS)}. For another "
        "place, leave seen_at out and add 0.022 to time_error_s."
    )


def check_position(name: str, ra_deg: float | None, dec_deg: float | None) -> None:
    """Require both `ra_deg` and `dec_deg` or neither, each inside its range."""
    if (ra_deg is None) != (dec_deg is None):
        raise InputError(f"{name}: give both ra_deg and dec_deg, or neither.")
    if ra_deg is not None and not 0 <= ra_deg <= 360:
        raise InputError(
            f"{name}: ra_deg must be from 0 to 360, not {ra_deg:g}. YAML reads hours such as "
            "17:45:40 as one large number. Give degrees, or write ra: 17h45m40s."
        )
    if dec_deg is not None and not abs(dec_deg) <= 90:
        raise InputError(f"{name}: dec_deg must be from -90 to 90, not {dec_deg}.")


def parse_network(network: str | Sequence[str]) -> tuple[str, ...]:
    """Return the unique sites of a network's name, or of a list of sites and names.

    >>> parse_network("HLV"), parse_network("ET+CE"), parse_network(["L1", "K1"])
    (('H1', 'L1', 'V1'), ('ET1', 'ET2', 'ET3', 'CE'), ('L1', 'K1'))
    """
    text = network if isinstance(network, str) else " ".join(network)
    sites = []
    for token in text.upper().replace("+", " ").split() or [""]:
        if token in SITES | ALIASES:
            sites += [normalise_site_name(token)]
        elif token == "ET":
            sites += ["ET1", "ET2", "ET3"]
        elif token and set(token) <= set(_INITIALS):
            sites += [_INITIALS[initial] for initial in token]
        else:
            raise InputError(
                f"{token!r} is not a detector or a network. Give sites from "
                f"{format_names(SITES)}, or a name such as HL, HLV, HLVK, ET or ET+CE."
            )
    return tuple(dict.fromkeys(sites))


def compute_antenna_response(
    sites: Sequence[str], ra_rad: ArrayLike, dec_rad: ArrayLike, gps_s: ArrayLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return F+, F× and the delay in seconds from the Earth's centre, each (positions, sites).

    The patterns are for a polarisation angle of 0. At an angle ψ, a wave with no cross
    polarisation is multiplied by F+ cos 2ψ + F× sin 2ψ. ICRS positions and times are broadcast.
    """
    source, west = _compute_directions(ra_rad, dec_rad, gps_s)
    north = np.cross(west, source)
    tensors = np.array([SITES[site].tensor.ravel() for site in sites])
    positions_m = np.array([SITES[site].position_m for site in sites])

    def project_tensors(first_axis: np.ndarray, second_axis: np.ndarray) -> np.ndarray:
        outer_product = first_axis[..., :, None] * second_axis[..., None, :]
        return outer_product.reshape(*west.shape[:-1], 9) @ tensors.T

    f_plus = project_tensors(west, west) - project_tensors(north, north)
    return f_plus, 2 * project_tensors(west, north), -source @ positions_m.T / speed_of_light


def rotate_antenna_patterns(
    f_plus: ArrayLike, f_cross: ArrayLike, polarisation_rad: ArrayLike
) -> np.ndarray:
    """Return the antenna patterns at `polarisation_rad`, with F₊ and F× on a new first axis.

    >>> rotate_antenna_patterns(1, 0, np.pi / 4).round(9)
    array([ 0., -1.])
    """
    phase = np.exp(np.multiply(-2j, polarisation_rad))
    rotated = np.add(f_plus, np.multiply(1j, f_cross)) * phase
    return np.array([rotated.real, rotated.imag])


def compute_neutrino_delay_s(
    seen_at: str | None, ra_rad: ArrayLike, dec_rad: ArrayLike, gps_s: ArrayLike
) -> np.ndarray:
    """Return the delay from the Earth's centre to the neutrino detector `seen_at`, by position.

    The geocentric bounce time is the observed time minus this delay. It is 0 if `seen_at` is None.
    """
    source = _compute_directions(ra_rad, dec_rad, gps_s)[0]
    if seen_at is None:
        return np.zeros(source.shape[:-1])
    position_m = _compute_position_m(*NEUTRINO_DETECTORS[normalise_neutrino_detector_name(seen_at)])
    return -source @ position_m / speed_of_light


def _compute_directions(
    ra_rad: ArrayLike, dec_rad: ArrayLike, gps_s: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Return unit vectors to each source and to its west, in the Earth-fixed frame."""
    ra, dec = np.broadcast_arrays(np.atleast_1d(ra_rad), dec_rad)
    rotation = _compute_earth_orientation(gps_s)
    source, west = erfa.s2c(ra, dec), erfa.s2c(ra - np.pi / 2, 0)
    return np.matvec(rotation, source), np.matvec(rotation, west)


def _compute_earth_orientation(gps_s: ArrayLike) -> np.ndarray:
    """Return the rotation matrices from the ICRS to the Earth-fixed frame, shape (..., 3, 3).

    UT1 − UTC, polar motion and aberration are neglected, so no IERS table is needed. Together
    they are under 35″, or 4 µs of delay from the Earth's centre.
    """
    tai = _GPS_EPOCH_JD, np.add(gps_s, _TAI_MINUS_GPS_S) / erfa.DAYSEC
    # Unlike its wrapper, the ufunc does not warn of a year beyond the table of leap seconds.
    *utc, _ = erfa.ufunc.taiutc(*tai)
    *ut1, _ = erfa.ufunc.utcut1(*utc, 0.0)
    return erfa.c2t00b(*erfa.taitt(*tai), *ut1, 0.0, 0.0)


def _compute_position_m(
    latitude_deg: float, longitude_deg: float, elevation_m: float = 0
) -> np.ndarray:
    """Convert geodetic coordinates, without Astropy's `EarthLocation`, which is slow to import."""
    latitude, longitude = np.radians([latitude_deg, longitude_deg])
    cos, sin = np.cos(latitude), np.sin(latitude)
    scale = 1 / np.hypot(_EQUATORIAL_M * cos, _POLAR_M * sin)
    axial_distance_m = (_EQUATORIAL_M**2 * scale + elevation_m) * cos
    z_m = (_POLAR_M**2 * scale + elevation_m) * sin
    return np.array(
        [axial_distance_m * np.cos(longitude), axial_distance_m * np.sin(longitude), z_m]
    )
