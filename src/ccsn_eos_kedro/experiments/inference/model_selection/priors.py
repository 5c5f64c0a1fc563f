"""The priors of model selection. ``priors.yaml`` gives each value and its reason."""

from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
import yaml
from numpy.typing import ArrayLike
from pydantic import Field

from ccsn_eos_kedro.options import Options, Positive

Probability = Annotated[float, Field(gt=0, lt=1)]


class Priors(Options):
    """The values of ``priors.yaml``."""

    supernova: Probability
    rotating_fraction: Probability
    mistimed_fraction: Probability
    snr_ratio_outlier_fraction: Probability
    unmodelled_fraction: Probability
    merger: Probability
    min_snr: Positive
    max_snr: Positive
    glitch: Probability
    min_glitch_snr: Positive
    irregular_glitch_fraction: Probability
    supernova_like_glitch: Probability
    level_change: Probability
    fault: Probability
    wrong_distance: Probability

    def compute_snr_probability(self, low: ArrayLike, high: ArrayLike) -> np.ndarray:
        """Return the prior probability of an SNR from `low` to `high`.

        >>> load_priors().compute_snr_probability([0, 16], [16, np.inf])
        array([0.5, 0.5])
        """
        return self.min_snr * (
            1 / np.maximum(low, self.min_snr) - 1 / np.maximum(high, self.min_snr)
        )


@cache
def load_priors() -> Priors:
    """Read ``priors.yaml``."""
    return Priors(**yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes()))
