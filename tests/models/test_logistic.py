"""`LogisticClassifier` minimises the objective that `C`, `penalty` and `solver` define."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.models.logistic import LogisticClassifier


def make_blobs(n_samples, n_classes):
    """Return unbalanced, uncentred classes, for which a penalty on the intercept matters."""
    y = np.minimum(np.arange(n_samples) % 5, n_classes - 1)
    return np.random.default_rng(0).normal(1, 1, (n_samples, 4)) + np.eye(4)[y], y


def minimize_objective(compute_loss, shape, C, penalty, penalise_intercept):
    """Minimise C * loss + penalty with SciPy. The last row of the weights is the intercept."""
    mask = np.ones(shape)
    mask[-1] = penalise_intercept

    def compute_objective(parameters):
        # Splitting each weight into two non-negative parts makes the L1 norm differentiable.
        positive, negative = parameters.reshape(2, *shape)
        weights = positive - negative
        penalties = {"l1": positive + negative, "l2": weights**2 / 2, "none": 0}
        return C * compute_loss(weights) + np.sum(mask * penalties[penalty])

    size = 2 * mask.size
    result = minimize(compute_objective, np.zeros(size), bounds=[(0, None)] * size, tol=1e-13)
    return np.subtract(*result.x.reshape(2, *shape))


@pytest.mark.parametrize("n_samples", [40, 160])
@pytest.mark.parametrize("C", [0.5, 10])
@pytest.mark.parametrize(
    ("solver", "penalty"),
    [("lbfgs", "l2"), ("lbfgs", "none"), ("saga", "l1"), ("saga", "l2"), ("saga", "none")],
)
def test_multinomial_solvers_match_scipy(solver, penalty, C, n_samples):
    X, y = make_blobs(n_samples, 3)
    design = np.c_[X, np.ones(len(X))]

    def compute_loss(weights):
        return -log_softmax(design @ weights, axis=1)[np.arange(len(y)), y].sum()

    weights = minimize_objective(compute_loss, (5, 3), C, penalty, penalise_intercept=False)
    model = LogisticClassifier(C=C, penalty=penalty, solver=solver, max_iter=5000, random_state=0)
    expected = softmax(design @ weights, axis=1)
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=5e-3)


@pytest.mark.parametrize(("n_samples", "n_classes"), [(40, 3), (160, 3), (160, 2)])
@pytest.mark.parametrize("C", [0.1, 10])
@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_liblinear_is_one_vs_rest_with_penalised_intercept(penalty, C, n_samples, n_classes):
    X, y = make_blobs(n_samples, n_classes)
    design, signs = np.c_[X, np.ones(len(X))], 2 * np.eye(n_classes)[y] - 1

    def compute_loss(weights):
        return np.logaddexp(0, -signs * (design @ weights)).sum()

    weights = minimize_objective(compute_loss, (5, n_classes), C, penalty, penalise_intercept=True)
    model = LogisticClassifier(C=C, penalty=penalty, solver="liblinear", max_iter=100).fit(X, y)
    scores = expit(design @ weights)
    expected = scores / scores.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"C": 0}, "C must be a positive number, not 0"),
        ({"C": "1"}, "C must be a positive number, not '1'"),
        ({"penalty": "l3"}, "penalty must be l1, l2 or none, not 'l3'"),
    ],
)
def test_invalid_parameters_raise_input_error(values, message):
    model = LogisticClassifier(C=1, penalty="l2", solver="lbfgs", max_iter=10).set_params(**values)
    with pytest.raises(InputError, match=message):
        model.fit(*make_blobs(10, 2))
