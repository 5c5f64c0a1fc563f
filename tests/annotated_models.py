"""A user's models, with annotations that name types imported under TYPE_CHECKING."""

from typing import TYPE_CHECKING

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

if TYPE_CHECKING:
    from numbers import Real

    from numpy.typing import ArrayLike


class AnnotatedClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, smoothing: Real = 1e-9):
        self.smoothing = smoothing

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None):
        self.model_ = GaussianNB(var_smoothing=self.smoothing).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: ArrayLike) -> ArrayLike:
        return self.model_.predict(X)


def create_naive_bayes(smoothing: Real = 1e-9):
    return GaussianNB(var_smoothing=smoothing)


def create_pipeline(smoothing: Real = 1e-9):
    def copy_waveforms(X: ArrayLike) -> ArrayLike:  # Local, so it is pickled by value.
        return X.copy()

    return make_pipeline(FunctionTransformer(copy_waveforms), AnnotatedClassifier(smoothing))
