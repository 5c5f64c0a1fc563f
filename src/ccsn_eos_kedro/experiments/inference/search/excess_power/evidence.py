"""The log evidences of post-bounce emission, of a merger's chirp, of a glitch and of a noise level.

Each is a log Bayes factor against Gaussian noise.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.experiments.inference.numerics import log_sum_exp
from ccsn_eos_kedro.experiments.inference.search.excess_power import priors
from ccsn_eos_kedro.experiments.inference.search.excess_power.likelihood import (
    ModePower,
    TemplateBank,
)
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import (
    CELL_HZ,
    EMISSION_S,
    ROW_FREQUENCIES_HZ,
    Spectrogram,
    compute_inverse_psd,
)

#: Emission changes slowly, so it is evaluated only at this stride, in columns.
EMISSION_STRIDE = 2
#: The templates' times may be wrong by this many columns.
_ONSET_ERROR_COLUMNS = 2
#: A change of level lasts this many columns, and adds one of these fractions to the noise power.
_LEVEL_CHANGE_COLUMNS, _LEVEL_CHANGE_POWERS = (8, 12, 16, 24, 32, 48, 64, 96), (0.1, 0.2, 0.4, 1, 3)


class EmissionEvidence(NamedTuple):
    """The ln B of emission at each of ``OCTAVE_SNRS[1:]``, after a bounce in the span or not."""

    after_span: np.ndarray
    after_trigger: np.ndarray


class ExcessPowerSearch:
    """The models of a spectrogram, for noise whose PSD has about the shape of `curve`."""

    def __init__(self, curve: NoiseCurve, band_hz: tuple[float, float]) -> None:
        inverse_psd = compute_inverse_psd(curve) * (band_hz[1] > ROW_FREQUENCIES_HZ - CELL_HZ / 2)
        self._inverse_psd = inverse_psd[: np.flatnonzero(inverse_psd)[-1] + 1]
        self.row_count = len(self._inverse_psd)

    @cached_property
    def emission_bank(self) -> TemplateBank:
        """The templates of a supernova's emission."""
        return TemplateBank(priors.build_supernova_prior(), self._inverse_psd)

    @cached_property
    def chirp_bank(self) -> TemplateBank:
        """The templates of mergers."""
        return TemplateBank(priors.build_merger_prior(), self._inverse_psd)

    @cached_property
    def patch_bank(self) -> TemplateBank:
        """The templates of glitches. A glitch's spectrum is that of the whitened data."""
        return TemplateBank(priors.build_glitch_prior(), np.ones(self.row_count))

    def compute_emission_evidence(
        self, power: ModePower, span_columns: np.ndarray, trigger_column: int
    ) -> EmissionEvidence:
        """Average over bounces in `span_columns`, and in `trigger_column`."""
        origin = span_columns[len(span_columns) // 2]

        def list_columns(first: int, last: int) -> np.ndarray:
            columns = np.arange(first - _ONSET_ERROR_COLUMNS, last + _ONSET_ERROR_COLUMNS + 1)
            return columns[(columns - origin) % EMISSION_STRIDE == 0]

        in_span, at_trigger = (
            list_columns(*span_columns[[0, -1]]),
            list_columns(*[trigger_column] * 2),
        )
        columns = np.union1d(self.emission_bank.select_columns(power, in_span), at_trigger)
        ln_b = self.emission_bank.compute_ln_b(power, columns)
        return EmissionEvidence(
            *(
                _average_columns(ln_b[:, np.isin(columns, subset)], len(subset))
                for subset in (in_span, at_trigger)
            )
        )


def compute_transient_ln_b(bank: TemplateBank, power: ModePower, columns: np.ndarray) -> np.ndarray:
    """Return ln B at each of ``OCTAVE_SNRS[1:]``, for a transient in any of `columns`."""
    ln_b = bank.compute_ln_b(power, bank.select_columns(power, columns))
    return _average_columns(ln_b, len(columns))


def find_transient_columns(spectrogram: Spectrogram, span_s: tuple[float, float]) -> np.ndarray:
    """Return the columns at which a transient overlaps the emission after `span_s`."""
    return spectrogram.find_columns(span_s[0] - priors.GLITCH_RADIUS_S, span_s[1] + EMISSION_S)


def compute_level_change_ln_b(spectrogram: Spectrogram, columns: np.ndarray) -> np.ndarray:
    """Return each detector's ln B of a rise of the power in all rows, for a run of `columns`."""
    has_data = spectrogram.noise_power[:, columns] > 0
    by_column = [
        spectrogram.compute_excess_power()[:, columns].sum(axis=-1),
        spectrogram.column_coverage[:, columns] * has_data.sum(axis=-1),
    ]
    cumulative = np.cumulative_sum(np.array(by_column), axis=-1, include_initial=True)
    lengths = [length for length in _LEVEL_CHANGE_COLUMNS if length <= len(columns)]
    excess, cell_count = np.concatenate(
        [cumulative[..., length:] - cumulative[..., :-length] for length in lengths], axis=-1
    )
    x = np.reshape(_LEVEL_CHANGE_POWERS, (-1, 1, 1))
    ln_l = (excess + cell_count) * x / (1 + x) - cell_count * np.log1p(x)
    return log_sum_exp(log_sum_exp(ln_l), axis=1) - np.log(ln_l[:, 0].size)


def _average_columns(ln_b: np.ndarray, column_count: int) -> np.ndarray:
    return np.logaddexp.reduce(ln_b, axis=1) - np.log(column_count)
