"""The user's options for the search and for model selection."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from ccsn_eos_kedro.detector.segments import Band, Jitter, Segment
from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.experiments.correction.training import (
    Gravity,
    MapOptions,
    TrainingSet,
    training_set,
)
from ccsn_eos_kedro.experiments.inference.analysis import build_analysis_segment
from ccsn_eos_kedro.experiments.inference.eos.classifier import BayesOptions
from ccsn_eos_kedro.experiments.inference.eos.labels import select_subsample
from ccsn_eos_kedro.experiments.inference.eos.likelihood import SNR_LEVELS
from ccsn_eos_kedro.options import Names, Options
from ccsn_eos_kedro.waveforms.catalogue import Catalogue


class Search(Options):
    """The options of the search and of model selection.

    Attributes
    ----------
    band_hz
        The frequency band that is analysed.
    jitter_ms
        The full width of the span of bounce times, for a signal that has no ``time_error_s``.
    min_snr
        The minimum matched-filter SNR of a bounce.
    false_alarm
        Despite its name, a false-dismissal rate: the fraction of signals like the catalogue's that
        the goodness-of-fit test rejects.
    waveform_snr
        The SNR to which a noise-free waveform is scaled.
    eos_prior
        The prior weight of each EOS, by name. With None they are equal.
    """

    band_hz: Band
    jitter_ms: Jitter
    min_snr: PositiveFloat
    false_alarm: Annotated[float, Field(ge=0.0005, lt=1)]
    waveform_snr: Annotated[float, Field(gt=0, le=1e6)]
    bayes: BayesOptions
    eos_prior: dict[str, NonNegativeFloat] | None = None

    def build_segment(self, window_ms: tuple[float, float]) -> Segment:
        """Return the segment in which `window_ms` is analysed."""
        return build_analysis_segment(window_ms, self.jitter_ms, self.band_hz)

    def get_bayes_options(self, max_injections: float = np.inf) -> BayesOptions:
        """Return `bayes` with up to `max_injections`, or as many as `false_alarm` requires.

        The goodness-of-fit test can reject only with over 1 / `false_alarm` at each SNR level.
        """
        requested_count = min(self.bayes.calibration_injections, max_injections)
        count = int(max(requested_count, 2 * len(SNR_LEVELS) / self.false_alarm))
        return self.bayes.model_copy(update={"calibration_injections": count})

    def get_eos_weights(self, classes: np.ndarray) -> np.ndarray:
        """Return the weight in `eos_prior` of each EOS in `classes`, ignoring letter case."""
        if self.eos_prior is None:
            return np.ones(len(classes))
        weights = {name.casefold(): weight for name, weight in self.eos_prior.items()}
        names = [name.casefold() for name in classes]
        if sorted(names) != sorted(map(str.casefold, self.eos_prior)) or not any(weights.values()):
            raise InputError(
                f"inference.eos_prior must give one weight to each of "
                f"{format_names(classes, 30)}, and "
                f"not 0 to all. It has {format_names(self.eos_prior, 30)}."
            )
        return np.array([weights[name] for name in names])


class AnswerOptions(Search):
    """The search, the `gravity` to train on, the columns to `estimate`, and the `noise_curve`.

    That curve whitens a simulation with no noise.
    """

    gravity: Gravity | None
    estimate: Names | None
    noise_curve: str

    def select_training(
        self, waveforms: Catalogue, references: Catalogue, correction: MapOptions
    ) -> TrainingSet:
        """Apply `training_set` to `waveforms`, or to a subsample of a large catalogue."""
        waveforms = waveforms.select(select_subsample(waveforms.table))
        return training_set(waveforms, self.gravity, "inference.gravity", references, correction)
