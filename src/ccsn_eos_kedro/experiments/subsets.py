"""Subsets of the models and of the training rows, for the stages that need many fits."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import PositiveInt

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.definitions import Definitions
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.limits import check_feature_shape
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.options import Names, Options
from ccsn_eos_kedro.waveforms.features import Features


class ModelSelection(Options):
    """The models of a stage's main table, and those of its curves.

    Attributes
    ----------
    models
        Names of defined models. None selects ``evaluation.models``.
    curve_models
        Names of defined models, or a count of the first of `models`. None selects all of `models`.
    """

    models: Names | None
    curve_models: PositiveInt | Names | None

    def build(
        self, definitions: Definitions, default_names: Sequence[str], features: Features, stage: str
    ) -> tuple[dict[str, Model], dict[str, Model]]:
        """Check the size of `features`, and return the untuned `models` and `curve_models`."""
        check_feature_size(features, stage)
        names, curves = self.models or default_names, self.curve_models
        curve_names = curves if isinstance(curves, list) else names[:curves]
        return (
            build_untuned_models(definitions, names, f"{stage}.models"),
            build_untuned_models(definitions, curve_names, f"{stage}.curve_models"),
        )


def check_feature_size(features: Features, stage: str) -> None:
    """Raise `InputError` if `features` exceed the limits of `check_feature_shape`."""
    waveform_count, sample_count = features.values.shape
    check_feature_shape(waveform_count, sample_count, stage)


def build_untuned_models(
    definitions: Definitions, names: Sequence[str], parameter_name: str
) -> dict[str, Model]:
    """Build the models that a parameter `names`, in the order of `definitions`."""
    if undefined := [name for name in names if name not in definitions.root]:
        raise InputError(
            f"{parameter_name}: no model is called {undefined[0]!r}. "
            f"Choose from {', '.join(definitions.root)}."
        )
    return {
        name: definition.build(name)
        for name, definition in definitions.root.items()
        if name in names
    }


def get_min_class_size(features: Features, gravity: str, splits: Sequence[Split]) -> int:
    """Return the smallest number of `gravity` training rows of any EOS in any of `splits`."""
    label_sets = (features.labels[features.get_rows(gravity, split.train)] for split in splits)
    return min(min(Counter(labels).values(), default=0) for labels in label_sets)


def sample_per_eos(features: Features, gravity: str, split: Split, size: int) -> np.ndarray:
    """Sample `size` training rows of each EOS. A split's larger samples contain its smaller."""
    rows = np.random.default_rng(split.seed).permutation(features.get_rows(gravity, split.train))
    labels = features.labels[rows]
    return np.sort(np.concatenate([rows[labels == label][:size] for label in np.unique(labels)]))
