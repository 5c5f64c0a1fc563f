"""The part of an `Answer` that only a bounce has: its EOS, parameters, time and position."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.calibration import compute_credible_sets
from ccsn_eos_kedro.experiments.inference.eos.classifier import Posterior
from ccsn_eos_kedro.experiments.inference.eos.distance import AmplitudePosterior
from ccsn_eos_kedro.experiments.inference.eos.estimates import summarise_samples
from ccsn_eos_kedro.experiments.inference.eos.labels import FREQUENCY_COLUMN
from ccsn_eos_kedro.experiments.inference.eos.quantities import has_ringing
from ccsn_eos_kedro.experiments.inference.fit import CatalogueFit
from ccsn_eos_kedro.experiments.inference.model_selection import verdicts
from ccsn_eos_kedro.experiments.inference.result import Answer
from ccsn_eos_kedro.experiments.inference.search import localisation
from ccsn_eos_kedro.experiments.inference.search.triggers import Trigger

_POSTERIOR_SAMPLE_COUNT = 2000
_NO_RINGING_NOTE = (
    "No f_peak is given, because the waveforms that fit radiate little at theirs. A core that "
    "rotates very fast hardly rings."
)


def add_eos_posterior(
    identifier: CatalogueFit, answer: Answer, trigger: Trigger, rng: np.random.Generator
) -> Answer:
    """Return `answer` with the EOS, physical parameters, time and position of a bounce."""
    classifier = identifier.analysis.classifier
    posterior, amplitude, notes = _compute_posterior(identifier, trigger, answer.snr)
    probabilities = pd.Series(posterior.probabilities[0], classifier.classes)
    credible_set = probabilities[compute_credible_sets(posterior.probabilities)[0]]
    verdict = verdicts.select_bounce_verdict(len(credible_set) == len(probabilities))
    ln_b = posterior.ln_b[0] - posterior.ln_b[0, probabilities.argmax()]

    count = _POSTERIOR_SAMPLE_COUNT
    indices, values = classifier.sample_posterior(trigger.result.likelihood, posterior, count, rng)
    quantities = pd.DataFrame(values, columns=identifier.labels.quantities.columns)
    rows, table = classifier.rows[indices], identifier.waveforms.table
    if amplitude:
        factors = amplitude.sample_factors(indices, rng)
        quantities["delta_h_cm"] = factors * table["delta_h_cm"].to_numpy()[rows]
    if FREQUENCY_COLUMN in quantities.dropna(axis="columns") and not _is_ringing_probable(
        identifier, rows
    ):
        quantities[FREQUENCY_COLUMN] = np.nan
        notes.append(_NO_RINGING_NOTE)
    # The checks measure the errors of the mean, which for a property of the EOS also interpolates.
    estimates = summarise_samples(quantities)
    estimates["estimate"] = quantities.mean().clip(estimates["low"], estimates["high"])
    times_s = localisation.sample_bounce_times_s(trigger, count, rng)
    samples = pd.DataFrame({"eos": identifier.labels.eos[rows], "bounce_s": times_s})
    return replace(
        answer,
        verdict=verdict.name,
        reason=verdict.reason,
        probabilities=probabilities,
        ln_b=pd.Series(ln_b, classifier.classes),
        if_perfect=_compute_if_perfect(identifier, trigger, answer.snr)
        if identifier.clock
        else probabilities,
        set_90=tuple(credible_set.sort_values(ascending=False).index),
        estimates=estimates,
        samples=samples.join(quantities),
        bounce_s=localisation.estimate_bounce_s(trigger),
        position=localisation.estimate_position(trigger),
        nearest=table["id"].iloc[classifier.rows[posterior.weights.argmax()]],
        notes=(*notes, *answer.notes),
    )


def _is_ringing_probable(identifier: CatalogueFit, rows: np.ndarray) -> bool:
    """Return whether most of the training `rows`, which are posterior samples, have an f_peak."""
    rows, counts = np.unique(rows, return_counts=True)
    f_peak_hz = identifier.waveforms.table[FREQUENCY_COLUMN].to_numpy()[rows]
    return bool(
        np.average(has_ringing(identifier.strain_cm[rows], f_peak_hz), weights=counts) > 0.5
    )


def _compute_if_perfect(identifier: CatalogueFit, trigger: Trigger, snr: float) -> pd.Series:
    """Return the EOS probabilities for no clock error, or NaN if that model does not fit."""
    trigger = replace(trigger, analysis=identifier.exact_clock_analysis)
    values = _compute_posterior(identifier, trigger, snr)[0].probabilities[0]
    is_good_fit = trigger.goodness_of_fit > identifier.search.false_alarm
    return pd.Series(values if is_good_fit else np.nan, identifier.analysis.classifier.classes)


def _compute_posterior(
    identifier: CatalogueFit, trigger: Trigger, snr: float
) -> tuple[Posterior, AmplitudePosterior | None, list[str]]:
    """Apply ``search.eos_prior``, and the amplitude prior that the alert's distance implies.

    Also returns the amplitude if the distance is used, and a note if it is ignored or changes the
    likeliest EOS.
    """
    classifier, event_data = trigger.analysis.classifier, trigger.event_data
    eos_prior = identifier.search.get_eos_weights(classifier.classes)
    posterior = classifier.compute_posterior(trigger.result.likelihood, eos_prior)
    if not (distance_kpc := event_data.alert.distance_kpc):
        return posterior, None, []
    sensitivities = trigger.analysis.compute_sensitivities(event_data.network)
    snrs_at_1_kpc = classifier.clock_model.whiten(
        identifier.strain_cm[classifier.rows]
    ).snr_at_1_kpc
    rng = np.random.default_rng(identifier.seed)
    amplitude = AmplitudePosterior.from_snr(event_data, sensitivities, snrs_at_1_kpc, snr, rng)
    if (log_prior := amplitude.compute_log_prior(posterior.weights[0])) is None:
        note = (
            f"The signal's amplitude contradicts distance_kpc={distance_kpc:g}, so the answer "
            "does not use the distance. Check its value and its unit."
        )
        return posterior, None, [note]
    with_distance = classifier.compute_posterior(trigger.result.likelihood, eos_prior, log_prior)
    if (index := posterior.probabilities.argmax()) == with_distance.probabilities.argmax():
        return with_distance, amplitude, []
    note = (
        f"Without distance_kpc={distance_kpc:g}, the likeliest EOS would be "
        f"{classifier.classes[index]}."
    )
    return with_distance, amplitude, [note]
