"""Migrations of the classifier files that releases 0.2.0 and 0.3.0 wrote.

Release 0.2.0 wrote format 1, and 0.3.0 wrote format 2. Format 3 adds only fields whose defaults
give format 2's behaviour, such as no local calibration.

For a model that is refitted on loading, both releases stored every parameter of its estimators,
including scikit-learn 1.9's and XGBoost 3.2's defaults. Some of those have since been removed or
deprecated.
"""

import json
from functools import cache
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

type Parameters = dict[str, Any]

_RENAMED_STEPS = {"Duels": "PairwiseVotes", "Outline": "TrainingDistance"}
#: The fields that format 2 added to a step, with the values that give format 1's behaviour.
_ADDED_STEP_FIELDS: dict[str, Parameters] = {
    "LocalDiscriminant": {"version": 1},
    "Refit": {"follows_predict": False},
}
_L1_RATIOS = {"l1": 1.0, "l2": 0.0}


def migrate_classifier_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return the parsed ``classifiers.json`` of any released format in the current format."""
    if manifest["format_version"] != 1:
        return manifest
    manifest = json.loads(json.dumps(manifest), object_hook=_migrate_step)
    manifest["distance"] = manifest.pop("outline")
    manifest["tested_on"] = "{gravity} waveforms, in {repeats} random splits".format(**manifest)
    for model in manifest["models"]:
        model["exact_clock_mean"] = model["mean"]
    return manifest | {"format_version": 2}


def _migrate_step(json_object: dict[str, Any]) -> dict[str, Any]:
    if "$step" not in json_object:
        return json_object
    name = _RENAMED_STEPS.get(json_object["$step"], json_object["$step"])
    return _ADDED_STEP_FIELDS.get(name, {}) | json_object | {"$step": name}


def migrate_removed_class(import_path: str, parameters: Parameters) -> tuple[str, Parameters]:
    """Return the documented equivalent of a class that scikit-learn has removed.

    Any other `import_path` is returned unchanged, with its `parameters`.
    """
    if import_path != "sklearn.linear_model.PassiveAggressiveClassifier":
        return import_path, parameters
    parameters = _load_legacy_defaults()["PassiveAggressiveClassifier"] | parameters
    step_size, loss = parameters.pop("C"), parameters.pop("loss")
    schedule = {"learning_rate": "pa1" if loss == "hinge" else "pa2", "eta0": step_size}
    return "sklearn.linear_model.SGDClassifier", parameters | schedule | {"penalty": None}


def migrate_parameters(class_name: str, parameters: Parameters) -> Parameters:
    """Return the stored `parameters` of a scikit-learn or XGBoost class for its current version.

    The defaults that a release stored are dropped. Other values keep their meaning.

    >>> migrate_parameters("LogisticRegression", {"C": 20, "penalty": "l1", "solver": "saga"})
    {'solver': 'saga', 'alpha': 0.05, 'l1_ratio': 1.0}
    """
    defaults = _load_legacy_defaults().get(class_name, {})
    # Only a release that stored defaults lists every parameter. `repr` tells 1 from 1.0.
    stores_defaults = bool(defaults) and parameters.keys() >= defaults.keys()
    parameters = {
        name: value
        for name, value in parameters.items()
        if not (stores_defaults and name in defaults and repr(value) == repr(defaults[name]))
    }
    if class_name == "LogisticRegression":
        _migrate_logistic_regression(parameters)
    elif class_name == "LogisticRegressionCV" and stores_defaults:
        _migrate_logistic_regression_cv(parameters)
    return parameters


def _migrate_logistic_regression(parameters: Parameters) -> None:
    """Replace ``C`` and ``penalty`` by ``alpha`` and ``l1_ratio``, in place."""
    parameters.pop("n_jobs", None)  # It had no effect.
    penalty = parameters.pop("penalty", "deprecated")
    if penalty is None:
        parameters["C"] = inf
    if "C" in parameters and "alpha" not in parameters:
        parameters["alpha"] = 1 / parameters.pop("C")
    if penalty in _L1_RATIOS:
        parameters["l1_ratio"] = _L1_RATIOS[penalty]
    elif parameters.get("l1_ratio", 0) is None:
        del parameters["l1_ratio"]


def _migrate_logistic_regression_cv(parameters: Parameters) -> None:
    """Replace ``Cs`` and ``penalty`` by ``alphas`` and ``l1_ratios``, in place."""
    parameters.pop("use_legacy_attributes", None)  # It had no effect on predictions.
    parameters.setdefault("scoring", "accuracy")  # The default of scikit-learn 1.9.
    grid = parameters.pop("Cs", _load_legacy_defaults()["LogisticRegressionCV"]["Cs"])
    parameters["alphas"] = 1 / (np.logspace(-4, 4, grid) if np.ndim(grid) == 0 else np.array(grid))
    if (penalty := parameters.pop("penalty", None)) in _L1_RATIOS:
        parameters["l1_ratios"] = (_L1_RATIOS[penalty],)
    elif parameters.get("l1_ratios", ()) is None:
        del parameters["l1_ratios"]


@cache
def _load_legacy_defaults() -> dict[str, Parameters]:
    """Return the scalar defaults of scikit-learn 1.9.1's and XGBoost 3.2.0's estimators.

    Each is listed under the class that defines its ``__init__``. The file must never change.
    """
    return json.loads(Path(__file__).with_name("estimator_defaults_0.3.0.json").read_bytes())
