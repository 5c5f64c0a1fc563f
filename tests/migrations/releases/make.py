"""Write the fixtures of one release, with that release's own code and libraries.

Install the release's dependencies with its ``constraints.txt``, check its tree out, and run::

    PYTHONPATH=<tree>/src python tests/migrations/releases/make.py

The releases up to 0.3.0 ran on Python 3.11, with scikit-learn 1.9.1. Never write a fixture again
with later code. All data is synthetic. The directory ``<version>/`` gets:

project.tar.xz
    The directory in which the installed command ran, with a user's edits and a study's results,
    but without the cached arrays. ``defaults/`` is the ``conf/`` that the release shipped.
classifiers.zip, predictions.csv
    A classifier file, and the release's predictions for ``waveforms.npy``. 0.1.0 wrote none.
"""

import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ccsn_eos_kedro

VERSION = ccsn_eos_kedro.__version__
OUTPUT_DIRECTORY = Path(__file__).with_name(VERSION)
MAX_FILE_BYTES = 40_000
EOS = ["SFHo", "LS220", "HSDD2"]

LOCAL_PARAMETERS = """\
compute: {n_jobs: 1}
evaluation: {models: [nb]}
tuning: {max_cells: 1}
"""
LOCAL_CATALOG = """\
raw_waveforms:
  type: ccsn_eos_kedro.datasets.SyntheticCatalogueDataset
  seed: 3
  counts:
    GR: {SFHo: 20, LS220: 20}
    GREP: {SFHo: 20, LS220: 20}
"""


def define_model(estimator, /, **values):
    return {"estimator": estimator, "values": values}


def define_bagging(estimator, /, **values):
    inner = define_model(estimator, **values)
    return define_model("sklearn.ensemble.BaggingClassifier", n_estimators=3, estimator=inner)


LOGISTIC = "sklearn.linear_model.LogisticRegression"
ROBUST_SCALER = {"name": "scale", "estimator": "sklearn.preprocessing.RobustScaler"}
MODELS = {
    "nb": {},
    "cnn": {"steps": [ROBUST_SCALER], "values": {"max_epochs": 5}},
    "lr": {"steps": [ROBUST_SCALER], "values": {"solver": "lbfgs", "penalty": "l2"}},
    "svm": {"steps": [ROBUST_SCALER]},
    "xgb": {"steps": [ROBUST_SCALER], "values": {"n_estimators": 3}},
    "local_lda": {"steps": [ROBUST_SCALER]},
    "bagged": define_bagging(LOGISTIC),
    "bagged_c": define_bagging(LOGISTIC, C=20, n_jobs=1),
    "bagged_l1": define_bagging(LOGISTIC, C=5, penalty="l1", solver="saga", tol=0.01),
    "bagged_unpenalised": define_bagging(LOGISTIC, penalty=None, tol=0.01),
    "logistic_cv": define_model(f"{LOGISTIC}CV", Cs=3, cv=2, tol=0.01),
    "passive_aggressive": define_model("sklearn.linear_model.PassiveAggressiveClassifier", C=0.1),
    "boosted": define_model("sklearn.ensemble.GradientBoostingClassifier", n_estimators=3),
}


def filter_member(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member if member.size <= MAX_FILE_BYTES or "08_reporting" in member.name else None


def write_project(project):
    command = [sys.executable, "-m", "ccsn_eos_kedro"]
    local = project / "conf/local"
    local.mkdir(parents=True)
    (local / "catalog.yml").write_text(LOCAL_CATALOG)
    if VERSION == "0.1.0":  # Its users had a full copy of conf/base to edit.
        from ccsn_eos_kedro.__main__ import set_up_project

        set_up_project(project)
        path = project / "conf/base/parameters_evaluation.yml"
        path.write_text(path.read_text().replace("repeats: 5", "repeats: 2"))
        (local / "parameters.yml").write_text(LOCAL_PARAMETERS)
    else:
        text = LOCAL_PARAMETERS.replace("[nb]", "[nb], repeats: 2") + "figures: {formats: [pdf]}\n"
        (local / "parameters.yml").write_text(text)
    outputs = "--to-outputs=accuracy_table,scores_table,figure_3"
    subprocess.run([*command, outputs], cwd=project, check=True)
    shutil.copytree(Path(ccsn_eos_kedro.__file__).parents[2] / "conf", project / "defaults")
    shutil.rmtree(project / ".viz", ignore_errors=True)  # It holds absolute paths.
    with tarfile.open(OUTPUT_DIRECTORY / "project.tar.xz", "w:xz") as archive:
        archive.add(project, ".", filter=filter_member)


def write_classifiers():
    from ccsn_eos_kedro.experiments.classifiers import Classifiers, train
    from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

    parameters = {
        "compute": {"n_jobs": 1},
        "data_engineering": {"rate_khz": 4},
        "evaluation": {"repeats": 1},
        "models": MODELS,
        "tuning": {"max_cells": 1},
    }
    catalogue = synthetic_catalogue(0, {"GR": dict.fromkeys(EOS, 10)})
    classifiers = train(catalogue, None, list(MODELS), parameters)
    classifiers.save(path := OUTPUT_DIRECTORY / "classifiers.zip")
    trusted = [name for model in classifiers.models for name in model.needs_trust]
    waveforms = np.array(synthetic_catalogue(1, {"GR": dict.fromkeys(EOS, 1)}).records)
    np.save(OUTPUT_DIRECTORY / "waveforms.npy", waveforms)
    predictions = Classifiers.load(path, trusted).predict(waveforms)
    predictions.to_csv(OUTPUT_DIRECTORY / "predictions.csv", index=False)


if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir()
    with TemporaryDirectory() as directory:
        write_project(Path(directory))
    if VERSION != "0.1.0":
        write_classifiers()
