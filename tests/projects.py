"""A project directory in which tests run Kedro as a user would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml
from kedro.framework.project import configure_project
from kedro.framework.session import KedroSession

ROOT = Path(__file__).parents[1]
FOUR_EOS = ["SFHo", "LS220", "HSDD2", "GShenFSU2.1"]

#: Parameters for a fast run: a tiny version of every model, and a few points of each sweep.
FAST_PARAMETERS = {
    "compute": {"n_jobs": 1},
    "evaluation": {"repeats": 2},
    "tuning": {"max_cells": 1},
    "models": {
        "cnn": {"values": {"max_epochs": 2}},
        "rnn": {"values": {"max_epochs": 2}},
        "rf": {"values": {"n_estimators": 5}},
        "xgb": {"values": {"n_estimators": 3}},
        "lr": {"values": {"max_iter": 10}},
    },
    "appendix_sweeps": {"tukey_alphas": [0, 0.5], "rates_khz": [1, 10]},
}


def make_synthetic_entry(size=15, seed=0, gravities=("GR", "GREP"), eos=FOUR_EOS):
    counts = {gravity: dict.fromkeys(eos, size) for gravity in gravities}
    return {
        "type": "ccsn_eos_kedro.datasets.SyntheticCatalogueDataset",
        "seed": seed,
        "counts": counts,
    }


def make_dimmelmeier_entry(shared_data):
    return {
        "type": "ccsn_eos_kedro.datasets.WaveformFolderDataset",
        "path": str(shared_data / "dimmelmeier2008"),
        "index": "Dimmel08_params.csv",
        "columns": {"id": "Name", "eos": "EOS"},
        "time_unit": "ms",
        "distance_kpc": 10,
        "bounce_at_zero": False,
    }


class Project:
    """A copy of the repository's configuration, with synthetic waveforms and tiny models."""

    def __init__(self, directory):
        self.directory = directory
        shutil.copytree(ROOT / "conf", directory / "conf", ignore=shutil.ignore_patterns("local"))
        for name in ("pyproject.toml", ".telemetry"):
            shutil.copy(ROOT / name, directory)
        for name in ("conf/local", "data/01_raw", "src"):
            (directory / name).mkdir(parents=True)
        self.results = directory / "data/08_reporting/local"
        self.configure(FAST_PARAMETERS, raw_waveforms=make_synthetic_entry())

    def configure(self, parameters=None, **catalog):
        for name, content in (("parameters", parameters), ("catalog", catalog)):
            if content:
                (self.directory / f"conf/local/{name}.yml").write_text(yaml.safe_dump(content))

    def start(self, *arguments, module="kedro", **options):
        return subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            cwd=self.directory,
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT / "tests")])},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run_kedro(self, *arguments, status=0, **options):
        with self.start(*arguments, **options) as process:
            output = process.communicate(timeout=400)[0]
        assert process.returncode == status, output
        return output

    def run(self, pipeline=None, params=None, status=0):
        options = {"--pipeline": pipeline, "--params": params}
        arguments = [argument for pair in options.items() if pair[1] for argument in pair]
        return self.run_kedro("run", *arguments, status=status)

    def run_in_process(self, pipeline="__default__", params=None, **slices):
        """Run in this process, which is faster. `params` is nested, and errors are raised."""
        configure_project("ccsn_eos_kedro")
        with KedroSession.create(self.directory, runtime_params=params) as session:
            session.run(pipeline_names=pipeline.split(","), **slices)

    def read_table(self, name):
        return pd.read_csv(self.results / f"{name}.csv")
