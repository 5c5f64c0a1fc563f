"""Keras models as scikit-learn classifiers, among them those of Abylkairov et al. (2024).

TensorFlow is imported when a neural network is first built, not with this package.
"""

from ccsn_eos_kedro.models.networks.estimators import CNNClassifier, KerasClassifier, RNNClassifier

__all__ = ["CNNClassifier", "KerasClassifier", "RNNClassifier"]
