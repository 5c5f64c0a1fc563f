"""`Trainer` agrees with Keras's ``fit``."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from own_networks import build_lstm

from ccsn_eos_kedro.models.networks import architectures, training
from ccsn_eos_kedro.models.networks.runtime import keras

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("builder", [architectures.build_cnn, architectures.build_rnn, build_lstm])
def test_shared_trainer_matches_keras_fit(builder, monkeypatch):
    monkeypatch.setattr(training, "_MIN_STEPS_FOR_XLA", 0)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70 + 131, 24)).astype(np.float32)
    y = rng.integers(3, size=len(X), dtype=np.int32)
    training_data, validation = (X[:70], y[:70]), (X[70:], y[70:])
    options = {"max_epochs": 2, "patience": 2, "batch_size": 32, "shuffle": np.arange}
    with training.acquire_trainer(builder, 24, 3) as trainer:
        for seed in (1, 2):  # No state may leak from the first fit to the second.
            trainer.reset(model := training.build_model(builder, 24, 3, seed), 0.001 * seed, seed)
            _, history = trainer.train(training_data, validation, **options)
        weights = trainer.model.get_weights()

    initial = model.get_weights()
    model.compile(keras.optimizers.Adam(0.002), "sparse_categorical_crossentropy")
    expected = model.fit(
        *training_data, 32, 2, validation_data=validation, shuffle=False, verbose=0
    )
    for name in ("loss", "val_loss"):
        assert history[name] == pytest.approx(expected.history[name], rel=1e-4)
    for actual, reference, initial_weight in zip(
        weights, model.get_weights(), initial, strict=True
    ):
        assert np.linalg.norm(actual - reference) < 1e-2 * np.linalg.norm(
            reference - initial_weight
        )


class StubTrainer(training.Trainer):
    """A stub of both a trainer and a Keras model. Its only weight is the epoch index."""

    stop_training = jit_compile = False

    def __init__(self, losses=()):
        self.model, self.losses, self.epoch, self.batches = self, losses, -1, []

    def _trace_step(self, step):
        return step

    def _train_step(self, X, y):
        self.epoch += 1
        self.batches.append((X.ravel().tolist(), y.tolist()))
        return 0.0

    def evaluate(self, X, y):
        return self.losses[self.epoch], None

    def get_weights(self):
        return [self.epoch]

    def set_weights(self, weights):
        [self.epoch] = weights


def run_training(trainer, validation, max_epochs, patience):
    options = {"batch_size": 32, "shuffle": np.random.RandomState(0).permutation}
    training_data = np.arange(20)[:, None], np.arange(20)
    return trainer.train(
        training_data, validation, max_epochs=max_epochs, patience=patience, **options
    )


@given(
    losses=st.lists(st.sampled_from([0.0, 1.0, 2.0, 3.0, np.nan]), min_size=1, max_size=12),
    patience=st.integers(0, 4),
)
@example(losses=[3.0, 1.0, 2.0], patience=4)
@example(losses=[3.0, 1.0, 1.0, 1.0, 0.0], patience=2)
def test_stopping_rule_equals_keras_callback(losses, patience):
    model = StubTrainer()
    callback = keras.callbacks.EarlyStopping(
        patience=patience, restore_best_weights=True, mode="min"
    )
    callback.set_model(model)
    callback.on_train_begin()
    for epoch, loss in enumerate(losses):
        model.epoch = epoch
        callback.on_epoch_end(epoch, {"val_loss": loss})
        if model.stop_training:
            break
    callback.on_train_end()

    validation = np.zeros((1, 1)), np.array([0])
    weights, history = run_training(StubTrainer(losses), validation, len(losses), patience)

    assert weights == model.get_weights()
    assert len(history["loss"]) == len(history["val_loss"]) == epoch + 1


def test_without_validation_every_epoch_runs_in_a_new_order():
    trainer = StubTrainer()
    weights, history = run_training(trainer, None, max_epochs=3, patience=0)

    assert weights == [2]
    assert history == {"loss": [0.0] * 3, "val_loss": []}
    assert len({tuple(y) for _, y in trainer.batches}) == 3
    assert all(y == X and sorted(y) == list(range(20)) for X, y in trainer.batches)
