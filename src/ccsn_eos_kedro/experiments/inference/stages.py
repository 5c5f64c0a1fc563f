"""The stages that take a whitened observation to its `Answer`.

The pipeline has a node for each. `analyse_whitened` chains them for `Identifier` and for
`analyse_event`. The stages that analyse off-source data are slow, so they take many candidates, and
run them on workers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ccsn_eos_kedro.compute.jobs import Call, run_jobs
from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.detector.observations import Unreadable
from ccsn_eos_kedro.experiments.inference.analysis import CoherentAnalysis
from ccsn_eos_kedro.experiments.inference.answers import (
    build_empty_answer,
    build_simulation_answer,
    build_strain_answer,
)
from ccsn_eos_kedro.experiments.inference.event_data import EventData
from ccsn_eos_kedro.experiments.inference.fit import CatalogueFit
from ccsn_eos_kedro.experiments.inference.injections.upper_limits import compute_upper_limits
from ccsn_eos_kedro.experiments.inference.model_selection import verdicts
from ccsn_eos_kedro.experiments.inference.model_selection.comparison import (
    ModelComparison,
    ModelSelector,
)
from ccsn_eos_kedro.experiments.inference.model_selection.significance import compute_background
from ccsn_eos_kedro.experiments.inference.result import Answer
from ccsn_eos_kedro.experiments.inference.search.background import Background
from ccsn_eos_kedro.waveforms.catalogue import Catalogue


@dataclass(frozen=True, eq=False)
class Candidate:
    """An observation's `event_data`, the `fit` for its noise, and its `comparison` of models.

    Only detector strain has a comparison.
    """

    fit: CatalogueFit
    event_data: EventData | Unreadable
    comparison: ModelComparison | None = None

    def compute_fingerprint(self) -> str:
        """Hash what the comparison depends on."""
        return compute_fingerprint([self.fit, self.event_data])


def analyse_whitened(
    fit: CatalogueFit, event_data: EventData | Unreadable, *, background: bool
) -> Answer:
    """Run every stage in this thread. Without `background`, skip those on off-source data."""
    searched = search_signal(fit, event_data)
    selected = select_model(searched)
    answers = [estimate_eos(selected)]
    if background:
        answers = add_upper_limits(add_backgrounds(answers, [searched]), [selected])
    return answers[0]


def select_fit(fit: CatalogueFit, event_data: EventData | Unreadable) -> CatalogueFit:
    """Fit the catalogue for the noise of strain. A simulation is whitened by ``fit.curve``."""
    if isinstance(event_data, EventData) and event_data.has_noise:
        return fit.refit(event_data.network)
    return fit


def search_signal(fit: CatalogueFit, event_data: EventData | Unreadable) -> Candidate:
    """Find the trigger in the on-source span, and compute the evidence of each hypothesis."""
    if isinstance(event_data, Unreadable):
        return Candidate(fit, event_data)
    fit = fit.match_psd(event_data.network)
    if not event_data.has_noise:
        return Candidate(fit, event_data)
    selector = ModelSelector.from_event_data(fit.analysis, event_data)
    return Candidate(fit, event_data, selector.compare_models())


def select_model(candidate: Candidate) -> Candidate:
    """Select the source and the instruments' state, and the fit for the detectors that remain.

    The test of fit needs the EOS calibration, so that is computed for a bounce or a simulation.
    """
    fit, comparison = candidate.fit, candidate.comparison
    if isinstance(candidate.event_data, Unreadable):
        return candidate
    if comparison is not None:
        fit = fit.match_psd(comparison.event_data.network)
        comparison = replace(comparison, analysis=fit.analysis)
    if comparison is None or comparison.posterior_verdict == verdicts.BOUNCE:
        fit.calibrate()
    return Candidate(fit, candidate.event_data, comparison)


def estimate_eos(candidate: Candidate) -> Answer:
    """Return the verdict after the vetoes and, for a bounce, the EOS and physical parameters."""
    fit, event_data = candidate.fit, candidate.event_data
    if isinstance(event_data, Unreadable):
        verdict = verdicts.Verdict(verdicts.NOT_ANALYSED, event_data.reason)
        return build_empty_answer(fit, event_data.name, verdict)
    if candidate.comparison is None:
        return build_simulation_answer(fit, event_data)
    return build_strain_answer(fit, candidate.comparison)


def add_backgrounds(
    answers: Sequence[Answer], candidates: Sequence[Candidate], workers: Workers | None = None
) -> list[Answer]:
    """Rank each result of `search_signal` among its off-source trials, if it has strain."""
    jobs, answers = {}, list(answers)
    for index, candidate in enumerate(candidates):
        if comparison := candidate.comparison:
            ranking = comparison.posterior.ranking_statistic, comparison.signal_mask
            arguments = candidate.fit.analysis, candidate.event_data, *ranking
            jobs[index] = Call(_compute_background, arguments)
    results = run_jobs(list(jobs.values()), workers, "Estimating the background")
    for index, result in zip(jobs, results, strict=True):
        answers[index] = replace(answers[index], false_alarm=result.false_alarm, background=result)
    return answers


def add_upper_limits(
    answers: Sequence[Answer], candidates: Sequence[Candidate], workers: Workers | None = None
) -> list[Answer]:
    """Set limits for each candidate with no signal, apart from a glitch in one detector."""
    jobs, answers = {}, list(answers)
    for index, candidate in enumerate(candidates):
        if candidate.comparison and (event_data := _select_signal_free_data(candidate.comparison)):
            fit = candidate.fit
            jobs[index] = Call(_compute_limits, (fit.analysis, fit.waveforms, event_data, fit.seed))
    results = run_jobs(list(jobs.values()), workers, "Setting upper limits")
    for index, limits in zip(jobs, results, strict=True):
        answers[index] = replace(answers[index], limits=limits)
    return answers


def _select_signal_free_data(comparison: ModelComparison) -> EventData | None:
    """Return the event's data without a detector that has a glitch, or None for a detection."""
    event_data, detectors = comparison.partition.model.event_data, comparison.glitch_detectors
    if len(detectors) == 1 < len(sites := event_data.network.sites):
        event_data = event_data.without_detector(sites[detectors[0]], "")
        comparison = ModelSelector.from_event_data(comparison.analysis, event_data).compare_models()
    return None if comparison.is_detection else event_data


def _compute_background(
    analysis: CoherentAnalysis, event_data: EventData, statistic: float, has_signal: np.ndarray
) -> Background:
    selector = ModelSelector.from_event_data(analysis, event_data)
    return compute_background(selector, statistic, has_signal)


def _compute_limits(
    analysis: CoherentAnalysis, waveforms: Catalogue, event_data: EventData, seed: int
) -> dict[str, float]:
    return compute_upper_limits(analysis, waveforms, event_data, np.random.default_rng(seed))
