import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from ccsn_eos_kedro.experiments.classifiers.custom_models import compute_outputs
from ccsn_eos_kedro.experiments.classifiers.export import export_classifier
from ccsn_eos_kedro.experiments.classifiers.steps import check_steps, run_steps
from ccsn_eos_kedro.models.spectral import BandPass, FourierAmplitudes

DEFAULT_MODELS = [
    pytest.param("cnn", {"max_epochs": 2}, marks=pytest.mark.slow),
    pytest.param("rnn", {"max_epochs": 2}, marks=pytest.mark.slow),
    ("rf", {"n_estimators": 7}),
    ("xgb", {"n_estimators": 7}),
    ("xgb", {"n_estimators": 7, "gamma": 0.2, "tree_method": "exact"}),
    ("nb", {}),
    ("local_lda", {}),
    *[("svm", {"kernel": kernel}) for kernel in ("poly", "rbf", "linear", "sigmoid")],
    ("svm", {"gamma": "auto"}),
    *[("lr", {"solver": solver, "max_iter": 10}) for solver in ("saga", "liblinear")],
    ("knn", {}),
    ("knn", {"p": None}),
    ("knn", {"weights": "uniform", "metric": "manhattan"}),
    ("knn", {"metric": "minkowski", "p": 3}),
]
OTHER_ESTIMATORS = [
    LogisticRegression(alpha=0.1),
    ExtraTreesClassifier(5, random_state=0),
    DecisionTreeClassifier(class_weight="balanced", random_state=0),
    make_pipeline(StandardScaler(), PCA(6, whiten=True), LinearDiscriminantAnalysis()),
    make_pipeline(
        BandPass((100, 2000), rate_khz=10), FourierAmplitudes(rate_khz=10), MinMaxScaler(), SVC()
    ),
]


@pytest.fixture(params=[2, 4], ids="{} EOS".format)
def data(request, small_features):
    rows = small_features.get_rows("GR")[::2]
    rows = rows[small_features.labels[rows] < request.param]
    return small_features.values[rows], small_features.labels[rows], small_features.values


def assert_export_matches(estimator, rows, labels, queries):
    steps = export_classifier(estimator.fit(rows, labels), rows, labels)
    outputs = run_steps(steps, queries)
    assert check_steps(steps, rows.shape[1])[0] == outputs.shape[1]
    if hasattr(estimator, "predict_proba"):
        np.testing.assert_allclose(outputs, estimator.predict_proba(queries), atol=1e-5)
    else:
        assert (outputs.argmax(axis=1) == estimator.predict(queries)).all()


@pytest.mark.parametrize(("name", "values"), DEFAULT_MODELS, ids=str)
def test_export_matches_default_model(name, values, definitions, data):
    assert_export_matches(definitions[name].build(name).with_values(**values).seeded(0), *data)


@pytest.mark.parametrize(
    "estimator", OTHER_ESTIMATORS, ids=lambda estimator: type(estimator).__name__
)
def test_export_matches_common_estimator(estimator, data):
    assert_export_matches(estimator, *data)


class ReversedFeatureSVC(SVC):
    def predict(self, X):
        return super().predict(X[:, ::-1])


@pytest.mark.parametrize(
    "estimator",
    [
        ReversedFeatureSVC(),
        SVC(break_ties=True),
        XGBClassifier(n_estimators=2, multi_strategy="multi_output_tree"),
        XGBClassifier(n_estimators=2, booster="dart"),
        KNeighborsClassifier(metric="chebyshev"),
        KNeighborsClassifier(metric="cosine", p=None),
        KNeighborsClassifier(weights=np.ones_like),
        make_pipeline(MinMaxScaler(clip=True), SVC()),
        make_pipeline(LinearDiscriminantAnalysis(), SVC()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_unsupported_estimator_is_not_exported(estimator, data):
    assert export_classifier(clone(estimator).fit(*data[:2]), *data[:2]) is None


@pytest.mark.parametrize("shape", ["ovr", "ovo"])
@pytest.mark.parametrize("break_ties", [False, True])
def test_highest_svm_score_is_the_predicted_class(shape, break_ties):
    rng = np.random.default_rng(0)
    model = SVC(
        kernel="linear", decision_function_shape=shape, break_ties=break_ties and shape == "ovr"
    )
    model.fit(rng.normal(size=(40, 2)), np.arange(40) % 4)
    queries = rng.normal(size=(500, 2))
    assert (compute_outputs(model, queries).argmax(axis=1) == model.predict(queries)).all()
