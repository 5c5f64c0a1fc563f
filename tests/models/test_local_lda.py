import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import ortho_group
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import check_estimator

from ccsn_eos_kedro.errors import InputError


@pytest.fixture
def model(definitions):
    return definitions["local_lda"].build("local_lda").estimator


def make_blobs(sizes, separation, seed=0):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    rows = np.random.default_rng(seed).normal(size=(len(labels), 3))
    return rows + separation * np.eye(3)[labels], labels


def test_passes_scikit_learn_estimator_checks(model):
    check_estimator(model, on_skip=None)


def test_probabilities_follow_the_documented_formula(model):
    rows, labels = make_blobs([30, 20, 11], separation=2)
    queries, _ = make_blobs([2, 2, 2], separation=2, seed=1)
    model.fit(rows, labels)
    for query, actual in zip(queries, model.predict_proba(queries), strict=True):
        sq_distances = ((rows - query) ** 2).sum(axis=1)
        scores = np.log([30, 20, 11])
        for width, exponents in zip(model.widths, model.weights_, strict=True):
            weights = np.exp(-sq_distances / (width * np.median(sq_distances)))
            means = np.array([np.average(rows, 0, weights * (labels == k)) for k in range(3)])
            residuals = rows - means[labels]
            weights = weights / weights.sum() + model.global_share / len(rows)
            covariance = residuals.T * weights @ residuals
            for ridge, exponent in zip(model.ridges, exponents, strict=True):
                metric = np.linalg.inv(covariance + ridge * np.trace(covariance) * np.eye(3))
                scores -= exponent * np.log([offset @ metric @ offset for offset in query - means])
        np.testing.assert_allclose(actual, softmax(scores), rtol=1e-6)


def test_uniform_weights_reduce_to_global_lda(model):
    rows, labels = make_blobs([40, 40, 40], separation=1.5)
    queries, _ = make_blobs([50, 50, 50], separation=1.5, seed=1)
    actual = model.set_params(widths=[1e9], ridges=[1e-12]).fit(rows, labels).predict(queries)
    assert (actual == LinearDiscriminantAnalysis().fit(rows, labels).predict(queries)).all()


@given(scale=st.sampled_from([1e-21, 1e-3, 1e4]), seed=st.integers(0, 99))
def test_probabilities_are_invariant_to_scale_and_rotation(model, scale, seed):
    rows, labels = make_blobs([12, 9], separation=1.5, seed=seed)
    queries, _ = make_blobs([3, 3], separation=1.5, seed=seed + 100)
    transform = scale * ortho_group.rvs(3, random_state=seed)
    np.testing.assert_allclose(
        clone(model).fit(rows @ transform, labels).predict_proba(queries @ transform),
        clone(model).fit(rows, labels).predict_proba(queries),
        atol=1e-4,
    )


def test_uninformative_features_give_class_frequencies(model):
    rows, labels = make_blobs([270, 30], separation=0)
    probabilities = model.fit(rows, labels).predict_proba(
        make_blobs([200], separation=0, seed=1)[0]
    )
    assert abs(probabilities[:, 0] - 0.9).mean() < 0.03


def test_grouped_duplicates_do_not_inflate_confidence(model):
    rows = np.random.default_rng(0).normal(size=(80, 12))
    copies, labels, groups = (
        np.repeat(array, 2, 0) for array in (rows[:40], [0, 1] * 20, np.arange(40))
    )
    grouped = clone(model).fit(copies, labels, groups).predict_proba(rows[40:])
    ungrouped = clone(model).fit(copies, labels).predict_proba(rows[40:])
    assert grouped.max(axis=1).mean() < 0.6 < ungrouped.max(axis=1).mean()


def test_identical_rows_and_singleton_class_give_class_frequencies(model):
    probabilities = model.fit(np.ones((5, 4)), [0, 0, 0, 0, 1]).predict_proba(np.eye(4))
    np.testing.assert_allclose(probabilities, [[0.8, 0.2]] * 4)


@pytest.mark.parametrize("values", [{"widths": []}, {"ridges": [0]}, {"neighbours": 0}])
def test_invalid_parameters_raise_input_error(model, values):
    with pytest.raises(InputError, match=next(iter(values))):
        model.set_params(**values).fit(*make_blobs([5, 5], separation=1))
