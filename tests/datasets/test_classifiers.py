import pytest
from kedro.io import DataCatalog, DatasetError
from projects import ROOT

from ccsn_eos_kedro.experiments.classifiers import Classifiers

DATASET_TYPE = "ccsn_eos_kedro.datasets.classifiers.ClassifiersDataset"


@pytest.mark.parametrize("prefix", ["", "memory:/"])
def test_versioned_entry_retains_each_file_and_loads_the_latest(prefix, tmp_path):
    def create_catalog(**versions):
        entry = {
            "type": DATASET_TYPE,
            "filepath": f"{prefix}{tmp_path}/mine.zip",
            "versioned": True,
        }
        return DataCatalog.from_config({"classifiers": entry}, **versions)

    assert not create_catalog().exists("classifiers")
    with pytest.raises(DatasetError, match="--pipeline train"):
        create_catalog().load("classifiers")
    sample = Classifiers.load(ROOT / "tests/experiments/classifiers/formats/version_1.zip")
    for seed in (1, 2):
        create_catalog(save_version=f"v{seed}").save(
            "classifiers", sample.model_copy(update={"seed": seed})
        )
    assert create_catalog().load("classifiers").seed == 2
    assert create_catalog(load_versions={"classifiers": "v1"}).load("classifiers").seed == 1
