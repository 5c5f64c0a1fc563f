# ruff: noqa: F811  (Fixtures are imported.)
import json
import re
from pathlib import Path

import layouts
import pytest
import yaml
from kedro.config import OmegaConfigLoader
from kedro.framework.context import KedroContext
from kedro.framework.hooks.manager import _create_hook_manager
from kedro.io import DataCatalog, DatasetError
from s3 import bucket, s3_server  # noqa: F401

from ccsn_eos_kedro import datasets
from ccsn_eos_kedro.datasets import (
    CombinedCatalogueDataset,
    RichersDataset,
    SyntheticCatalogueDataset,
    WaveformFolderDataset,
    WaveformTableDataset,
)
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.readers.catalogue import READERS, read_catalogue

PAGE = (Path(__file__).parents[2] / "docs" / "data-sources.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
ENTRIES = [block for block in BLOCKS if block.startswith("raw_waveforms")]
#: For each entry on the page: its source, and how many GR and GREP waveforms it loads.
EXPECTED = [
    ("(synthetic data)", 40, 30),
    ("GR_vs_GREP.csv", 6, 6),
    ("strain.csv.gz", 12, 0),
    ("dimmelmeier2008", 6, 6),
    ("GWdatabase.h5", 2, 0),
    ("gr.csv + grep", 6, 6),
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A project that has every file that the page names."""
    root = tmp_path_factory.mktemp("project")
    for directory in ("data/01_raw", "conf/base", "conf/local", "notebooks"):
        (root / directory).mkdir(parents=True)
    raw, noise = root / "data" / "01_raw", layouts.make_random_catalogue()
    layouts.write_wide(noise, raw / "GR_vs_GREP.csv")
    layouts.write_joined(noise, raw / "timeseries" / "strain.csv.gz", raw / "parameters.csv")
    layouts.write_directory(noise, raw / "dimmelmeier2008", "Dimmel08_params.csv", at_10_kpc=True)
    layouts.write_richers(layouts.RICHERS_PARAMETERS, noise.records[:6], raw / "GWdatabase.h5")
    layouts.write_wide(noise.select(range(6)), raw / "gr.csv")
    layouts.write_directory(noise.select(range(6, 12)), raw / "grep")
    return root


def load_entry(project, entry):
    (project / "conf" / "local" / "catalog.yml").write_text(entry, encoding="utf-8")
    loader = OmegaConfigLoader(str(project / "conf"), base_env="base", default_run_env="local")
    context = KedroContext(project, loader, "local", "ccsn_eos_kedro", _create_hook_manager())
    return context.catalog.load("raw_waveforms")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("entry", "expected"), list(zip(ENTRIES, EXPECTED, strict=True)), ids=range(6)
)
def test_each_documented_entry_loads_from_a_notebook(project, monkeypatch, entry, expected):
    monkeypatch.chdir(project / "notebooks")
    monkeypatch.setattr("ccsn_eos_kedro.readers.layout.fetch_doi_file", lambda doi, path: None)
    catalogue = load_entry(project, entry).used()
    source, *counts = expected
    assert catalogue.source.label.endswith(source)
    assert [(catalogue.table["gravity"] == name).sum() for name in ("GR", "GREP")] == counts
    assert catalogue.table["file"].str.len().all() or catalogue.source.synthetic


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("entry", ENTRIES, ids=range(len(ENTRIES)))
def test_each_documented_entry_reads_the_same_without_kedro(project, monkeypatch, entry):
    monkeypatch.chdir(project)
    monkeypatch.setattr("ccsn_eos_kedro.readers.layout.fetch_doi_file", lambda doi, path: None)
    expected = load_entry(project, entry)
    options = yaml.safe_load(entry)["raw_waveforms"]
    untyped = yaml.safe_load(re.sub(r" *type: .*\n", "", entry))["raw_waveforms"]
    path = untyped.pop("filepath", None) or untyped.pop("path", None)
    for catalogue in read_catalogue(**options), read_catalogue(path, **untyped):
        assert catalogue.content_hash() == expected.content_hash()
        assert catalogue.source == expected.source


def test_every_catalogue_dataset_has_a_reader_without_kedro():
    assert sorted(READERS) == sorted(datasets.__all__)
    assert all(issubclass(getattr(datasets, name).reader, READERS[name]) for name in READERS)


@pytest.mark.filterwarnings("ignore")
def test_the_documented_window_fits_the_short_records(project):
    (parameters,) = (yaml.safe_load(block) for block in BLOCKS if block not in ENTRIES)
    start_ms, end_ms = parameters["data_engineering"]["window_ms"]
    first_ms, last_ms = load_entry(project, ENTRIES[2]).spans_ms()[0]
    assert -2 < first_ms <= start_ms < end_ms <= last_ms < 6


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (WaveformTableDataset, {"filepath": "a", "eos_name": {}}, "eos_name: no such.*eos_names"),
        (WaveformTableDataset, {"filepath": "a", "columns": {"EOS": "x"}}, "columns.EOS: .*'eos'"),
        (WaveformTableDataset, {"filepath": "a", "time_unit": "us"}, "time_unit: .*'ms' or 's'"),
        (WaveformFolderDataset, {"path": "a", "pattern": "("}, "pattern: .*regular expression"),
        (SyntheticCatalogueDataset, {"seed": 0, "counts": {"gr": {}}}, "counts.gr: .*'GR'"),
        (CombinedCatalogueDataset, {"parts": {}}, "parts: .*at least 2"),
    ],
)
def test_invalid_option_is_rejected_by_name(dataset, options, message):
    with pytest.raises(InputError, match=message):
        dataset(**options)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("entry", ENTRIES[1:], ids=range(1, len(ENTRIES)))
def test_each_documented_entry_loads_from_s3(project, bucket, entry):
    bucket.path.fs.put(f"{project}/data/", f"{bucket.url}/data/", recursive=True)
    remote = yaml.safe_load(entry.replace("data/01_raw", f"{bucket.url}/data/01_raw"))
    remote["raw_waveforms"].pop("doi", None)
    for part in remote["raw_waveforms"].get("parts", remote).values():
        part["credentials"] = "store"
    catalog = DataCatalog.from_config(remote, {"store": bucket.credentials})
    remote_catalogue, local_catalogue = catalog.load("raw_waveforms"), load_entry(project, entry)
    assert (remote_catalogue.content_hash(), remote_catalogue.source) == (
        local_catalogue.content_hash(),
        local_catalogue.source,
    )
    assert "dummy-secret" not in repr(catalog["raw_waveforms"])


def test_unreadable_url_error_names_the_url(bucket):
    for url, credentials, message in [
        (f"{bucket.url}/absent.csv", bucket.credentials, "does not exist"),
        (
            f"{bucket.url}/runs.csv",
            {"endpoint_url": bucket.credentials["endpoint_url"], "key": "half"},
            "cannot be read",
        ),
        ("nosuch://runs.csv", None, "cannot be opened"),
    ]:
        with pytest.raises(DatasetError, match=f"{url} {message}") as raised:
            WaveformTableDataset(filepath=url, credentials=credentials).load()
        assert isinstance(raised.value.__cause__, InputError)


def test_preview_counts_the_waveforms(project):
    path = project / "data/01_raw/GWdatabase.h5"
    preview = RichersDataset(filepath=path, leave_out_eos=["SFHo_ecapture_0.1"]).preview()
    assert preview["columns"] == ["EOS", "GR", "Left out", "Data"]
    assert preview["data"][0] == ["LS220", 1, 1, "GWdatabase.h5"]
    assert preview["data"][-1] == ["All", 4, 2, "GWdatabase.h5"]
    synthetic = SyntheticCatalogueDataset(seed=0, counts={"GREP": {"SFHo": 3}}).preview()
    assert json.dumps(synthetic["data"][0]) == '["SFHo", 3, "built-in catalogue (synthetic data)"]'


def test_preview_reports_a_missing_file_without_downloading(tmp_path, monkeypatch):
    monkeypatch.setattr("ccsn_eos_kedro.readers.layout.fetch_doi_file", pytest.fail)
    preview = WaveformTableDataset(filepath=tmp_path / "runs.csv", doi="10.1/x").preview()
    assert "runs.csv does not exist" in preview["data"][0][0]


def test_synthetic_counts_above_the_limit_are_rejected_before_generation(monkeypatch):
    monkeypatch.setattr("ccsn_eos_kedro.waveforms.synthetic.draw_runs", pytest.fail)
    dataset = SyntheticCatalogueDataset(seed=0, counts={"GR": {"SFHo": 10_000_000}})
    with pytest.raises(DatasetError, match=r"counts sum to 10,000,000.*limit of 100,000") as raised:
        dataset.load()
    assert isinstance(raised.value.__cause__, InputError)
    assert "10,000,000" in dataset.preview()["data"][0][0]


def test_combined_part_must_be_a_catalogue():
    dataset = CombinedCatalogueDataset(parts={name: {"type": "MemoryDataset"} for name in "ab"})
    with pytest.raises(DatasetError, match="part 'a' is not a waveform catalogue"):
        dataset.load()


def test_dataset_is_lazy_read_only_and_round_trips_its_config():
    dataset = WaveformTableDataset(filepath="absent.csv", metadata={"layer": "raw"})
    assert dataset.metadata == {"layer": "raw"}
    copy = DataCatalog.from_config(*DataCatalog({"raw": dataset}).to_config())["raw"]
    assert repr(copy) == repr(dataset)
    with pytest.raises(DatasetError, match="read-only"):
        dataset.save(layouts.make_random_catalogue())
    with pytest.raises(DatasetError, match=r"absent\.csv does not exist") as raised:
        dataset.load()
    assert isinstance(raised.value.__cause__, InputError)
