from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from layouts import write_directory, write_wide
from projects import make_dimmelmeier_entry

from ccsn_eos_kedro import analyse_event, load_catalogue, train
from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.inference import Identifier
from ccsn_eos_kedro.pipelines.inference.parameters import Inference
from ccsn_eos_kedro.readers.catalogue import read_catalogue
from ccsn_eos_kedro.waveforms.screening import CORRECTED_FROM
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

COUNTS = {"SFHo": 20, "LS220": 20}
QUICK_PARAMETERS = {
    "compute": {"n_jobs": 1},
    "evaluation": {"repeats": 1},
    "tuning": {"max_cells": 1},
}


@pytest.fixture(scope="module")
def waveforms():
    return synthetic_catalogue(0, {"GR": COUNTS})


def fit_identifier(catalogue):
    search = Inference(**default_parameters()["inference"])
    return Identifier.fit(catalogue, design_curve("A+"), (-2, 6), search, 0, [])


def test_selection_is_applied_and_exclusions_are_logged(waveforms, tmp_path, caplog):
    write_wide(waveforms, path := tmp_path / "runs.csv", waveforms.records[0].time_ms)
    catalogue = load_catalogue(path, data_engineering={"t_over_w": [0, 0.13]})
    expected_count = (waveforms.table["t_over_w"] <= 0.13).sum()
    assert len(catalogue) == expected_count < len(load_catalogue(path)) == 40
    assert f"left out {40 - expected_count} of 40: T/|W| outside 0 to 0.13" in caplog.text


def test_unlabelled_source_is_returned_as_read(waveforms, tmp_path):
    write_directory(waveforms.select([0, 30]), tmp_path / "runs")
    (tmp_path / "runs/index.csv").unlink()
    catalogue = load_catalogue(tmp_path / "runs")
    assert len(catalogue) == 2
    assert catalogue.content_hash() == read_catalogue(tmp_path / "runs").content_hash()


def test_options_override_the_suffix(waveforms, tmp_path):
    write_wide(waveforms, table := tmp_path / "runs.txt", waveforms.records[0].time_ms)
    assert len(read_catalogue(table, type="WaveformTableDataset")) == 40
    assert len(read_catalogue(filepath=table)) == 40
    np.savetxt(single := tmp_path / "run.csv", np.transpose(waveforms.records[0]), delimiter=",")
    assert read_catalogue(single, eos="SFHo").table["eos"].tolist() == ["SFHo"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a path"),
        ({"path": "absent"}, "absent does not exist"),
        ({"path": "a.csv", "distance": 10}, "a.csv: distance: no such option.*distance_kpc"),
        ({"path": "a.csv", "filepath": "b.csv"}, "not both"),
        ({"path": "a", "type": "pandas.CSVDataset"}, "is not one of .*'RichersDataset'"),
        ({"path": "a", "seed": 0, "counts": {}}, "path: no such option"),
        ({"path": "a", "data_engineering": {"rate_khz": 5}}, "rate_khz: no such.*window_ms"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        load_catalogue(**arguments)


@pytest.mark.slow
def test_gr_references_reach_the_correction(tmp_path):
    raw = synthetic_catalogue(0, {"GREP": COUNTS, "GR": dict.fromkeys(COUNTS, 4)})
    write_wide(raw, path := tmp_path / "runs.csv", raw.records[0].time_ms)
    catalogue = load_catalogue(path)
    assert (len(catalogue), len(catalogue.used())) == (48, 40)
    loaded, direct = (train(data, None, ["nb"], QUICK_PARAMETERS) for data in (catalogue, path))
    assert loaded.gravity == "corrected"
    assert loaded.correction == direct.correction

    identifier = fit_identifier(catalogue)
    table = identifier.waveforms.table
    assert (len(table), table[CORRECTED_FROM].notna().sum()) == (48, 40)


def test_catalogue_with_no_eos_is_rejected_by_identifier_and_analyse_event(waveforms):
    unlabelled = replace(waveforms, table=waveforms.table.assign(eos=""))
    with pytest.raises(InputError, match="gives no EOS"):
        fit_identifier(unlabelled)
    with pytest.raises(InputError, match="gives no EOS"):
        analyse_event({"H1": "H1.hdf5"}, unlabelled, bounce_s=0)


@pytest.mark.slow
def test_real_catalogue_is_accepted_by_train_and_identifier(shared_data):
    entry = make_dimmelmeier_entry(shared_data)
    catalogue = load_catalogue(**entry)
    assert len(catalogue) == 104
    loaded, direct = (
        train(data, None, ["nb"], QUICK_PARAMETERS).predict(catalogue)
        for data in (catalogue, read_catalogue(**entry))
    )
    pd.testing.assert_frame_equal(loaded, direct, atol=1e-3)
    assert len(fit_identifier(catalogue).waveforms) == 104
