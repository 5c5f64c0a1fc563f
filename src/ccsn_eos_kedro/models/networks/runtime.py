"""Keras on the TensorFlow backend and one CPU core, isolated from the user's global settings.

Fits run concurrently in worker processes, so more threads, or a GPU, would only add contention.
One thread also fixes the order of every summation, and therefore the result.
"""

import json
import logging
import multiprocessing
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ccsn_eos_kedro.errors import InputError

__all__ = ["LOCK", "isolate_global_state", "keras", "tf"]

logger = logging.getLogger(__name__)

#: Serialises all use of Keras's global state, and of the models that fits share.
LOCK = threading.RLock()

#: Keras fixes these on import, and they override ``keras.json``.
_IMPORT_ENVIRONMENT = {
    "KERAS_BACKEND": "tensorflow",
    "KERAS_NNX_ENABLED": "false",
    "KERAS_X64_MODE": "explicit_x64",
}


def _validate_backend() -> None:
    """Raise `InputError` if this process has imported Keras with another backend."""
    module = sys.modules.get("keras")
    if module and (backend := module.config.backend()) != "tensorflow":
        raise InputError(
            f"This process has imported Keras with backend={backend!r}, but the neural "
            "networks require 'tensorflow'. Set KERAS_BACKEND=tensorflow, and restart Python."
        )


def _read_configured_backend() -> str:
    """Return the backend that the environment or ``keras.json`` selects."""
    if backend := os.environ.get("KERAS_BACKEND"):
        return backend
    try:
        config_path = Path(os.environ.get("KERAS_HOME", "~/.keras"), "keras.json").expanduser()
        return json.loads(config_path.read_bytes())["backend"]
    except OSError, RuntimeError, ValueError, KeyError:
        return "tensorflow"


@contextmanager
def _configure_import() -> Iterator[None]:
    """Select the TensorFlow backend for an import of Keras, and silence TensorFlow's."""
    _validate_backend()
    backend = "tensorflow" if "keras" in sys.modules else _read_configured_backend()
    # A process has one backend, so this affects any later Keras code in the user's own process.
    if backend != "tensorflow" and multiprocessing.current_process().name == "MainProcess":
        logger.warning(
            "Importing Keras with backend='tensorflow', which the neural networks require, instead "
            "of the configured %r. This applies to this process only.",
            backend,
        )
    # TensorFlow reads these on import. oneDNN's kernels save about a fifth of an epoch.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    with ExitStack() as stack:
        for name, value in _IMPORT_ENVIRONMENT.items():
            if name in os.environ:
                stack.callback(os.environ.update, {name: os.environ[name]})
            else:
                stack.callback(os.environ.pop, name)
            os.environ[name] = value
        # TensorFlow announces oneDNN on the standard error stream, whatever its log level.
        stderr_descriptor = os.dup(2)
        stack.callback(os.close, stderr_descriptor)
        stack.callback(os.dup2, stderr_descriptor, 2)
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), 2)
        yield


with _configure_import():
    import keras
    import tensorflow as tf
    from keras.src.backend.common import global_state
    from keras.src.random import seed_generator as keras_seeding
    from tensorflow.python.eager import context as eager_context

# Once TensorFlow has run, as it may have in a notebook, these settings are immutable.
with suppress(RuntimeError):
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)


@contextmanager
def isolate_global_state(
    seed: int, seed_generator: keras.random.SeedGenerator | None = None
) -> Iterator[None]:
    """Apply Keras's default settings and seed every global generator, then restore them all.

    Models are built and traced in this context. Random operations of Keras that have no seed draw
    from `seed_generator`, or else from a new one. ``keras.utils.set_random_seed`` is no substitute:
    it cannot be undone, and makes TensorFlow optimise every traced function again.
    """
    _validate_backend()  # `keras.config.set_backend` may have been called since the import.
    config = keras.config
    with LOCK, ExitStack() as stack:

        def override(getter: Callable[[], Any], setter: Callable[[Any], Any], value: Any) -> None:
            stack.callback(setter, getter())
            setter(value)

        override(config.floatx, config.set_floatx, "float32")
        override(config.epsilon, config.set_epsilon, 1e-7)
        override(config.image_data_format, config.set_image_data_format, "channels_last")
        # Keras has no public accessor for its generator, and that of the policy sets the policy.
        for name, value in {
            "dtype_policy": keras.DTypePolicy("float32"),
            "global_seed_generator": seed_generator or keras.random.SeedGenerator(seed),
        }.items():
            getter = partial(global_state.get_global_attribute, name)
            override(getter, partial(global_state.set_global_attribute, name), value)
        # Keras seeds initialisers and dropout from Python's generator. It gets a private one, since
        # other threads, such as a Dask worker's event loop, draw from the global one at any time.
        override(
            partial(getattr, keras_seeding, "python_random"),
            partial(setattr, keras_seeding, "python_random"),
            random.Random(seed),
        )
        override(random.getstate, random.setstate, random.Random(seed).getstate())
        numpy_state = np.random.RandomState(seed).get_state()
        override(np.random.get_state, np.random.set_state, numpy_state)
        stack.enter_context(_seed_tensorflow(seed))
        yield


@contextmanager
def _seed_tensorflow(seed: int) -> Iterator[None]:
    """Apply ``tf.random.set_seed(seed)`` temporarily, and keep the kernel cache if possible."""
    context, operation_seeds = eager_context.context(), random.Random(seed)
    initial_state = operation_seeds.getstate()
    previous = context._seed, getattr(context, "_rng", None)
    context._seed, context._rng = seed, operation_seeds
    try:
        yield
    finally:
        context._seed, context._rng = previous
        if operation_seeds.getstate() != initial_state:
            context.clear_kernel_cache()  # A cached random kernel would continue its sequence.
