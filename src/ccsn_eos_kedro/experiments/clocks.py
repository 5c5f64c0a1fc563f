"""Data augmentation for the simulations' clock error.

A simulation's frequencies may all be off by one unknown factor. A classifier that is trained on
copies with many such factors has to infer the EOS from the waveform's shape.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil

import numpy as np
from scipy.special import ndtri
from sklearn.base import clone

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.fits import Fit, Model
from ccsn_eos_kedro.models.local_lda import LocalLDA
from ccsn_eos_kedro.models.networks import KerasClassifier
from ccsn_eos_kedro.waveforms.bounce import find_spike_near_ms
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Record
from ccsn_eos_kedro.waveforms.features import Amplitude, Features, normalise_amplitudes

#: The number of frequency factors, which are equally likely values of a log-normal distribution.
FACTOR_COUNT = 15
#: A large catalogue gets fewer copies of each waveform, down to two, to stay within this total.
_MAX_TOTAL_COPIES = 100_000
#: The frequency factor at which the drift of a spike's measured time is evaluated.
_DRIFT_FACTOR = 1.05
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True, eq=False)
class ClockAugmenter:
    """Makes frequency-scaled copies of aligned `waveforms`, on the time grid of `features`."""

    waveforms: Catalogue
    features: Features
    amplitude: Amplitude
    _cache: dict[tuple[float, int], np.ndarray] = field(default_factory=dict, init=False)

    def scale_frequencies(self, factors: float | np.ndarray) -> np.ndarray:
        """Return the feature values with every frequency multiplied by a factor, shape (n, m).

        `factors` is a scalar, or has one value for each waveform. A scaled record that ends inside
        the window is padded with its last value.
        """
        axis, spans_ms = self.features.axis, self.waveforms.spans_ms()
        factors = np.reshape(factors, (-1, 1))
        times_ms = factors * axis + (factors - 1) * self._spike_drifts_ms[:, None]
        strain_cm = self.waveforms.sample(times_ms.clip(spans_ms[:, :1], spans_ms[:, 1:]))
        return normalise_amplitudes(self.waveforms, axis, strain_cm, self.amplitude).values

    def make_copies(self, clock_error: float, max_copies: int) -> np.ndarray:
        """Return the feature values and then up to `max_copies` copies, shape (1 + copies, n, m).

        `clock_error` is the relative standard error of the factors. Each waveform's copies span
        their range. With fewer copies than factors, successive waveforms take different factors.
        """
        waveform_count = len(self.waveforms)
        copy_count = min(max_copies, max(_MAX_TOTAL_COPIES // waveform_count, 2))
        key = clock_error, copy_count
        if key not in self._cache:
            offsets = np.arange(waveform_count) * _GOLDEN_RATIO % 1
            quantiles = (np.arange(copy_count)[:, None] + offsets) / copy_count
            quantiles = (np.floor(FACTOR_COUNT * quantiles) + 0.5) / FACTOR_COUNT
            copies = map(self.scale_frequencies, np.exp(clock_error * ndtri(quantiles)))
            self._cache[key] = np.stack([self.features.values, *copies])
        return self._cache[key]

    def augment_fit(self, fit: Fit, clock_error: float) -> Fit:
        """Return a `fit` on these features with copies replacing its training and validation rows.

        A waveform's copies form one group. The test rows are unchanged.
        """
        if not clock_error:
            return fit
        layers = self.make_copies(clock_error, _get_max_copies(fit.model))
        layer_count, waveform_count, sample_count = layers.shape
        # A waveform's copies are adjacent, so an evenly spaced subsample covers every waveform.
        offsets = waveform_count * np.arange(1, layer_count)
        train, validation = (
            np.add.outer(rows, offsets).ravel() for rows in (fit.train, fit.validation)
        )
        model = _scale_hyperparameters(fit.model, layer_count - 1)
        values = layers.reshape(-1, sample_count)
        labels = np.tile(fit.labels, layer_count)
        groups = np.tile(self.features.groups, layer_count)
        return Fit(model, values, labels, train, fit.test, fit.seed, validation, groups)

    @cached_property
    def _spike_drifts_ms(self) -> np.ndarray:
        """The derivative of each waveform's measured spike time with respect to the factor.

        A spike is timed after a smoothing of fixed width, so scaling the frequencies moves it by
        about a microsecond. The copies must move equally, since a precise model can detect that.
        """
        drifts_ms = np.zeros(len(self.waveforms))
        for row, bounce_ms in enumerate(self.waveforms.table["bounce_ms"]):
            time_ms, strain_cm = self.waveforms.records[row]
            with suppress(InputError):  # A core that hardly rotates has no spike.
                original_ms, scaled_ms = (
                    factor
                    * find_spike_near_ms(Record((time_ms - bounce_ms) / factor, strain_cm), 0)
                    for factor in (1, _DRIFT_FACTOR)
                )
                drifts_ms[row] = (scaled_ms - original_ms) / (_DRIFT_FACTOR - 1)
        return drifts_ms


def _get_final_estimator(model: Model) -> object:
    return getattr(model.estimator, "steps", [("", model.estimator)])[-1][1]


def _get_max_copies(model: Model) -> int:
    """Return the number of copies that keeps a fit within about twice its time without them."""
    match _get_final_estimator(model):
        case LocalLDA():
            return FACTOR_COUNT
        case KerasClassifier():
            return FACTOR_COUNT // 3
    return 2


def _scale_hyperparameters(model: Model, copy_count: int) -> Model:
    """Return a clone with the hyperparameters that count rows or epochs scaled for the copies."""
    model = Model(model.name, model.label, clone(model.estimator))
    match _get_final_estimator(model):
        case LocalLDA() as lda:
            # Many neighbours are now copies of one waveform. Halving tuning_rows offsets the cost.
            lda.neighbours, lda.tuning_rows = 2 * lda.neighbours, ceil(lda.tuning_rows / 2)
        case KerasClassifier() as keras:
            keras.max_epochs = ceil(keras.max_epochs / copy_count)
            keras.patience = ceil(keras.patience / copy_count)
    return model
