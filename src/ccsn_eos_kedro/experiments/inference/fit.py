"""A catalogue, fitted to noise of one shape."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ccsn_eos_kedro.compute.jobs import Call, get_uncached_state, run_jobs
from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.network import Network
from ccsn_eos_kedro.detector.signals import sample_records, shift_to_bounce
from ccsn_eos_kedro.experiments.correction.training import TrainingSet
from ccsn_eos_kedro.experiments.inference.analysis import CoherentAnalysis
from ccsn_eos_kedro.experiments.inference.eos.classifier import calibrate_classifiers
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels
from ccsn_eos_kedro.experiments.inference.options import Search
from ccsn_eos_kedro.experiments.inference.reference_curves import select_reference_curve
from ccsn_eos_kedro.options import SimulationError
from ccsn_eos_kedro.waveforms.catalogue import Catalogue


def combine_clock_errors(training: TrainingSet, simulation_error: SimulationError) -> float:
    """Add the clock errors of the simulations and of a GREP correction in quadrature."""
    return float(np.hypot(simulation_error.clock, training.clock_error))


class PortableAnalysis(CoherentAnalysis):
    """An analysis that can be the argument or the result of a job."""

    def without_eos(self, name: str) -> Self:
        """Return the analysis whose classifier is `EosClassifier.without_eos`."""
        analysis = copy(self)
        analysis.classifier = self.classifier.without_eos(name)
        return analysis

    def compute_fingerprint(self) -> str:
        """Return the hash of the constructor's arguments."""
        return self.classifier.compute_fingerprint()

    def __getstate__(self) -> dict[str, Any]:
        return get_uncached_state(self)


@dataclass(frozen=True, eq=False)
class CatalogueFit:
    """The analysis of one catalogue, for noise whose PSD has about the shape of `curve`.

    The constructor defers the fit until its first use.

    Attributes
    ----------
    waveforms, labels
        The training waveforms, and each one's EOS, physical parameters and group.
    clock
        The relative standard error of their frequencies.
    workers
        They run and cache the fits and their calibrations. With None, this thread runs them.
    """

    waveforms: Catalogue
    labels: Labels
    curve: NoiseCurve
    window_ms: tuple[float, float]
    search: Search
    seed: int
    clock: float
    workers: Workers | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self.search.get_eos_weights(np.unique(self.labels.eos))  # Validates eos_prior.

    @classmethod
    def from_training(
        cls,
        training: TrainingSet,
        curve: NoiseCurve,
        window_ms: tuple[float, float],
        search: Search,
        seed: int,
        estimate: Sequence[str] | None,
        by_eos: pd.DataFrame | None,
        simulation_error: SimulationError,
        workers: Workers | None = None,
    ) -> Self:
        """Label `training` with the columns in `estimate` and those of the table `by_eos`."""
        labels = Labels.from_catalogue(training.waveforms, estimate or (), by_eos)
        clock = combine_clock_errors(training, simulation_error)
        waveforms = training.waveforms
        return cls(waveforms, labels, curve, window_ms, search, seed, clock, workers=workers)

    @cached_property
    def strain_cm(self) -> np.ndarray:
        """The training waveforms, sampled for whitening."""
        arguments = shift_to_bounce(self.waveforms), self.search.build_segment(self.window_ms)
        return run_jobs([Call(sample_records, arguments)], self.workers, "Sampling waveforms")[0]

    @cached_property
    def analysis(self) -> PortableAnalysis:
        """The analysis that marginalises over the clock error."""
        return self.fit_analysis(self.clock)

    @cached_property
    def exact_clock_analysis(self) -> PortableAnalysis:
        """The analysis for no clock error. It is secondary, so it gets fewer injections."""
        return self.fit_analysis(0, self.search.bayes.calibration_injections / 3)

    def fit_analysis(self, clock: float, max_injections: float = np.inf) -> PortableAnalysis:
        """Fit an analysis for the clock error `clock`, calibrated on up to `max_injections`."""
        segment, rows = self.search.build_segment(self.window_ms), np.arange(len(self.waveforms))
        options = self.search.get_bayes_options(max_injections)
        data = self.strain_cm, self.labels, rows, segment, self.curve
        job = Call(PortableAnalysis, (*data, options, self.seed, clock))
        return run_jobs([job], self.workers, "Fitting the catalogue")[0]

    def calibrate(self) -> None:
        """Calibrate the analyses that the answer for a bounce needs, unless that is done."""
        analyses = [self.analysis, self.exact_clock_analysis] if self.clock else [self.analysis]
        calibrate_classifiers([analysis.classifier for analysis in analyses], self.workers)

    def match_psd(self, network: Network) -> Self:
        """Return this fit if its curve matches the PSD of `network`, and else `refit`."""
        return self if self.analysis.matches_psd(network) else self.refit(network)

    def refit(self, network: Network) -> Self:
        """Return the fit to the reference curve of `network` or, if that mismatches, to its own."""
        curve = select_reference_curve(network.curve, self.search.band_hz)
        fit = self._reference_fits.setdefault(curve.name, replace(self, curve=curve))
        return fit if fit.analysis.matches_psd(network) else replace(self, curve=network.curve)

    def compute_fingerprint(self) -> str:
        """Hash every field except `workers`, which does not affect the results."""
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        options = self.window_ms, self.search, self.seed, self.clock
        return compute_fingerprint([self.waveforms, self.labels, self.curve, options])

    @cached_property
    def _reference_fits(self) -> dict[str, Self]:
        return {}
