import sys

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.definitions import ModelDefinition
from ccsn_eos_kedro.experiments.predictions import make_fit
from ccsn_eos_kedro.experiments.tuning import Tuning, apply_search_results, search_splits
from ccsn_eos_kedro.waveforms.features import plain_features

SPECTRAL = "ccsn_eos_kedro.models.spectral"
SCALE = {"name": "scale", "estimator": "sklearn.preprocessing.StandardScaler"}
REDUCE = {"name": "pca", "estimator": "sklearn.decomposition.PCA", "values": {"n_components": 1}}
FOURIER = {"name": "fourier", "estimator": f"{SPECTRAL}.FourierAmplitudes"}
SVM = {"estimator": "sklearn.svm.SVC"}


def make_svm(C, components=3):
    return make_pipeline(PCA(components), SVC(C=C))


class ValidationSpy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, validation_data=None):
        self.inputs_, self.history_ = (X, validation_data[0]), {"loss": [1.0]}
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


class GroupSpy(ValidationSpy):
    def fit(self, X, y, groups=None):
        self.groups_ = groups
        return self


@pytest.fixture(autouse=True)
def _register_this_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "custom", sys.modules[__name__])


def build_model(**entry):
    return ModelDefinition(**entry).build("custom")


@pytest.mark.parametrize(
    "entry",
    [
        {**SVM, "steps": [SCALE, REDUCE], "values": {"C": 5, "pca__n_components": 4}},
        {
            "estimator": "sklearn.pipeline.Pipeline",
            "values": {
                "steps": [
                    ["a", {"estimator": SCALE["estimator"]}],
                    ["b", {"estimator": REDUCE["estimator"], "values": {"n_components": 4}}],
                    ["c", SVM],
                ],
                "c__C": 5,
            },
        },
    ],
    ids=["steps", "pipeline"],
)
def test_steps_match_scikit_learn_pipeline(entry, small_features, small_splits):
    fit = make_fit(small_features, "GR", build_model(**entry), small_splits[0])
    reference = make_pipeline(StandardScaler(), PCA(4), SVC(C=5))
    reference.fit(fit.values[fit.train], fit.labels[fit.train])
    assert (fit.run().predicted == reference.predict(fit.values[fit.test])).all()


def test_grid_sets_step_parameters(small_features, small_splits, shared_workers):
    grid = {"pca__n_components": [1, 8], "C": [1e-6, 1000]}
    definition = ModelDefinition(**SVM, steps=[REDUCE], grid=grid)
    assert definition.get_untuned_cell() == {"pca__n_components": 1, "C": 1}
    model, options = definition.build("custom"), Tuning(max_cells=None, folds=2, each_repeat=False)
    searches = search_splits(
        {"custom": model},
        {"custom": definition},
        small_features,
        small_splits,
        options,
        shared_workers,
    )
    best = apply_search_results(model, searches["custom"]).estimator
    assert (best["pca"].n_components, best["classifier"].C) == (8, 1000)


def test_grid_replaces_steps():
    choices = ["passthrough", {"estimator": FOURIER["estimator"]}]
    model = build_model(**SVM, steps=[SCALE], grid={"scale": choices})
    passthrough, fourier = (
        model.with_values(scale=choice).at_rate(5).estimator for choice in choices
    )
    assert (passthrough["scale"], fourier["scale"].rate_khz) == ("passthrough", 5)


def test_factory_is_called_for_each_cell():
    grid = {"C": [2], "components": [5], "svc__gamma": [0.1]}
    definition = ModelDefinition(estimator="custom.make_svm", values={"C": 7}, grid=grid)
    assert definition.get_untuned_cell() == {"C": 7, "components": 3, "svc__gamma": "scale"}
    pca, svc = definition.build("custom").with_values(**definition.list_cells()[0]).estimator
    assert (pca.n_components, svc.C, svc.gamma) == (5, 2, 0.1)


@pytest.mark.parametrize("rate_khz", [2, 5, 10])
def test_steps_receive_the_sampling_rate(rate_khz, small_catalogue, small_splits):
    model = build_model(**SVM, steps=[FOURIER | {"values": {"band_hz": [200, 800]}}])
    features = plain_features(small_catalogue, (-2, 8 - 1 / rate_khz), rate_khz)
    estimator, _ = make_fit(features, "GR", model, small_splits[0]).fit_estimator()
    assert estimator[-1].n_features_in_ == 7  # 10 ms give a frequency every 100 Hz.


def test_steps_transform_validation_rows_without_fitting_on_them(small_features, small_splits):
    model = build_model(estimator="custom.ValidationSpy", steps=[SCALE])
    fit = make_fit(small_features, "GR", model, small_splits[0])
    scaler = StandardScaler().fit(fit.values[fit.train])
    for inputs, rows in zip(
        fit.fit_estimator()[0][-1].inputs_, (fit.train, fit.validation), strict=True
    ):
        np.testing.assert_array_equal(inputs, scaler.transform(fit.values[rows]))
    assert fit.run().history == {"loss": [1.0]}
    assert not build_model(**SVM, steps=[SCALE]).stops_early


def test_groups_pass_through_steps():
    chain = build_model(estimator="custom.GroupSpy", steps=[SCALE]).estimator
    assert chain.fit(np.eye(3), [0, 1, 1], groups=[4, 5, 5])[-1].groups_ == [4, 5, 5]


def test_min_features_accounts_for_steps(definitions):
    model = build_model(**definitions["cnn"].model_dump() | {"steps": [FOURIER]}).at_rate(10)
    assert (model.accepts(30), model.accepts(44)) == (False, True)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({**SVM, "steps": [SCALE], "grid": {"scale__mean": [1]}}, "no parameter 'scale__mean'"),
        ({**SVM, "steps": [SCALE], "values": {"scal__copy": 1}}, "no parameter 'scal__copy'"),
        ({**SVM, "steps": [SCALE | {"estimator": "no.Such"}]}, "cannot make no.Such"),
        ({**SVM, "steps": [SCALE | SVM]}, "'scale' is not a transformer"),
        ({**SVM, "steps": [SCALE], "grid": {"scale": ["pca"]}}, "'scale' is not a transformer"),
        ({"estimator": SCALE["estimator"]}, "not a classifier"),
        ({"estimator": "custom.make_svm", "values": {"C": 1, "c": 1}}, "no parameter 'c'"),
        ({"estimator": "builtins.dict"}, "cannot make"),
        (
            {"estimator": "sklearn.pipeline.Pipeline", "values": {"steps": [["a", "sklearn.svm"]]}},
            "model's own steps",
        ),
    ],
)
def test_invalid_definition_is_rejected_by_name(entry, message):
    with pytest.raises(InputError, match=f"models.custom.*{message}"):
        build_model(**entry)
