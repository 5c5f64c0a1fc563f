import numpy as np
import pytest
from own_networks import SETTINGS
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from ccsn_eos_kedro.models.chain import make_chain
from ccsn_eos_kedro.models.networks import CNNClassifier
from ccsn_eos_kedro.models.spectral import FourierAmplitudes


class RecordingClassifier(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, validation_data=None, groups=None):
        self.validation_data_, self.groups_ = validation_data, groups
        return self


def test_classifier_receives_transformed_validation_data_and_groups():
    steps = [("scale", StandardScaler()), ("skip", "passthrough"), ("last", RecordingClassifier())]
    model = make_chain(steps).fit([[0], [4]], [0, 1], validation_data=([[8]], [1]), groups=[5, 6])
    np.testing.assert_array_equal(model[-1].validation_data_[0], [[3]])
    assert model[-1].groups_ == [5, 6]


@pytest.mark.parametrize(
    ("transformer", "expected"),
    [(StandardScaler(), 22), (FourierAmplitudes(rate_khz=10), 44), (PCA(30), 30)],
)
def test_min_features_accounts_for_the_steps(transformer, expected):
    steps = [("transformer", transformer), ("classifier", CNNClassifier(**SETTINGS))]
    assert make_chain(steps).min_features == expected
