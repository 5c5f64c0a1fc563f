import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from ccsn_eos_kedro.datasets.detector import ObservationsDataset
from ccsn_eos_kedro.detector.observations import Event
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.readers.alert import parse_angle_deg, parse_gps_time

GPS_S = 1186741870
ALERT = {
    "name": "alert",
    "time_utc": "2017-08-14T10:30:52",
    "time_error_s": 1,
    "seen_at": "Super-K",
    "ra": "17h45m40s",
    "dec": "-29d00m28s",
    "distance_kpc": 8.2,
    "distance_error_kpc": 0.5,
    "strain": {"H1": "H1.txt"},
}


def test_alert_is_loaded_as_an_event(tmp_path):
    np.savetxt(tmp_path / "H1.txt", np.c_[GPS_S - 1 + np.arange(8192) / 4096, np.arange(8192)])
    strain_entry = {"file": "H1.txt", "time_utc": ALERT["time_utc"]}
    event, strain = ObservationsDataset(path=tmp_path, events=[ALERT], strain=[strain_entry]).load()
    assert (event.bounce_s, event.time_error_s, event.seen_at) == (GPS_S, 1, "Super-Kamiokande")
    assert (event.ra_deg, event.dec_deg) == pytest.approx((266.4166667, -29.0077778), abs=1e-6)
    assert (event.distance_kpc, event.distance_error_kpc) == (8.2, 0.5)
    assert (event.strains["H1"].time_error_s, strain.bounce_s) == (1, GPS_S)


@pytest.mark.parametrize(
    "time",
    [
        "2017-08-14T10:30:52Z",
        "2017-08-14 10:30:52.000 UTC",
        "2017-08-14T10:30:52+00:00",
        datetime(2017, 8, 14, 10, 30, 52, tzinfo=UTC),
        datetime(2017, 8, 14, 19, 30, 52, tzinfo=timezone(timedelta(hours=9))),
    ],
)
def test_time_formats_are_equivalent(time):
    assert parse_gps_time(time) == GPS_S


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("date", [(2015, 9, 14), (2016, 12, 31), (2017, 1, 1), (2035, 6, 1)])
def test_leap_seconds_match_lal(date):
    lal = pytest.importorskip("lal")
    expected = lal.UTCToGPS((*date, 23, 59, 59, 0, 0, 0)) + 0.25
    assert parse_gps_time("{}-{:02}-{:02}T23:59:59.25".format(*date)) == expected


@pytest.mark.parametrize(
    ("ra", "dec"),
    [("05:30:00", "-00:30:00"), ("5 30 0.0", "−0 30 00"), ("82.5d", "-0.5"), ("5.5h", "-0°30′")],
)
def test_position_formats_are_equivalent(ra, dec):
    assert (parse_angle_deg("ra", ra), parse_angle_deg("dec", dec)) == (82.5, -0.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bounce_s": GPS_S}, "either bounce_s or time_utc"),
        ({"time_utc": None}, "either bounce_s or time_utc"),
        ({"time_utc": "2017-08-14T10:30"}, "have seconds"),
        ({"time_utc": "2017-08-14T10:30:75"}, "have seconds"),
        ({"time_utc": "2017-08-14T19:30:52+09:00"}, "must be in UTC"),
        ({"time_utc": "2017-08-14T19:30:52+09"}, "must be in UTC"),
        ({"time_utc": GPS_S}, "must be in UTC"),
        ({"time_error_s": 5.1}, "from 0 to 5"),
        ({"time_error_s": -1}, "from 0 to 5"),
        ({"seen_at": "Atlantis"}, "'Atlantis', which is none of Super-Kamiokande"),
        ({"ra": 17.76}, "not 17.76. Decimal degrees go in ra_deg"),
        ({"ra": 63940}, "not 63940"),
        ({"ra": "266:25:00"}, "not 266:25:00"),
        ({"ra": None, "ra_deg": 63940}, "not 63940"),
        ({"ra_deg": 266}, "either ra or ra_deg"),
        ({"dec": None}, "both"),
        ({"dec": "-95d"}, "from -90 to 90"),
        ({"dec": "-1h"}, "not -1h"),
        ({"distance_kpc": None}, "needs a distance_kpc"),
        ({"distance_kpc": 0}, "must be positive"),
        ({"distance_kpc": 0.0025}, "in Mpc, write distance_kpc: 2.5."),
        ({"distance_kpc": 0.05}, "in Mpc, write distance_kpc: 50."),
        ({"distance_kpc": 2500}, "in pc, write distance_kpc: 2.5."),
        ({"distance_kpc": 8200}, "in pc, write distance_kpc: 8.2."),
        ({"distance_kpc": 3.0857e22}, "in cm, write distance_kpc: 10."),
        ({"distance_kpc": 1e-9}, "expected 0.07 kpc"),
        ({"distance_error_kpc": 500}, "exceeds distance_kpc, 8.2. Give both in kpc"),
    ],
)
def test_invalid_alert_is_rejected_before_reading_files(change, message):
    with pytest.raises(InputError, match=re.escape(message)):
        ObservationsDataset(path=".", events=[ALERT | change])


@pytest.mark.parametrize(
    "distance_kpc", [0.077, 0.17, 50, 780, 900], ids=["Spica", "Betelgeuse", "LMC", "M31", "M33"]
)
def test_possible_distance_is_accepted(distance_kpc):
    event = Event(
        "alert", GPS_S, {}, distance_kpc=distance_kpc, distance_error_kpc=distance_kpc / 4
    )
    assert event.distance_kpc == distance_kpc


@pytest.mark.slow
def test_astropy_is_imported_lazily():
    script = f"""
import sys
from ccsn_eos_kedro.datasets.detector import ObservationsDataset
alert = dict(name="a", bounce_s=1e9, ra_deg=1, dec_deg=2, seen_at="SK", strain=dict(H1="a"))
ObservationsDataset(path=".", events=[alert])
assert "astropy" not in sys.modules
ObservationsDataset(path=".", events=[{ALERT}])
assert "astropy" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
