import numpy as np

from ccsn_eos_kedro.experiments.inference.utc import format_utc
from ccsn_eos_kedro.readers.alert import parse_gps_time


def test_format_utc_inverts_astropy():
    for gps_s in np.random.default_rng(0).uniform(7e8, 1.7e9, 20):
        assert abs(parse_gps_time(format_utc(gps_s)) - gps_s) < 1e-4
    assert format_utc(np.nan) == ""
