"""The verdict on a simulated waveform, which is no glitch and whose time is known."""

from typing import NamedTuple

import numpy as np

from ccsn_eos_kedro.experiments.inference.analysis import CoherentAnalysis
from ccsn_eos_kedro.experiments.inference.event_data import EventData
from ccsn_eos_kedro.experiments.inference.model_selection import verdicts
from ccsn_eos_kedro.experiments.inference.options import Search
from ccsn_eos_kedro.experiments.inference.search.triggers import Trigger

#: The goodness of fit is the median over this many noise realisations.
_REALISATION_COUNT = 15


class NoiseFreeTrigger(Trigger):
    """A simulated waveform. Its goodness of fit uses noisy copies, as the calibration does."""

    @property
    def goodness_of_fit(self) -> float:
        """The median goodness of fit with noise."""
        network, rng = self.event_data.network, np.random.default_rng(0)
        noise = network.draw_noise(self.analysis.segment, _REALISATION_COUNT, rng)
        skies = [self.event_data.sky] * _REALISATION_COUNT
        result = self.analysis(self.segments + noise, network, skies, self.result.span_ms)
        return float(np.median(result.posterior.goodness_of_fit))


class SimulationVerdict(NamedTuple):
    """The `verdict` on a waveform, and the log Bayes factors of `Answer`."""

    verdict: verdicts.Verdict
    trigger: Trigger
    ln_b_signal: float
    ln_b_bounce: float


def classify_simulation(
    analysis: CoherentAnalysis, event_data: EventData, search: Search
) -> SimulationVerdict:
    """Return whether the waveform has a bounce, and whether that is like the catalogue's."""
    segments = np.asarray(event_data.noise_free_segment)
    trigger = NoiseFreeTrigger(analysis, event_data, event_data.alert.bounce_s, segments)
    burst = trigger.result.bursts[0].compute_evidence()
    bounce = float(np.logaddexp(burst.bounce, burst.off_source_bounce))
    # A record that is cut to the window has no room for convection, and is no evidence of it.
    is_extended = trigger.peak_snr**2 < search.waveform_snr**2 / 2
    verdict = verdicts.BOUNCE
    if is_extended and burst.convection > bounce:
        verdict = verdicts.BOUNCE_DISFAVOURED
    elif trigger.goodness_of_fit <= search.false_alarm:
        verdict = verdicts.POOR_FIT
    alternative = max(burst.convection, burst.pulse, burst.merger)
    return SimulationVerdict(verdict, trigger, max(bounce, burst.convection), bounce - alternative)
