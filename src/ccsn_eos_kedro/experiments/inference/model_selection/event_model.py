"""What model selection knows of an event besides its strain."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ccsn_eos_kedro.detector.conditioning.whitening import WhitenedStrain
from ccsn_eos_kedro.detector.sky import Sky
from ccsn_eos_kedro.experiments.inference.analysis import CoherentAnalysis
from ccsn_eos_kedro.experiments.inference.event_data import EventData
from ccsn_eos_kedro.experiments.inference.model_selection.priors import Priors
from ccsn_eos_kedro.experiments.inference.model_selection.states import GLITCH, InstrumentState
from ccsn_eos_kedro.experiments.inference.search.coherent.template import MatchedFilterBank
from ccsn_eos_kedro.experiments.inference.search.excess_power.calibration import NoiseCalibration
from ccsn_eos_kedro.experiments.inference.search.excess_power.likelihood import (
    compute_linear_responses,
    compute_response,
)
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import (
    Spectrogram,
)


@dataclass(frozen=True, eq=False)
class EventModel:
    """What the evidences need besides the strain: the `analysis`, the alert and the `calibration`.

    It serves the on-source data, off-source data and injections of one event.
    """

    analysis: CoherentAnalysis
    event_data: EventData
    calibration: NoiseCalibration
    priors: Priors
    _skies: dict[InstrumentState, Sky] = field(default_factory=dict)
    _responses: dict[InstrumentState, np.ndarray] = field(default_factory=dict)

    @cached_property
    def filter_bank(self) -> MatchedFilterBank:
        """The matched filters for the event's detectors."""
        return self.analysis.build_filter_bank(self.event_data.network)

    @cached_property
    def linear_responses(self) -> np.ndarray:
        """The network's responses to linear polarisations from the alert's position."""
        curves = list(self.event_data.network.curves.values())
        row_count = self.analysis.excess_power.row_count
        return compute_linear_responses(curves, self.event_data.sky, row_count)

    def get_sky(self, state: InstrumentState) -> Sky:
        """Return the sky prior of `state`."""
        if state not in self._skies:
            self._skies[state] = state.build_sky_prior(self.event_data)
        return self._skies[state]

    def get_response(self, state: InstrumentState) -> np.ndarray:
        """Return the network's response in `state`, for all the detectors."""
        state = InstrumentState() if state.kind == GLITCH else state
        if state not in self._responses:
            curves = list(self.event_data.network.curves.values())
            row_count = self.analysis.excess_power.row_count
            self._responses[state] = compute_response(curves, self.get_sky(state), row_count)
        return self._responses[state]

    def compute_spectrogram(
        self, strains: Sequence[WhitenedStrain], span_s: tuple[float, float]
    ) -> Spectrogram:
        """Transform `strains` to geocentric time, in units of the off-source noise power."""
        delays_s = self.event_data.sky.delay_ms.mean(axis=1) / 1000
        spectrogram = Spectrogram.from_strains(strains, delays_s, span_s)
        return spectrogram.calibrate(self.calibration.level)
