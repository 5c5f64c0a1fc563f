"""The built neural networks are those of Abylkairov et al. (2024)."""

import pytest

from ccsn_eos_kedro.models.networks import CNNClassifier, RNNClassifier

pytestmark = pytest.mark.slow

COLUMNS = ["layer", "type", "parameters", "output_shape", "activation", "weights"]


def test_cnn_matches_table_1():
    table = CNNClassifier.architecture(81, 4)
    assert list(table) == COLUMNS
    # The paper gives the number 7 to two layers.
    assert table.to_numpy().tolist() == [
        [0, "Input", "", "(81)", "", 0],
        [1, "Convolution 1D", "32 filters, kernel size 3", "(79, 32)", "ReLU", (3 + 1) * 32],
        [2, "Max Pooling 1D", "Pool size 2", "(39, 32)", "", 0],
        [3, "Convolution 1D", "64 filters, kernel size 3", "(37, 64)", "ReLU", (96 + 1) * 64],
        [4, "Max Pooling 1D", "Pool size 2", "(18, 64)", "", 0],
        [5, "Convolution 1D", "128 filters, kernel size 3", "(16, 128)", "ReLU", (192 + 1) * 128],
        [6, "Max Pooling 1D", "Pool size 2", "(8, 128)", "", 0],
        [7, "Flatten", "", "(1024)", "", 0],
        [8, "Dense", "512 units", "(512)", "ReLU", (1024 + 1) * 512],
        [9, "Dense", "256 units", "(256)", "ReLU", (512 + 1) * 256],
        [10, "Dense", "4 units", "(4)", "Softmax", (256 + 1) * 4],
    ]


def test_rnn_matches_table_2():
    assert RNNClassifier.architecture(81, 4).to_numpy().tolist() == [
        [0, "SimpleRNN", "64 units", "(81, 64)", "tanh", (1 + 64 + 1) * 64],
        [1, "SimpleRNN", "128 units", "(128)", "tanh", (64 + 128 + 1) * 128],
        [2, "Dense", "64 units", "(64)", "ReLU", (128 + 1) * 64],
        [3, "Dense", "4 units", "(4)", "Softmax", (64 + 1) * 4],
    ]
