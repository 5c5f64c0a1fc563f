"""The coherent analysis of whitened segments, shared by answers, checks and forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.network import Network
from ccsn_eos_kedro.detector.segments import Segment
from ccsn_eos_kedro.detector.signals import TAPER_MS
from ccsn_eos_kedro.detector.sky import Sky
from ccsn_eos_kedro.experiments.inference import hyperparameters
from ccsn_eos_kedro.experiments.inference.eos.classifier import (
    BayesOptions,
    EosClassifier,
    Posterior,
)
from ccsn_eos_kedro.experiments.inference.eos.clock_error import ClockErrorModel
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels
from ccsn_eos_kedro.experiments.inference.eos.likelihood import LikelihoodResult
from ccsn_eos_kedro.experiments.inference.search.burst import BurstSearch, get_search_span_ms
from ccsn_eos_kedro.experiments.inference.search.coherent.summation import (
    CoherentStream,
    sum_coherently,
)
from ccsn_eos_kedro.experiments.inference.search.coherent.template import MatchedFilterBank
from ccsn_eos_kedro.experiments.inference.search.excess_power.evidence import ExcessPowerSearch


def build_analysis_segment(
    window_ms: tuple[float, float], jitter_ms: float, band_hz: tuple[float, float]
) -> Segment:
    """Return the segment for `window_ms`, less the `TAPER_MS` at each end that may be tapered."""
    return Segment((window_ms[0] + TAPER_MS, window_ms[1] - TAPER_MS), jitter_ms, band_hz)


def _is_same_band(band_hz: tuple[float, float], other_hz: tuple[float, float]) -> bool:
    """Return whether whitened noise has about the same variance in two bands."""
    return bool(np.isclose(np.ptp(band_hz), np.ptp(other_hz), rtol=0.05))


@dataclass(frozen=True, eq=False)
class CoherentSearchResult:
    """The output of `CoherentAnalysis` for n sets of segments. The EOS is computed on demand.

    `span_ms` is the on-source span of bounce times, relative to each segment's time 0.
    """

    filter_bank: MatchedFilterBank
    span_ms: tuple[float, float]
    streams: list[CoherentStream]
    bursts: list[BurstSearch]
    classifier: EosClassifier

    @cached_property
    def likelihood(self) -> LikelihoodResult:
        """The likelihood of each training waveform."""
        equalised = np.array([stream.equalised for stream in self.streams])
        return self.classifier.compute_likelihood(self.bursts, equalised)

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior over the EOS and the quantities, with equal priors."""
        return self.classifier.compute_posterior(self.likelihood)

    def select_offsets_ms(self, index: int) -> np.ndarray:
        """Return stream `index`'s time offsets, for the sky samples that best match `span_ms`."""
        stream = self.streams[index]
        offsets_ms = stream.offsets_ms[stream.geometry.sky_indices]
        times_ms = self.likelihood.delay_ms[index] - offsets_ms
        distances_ms = np.abs(times_ms - times_ms.clip(*self.span_ms))
        excess_ms = (distances_ms - hyperparameters.TIMING_MARGIN_MS).clip(0)
        return offsets_ms[excess_ms == excess_ms.min()]

    def estimate_bounce_ms(self) -> np.ndarray:
        """Return each bounce time, corrected by the median of `select_offsets_ms`."""
        return self.likelihood.delay_ms - [
            np.quantile(self.select_offsets_ms(index), 0.5, method="nearest")
            for index in range(len(self.streams))
        ]


class CoherentAnalysis:
    """An EOS classifier, applied to the coherent sum of a network's detectors.

    The constructor fits it to `rows` of the sampled waveforms `strain_cm`, whitened by `curve`.
    `clock_error` is the relative standard error of their frequencies.
    """

    def __init__(
        self,
        strain_cm: np.ndarray,
        labels: Labels,
        rows: np.ndarray,
        segment: Segment,
        curve: NoiseCurve,
        options: BayesOptions,
        seed: int,
        clock_error: float = 0,
    ) -> None:
        self._band_hz = segment.band_hz
        if not _is_same_band(band_hz := curve.find_band(segment.band_hz), segment.band_hz):
            segment = replace(segment, band_hz=band_hz)
        self.segment, self.curve = segment, curve
        clock_model = ClockErrorModel(clock_error, segment, curve)
        self.classifier = EosClassifier(strain_cm, labels, rows, clock_model, options, seed)

    @cached_property
    def excess_power(self) -> ExcessPowerSearch:
        """The models of a spectrogram in this noise."""
        return ExcessPowerSearch(self.curve, self.segment.band_hz)

    def matches_psd(self, network: Network) -> bool:
        """Return whether a signal whitened by `network` overlaps that whitened by `curve`."""
        if not _is_same_band(network.curve.find_band(self._band_hz), self.segment.band_hz):
            return False
        gain = np.linalg.norm(network.compute_relative_gains(self.segment, self.curve), axis=0)
        power = self.classifier.power_spectrum
        return bool(power @ gain >= hyperparameters.MIN_PSD_OVERLAP * np.sqrt(power @ gain**2))

    def compute_sensitivities(self, network: Network) -> np.ndarray:
        """Return each detector's SNR for a typical signal that has an SNR of 1 in `curve`."""
        gains = network.compute_relative_gains(self.segment, self.curve)
        return np.sqrt(gains**2 @ self.classifier.power_spectrum)

    def build_filter_bank(self, network: Network) -> MatchedFilterBank:
        """Return the matched filters for the detectors of `network`."""
        gains = network.compute_relative_gains(self.segment, self.curve)
        templates = self.classifier.likelihood.templates
        return MatchedFilterBank(self.segment, templates, gains / gains.max())

    def __call__(
        self,
        segments: np.ndarray,
        network: Network,
        skies: Sequence[Sky],
        span_ms: tuple[float, float] | None = None,
    ) -> CoherentSearchResult:
        """Analyse whitened `segments`, shape (n, detectors, size), each with its sky prior.

        `span_ms` is the on-source span of bounce times, by default ``segment.span_ms``.
        """
        classifier, filter_bank = self.classifier, self.build_filter_bank(network)
        span_ms = span_ms or self.segment.span_ms
        streams = [
            sum_coherently(data, sky, filter_bank)
            for data, sky in zip(segments, skies, strict=True)
        ]
        bursts = [
            BurstSearch(
                stream.equalised[0],
                self.segment,
                classifier.bounce_bank,
                stream.expand_span(span_ms),
                stream.expand_span(get_search_span_ms(self.segment)),
            )
            for stream in streams
        ]
        return CoherentSearchResult(filter_bank, span_ms, streams, bursts, classifier)
