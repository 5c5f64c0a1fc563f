"""Results depend on `random_state` alone, and the user's global state is left unchanged."""

import json
import os
import pickle
import random
import re
import subprocess
import sys
import threading

import numpy as np
import pytest
from own_networks import SETTINGS
from sklearn.base import clone

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.models.networks import CNNClassifier, KerasClassifier, RNNClassifier, training
from ccsn_eos_kedro.models.networks.runtime import keras, tf

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).normal(size=(40, 23))
Y = np.arange(40) % 2
NETWORKS = [CNNClassifier(**SETTINGS, random_state=0), RNNClassifier(**SETTINGS, random_state=0)]
NOISY_NETWORKS = [
    KerasClassifier(f"own_networks.build_with_{name}_generator", **SETTINGS, random_state=0)
    for name in ("global", "layer", "tensorflow", "numpy")
]
FIT_SCRIPT = """
import os, pathlib, pickle, sys
path = pathlib.Path(sys.argv[1])
models, X, y = pickle.loads(path.read_bytes())
backend = os.environ.get("KERAS_BACKEND")
assert models[0].min_features > 0
path.write_bytes(pickle.dumps([model.fit(X, y, (X, y)).predict_proba(X) for model in models]))
assert os.environ.get("KERAS_BACKEND") == backend
"""


def fit_predict(model):
    return clone(model).fit(X, Y, (X, Y)).predict_proba(X)


def run_script(script, *arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if "KERAS" not in name}
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)


def assert_new_process_agrees(models, directory, **variables):
    path = directory / "models.pickle"
    path.write_bytes(pickle.dumps((models, X, Y)))
    process = run_script(FIT_SCRIPT, path, **variables)
    assert process.returncode == 0, process.stderr
    np.testing.assert_array_equal(pickle.loads(path.read_bytes()), list(map(fit_predict, models)))
    return process


@pytest.mark.parametrize("model", NOISY_NETWORKS, ids=lambda model: model.network)
def test_random_layers_are_determined_by_random_state(model, monkeypatch):
    monkeypatch.setattr(training, "_MIN_STEPS_FOR_XLA", 0)
    fitted = clone(model).fit(X, Y, (X, Y))
    expected = fitted.predict_proba(X)
    other_probabilities = fit_predict(clone(model).set_params(random_state=1))
    restored = clone(model).set_weights(fitted.weights_, fitted.classes_, X.shape[1])

    assert not np.allclose(other_probabilities, expected)
    np.testing.assert_array_equal(fitted.predict_proba(X), expected)
    np.testing.assert_array_equal(restored.predict_proba(X), expected)
    np.testing.assert_array_equal(fit_predict(model), expected)


@pytest.mark.parametrize("model", NOISY_NETWORKS[:3], ids=lambda model: model.network)
def test_random_layers_draw_new_noise_in_every_epoch(model):
    frozen_model = clone(model).set_params(learning_rate=1e-30, patience=3)
    assert len(set(frozen_model.fit(X, Y, (X, Y)).history_["val_loss"])) == model.max_epochs


def test_new_process_with_other_keras_json_gives_identical_probabilities(tmp_path):
    config = {
        "backend": "torch",
        "floatx": "float16",
        "epsilon": 0.1,
        "image_data_format": "channels_first",
        "x64_mode": "off",
        "nnx_enabled": True,
    }
    (tmp_path / "keras.json").write_text(json.dumps(config))
    models = NETWORKS + NOISY_NETWORKS
    process = assert_new_process_agrees(models, tmp_path, KERAS_HOME=str(tmp_path))

    assert "instead of the configured 'torch'" in process.stderr
    assert json.loads((tmp_path / "keras.json").read_text()) == config


def test_keras_backend_variable_is_overridden_before_the_users_module_is_imported(tmp_path):
    model = KerasClassifier("own_networks.dense", **SETTINGS, random_state=0)
    (tmp_path / "eager_networks.py").write_text("import keras\nfrom own_networks import dense\n")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(tmp_path)
        models = [model.set_params(network="eager_networks.dense")]
        process = assert_new_process_agrees(models, tmp_path, KERAS_BACKEND="jax")

    assert "instead of the configured 'jax'" in process.stderr


def test_keras_imported_with_another_backend_raises_input_error():
    script = (
        "import sys, unittest.mock\n"
        "sys.modules['keras'] = unittest.mock.Mock(**{'config.backend.return_value': 'jax'})\n"
        "from ccsn_eos_kedro.models.networks import RNNClassifier\n"
        f"RNNClassifier(**{SETTINGS}).fit([[0], [1]], [0, 1])\n"
    )
    error = run_script(script).stderr.splitlines()[-1]
    assert re.search("InputError: .*backend='jax'.*Set KERAS_BACKEND=tensorflow", error)


def test_backend_changed_after_import_raises_input_error(monkeypatch):
    monkeypatch.setattr(keras.config, "backend", lambda: "torch")
    with pytest.raises(InputError, match="backend='torch'"):
        fit_predict(NETWORKS[1])


@pytest.fixture
def restore_keras_settings():
    yield
    keras.config.set_floatx("float32")
    keras.config.set_epsilon(1e-7)
    keras.config.set_image_data_format("channels_last")
    keras.config.set_dtype_policy("float32")
    tf.random.set_seed(None)


@pytest.mark.usefixtures("restore_keras_settings")
def test_runtime_settings_neither_affect_a_fit_nor_are_changed_by_it():
    expected = fit_predict(NETWORKS[0]), CNNClassifier.architecture(23, 2)
    training._get_shared_trainer.cache_clear()
    config = keras.config
    config.set_floatx("float64")
    config.set_epsilon(0.4)
    config.set_image_data_format("channels_first")
    config.set_dtype_policy("mixed_float16")

    np.testing.assert_array_equal(fit_predict(NETWORKS[0]), expected[0])
    assert CNNClassifier.architecture(23, 2).equals(expected[1])
    assert (config.floatx(), config.epsilon()) == ("float64", 0.4)
    assert config.image_data_format() == "channels_first"
    assert config.dtype_policy().name == "mixed_float16"


@pytest.mark.usefixtures("restore_keras_settings")
def test_fit_preserves_the_global_random_sequences():
    def draw_numbers():
        tensors = keras.random.normal(()), tf.random.normal(())
        return [random.random(), np.random.random(), *map(float, tensors)]  # noqa: NPY002

    keras.utils.set_random_seed(1)
    expected = draw_numbers(), draw_numbers()
    keras.utils.set_random_seed(1)
    first_numbers = draw_numbers()
    training._get_shared_trainer.cache_clear()
    for model in NOISY_NETWORKS:
        fit_predict(model)
    assert (first_numbers, draw_numbers()) == expected


def test_draws_in_another_thread_do_not_change_the_initial_weights():
    def build_weights(background_draw):
        def build_network(n_features, n_classes):
            (thread := threading.Thread(target=background_draw)).start()
            thread.join()
            return keras.Sequential([keras.Input((n_features, 1)), keras.layers.Dense(n_classes)])

        return training.build_model(build_network, 5, 2, seed=3).get_weights()[0]

    np.testing.assert_array_equal(build_weights(random.random), build_weights(None))
