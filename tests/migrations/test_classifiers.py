"""Classifier files that releases 0.2.0 and 0.3.0 wrote with scikit-learn 1.9."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from ccsn_eos_kedro.experiments.classifiers import Classifiers
from ccsn_eos_kedro.migrations.classifiers import migrate_parameters

RELEASES = Path(__file__).with_name("releases")
VERSIONS = ["0.2.0", "0.3.0"]
#: 0.2.0 trained the CNN with its own code. With sample weights, scikit-learn 1.10's saga takes
#: other steps to the same optimum, and `bagged_l1` stops before it converges.
IRREPRODUCIBLE = {"0.2.0": {"cnn", "bagged_l1"}, "0.3.0": {"bagged_l1"}}


class InheritedLogistic(LogisticRegression):
    pass


@cache
def load_trusted(version):
    classifiers = Classifiers.load(RELEASES / version / "classifiers.zip")
    names = [name for model in classifiers.models for name in model.needs_trust]
    return Classifiers.load(RELEASES / version / "classifiers.zip", trusted=names)


def get_probabilities(predictions, model_name):
    return predictions[predictions["model"] == model_name].filter(regex="^probability_").to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS)
def test_every_released_model_predicts_as_before_or_reports_its_difference(version):
    predictions = load_trusted(version).predict(np.load(RELEASES / version / "waveforms.npy"))
    expected = pd.read_csv(RELEASES / version / "predictions.csv")
    assert predictions["model"].tolist() == expected["model"].tolist()
    assert set(predictions["reason"]) == {""}
    assert set(predictions["eos"]) <= set(load_trusted(version).eos)

    remarks = dict(zip(predictions["model"], predictions.get("remark", []), strict=False))
    changed_models = {name for name, remark in remarks.items() if remark}
    # XGBoost's fits may differ between versions.
    assert changed_models - {"xgb"} == IRREPRODUCIBLE[version]
    for name in set(expected["model"]):
        difference = abs(get_probabilities(predictions, name) - get_probabilities(expected, name))
        if name in changed_models:
            reported = float(re.fullmatch(r".* by up to (\S+) on .*", remarks[name])[1])
            assert reported / 5 < difference.max() < 5 * reported
        else:
            assert difference.max() < 1e-4, name


def test_stored_defaults_are_dropped_for_a_subclass_too():
    classifiers = load_trusted("0.2.0")
    (model,) = classifiers.select_models(["bagged_c"])
    (step,) = model.steps
    assert "intercept_scaling" in step.recipe
    subclass = f"{__name__}.InheritedLogistic"
    recipe = step.recipe.replace("sklearn.linear_model.LogisticRegression", subclass)
    edited = model.model_copy(update={"steps": [step.model_copy(update={"recipe": recipe})]})
    assert subclass in edited.needs_trust
    assert classifiers.trusting([subclass]).restore(edited).difference < 1e-4


@pytest.mark.parametrize(
    ("class_name", "parameters"),
    [
        ("LogisticRegression", {"solver": "lbfgs", "alpha": 3}),
        ("LogisticRegressionCV", {"alphas": [1, 2]}),
        ("XGBClassifier", {"enable_categorical": False}),
        ("UnknownClassifier", {"n_jobs": None}),
    ],
)
def test_current_parameters_are_unchanged_even_if_they_equal_old_defaults(class_name, parameters):
    assert migrate_parameters(class_name, parameters) == parameters
