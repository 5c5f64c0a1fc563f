"""The node that trains every model on one of the four training sets."""

import pandas as pd
from kedro.pipeline import Node

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.predictions import predict_repeats
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.waveforms.features import Features


def create_training_node(
    gravity: str, predictions: str, losses: str | None = None, *, normalised: bool = False
) -> Node:
    """Create the node that outputs the dataset `predictions`, and each epoch's `losses` if set."""
    prefix = "normalised_" if normalised else ""
    description = f"Training on {gravity}{'*' if normalised else ''}"
    outputs = [predictions, losses] if losses else [predictions]

    def train_and_predict(
        features: Features,
        models: dict[str, Model],
        splits: list[Split],
        workers: Workers,
        model_names: list[str],
        repeats: int,
    ) -> tuple[pd.DataFrame, ...]:
        """Fit each of ``evaluation.models`` on each split's training waveforms of one gravity.

        The hyperparameters are those of Table 3. Each fit predicts the EOS of every test waveform
        of its split, GR and GREP alike. A fit that is in the cache is not repeated.
        """
        selected_models = [models[name] for name in model_names]
        results = predict_repeats(
            features, gravity, selected_models, splits[:repeats], workers, description
        )
        return results[: len(outputs)]

    inputs = [f"{prefix}features", "tuned_models", "splits", "workers"]
    inputs += ["params:evaluation.models", "params:evaluation.repeats"]
    return Node(train_and_predict, inputs, outputs, name=f"train_on_{prefix}{gravity}")
