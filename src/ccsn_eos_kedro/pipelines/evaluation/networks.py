"""The neural networks' layers and losses: Tables 1 and 2, and Figure 2."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline, make_pipeline

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.fits import Fit, Model
from ccsn_eos_kedro.experiments.predictions import make_fit
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.io.hashing import compute_digest
from ccsn_eos_kedro.reporting.accuracy import get_model_labels
from ccsn_eos_kedro.reporting.artifacts import Artifact, SkippedArtifact
from ccsn_eos_kedro.reporting.figures import (
    COLUMN,
    Figure,
    Plot,
    add_legend,
    get_legend_entries,
    panels,
)
from ccsn_eos_kedro.reporting.palette import assign_series_styles
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP
from ccsn_eos_kedro.waveforms.features import Features


@dataclass(frozen=True)
class _ArchitectureJob:
    """Tabulates a network's layers in a worker, so that a cached run never imports TensorFlow."""

    fit: Fit
    n_classes: int

    def key(self) -> str:
        return compute_digest(self.fit.key(), self.n_classes)

    def run(self) -> dict[str, list[object]]:
        fit = self.fit
        *transformers, classifier = _flatten_steps(fit.model.seeded(fit.seed))
        # A step's output width can depend on the data, as that of `PCA(0.99)` does.
        X = make_pipeline(*transformers, "passthrough").fit_transform(
            fit.values[fit.train], fit.labels[fit.train]
        )
        return classifier.architecture(X.shape[1], self.n_classes).to_dict("list")


def _flatten_steps(estimator: Any) -> list[Any]:
    """Return the transformers of `estimator` in order, followed by its classifier."""
    if not isinstance(estimator, Pipeline):
        return [estimator]
    *transformers, classifier = (step for _, step in estimator.steps)
    return [*transformers, *_flatten_steps(classifier)]


def tabulate_layers(
    models: dict[str, Model],
    features: Features,
    splits: list[Split],
    workers: Workers,
) -> list[Artifact]:
    """Make Tables 1 and 2 from the CNN and the RNN, for their input on the first split."""
    source = features.source

    def tabulate_network(title: str, name: str) -> Artifact:
        if name not in models:
            return SkippedArtifact(title, f"evaluation.models has no {name}", source)
        fit = make_fit(features, features.reference_gravity, models[name], splits[0])
        *transformers, classifier = _flatten_steps(fit.model.estimator)
        if not hasattr(classifier, "architecture"):
            return SkippedArtifact(
                title, f"models.{name} is not one of the paper's networks", source
            )
        job = _ArchitectureJob(fit, len(features.classes))
        layers = pd.DataFrame(
            workers.run([job], "Building a neural network", delay_progress=True)[0]
        )
        display = layers.rename(columns=lambda column: column.replace("_", " ").capitalize())
        caption = f"The layers of the {models[name].long_label}, as built for this run."
        if transformers:
            caption += " Its input is the output of its preprocessing steps on the first split."
        return Table(title, caption, source, layers, display)

    return [tabulate_network("Table 1", "cnn"), tabulate_network("Table 2", "rnn")]


def draw_losses(
    gr: pd.DataFrame, grep: pd.DataFrame, models: dict[str, Model], features: Features
) -> Artifact:
    """Make Figure 2 from the losses on the first split of GR, or of GREP where there is no GR."""
    source = features.source
    losses, gravity = (grep, GREP) if gr.empty else (gr, GR)
    if losses.empty:
        return SkippedArtifact("Figure 2", "evaluation.models has no neural network", source)
    data = losses.loc[losses["repeat"] == 0, ["model", "epoch", "loss", "val_loss"]]
    data = data.assign(model=data["model"].map(get_model_labels(models))).reset_index(drop=True)
    best_epochs = data.loc[data.groupby("model", sort=False)["val_loss"].idxmin()]
    minima = ", ".join(f"{row.model} at epoch {row.epoch}" for row in best_epochs.itertuples())
    caption = (
        f"Training and validation loss on the first {gravity} split. Markers show the least "
        f"validation loss, whose weights are kept: {minima}."
    )
    return Plot("Figure 2", caption, source, data, _draw_loss_curves)


def _draw_loss_curves(figure: Figure, data: pd.DataFrame) -> None:
    axes = panels(figure, COLUMN, 2.9)
    for name, style in assign_series_styles(data["model"]).items():
        curve = data[data["model"] == name]
        axes.plot(curve["epoch"], curve["loss"], ":", c=style["color"], label=f"{name} training")
        best_marker = {"linestyle": "-", "markevery": [curve["val_loss"].argmin()], "mec": "black"}
        axes.plot(
            curve["epoch"], curve["val_loss"], label=f"{name} validation", **style | best_marker
        )
    axes.set(xlabel="Epoch", ylabel="Cross-entropy loss", xlim=(0, None), ylim=(0, None))
    axes.locator_params(axis="x", integer=True)
    add_legend(figure, get_legend_entries(axes))
