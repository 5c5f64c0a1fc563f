"""Write the sample of the current format version, with every kind of step. Run it only once.

``PYTHONPATH=tests python tests/experiments/classifiers/formats/make.py``
"""

from pathlib import Path

import numpy as np
from own_networks import make_keras_entry

from ccsn_eos_kedro.experiments.classifiers import archive, train
from ccsn_eos_kedro.experiments.classifiers.export import _convert_cnn, _convert_rnn
from ccsn_eos_kedro.experiments.classifiers.steps import run_steps
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

SPECTRAL = "ccsn_eos_kedro.models.spectral"
STEPS = [
    {"name": "band", "estimator": f"{SPECTRAL}.BandPass", "values": {"band_hz": [100, 1500]}},
    {"name": "fourier", "estimator": f"{SPECTRAL}.FourierAmplitudes"},
]
MODELS = {
    "rf": {"values": {"n_estimators": 3}},
    "xgb": {"values": {"n_estimators": 3}},
    "lr": {"values": {"solver": "liblinear"}, "steps": STEPS},
    "centroid": {"estimator": "sklearn.neighbors.NearestCentroid"},
    "keras": make_keras_entry("dense"),
    **{name: {} for name in ("svm", "nb", "knn", "local_lda")},
}
# Real neural networks would take megabytes, so these have the same layers with few, random weights.
CNN_WEIGHT_SHAPES = [(3, 1, 2), 2, (3, 2, 2), 2, (3, 2, 2), 2, (4, 4), 4, (4, 4), 4, (4, 3), 3]
RNN_WEIGHT_SHAPES = [(1, 2), (2, 2), 2, (2, 3), (3, 3), 3, (3, 4), 4, (4, 3), 3]

if __name__ == "__main__":
    stem = Path(__file__).with_name(f"version_{archive.FORMAT_VERSION}")
    assert not stem.with_suffix(".zip").exists()
    eos, rng = ["SFHo", "LS220", "HSDD2"], np.random.default_rng(1)
    parameters = {
        "models": MODELS,
        "tuning": {"max_cells": 1},
        "data_engineering": {"rate_khz": 4, "min_class_size": 5},
    }
    catalogue = synthetic_catalogue(0, {"GR": dict.fromkeys(eos, 10)})
    catalogue.table["Mprog"] = 12 + np.arange(30) % 3
    classifiers = train(catalogue, None, list(MODELS), parameters | {"compute": {"n_jobs": 1}})
    for name, convert, shapes in (
        ("cnn", _convert_cnn, CNN_WEIGHT_SHAPES),
        ("rnn", _convert_rnn, RNN_WEIGHT_SHAPES),
    ):
        steps = convert([rng.normal(0.2, 0.5, shape).astype("float32") for shape in shapes])
        values = {"name": name, "steps": steps, "expected": run_steps(steps, classifiers.trials)}
        classifiers.models.append(classifiers.models[0].model_copy(update=values))
    classifiers.save(stem.with_suffix(".zip"))
    waveforms = synthetic_catalogue(1, {"GR": dict.fromkeys(eos, 1), "GREP": {"SFHo": 1}})
    np.save(stem.with_suffix(".npy"), np.array(waveforms.records))
    classifiers.predict(waveforms.records).to_csv(stem.with_suffix(".csv"), index=False)
