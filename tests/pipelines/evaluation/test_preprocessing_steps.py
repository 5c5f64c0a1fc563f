"""Tables 1 and 2 and Figure 2 for neural networks that have preprocessing steps."""

import numpy as np
import pytest
from own_networks import SETTINGS, make_keras_entry
from projects import FAST_PARAMETERS
from sklearn.decomposition import PCA

from ccsn_eos_kedro.experiments.definitions import ModelDefinition
from ccsn_eos_kedro.pipelines.evaluation.networks import tabulate_layers
from ccsn_eos_kedro.reporting.artifacts import SkippedArtifact

FOURIER = {"name": "fourier", "estimator": "ccsn_eos_kedro.models.spectral.FourierAmplitudes"}
SCALER = {"name": "scale", "estimator": "sklearn.preprocessing.StandardScaler"}


def make_pca_step(n_components):
    values = {"n_components": n_components}
    return {"name": "pca", "estimator": "sklearn.decomposition.PCA", "values": values}


@pytest.mark.slow
def test_run_reports_layers_and_losses_behind_steps(project, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")  # Workers must override it silently.
    rnn_values = {"max_epochs": 40, "patience": 1, "learning_rate": 0.05}
    models = {
        "cnn": {"values": {"max_epochs": 2}, "steps": [FOURIER, SCALER]},
        "rnn": {"values": rnn_values, "steps": [make_pca_step(5)]},
        "local_lda": {"steps": [FOURIER]},
    }
    evaluation = {"repeats": 1, "models": list(models), "eos_times": {"model": "cnn"}}
    project.configure(FAST_PARAMETERS | {"models": models, "evaluation": evaluation})
    output = project.run("evaluation")

    assert "backend=" not in output
    assert "FutureWarning" not in output
    assert project.read_table("table_1")["output_shape"][:2].tolist() == ["(41)", "(39, 32)"]
    assert project.read_table("table_2")["output_shape"][0] == "(5, 64)"
    losses = project.read_table("figure_2.data").groupby("model")["val_loss"].agg(list)
    assert len(losses["CNN"]) == 2
    assert len(losses["RNN"]) == np.argmin(losses["RNN"]) + 2 < rnn_values["max_epochs"]


@pytest.mark.slow
def test_input_width_follows_the_training_data(small_features, small_splits, workers):
    estimator = "ccsn_eos_kedro.models.networks.RNNClassifier"
    definition = ModelDefinition(estimator=estimator, values=SETTINGS, steps=[make_pca_step(0.99)])
    models = {"rnn": definition.build("rnn")}
    _, table = tabulate_layers(models, small_features, small_splits, workers)

    X = small_features.values[small_features.get_rows("GR", small_splits[0].train)]
    assert table.data["output_shape"][0] == f"({PCA(0.99).fit(X).n_components_}, 64)"


def test_table_is_skipped_for_a_custom_network(small_features, small_splits, workers):
    models = {"cnn": ModelDefinition(**make_keras_entry("dense"), steps=[SCALER]).build("cnn")}
    table, _ = tabulate_layers(models, small_features, small_splits, workers)
    assert isinstance(table, SkippedArtifact)
