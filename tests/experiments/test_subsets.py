import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.definitions import Definitions
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.experiments.subsets import (
    ModelSelection,
    get_min_class_size,
    sample_per_eos,
)
from ccsn_eos_kedro.waveforms.features import Features

TABLE = pd.DataFrame({"eos": list("aab") * 10, "gravity": ["GR"] * 24 + ["GREP"] * 6})
FEATURES = Features(TABLE, np.zeros(1), np.zeros((30, 1)))


def make_split(seed):
    return Split(0, seed, np.arange(3, 30), np.arange(1), np.arange(1, 3))


@pytest.mark.parametrize(
    ("models", "curve_models", "expected"),
    [
        (["cnn"], 3, [["cnn"], ["cnn"]]),
        ("knn nb rf", 2, [["rf", "nb", "knn"], ["nb", "knn"]]),
        (["rf", "nb"], "rnn", [["rf", "nb"], ["rnn"]]),
        (None, None, [["svm"], ["svm"]]),
    ],
)
def test_selected_models_are_built_in_definition_order(definitions, models, curve_models, expected):
    selection = ModelSelection(models=models, curve_models=curve_models)
    model_sets = selection.build(Definitions(definitions), ["svm"], FEATURES, "study")
    assert [[model.name for model in model_set.values()] for model_set in model_sets] == expected


def test_undefined_model_is_rejected(definitions):
    with pytest.raises(InputError, match=r"study\.curve_models: no model is called 'svn'"):
        ModelSelection(models=None, curve_models="svn").build(
            Definitions(definitions), ["nb"], FEATURES, "study"
        )


@pytest.mark.parametrize(
    ("max_shape", "excess_shape"), [((100_000, 100), (100_001, 100)), ((9, 2000), (9, 2001))]
)
def test_features_above_size_limit_are_rejected(definitions, max_shape, excess_shape):
    def build_models(shape):
        features = Features(TABLE, np.zeros(1), np.broadcast_to(0.0, shape))
        selection = ModelSelection(models="nb", curve_models=None)
        selection.build(Definitions(definitions), [], features, "study")

    build_models(max_shape)
    with pytest.raises(InputError, match=r"study takes up to .* Lower data_engineering.rate_khz"):
        build_models(excess_shape)


@given(st.integers(0, 1000), st.integers(1, 6))
def test_samples_are_balanced_nested_training_rows(seed, size):
    smaller, larger = (
        sample_per_eos(FEATURES, "GR", make_split(seed), n) for n in (size, size + 1)
    )
    assert np.bincount(FEATURES.labels[smaller]).tolist() == [size, size]
    assert set(smaller) < set(larger) <= set(range(3, 24))


def test_min_class_size_counts_rarest_eos():
    assert [
        get_min_class_size(FEATURES, gravity, [make_split(0)]) for gravity in ("GR", "GREP", "no")
    ] == [
        7,
        2,
        0,
    ]
