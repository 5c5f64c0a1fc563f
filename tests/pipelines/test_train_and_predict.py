import hashlib
import re
import shutil
import subprocess
import sys

import pytest
from browser import check_pages
from layouts import write_directory
from projects import ROOT, Project

from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

CLASSIFIER_PATH = "data/06_models/classifiers/local.zip"


def test_second_project_predicts_with_only_the_file(project, tmp_path):
    recipient = Project(tmp_path / "colleague")
    waveforms = synthetic_catalogue(9, {"GR": {"SFHo": 2, "LS220": 2}})
    write_directory(waveforms, runs := recipient.directory / "data/01_raw/runs")
    (runs / "index.csv").unlink()
    (runs / "broken.dat").write_text("1 2\n")
    entry = {"type": "ccsn_eos_kedro.datasets.WaveformFolderDataset"}
    recipient.configure(
        raw_waveforms=entry | {"path": "nowhere"}, new_waveforms=entry | {"path": str(runs)}
    )

    project.run("train", "train.models=rf local_lda")
    assert project.read_table("classifiers")["model"].tolist() == ["rf", "local_lda"]
    (recipient.directory / CLASSIFIER_PATH).parent.mkdir(parents=True)
    shutil.copy(project.directory / CLASSIFIER_PATH, recipient.directory / CLASSIFIER_PATH)

    assert "broken: " in recipient.run("predict", status=1)
    predictions = recipient.read_table("predictions").set_index(["model", "id"])
    assert predictions["eos"].isna().groupby("id").all().to_dict() == {
        file.stem: file.stem == "broken" for file in runs.iterdir()
    }
    predicted_eos = predictions.loc["local_lda", "eos"].dropna()
    assert all(eos in name for name, eos in predicted_eos.items())
    assert "trained on synthetic data" in (recipient.results / "predict.html").read_text("utf-8")
    check_pages(recipient.results)

    pages = [(project.results / "train.html"), recipient.results / "predict.html"]
    train_html, predict_html = (page.read_text("utf-8") for page in pages)
    hashes = set(re.findall("[0-9a-f]{64}", re.sub(r'"data:[^"]*"', "", train_html)))
    assert hashlib.sha256((project.directory / CLASSIFIER_PATH).read_bytes()).hexdigest() in hashes
    assert all(digest in predict_html for digest in hashes)
    assert all("local.zip" in page for page in (train_html, predict_html))


@pytest.mark.slow
def test_perfect_variant_has_the_accuracy_of_table_4(project):
    changes = {"evaluation": {"models": ["svm", "rf", "local_lda"]}, "tuning": {"max_cells": 2}}
    project.run_in_process("evaluation,train", changes)
    table = project.read_table("accuracy").query("scenario == 'GR'")
    assert project.read_table("classifiers")["perfect_mean"].tolist() == pytest.approx(
        table["mean"].tolist()
    )


def test_predict_imports_no_training_library():
    stem = ROOT / "tests/experiments/classifiers/formats/version_1"
    code = f"""
import sys, numpy
from ccsn_eos_kedro.experiments.classifiers import Classifiers
Classifiers.load(r"{stem}.zip").predict(numpy.load(r"{stem}.npy"), ["cnn", "rnn", "xgb"])
assert not {{"tensorflow", "keras", "xgboost"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
