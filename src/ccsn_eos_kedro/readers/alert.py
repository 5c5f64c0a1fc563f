"""Parsers for an alert's time and sky position, in astronomical notation.

Astropy is imported on first use, and its downloads are disabled.
"""

import re
import warnings
from datetime import datetime

from ccsn_eos_kedro.errors import InputError


def parse_gps_time(time_utc: str | datetime) -> float:
    """Return the GPS time in seconds of `time_utc`.

    >>> parse_gps_time("2017-08-14T10:30:43.5"), parse_gps_time("2017-08-14 10:30:43.5 UTC")
    (1186741861.5, 1186741861.5)
    """
    from astropy.time import Time
    from astropy.utils import iers

    time = time_utc
    if isinstance(time, str):
        time = re.sub(r"\s*(UTC?|Z|\+00:?00)$", "", time.strip()).replace(" ", "T")
    try:
        if isinstance(time, str) and time.count(":") != 2:
            raise ValueError  # Astropy would default missing seconds to 0.
        # Some releases of Astropy would fetch a newer table of leap seconds here.
        with iers.conf.set_temp("auto_download", False), warnings.catch_warnings():
            # ERFA warns of any year far beyond its last known leap second.
            warnings.filterwarnings("ignore", ".*dubious year")
            warnings.filterwarnings("error", ".*time is after end of day")
            return round(float(Time(time, scale="utc").gps), 6)
    except ValueError, UserWarning:
        raise InputError(
            f"time_utc must be in UTC and have seconds, as in 2017-08-14T10:30:43.5, not {time_utc}"
        ) from None


def parse_angle_deg(name: str, angle: str) -> float:
    """Return `angle` in degrees. `name` is ``ra`` or ``dec``.

    A sexagesimal ``ra`` without a unit is in hours.

    >>> parse_angle_deg("ra", "17h45m00s"), parse_angle_deg("ra", "17:45:00")
    (266.25, 266.25)
    >>> parse_angle_deg("dec", "-29 30 00")
    -29.5
    """
    from astropy.coordinates import Angle
    from astropy.units import UnitsError

    is_sexagesimal = re.fullmatch(r"[-+−]?\d+([: ]+[\d.]+){1,2}", angle.strip())
    unit = "deg" if name == "dec" else "hourangle" if is_sexagesimal else None
    try:
        if name == "dec" and "h" in angle:
            raise ValueError  # Hours mean a right ascension: ra and dec are swapped.
        return round(float(Angle(angle.strip(), unit).deg), 9)
    except ValueError, UnitsError:
        example = "17h45m40s, 17:45:40 or 266.42d" if name == "ra" else "-29d00m28s or -29:00:28"
        raise InputError(
            f"{name} must be written as in {example}, not {angle}. Decimal degrees go in {name}_deg"
        ) from None
