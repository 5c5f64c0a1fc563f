"""The log evidences of the spectrogram, against Gaussian noise."""

from collections.abc import Sequence

import numpy as np

from ccsn_eos_kedro.detector.conditioning.whitening import WhitenedStrain
from ccsn_eos_kedro.experiments.inference.model_selection.event_model import EventModel
from ccsn_eos_kedro.experiments.inference.model_selection.priors import Priors
from ccsn_eos_kedro.experiments.inference.model_selection.states import InstrumentState
from ccsn_eos_kedro.experiments.inference.search.excess_power import evidence as excess_power
from ccsn_eos_kedro.experiments.inference.search.excess_power.likelihood import (
    OCTAVE_SNRS,
    ModePower,
    TemplateBank,
)
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import (
    CELL_S,
)

#: A glitch's gate covers the columns in which its template has this fraction of its largest weight.
_GATE_WEIGHT = 0.05


class Remainder:
    """The spectrogram of `strains`, in which each detector's amplitude is limited.

    Its SNR is at most half of ``max_snr``, each row's dispersion is at most 1, and it is attenuated
    by at least `attenuations`. `gains` holds the factors on the power, shape (detectors, rows).
    """

    def __init__(
        self, model: EventModel, strains: Sequence[WhitenedStrain], attenuations: np.ndarray
    ) -> None:
        self._model, self._search = model, model.analysis.excess_power
        span_s = model.event_data.alert.span_s
        spectrogram = model.compute_spectrogram(strains, span_s)
        self.span_columns = spectrogram.find_columns(*span_s)
        self.transient_columns = excess_power.find_transient_columns(spectrogram, span_s)
        power = 2 * spectrogram.compute_excess_power()[:, self.transient_columns].sum(axis=(1, 2))
        max_power = (model.priors.max_snr / 2) ** 2
        gains = np.minimum(max_power / np.maximum(power, max_power), attenuations**2)
        self.gains = np.minimum(gains[:, None], model.calibration.dispersion**-0.5)
        self.spectrogram = spectrogram.calibrate(np.ones_like(self.gains), self.gains)
        self._powers: dict[InstrumentState, ModePower] = {}

    def project(self, state: InstrumentState) -> ModePower:
        """Project the spectrogram onto the network's modes in `state`."""
        if state not in self._powers:
            mask = state.get_signal_mask(len(self.gains))
            response = self._model.get_response(state)[:, mask][:, :, mask]
            response = self._attenuate(response, mask)
            spectrogram = self.spectrogram.select_detectors(mask)
            self._powers[state] = ModePower.from_response(spectrogram, response)
        return self._powers[state]

    def compute_emission_ln_b(self, state: InstrumentState, trigger_s: float) -> np.ndarray:
        """Return the `EmissionEvidence` in `state`, for a trigger at `trigger_s`: (2, octaves)."""
        column = int(np.abs(self.spectrogram.time_s - trigger_s).argmin())
        power = self.project(state)
        if state == InstrumentState() and len(self.gains) > 1:
            responses = self._attenuate(
                self._model.linear_responses, state.get_signal_mask(len(self.gains))
            )
            power = power.with_linear_polarisations(self.spectrogram, responses)
        return np.array(self._search.compute_emission_evidence(power, self.span_columns, column))

    def compute_transient_ln_b(self, bank: TemplateBank, state: InstrumentState) -> float:
        """Return the ln B of a chirp or a patch of `bank`, at any time and amplitude."""
        ln_b = excess_power.compute_transient_ln_b(
            bank, self.project(state), self.transient_columns
        )
        return average_octaves(ln_b, self._model.priors)

    def compute_level_change_ln_b(self) -> np.ndarray:
        """Return the ln B of a change of the noise level in each detector."""
        return excess_power.compute_level_change_ln_b(self.spectrogram, self.transient_columns)

    def find_patch_span_s(self, state: InstrumentState) -> tuple[float, float]:
        """Return the start and the end of the likeliest patch in `state`, in geocentric time."""
        bank = self._search.patch_bank
        weights, support = bank.find_best_template(self.project(state), self.transient_columns)
        by_column = weights.max(axis=1)
        times_s = self.spectrogram.time_s[support[by_column > _GATE_WEIGHT * by_column.max()]]
        return times_s[0] - CELL_S, times_s[-1] + CELL_S

    def _attenuate(self, response: np.ndarray, mask: np.ndarray) -> np.ndarray:
        amplitudes = np.sqrt(self.gains[mask, : self._search.row_count].T)
        return response * amplitudes[:, :, None] * amplitudes[:, None]


def average_octaves(
    ln_b: np.ndarray, priors: Priors, min_snr: float = 0, max_snr: float = np.inf
) -> float:
    """Average `ln_b` at ``OCTAVE_SNRS[1:]`` over the prior on the SNR.

    All but ``snr_ratio_outlier_fraction`` of the prior is from `min_snr` to `max_snr`, or in the
    nearest octave.
    """
    edges = np.append(OCTAVE_SNRS[1:], np.inf)
    expected, outlying = (
        priors.compute_snr_probability(bounds[:-1], bounds[1:])
        for bounds in (edges.clip(min(min_snr, edges[-2]), max(max_snr, edges[1])), edges)
    )
    fraction = priors.snr_ratio_outlier_fraction
    weights = (1 - fraction) * expected / expected.sum() + fraction * outlying
    return float(np.logaddexp.reduce(ln_b + np.log(weights)))
