"""Conversion of ICRS positions for comparisons with LAL and bilby."""

import erfa
import pytest


def convert_to_lal_angles(ra, dec, psi, gps):
    """Return the angles for which LAL, which does not precess, has the ICRS source's geometry.

    This uses ERFA's equinox-based route, and the source uses the one based on the CIO.
    """
    lal = pytest.importorskip("lal")
    tt = 2444244.5, (gps + 51.184) / 86400
    utc = 2444244.5, (gps - lal.GPSLeapSeconds(int(gps))) / 86400
    hour_angle_offset = erfa.gst06a(*utc, *tt) - lal.GreenwichMeanSiderealTime(gps)
    rotation = erfa.rz(hour_angle_offset, erfa.pnm06a(*tt))
    source = rotation @ erfa.s2c(ra, dec)
    return *erfa.c2s(source), psi + erfa.pap(source, rotation[:, 2])
