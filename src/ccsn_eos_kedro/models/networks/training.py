"""Keras's own layers, gradients and Adam, in a training step that all fits of a process share.

On data this small, Keras's ``fit`` spends most of its time on tracing each new model and on the
overhead between batches. Here a process traces one model of each shape, and every fit reuses it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.models.networks.runtime import LOCK, isolate_global_state, keras, tf

type Builder = Callable[[int, int], keras.Model]
#: Waveforms as float32, of shape (n_samples, n_features), and their class indices as int32.
type Dataset = tuple[np.ndarray, np.ndarray]
type Step = Callable[[Any, Any], Any]

_EVALUATION_BATCH_SIZE = 128  # Bounds the memory of a prediction.
_MIN_STEPS_FOR_XLA = 500  # XLA takes seconds to compile a step, which a short fit cannot amortise.


def build_model(builder: Builder, n_features: int, n_classes: int, seed: int = 0) -> keras.Model:
    """Return a new model, whose initial weights and dropout are determined by `seed`."""
    with isolate_global_state(seed):
        model = builder(n_features, n_classes)
        if not isinstance(model, keras.Model):
            raise InputError(f"network must return a keras.Model, not {model!r}.")
        if not model.built:
            model(np.zeros((1, n_features, 1), np.float32))
    return model


class Trainer:
    """One traced model and its optimiser, into which each fit or prediction loads its weights."""

    def __init__(self, builder: Builder, n_features: int, n_classes: int) -> None:
        self.model = build_model(builder, n_features, n_classes)
        self._n_features = n_features
        self._traced_steps: dict[tuple[Step, int | None], Step] = {}
        self._has_stateful_random_ops = False
        # The traced steps capture this in place of Keras's global generator.
        self._seed_generator = keras.random.SeedGenerator(0)
        variables = [*self.model.variables, self._seed_generator.state]
        weight_ids = set(map(id, self.model.weights))
        self._initial_random_states = [
            (variable, variable.numpy()) for variable in variables if id(variable) not in weight_ids
        ]
        with isolate_global_state(0):
            self._optimizer = keras.optimizers.Adam()
            self._optimizer.build(self.model.trainable_variables)
            output = np.asarray(self.model(np.linspace(-1, 1, 2 * n_features).reshape(2, -1, 1)))
        self._initial_optimizer_state = [variable.numpy() for variable in self._optimizer.variables]
        if output.shape != (2, n_classes) or not np.allclose(abs(output).sum(axis=1), 1, atol=0.01):
            raise InputError(
                f"The neural network must output a probability for each of {n_classes} classes. "
                'End it with Dense(n_classes, activation="softmax").'
            )

    def reset(self, initial_model: keras.Model, learning_rate: float, seed: int) -> None:
        """Copy the variables of `initial_model`, reset the optimiser, and seed the random state."""
        for variable, value in zip(self.model.variables, initial_model.variables, strict=True):
            variable.assign(value)
        self._optimizer.set_weights(self._initial_optimizer_state)
        self._optimizer.learning_rate = learning_rate
        self._seed_generator.state.assign([seed, 0])
        self._reset_stateful_random_ops()

    def train(
        self,
        training_data: Dataset,
        validation_data: Dataset | None,
        *,
        max_epochs: int,
        patience: int,
        batch_size: int,
        shuffle: Callable[[int], np.ndarray],
    ) -> tuple[list[np.ndarray], dict[str, list[float]]]:
        """Train as Keras's ``fit`` does with ``EarlyStopping(restore_best_weights=True)``.

        Return the weights of the epoch with the lowest validation loss, or of the last epoch if
        `validation_data` is None, and each epoch's ``loss`` and ``val_loss``.
        """
        X, y = training_data
        step = full_batch_step = self._trace_step(self._train_step)
        if (
            self.model.jit_compile
            and max_epochs * len(y) >= _MIN_STEPS_FOR_XLA * batch_size
            and len(y) >= batch_size
            and not self._has_stateful_random_ops  # XLA ignores their seeds.
        ):
            # XLA compiles each shape separately, so a partial last batch runs without it.
            full_batch_step = self._trace_step(self._train_step, xla_batch_size=batch_size)
        history: dict[str, list[float]] = {"loss": [], "val_loss": []}
        best_epoch, best_weights = 0, None
        for epoch in range(max_epochs):
            total_loss = 0.0
            for batch in _split_batches(shuffle(len(y)), batch_size):
                run_step = full_batch_step if len(batch) == batch_size else step
                total_loss += float(run_step(X[batch], y[batch])) * len(batch)
            history["loss"].append(total_loss / len(y))
            if validation_data is None:
                continue
            history["val_loss"].append(self.evaluate(*validation_data)[0])
            if epoch == 0 or history["val_loss"][epoch] < history["val_loss"][best_epoch]:
                best_epoch, best_weights = epoch, self.model.get_weights()
            elif epoch - best_epoch >= patience:
                break
        return best_weights or self.model.get_weights(), history

    def evaluate(self, X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the mean loss, and the probabilities of shape (n_samples, n_classes)."""
        step = self._trace_step(self._test_step)
        batches = _split_batches(np.arange(len(y)), _EVALUATION_BATCH_SIZE)
        losses, probabilities = zip(*(step(X[batch], y[batch]) for batch in batches), strict=True)
        mean_loss = float(np.average(losses, weights=list(map(len, batches))))
        return mean_loss, np.concatenate(probabilities)

    def predict_proba(self, weights: Sequence[np.ndarray], X: np.ndarray) -> np.ndarray:
        """Return the probabilities for `weights`, always starting from the same random state."""
        self.model.set_weights(weights)
        for variable, value in self._initial_random_states:
            variable.assign(value)
        self._reset_stateful_random_ops()
        return self.evaluate(X, np.zeros(len(X), np.int32))[1]

    def _trace_step(self, step: Step, xla_batch_size: int | None = None) -> Step:
        """Return `step` as a cached graph: for any batch size, or compiled by XLA for one."""
        key = step, xla_batch_size
        if key not in self._traced_steps:
            signature = [
                tf.TensorSpec((xla_batch_size, self._n_features), tf.float32),
                tf.TensorSpec((xla_batch_size,), tf.int32),
            ]
            jit_compile = True if xla_batch_size else None
            # AutoGraph would convert only `step` itself, and calls a deprecated API to do so.
            function = tf.function(step, signature, autograph=False, jit_compile=jit_compile)
            with isolate_global_state(0, self._seed_generator):
                graph = function.get_concrete_function().graph
            self._has_stateful_random_ops |= _contains_stateful_random_ops(graph)
            self._traced_steps[key] = function
        return self._traced_steps[key]

    def _reset_stateful_random_ops(self) -> None:
        """Discard graphs that call ``tf.random``, whose state only a new trace resets."""
        if self._has_stateful_random_ops:
            self._traced_steps.clear()
            self._has_stateful_random_ops = False

    def _train_step(self, X: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss, _ = self._test_step(X, y, training=True)
        variables = self.model.trainable_variables
        self._optimizer.apply(tape.gradient(loss, variables), variables)
        return loss

    def _test_step(self, X: tf.Tensor, y: tf.Tensor, training: bool = False) -> Sequence[tf.Tensor]:
        probabilities = self.model(X[..., None], training=training)
        loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(y, probabilities))
        return loss + sum(self.model.losses), probabilities


_get_shared_trainer = lru_cache(maxsize=8)(Trainer)


@contextmanager
def acquire_trainer(builder: Builder, n_features: int, n_classes: int) -> Iterator[Trainer]:
    """Yield this process's trainer for that model and shape, to one thread at a time."""
    with LOCK:
        yield _get_shared_trainer(builder, n_features, n_classes)


def _contains_stateful_random_ops(graph: tf.Graph) -> bool:
    """Return whether `graph`, or a loop or branch in it, has a stateful random operation."""
    definition = graph.as_graph_def()
    bodies = [definition.node, *(function.node_def for function in definition.library.function)]
    return any("seed2" in node.attr for body in bodies for node in body)


def _split_batches(indices: np.ndarray, batch_size: int) -> list[np.ndarray]:
    return np.split(indices, range(batch_size, len(indices), batch_size))
