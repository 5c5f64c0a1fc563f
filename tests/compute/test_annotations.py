"""Models whose annotations cannot be evaluated, in this process and in a worker."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from ccsn_eos_kedro.experiments.definitions import ModelDefinition
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.predictions import make_fit

COPY_STEP = {"name": "copy", "estimator": "sklearn.preprocessing.FunctionTransformer"}


@pytest.fixture
def annotated_models():
    """The module, freshly imported, since the first use of a class replaces its annotations."""
    sys.modules.pop("annotated_models", None)
    return importlib.import_module("annotated_models")


@pytest.fixture
def assert_fits_like_naive_bayes(small_features, small_splits, workers):
    def assert_fits_like_naive_bayes(model):
        expected = Model("nb", "NB", GaussianNB(var_smoothing=0.01))
        fits = [
            make_fit(small_features, "GR", candidate, small_splits[0])
            for candidate in (model, expected)
        ]
        (outcome,) = workers.run(fits[:1], "")
        np.testing.assert_array_equal(outcome.predicted, fits[1].run().predicted)
        assert "smoothing=0.01" in repr(model.estimator)

    return assert_fits_like_naive_bayes


@pytest.mark.parametrize("steps", [[], [COPY_STEP]], ids=["no_steps", "steps"])
@pytest.mark.parametrize("name", ["create_naive_bayes", "create_pipeline", "AnnotatedClassifier"])
def test_configured_model_fits(annotated_models, assert_fits_like_naive_bayes, name, steps):
    definition = ModelDefinition(
        estimator=f"annotated_models.{name}", steps=steps, grid={"smoothing": [0.01]}
    )
    assert_fits_like_naive_bayes(definition.build(name).with_values(**definition.list_cells()[0]))


def test_estimator_from_python_fits(annotated_models, assert_fits_like_naive_bayes):
    assert_fits_like_naive_bayes(Model("custom", "Custom", annotated_models.create_pipeline(0.01)))


def test_estimator_from_notebook_fits(annotated_models, assert_fits_like_naive_bayes):
    namespace = {"__name__": "__main__"}
    exec(Path(annotated_models.__file__).read_text("utf-8"), namespace)
    assert_fits_like_naive_bayes(Model("custom", "Custom", namespace["create_pipeline"](0.01)))
