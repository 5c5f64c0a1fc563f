"""Keras models as a user would write them, for `KerasClassifier`."""

KERAS_CLASSIFIER_PATH = "ccsn_eos_kedro.models.networks.KerasClassifier"
SETTINGS = {"max_epochs": 3, "patience": 2, "batch_size": 32, "learning_rate": 0.001}


def make_keras_entry(name, **values):
    return {
        "estimator": KERAS_CLASSIFIER_PATH,
        "values": SETTINGS | {"network": f"own_networks.{name}"} | values,
    }


# Saved classifier fixtures store this function's dotted name.
def dense(n_features, n_classes, activation="softmax"):
    import keras

    head = keras.layers.Dense(n_classes, activation=activation)
    return keras.Sequential([keras.Input((n_features, 1)), keras.layers.Flatten(), head])


def build_without_softmax(n_features, n_classes):
    return dense(n_features, n_classes, None)


def build_lstm(n_features, n_classes):
    """Build a network with non-trainable weights, dropout, a regulariser and a constraint."""
    import keras
    from keras import layers

    waveform = keras.Input((n_features, 1))
    x = layers.Conv1D(8, 10, strides=4, use_bias=False, kernel_regularizer="l2")(waveform)
    x = layers.LSTM(12)(layers.BatchNormalization(momentum=0.8)(x))
    head = layers.Dense(n_classes, activation="softmax", kernel_constraint="max_norm")
    return keras.Model(waveform, head(layers.Dropout(0.2)(x)))


def _build_noisy_network(n_features, n_classes, add_noise, initializer="glorot_uniform"):
    """Build a network that calls `add_noise(x, seed_generator)` in training and in prediction."""
    import keras

    class Noise(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.seed_generator = keras.random.SeedGenerator()

        def call(self, x):
            return add_noise(x, self.seed_generator)

    head = keras.layers.Dense(n_classes, activation="softmax", kernel_initializer=initializer)
    model = keras.Sequential([keras.Input((n_features, 1)), keras.layers.Flatten(), Noise(), head])
    model.jit_compile = True
    return model


def build_with_global_generator(n_features, n_classes):
    import keras

    def add_noise(x, _):
        return x + keras.random.normal(keras.ops.shape(x))

    return _build_noisy_network(n_features, n_classes, add_noise)


def build_with_layer_generator(n_features, n_classes):
    import keras

    def add_noise(x, seed_generator):
        return x + keras.random.normal(keras.ops.shape(x), seed=seed_generator)

    return _build_noisy_network(n_features, n_classes, add_noise)


def build_with_tensorflow_generator(n_features, n_classes):
    import tensorflow as tf

    def add_noise(x, _):
        return tf.cond(tf.size(x) > 0, lambda: x + tf.random.normal(tf.shape(x)), lambda: x)

    def initialize(shape, dtype=None):
        return tf.random.normal(shape, stddev=0.1)

    return _build_noisy_network(n_features, n_classes, add_noise, initialize)


def build_with_numpy_generator(n_features, n_classes):
    import numpy as np

    def draw_normal(shape, dtype="float32"):
        return np.random.normal(0, 0.1, shape).astype(dtype)  # noqa: NPY002

    return _build_noisy_network(
        n_features, n_classes, lambda x, _: x + draw_normal(n_features), draw_normal
    )
