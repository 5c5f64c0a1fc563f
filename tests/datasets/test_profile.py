import pandas as pd
import pytest
from kedro.io import DatasetError

from ccsn_eos_kedro.datasets.profile import PolytropeDataset, ProfileTableDataset
from ccsn_eos_kedro.errors import InputError

STAR = {"mass_msun": 1.4, "radius_km": 30, "index": 1.5}


def test_profile_round_trips_through_spreadsheet_csv(tmp_path):
    profile, path = PolytropeDataset(**STAR).load(), tmp_path / "star.csv"
    table = profile.rename(columns=str.upper).to_csv(sep=";", decimal=",", lineterminator="\r\n")
    path.write_bytes(f"My star\r\n\r\n{table}".encode("utf-8-sig"))
    loaded = ProfileTableDataset(filepath=path).load()
    pd.testing.assert_frame_equal(loaded, profile)
    assert loaded.attrs["name"] == "star.csv"


def test_unknown_option_is_rejected_by_name():
    with pytest.raises(InputError, match="mass: no such option"):
        PolytropeDataset(**STAR, mass=1)


def test_columns_that_differ_only_in_case_are_rejected(tmp_path):
    (path := tmp_path / "star.csv").write_text("radius_km,Radius_km\n1,2\n")
    with pytest.raises(DatasetError, match="more than one column named 'radius_km'"):
        ProfileTableDataset(filepath=path).load()
