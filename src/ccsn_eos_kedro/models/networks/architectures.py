"""The neural networks of Tables 1 and 2 of Abylkairov et al. (2024)."""

from typing import Any

import pandas as pd

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.models.networks.runtime import keras

layers = keras.layers

TYPE_NAMES = {layers.Conv1D: "Convolution 1D", layers.MaxPooling1D: "Max Pooling 1D"}
ACTIVATION_NAMES = {"relu": "ReLU", "softmax": "Softmax", "tanh": "tanh"}


def build_cnn(n_features: int, n_classes: int) -> keras.Sequential:
    """Build the convolutional neural network of Table 1."""
    if n_features < 22:  # Three convolution and pooling blocks reduce 22 samples to 1.
        raise InputError(
            f"The CNN needs at least 22 samples in a waveform, but got {n_features}. "
            "Widen the window, raise the sample rate, or let its steps output more features."
        )
    model = keras.Sequential(
        [
            layers.Input((n_features, 1)),
            layers.Conv1D(32, 3, activation="relu"),
            layers.MaxPooling1D(2),
            layers.Conv1D(64, 3, activation="relu"),
            layers.MaxPooling1D(2),
            layers.Conv1D(128, 3, activation="relu"),
            layers.MaxPooling1D(2),
            layers.Flatten(),
            layers.Dense(512, activation="relu"),
            layers.Dense(256, activation="relu"),
            layers.Dense(n_classes, activation="softmax"),
        ]
    )
    model.jit_compile = True
    return model


def build_rnn(n_features: int, n_classes: int) -> keras.Sequential:
    """Build the recurrent neural network of Table 2."""
    unroll = n_features <= 200  # Unrolled, an epoch is faster, but tracing grows with the length.
    return keras.Sequential(
        [
            layers.Input((n_features, 1)),
            layers.SimpleRNN(64, return_sequences=True, unroll=unroll),
            layers.SimpleRNN(128, unroll=unroll),
            layers.Dense(64, activation="relu"),
            layers.Dense(n_classes, activation="softmax"),
        ]
    )


def tabulate_architecture(network: keras.Sequential, *, include_input: bool) -> pd.DataFrame:
    """Tabulate a model's layers, numbered from 0, in the terms of Tables 1 and 2."""
    rows = [_describe_layer(layer) for layer in network.layers]
    if include_input:
        rows.insert(0, ("Input", "", f"({network.input_shape[1]})", "", 0))
    columns = ["type", "parameters", "output_shape", "activation", "weights"]
    return pd.DataFrame(rows, columns=columns).reset_index(names="layer")


def _describe_layer(layer: Any) -> tuple[str, str, str, str, int]:
    match layer:
        case layers.Conv1D():
            parameters = f"{layer.filters} filters, kernel size {layer.kernel_size[0]}"
        case layers.MaxPooling1D():
            parameters = f"Pool size {layer.pool_size[0]}"
        case layers.Flatten():
            parameters = ""
        case _:
            parameters = f"{layer.units} units"
    return (
        TYPE_NAMES.get(type(layer), type(layer).__name__),
        parameters,
        f"({', '.join(map(str, layer.output.shape[1:]))})",
        ACTIVATION_NAMES.get(layer.get_config().get("activation"), ""),
        layer.count_params(),
    )
