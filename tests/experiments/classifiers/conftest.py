import pytest

from ccsn_eos_kedro.experiments.classifiers import train
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue


@pytest.fixture(scope="session")
def quick_parameters():
    return {
        "compute": {"n_jobs": 1},
        "evaluation": {"repeats": 2},
        "simulation_error": {"clock": 0},
        "tuning": {"max_cells": 1},
        "models": {"xgb": {"values": {"n_estimators": 5}}},
    }


@pytest.fixture(scope="session")
def classifiers(quick_parameters):
    counts = {"GR": {"SFHo": 60, "LS220": 60, "HSDD2": 60}}
    parameters = quick_parameters | {"evaluation": {"repeats": 6}}
    return train(synthetic_catalogue(5, counts), None, ["local_lda", "svm", "xgb"], parameters)


@pytest.fixture(scope="session")
def new_waveforms():
    return synthetic_catalogue(6, {"GR": {"SFHo": 30, "LS220": 30, "HSDD2": 30}})
