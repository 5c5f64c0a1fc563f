"""The public interface of the neural networks."""

import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from own_networks import SETTINGS
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.models.networks import CNNClassifier, KerasClassifier, RNNClassifier

pytestmark = pytest.mark.slow

EOS_NAMES = np.array(["SFHo", "LS220", "HSDD2"])

PAPER_NETWORKS = [CNNClassifier, RNNClassifier]
CUSTOM_NETWORK = partial(KerasClassifier, "own_networks.build_lstm")

parametrize_networks = pytest.mark.parametrize(
    "factory", [*PAPER_NETWORKS, CUSTOM_NETWORK], ids=["cnn", "rnn", "lstm"]
)


def make_model(factory, **overrides):
    return factory(**SETTINGS | {"random_state": 0} | overrides)


def make_tones(n_rows, seed=0, n_features=24):
    """Return noisy sine waves whose frequency determines the label."""
    index = np.arange(n_rows) % 3
    clean = np.sin(np.outer(0.3 + 0.3 * index, np.arange(n_features)))
    return clean + np.random.default_rng(seed).normal(0, 0.2, clean.shape), EOS_NAMES[index]


def get_fitted_state(model):
    return model.history_, [weight.tobytes() for weight in model.weights_]


def run_python(code, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=True)


@parametrize_networks
def test_learns_separable_classes(factory):
    model = make_model(factory, max_epochs=30).fit(
        *make_tones(70), validation_data=make_tones(20, seed=1)
    )
    X, y = make_tones(60, seed=2)

    assert model.score(X, y) > 0.95
    assert model.classes_.tolist() == sorted(EOS_NAMES)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1, rtol=1e-5)
    assert {type(loss) for losses in model.history_.values() for loss in losses} == {float}


@pytest.mark.parametrize("factory", PAPER_NETWORKS)
def test_stops_early_and_keeps_the_best_weights(factory):
    X, y = make_tones(21, seed=1)
    y = np.roll(y, 1)  # Permuted labels, so that training raises the validation loss.
    model = make_model(factory, max_epochs=50).fit(*make_tones(70), validation_data=(X, y))
    losses = model.history_["val_loss"]

    assert len(losses) == np.argmin(losses) + 1 + model.patience
    assert log_loss(y, model.predict_proba(X)) == pytest.approx(min(losses), rel=1e-4)


@parametrize_networks
def test_fits_are_independent(factory):
    X, y = make_tones(70)
    first = make_model(factory).fit(X, y)
    expected = first.predict_proba(X)
    other = make_model(factory, random_state=1).fit(X, y)
    make_model(factory, batch_size=7, learning_rate=0.1).fit(*make_tones(30, seed=3))

    assert get_fitted_state(other) != get_fitted_state(first)
    assert get_fitted_state(clone(first).fit(X, y)) == get_fitted_state(first)
    np.testing.assert_array_equal(first.predict_proba(X), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).predict_proba(X), expected)


@parametrize_networks
def test_set_weights_and_to_keras_reproduce_probabilities(factory):
    X, y = make_tones(70)
    model = make_model(factory).fit(X, y)
    expected = model.predict_proba(X)
    rebuilt = make_model(factory).set_weights(model.weights_, model.classes_, 24)

    np.testing.assert_array_equal(rebuilt.predict_proba(X), expected)
    np.testing.assert_array_equal(rebuilt.predict(X), model.predict(X))
    np.testing.assert_allclose(model.to_keras()(X[..., None]), expected, atol=1e-5)
    with pytest.raises(InputError, match="24 samples and 2 classes"):
        make_model(factory).set_weights(model.weights_, ["a", "b"], 24)


@parametrize_networks
def test_concurrent_fits_equal_sequential_fits(factory):
    def fit(seed):
        return get_fitted_state(make_model(factory, random_state=seed).fit(*make_tones(70)))

    with ThreadPoolExecutor(2) as pool:
        concurrent_states = list(pool.map(fit, range(4)))
    assert concurrent_states == [fit(seed) for seed in range(4)]


def test_new_process_is_silent_and_bitwise_identical(tmp_path):
    models, data = [make_model(CNNClassifier), make_model(RNNClassifier)], make_tones(70)
    path = tmp_path / "models.pickle"
    path.write_bytes(pickle.dumps((models, data)))
    process = run_python(
        "import pathlib, pickle, sys\n"
        "path = pathlib.Path(sys.argv[1])\n"
        "models, data = pickle.loads(path.read_bytes())\n"
        "assert 'tensorflow' not in sys.modules\n"
        "path.write_bytes(pickle.dumps([model.fit(*data) for model in models]))\n",
        path,
    )

    assert process.stdout + process.stderr == ""
    for subprocess_model, local_model in zip(pickle.loads(path.read_bytes()), models, strict=True):
        assert get_fitted_state(subprocess_model) == get_fitted_state(local_model.fit(*data))


def test_fits_after_tensorflow_is_initialised():
    process = run_python(
        "import tensorflow as tf\n"
        "tf.ones(1) + 1\n"
        "from ccsn_eos_kedro.models.networks import RNNClassifier\n"
        f"print(RNNClassifier(**{SETTINGS}).fit([[0], [1]], [7, 8]).predict_proba([[0]]).shape)\n"
    )
    assert process.stdout.strip() == "(1, 2)"


@pytest.mark.parametrize(
    ("factory", "min_length"), [(CNNClassifier, 22), (RNNClassifier, 1), (CUSTOM_NETWORK, 10)]
)
def test_minimum_input_length_is_accepted(factory, min_length):
    assert make_model(factory).min_features == min_length
    X, y = make_tones(5, n_features=min_length)
    assert make_model(factory).fit(X, y).predict_proba(X).shape == (5, 3)


def test_input_below_minimum_length_raises_input_error():
    with pytest.raises(InputError, match=r"CNN needs at least 22 samples.*got 21"):
        make_model(CNNClassifier).fit(*make_tones(6, n_features=21))


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_epochs", 0), ("patience", -1), ("batch_size", 0), ("learning_rate", "fast")],
)
def test_invalid_parameter_raises_input_error(name, value):
    with pytest.raises(InputError, match=name):
        make_model(RNNClassifier, **{name: value}).fit(*make_tones(6))


def test_unknown_validation_label_raises_input_error():
    with pytest.raises(InputError, match="HSDD2"):
        make_model(RNNClassifier).fit(*make_tones(2), validation_data=make_tones(3))


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("own_networks.missing", "Cannot import the neural network 'own_networks.missing'"),
        ("own_networks.build_without_softmax", "softmax"),
        ("operator.add", "must return a keras.Model"),
    ],
)
def test_invalid_network_function_raises_input_error(network, message):
    with pytest.raises(InputError, match=message):
        KerasClassifier(network, **SETTINGS).fit(*make_tones(6))


def test_fit_preserves_python_random_state():
    make_model(CUSTOM_NETWORK).fit(*make_tones(6))
    expected = random.getstate()
    make_model(CUSTOM_NETWORK).fit(*make_tones(6))
    assert random.getstate() == expected


def test_predict_before_fit_raises_not_fitted_error():
    with pytest.raises(NotFittedError):
        make_model(RNNClassifier).predict(make_tones(3)[0])
