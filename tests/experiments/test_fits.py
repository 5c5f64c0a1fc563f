from dataclasses import replace

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.fits import Fit, Model
from ccsn_eos_kedro.models.logistic import LogisticClassifier

ROWS = np.arange(8)
VALUES = np.random.default_rng(0).normal(size=(8, 3))


class BuggyClassifier(GaussianNB):
    def fit(self, X, y):
        return X.reshape(7, 7)


def run_fit(estimator, values=VALUES):
    return Fit(Model("custom", "Custom", estimator), values, ROWS % 2, ROWS, ROWS, seed=0).run()


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(C=-1),
        KNeighborsClassifier(20),
        XGBClassifier(max_depth=-3),
        LogisticClassifier(C=1, penalty="l3", solver="saga", max_iter=5),
        LogisticClassifier(C=1, penalty="l1", solver="lbfgs", max_iter=5),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_rejected_parameters_raise_input_error(estimator):
    with pytest.raises(InputError, match="Cannot fit custom"):
        run_fit(estimator)


@pytest.mark.parametrize(
    ("estimator", "values"), [(BuggyClassifier(), VALUES), (SVC(), VALUES * np.nan)]
)
def test_other_errors_keep_their_type_and_name_the_model(estimator, values):
    with pytest.raises(ValueError, match="Cannot fit custom") as error_info:
        run_fit(estimator, values)
    assert not isinstance(error_info.value, InputError)


def test_equal_rows_of_different_arrays_share_a_key():
    fit = Fit(Model("nb", "NB", GaussianNB()), VALUES, ROWS % 2, ROWS[:4], ROWS[4:6], seed=0)
    reversed_fit = replace(
        fit, values=VALUES[::-1], labels=fit.labels[::-1], train=7 - fit.train, test=7 - fit.test
    )
    assert fit.key() == reversed_fit.key() == replace(fit, values=VALUES[:6].copy()).key()
    assert fit.key() != replace(fit, test=fit.test[::-1]).key()


@pytest.mark.parametrize("array_name", ["values", "labels", "priors"])
def test_in_place_edit_never_returns_a_cached_fit(workers, array_name):
    values, labels, priors = VALUES + 10 * (ROWS % 2)[:, None], ROWS % 2, np.array([0.5, 0.5])
    model = Model("nb", "NB", GaussianNB(priors=priors))
    fit = Fit(model, values, labels, ROWS[:6], ROWS[6:], seed=0)
    assert list(workers.run([fit], "")[0].predicted) == [0, 1]
    match array_name:
        case "values":
            values[7] = values[6]
        case "labels":
            labels[:] = 0, 2, 0, 2, 0, 2, 0, 2
        case "priors":
            priors[:] = 1, 0
    expected = [0, 2] if array_name == "labels" else [0, 0]
    assert list(workers.run([fit], "")[0].predicted) == expected
