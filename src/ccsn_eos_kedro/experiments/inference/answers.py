"""The assembly of an `Answer` from the results of model selection."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.inference import plot_data
from ccsn_eos_kedro.experiments.inference.eos.estimation import add_eos_posterior
from ccsn_eos_kedro.experiments.inference.event_data import EventData
from ccsn_eos_kedro.experiments.inference.fit import CatalogueFit
from ccsn_eos_kedro.experiments.inference.model_selection import hypotheses, verdicts
from ccsn_eos_kedro.experiments.inference.model_selection.comparison import ModelComparison
from ccsn_eos_kedro.experiments.inference.model_selection.measurement import (
    describe_noise,
    describe_reason,
    measure_signal,
)
from ccsn_eos_kedro.experiments.inference.model_selection.noise_free import classify_simulation
from ccsn_eos_kedro.experiments.inference.model_selection.verdicts import Verdict
from ccsn_eos_kedro.experiments.inference.post_bounce.estimation import add_emission_estimates
from ccsn_eos_kedro.experiments.inference.result import Answer
from ccsn_eos_kedro.experiments.inference.search.triggers import Trigger


def build_empty_answer(fit: CatalogueFit, name: str, verdict: Verdict) -> Answer:
    """Return an answer that has only its `name` and its `verdict`."""
    classes, quantity_names = np.unique(fit.labels.eos), list(fit.labels.quantities)
    answer = Answer.without_eos(name, verdict, classes, quantity_names, fit.waveforms.source)
    return replace(answer, clock_error=fit.clock)


def build_simulation_answer(fit: CatalogueFit, event_data: EventData) -> Answer:
    """Classify a noise-free waveform, and estimate the EOS of a bounce."""
    result = classify_simulation(fit.analysis, event_data, fit.search)
    answer = _build_answer(fit, result.trigger, result.verdict, np.array([fit.search.waveform_snr]))
    return replace(answer, ln_b_signal=result.ln_b_signal, ln_b_bounce=result.ln_b_bounce)


def build_strain_answer(fit: CatalogueFit, comparison: ModelComparison) -> Answer:
    """Apply the vetoes to `comparison`, measure its signal, and estimate its physics."""
    posterior, (snrs, region) = comparison.posterior, measure_signal(comparison)
    searched_data = comparison.partition.model.event_data
    verdict = comparison.apply_vetoes(fit.search)
    verdict = verdict._replace(reason=describe_reason(verdict, comparison))
    answer = _build_answer(fit, comparison.trigger, verdict, snrs)
    if verdict.name in (verdicts.AMBIGUOUS, verdicts.NO_BOUNCE):
        answer = add_emission_estimates(fit, answer, comparison)
    excluded_strain = plot_data.tabulate_excluded_strain(searched_data, answer.whitened)
    return replace(
        answer,
        whitened=pd.concat([answer.whitened, *excluded_strain], ignore_index=True),
        p_astro=posterior.p_astro,
        p_bounce=posterior.p_bounce,
        hypotheses=posterior.tabulate(searched_data.network.sites),
        ln_b_signal=posterior.compute_ln_b(hypotheses.SUPERNOVA_SOURCES),
        ln_b_bounce=posterior.ln_b_bounce,
        spectrogram=plot_data.tabulate_spectrogram(searched_data, fit.search.band_hz),
        region=region,
        notes=(*describe_noise(comparison), *answer.notes),
    )


def _build_answer(
    fit: CatalogueFit, trigger: Trigger, verdict: Verdict, snrs: np.ndarray
) -> Answer:
    event_data, rng = trigger.event_data, np.random.default_rng(fit.seed)
    is_bounce = verdict.name in verdicts.BOUNCES
    is_tested = is_bounce or verdict == verdicts.POOR_FIT
    answer = replace(
        build_empty_answer(fit, event_data.name, verdict),
        snr=float(np.linalg.norm(snrs)),
        snrs=dict(zip(event_data.network.sites, snrs.tolist(), strict=False)),
        goodness_of_fit=trigger.goodness_of_fit if is_tested else np.nan,
        alert=event_data.alert,
        band_hz=fit.search.band_hz,
        whitened=plot_data.tabulate_whitened_strain(trigger, rng, reconstruct=is_bounce),
        curves=plot_data.tabulate_noise_curves(event_data.network, fit.search.band_hz),
        noise_curve=event_data.network.name,
        notes=event_data.notes,
        left_out=event_data.excluded_detectors,
    )
    return add_eos_posterior(fit, answer, trigger, rng) if is_bounce else answer
