import numpy as np
import pandas as pd
import pytest

from ccsn_eos_kedro.datasets.eos import EosPropertiesDataset
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.inference.eos.labels import subsample_catalogue
from ccsn_eos_kedro.experiments.inference.eos.quantities import select_quantities
from ccsn_eos_kedro.experiments.splits import make_splits
from ccsn_eos_kedro.waveforms.catalogue import EMPTY_RECORD, Catalogue, Source


@pytest.fixture
def grid():
    """Three progenitors at ten rotations, each with two EOS, and a result that differs for all."""
    index = pd.MultiIndex.from_product(
        [[11, 15, 20], range(10), ["a", "b"]], names=["mass", "spin", "eos"]
    )
    table = index.to_frame(index=False).assign(id=range(60), result=np.arange(60.0))
    return Catalogue.build(table, [EMPTY_RECORD] * 60, Source("grid"))


def test_quantities_combine_catalogue_columns_and_eos_properties(grid):
    table = grid.table.assign(incomplete=[np.nan, *range(59)])
    values = select_quantities(
        table, ["mass", "incomplete", "K"], pd.DataFrame({"K": [1, 2]}, ["B", "A"])
    )
    assert list(values["K"][:2]) == [2, 1]
    assert values["incomplete"].isna().all()
    assert values["mass"].equals(table["mass"].astype(float))
    with pytest.raises(InputError, match="no numeric column 'eos'"):
        select_quantities(table, ["eos"])
    with pytest.raises(InputError, match="no row for 'b'"):
        select_quantities(table, [], pd.DataFrame({"K": [1]}, ["a"]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,K\na,1\n", "one column called eos"),
        ("eos,K\na,1\nA,2\n", "more than one row for 'A'"),
        ("eos,K\na,1\nb,\n", "K must be a number.* for b"),
        ("eos,K\na,1\nb,stiff\n", "K must be a number.* for b"),
    ],
)
def test_invalid_eos_table_is_rejected(tmp_path, text, message):
    (path := tmp_path / "eos.csv").write_text(text)
    with pytest.raises(Exception, match=message):
        EosPropertiesDataset(filepath=str(path)).load()


def test_eos_table_ignores_text_columns_and_rejects_values_with_units(tmp_path):
    (path := tmp_path / "eos.csv").write_text("EOS;K;From\na;220,5;Smith 1991\nb;245;\n")
    assert EosPropertiesDataset(filepath=str(path)).load().to_dict() == {
        "K": {"a": 220.5, "b": 245}
    }
    for rows, message in {
        "a,220 MeV,1\nb,245 MeV,2\n": "K must be a number, but is '220 MeV' for a",
        "a,220,1\nb,,2\n": "K must be a number, but is missing for b",
        ",MeV,MeV\na,220,1\n": "a row with no EOS",
    }.items():
        path.write_text(f"eos,K,L\n{rows}")
        with pytest.raises(Exception, match=message):
            EosPropertiesDataset(filepath=str(path)).load()


@pytest.mark.parametrize("sizes", [(9000, 500, 30), (200, 100, 30)])
def test_large_catalogue_is_subsampled_evenly_and_keeps_its_partitions(sizes):
    table = pd.DataFrame(
        {
            "eos": np.repeat(["a", "b", "a"], sizes),
            "gravity": np.repeat(["GR", "GR", "GREP"], sizes),
            "id": range(sum(sizes)),
        }
    )
    catalogue = Catalogue.build(table, [EMPTY_RECORD] * len(table), Source("large"))
    splits = make_splits(catalogue.table, 2, 0, 0.2, 0.2)
    subsample, subsample_splits = subsample_catalogue(catalogue, splits)
    counts = subsample.table.groupby(["gravity", "eos"]).size().tolist()
    assert counts == [min(sizes[0], 3500), *sizes[1:]]
    for before, after in zip(splits, subsample_splits, strict=True):
        for partition in ("train", "validation", "test"):
            ids = catalogue.table["id"].iloc[getattr(before, partition)]
            expected = set(ids) & set(subsample.table["id"])
            assert set(subsample.table["id"].iloc[getattr(after, partition)]) == expected
