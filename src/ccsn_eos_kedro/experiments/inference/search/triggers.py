"""A trigger that is taken for a bounce: its coherent analysis, its SNRs and its residuals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.fft import irfft, rfft
from scipy.special import chdtri

from ccsn_eos_kedro.experiments.inference import hyperparameters
from ccsn_eos_kedro.experiments.inference.analysis import CoherentAnalysis, CoherentSearchResult
from ccsn_eos_kedro.experiments.inference.event_data import EventData
from ccsn_eos_kedro.experiments.inference.search.burst_models import BURST_WINDOW_MS
from ccsn_eos_kedro.experiments.inference.search.coherent.summation import CoherentStream

#: The residual is measured this far on each side of the burst, which covers any incorrect delay.
_RESIDUAL_RADIUS_MS = 55
#: A burst's spectrum is the power in excess of this multiple of the noise's.
_NOISE_POWER_FACTOR = 3


@dataclass(frozen=True, eq=False)
class Trigger:
    """The analysis of an event's `segments` around a burst at `centre_s`: (detectors, size)."""

    analysis: CoherentAnalysis
    event_data: EventData
    centre_s: float
    segments: np.ndarray

    @classmethod
    def from_time(cls, analysis: CoherentAnalysis, event_data: EventData, centre_s: float) -> Self:
        """Extract the segments around `centre_s` from the strain."""
        times_s = np.full((1, len(event_data.network.curves)), centre_s)
        [segments] = event_data.network.extract_segments(times_s, analysis.segment)
        return cls(analysis, event_data, centre_s, segments)

    @cached_property
    def result(self) -> CoherentSearchResult:
        """The coherent analysis of `segments`."""
        event_data = self.event_data
        start_ms, end_ms = 1000 * np.subtract(event_data.alert.span_s, self.centre_s)
        margin_ms = hyperparameters.TIMING_MARGIN_MS if event_data.has_noise else 0
        span_ms = start_ms - margin_ms, end_ms + margin_ms
        return self.analysis(self.segments[None], event_data.network, [event_data.sky], span_ms)

    @property
    def stream(self) -> CoherentStream:
        """The coherent sum of `segments`."""
        return self.result.streams[0]

    @cached_property
    def peak_snr(self) -> float:
        """The SNR of the loudest matched filter in the on-source span."""
        return self.stream.compute_peak_snr(self.result.filter_bank, self.result.bursts[0].span_ms)

    @property
    def goodness_of_fit(self) -> float:
        """The fraction of the catalogue's held-out waveforms whose misfit is at least as large."""
        return float(self.result.posterior.goodness_of_fit[0])

    @cached_property
    def coherent_snrs(self) -> np.ndarray:
        """The SNR of the coherent signal in each detector."""
        return np.sqrt(self._compute_excess_power(self._coherent_signals, self._noise_fractions))

    @property
    def single_detector_snrs(self) -> np.ndarray:
        """The SNR of each detector's excess power around the burst."""
        return np.sqrt(self._compute_excess_power(self.segments, np.ones(1)))

    @property
    def band_hz(self) -> tuple[float, float]:
        """The frequency band that holds the central 90% of the burst's power."""
        segment = self.analysis.segment
        burst = self.stream.whitened[segment.find_indices(*BURST_WINDOW_MS)]
        power = np.abs(rfft(burst, segment.size)) ** 2
        cumulative = np.cumsum((power - _NOISE_POWER_FACTOR * len(burst)).clip(1e-9))
        indices = np.searchsorted(cumulative / cumulative[-1], [0.05, 0.95])
        low_hz, high_hz = segment.frequency_hz[indices]
        return float(low_hz), float(high_hz)

    @cached_property
    def is_consistent(self) -> bool:
        """Whether each detector's residual χ², after the coherent signal is subtracted, is small.

        The threshold allows for noise and for calibration errors. It also allows for a second
        polarisation, which convection may have and a bounce does not.
        """
        residuals = self.segments - self._coherent_signals
        residual_power = self._compute_excess_power(residuals, 1 - self._noise_fractions)
        dof = len(self._residual_window) * self.analysis.segment.noise_variance
        noise_power = chdtri(dof, hyperparameters.RESIDUAL_P_VALUE) - dof
        calibration_power = (hyperparameters.RESIDUAL_SNR_FRACTION * self.coherent_snrs) ** 2
        return all(residual_power <= noise_power + calibration_power + self._max_convection_power)

    @cached_property
    def _max_convection_power(self) -> np.ndarray:
        """The post-bounce power allowed in each detector, given that in the others."""
        if len(self.segments) == 1:
            return np.zeros(1)
        segment, sky, window = self.analysis.segment, self.event_data.sky, self._residual_window
        sky_index = self.stream.geometry.sky_indices[0]
        time_ms = segment.time_ms[window] - sky.delay_ms[:, [sky_index]]
        excess = self.segments[:, window] ** 2 - segment.noise_variance
        power = np.sum(excess * (time_ms > hyperparameters.CONVECTION_ONSET_MS[1]), axis=1).clip(0)
        weights = self.analysis.compute_sensitivities(self.event_data.network) ** 2
        weights *= sky.plus[:, sky_index] ** 2 + sky.cross[:, sky_index] ** 2
        max_ratio = hyperparameters.MAX_CONVECTION_RATIO
        return max_ratio * weights * (power.sum() - power) / (weights.sum() - weights)

    @cached_property
    def _coherent_signals(self) -> np.ndarray:
        """The coherent sum, projected back onto each detector."""
        return irfft(self.stream.responses * rfft(self.stream.equalised[0]))

    @cached_property
    def _noise_fractions(self) -> np.ndarray:
        """The fraction of each detector's noise power that enters `_coherent_signals`."""
        power = np.abs(self.stream.responses[:, self.analysis.segment.band]) ** 2
        return np.mean(power / (power.sum(axis=0) + 1e-300), axis=1)

    @cached_property
    def _residual_window(self) -> np.ndarray:
        """The indices within `_RESIDUAL_RADIUS_MS` of the burst in the loudest detector."""
        stream, sky, radius_ms = self.stream, self.event_data.sky, _RESIDUAL_RADIUS_MS
        centre_ms = sky.delay_ms[stream.loudest_detector, stream.geometry.sky_indices[0]]
        return self.analysis.segment.find_indices(centre_ms - radius_ms, centre_ms + radius_ms)

    def _compute_excess_power(self, series: np.ndarray, noise_fractions: np.ndarray) -> np.ndarray:
        window = self._residual_window
        noise_power = noise_fractions * len(window) * self.analysis.segment.noise_variance
        return (np.sum(series[:, window] ** 2, axis=1) - noise_power).clip(0)
