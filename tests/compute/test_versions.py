import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ccsn_eos_kedro.compute.versions import compute_fingerprint, get_library_versions


def test_fingerprint_covers_nested_parameters():
    def hash_pipeline(c):
        return compute_fingerprint(make_pipeline(StandardScaler(), SVC(C=c)))

    assert hash_pipeline(1) == hash_pipeline(1) != hash_pipeline(2)


def test_versions_cover_every_library_for_any_build():
    expected = {"numpy", "scipy", "scikit-learn", "xgboost", "tensorflow", "keras"}
    assert set(get_library_versions()) == expected


@pytest.mark.parametrize("row_count", [0, 3])
def test_table_fingerprint_survives_parquet(tmp_path, row_count):
    table = pd.DataFrame({"eos": list("abc"), "repeat": range(3), "loss": 0.5}, dtype=object)[
        :row_count
    ]
    table.to_parquet(tmp_path / "table")
    assert compute_fingerprint(pd.read_parquet(tmp_path / "table")) == compute_fingerprint(table)
    assert compute_fingerprint(table.rename(columns={"eos": "id"})) != compute_fingerprint(table)


def test_table_fingerprint_covers_every_cell_and_row_order():
    table = pd.DataFrame({"eos": list("ab"), "loss": [0.5, 0.25], "cell": [(1, [2]), None]})
    variants = [table[::-1], table.assign(eos="a"), table.assign(loss=0.5), table.assign(cell=None)]
    assert len({compute_fingerprint(variant) for variant in [table, *variants]}) == 5
