"""The part of an `Answer` that a supernova with no EOS has."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.inference.eos.estimates import summarise_samples
from ccsn_eos_kedro.experiments.inference.event_data import EventData
from ccsn_eos_kedro.experiments.inference.fit import CatalogueFit
from ccsn_eos_kedro.experiments.inference.model_selection.comparison import ModelComparison
from ccsn_eos_kedro.experiments.inference.post_bounce.bounce_limits import compute_bounce_limits
from ccsn_eos_kedro.experiments.inference.post_bounce.estimates import (
    compute_strengths,
    compute_track,
)
from ccsn_eos_kedro.experiments.inference.post_bounce.posterior import sample_emission
from ccsn_eos_kedro.experiments.inference.result import Answer, PostBounce
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import CELL_HZ, EMISSION_S


def add_emission_estimates(
    fit: CatalogueFit, answer: Answer, comparison: ModelComparison
) -> Answer:
    """Return `answer` with the emission's strength and track, and the limits on a bounce."""
    event_data, rng = comparison.event_data, np.random.default_rng(fit.seed)
    samples = sample_emission(comparison, rng)
    strengths = compute_strengths(samples, event_data.alert, rng)
    estimates = summarise_samples(strengths)
    post_bounce = PostBounce(
        compute_track(samples, event_data.alert.bounce_s),
        compute_bounce_limits(comparison, fit.waveforms, rng),
        _describe_scope(event_data, samples.frequency_hz),
    )
    estimates = pd.concat([answer.estimates.drop(estimates.index, errors="ignore"), estimates])
    return replace(answer, estimates=estimates, samples=strengths, post_bounce=post_bounce)


def _describe_scope(event_data: EventData, frequency_hz: np.ndarray) -> str:
    low_hz, high_hz = frequency_hz[0] - CELL_HZ / 2, frequency_hz[-1] + CELL_HZ / 2
    sentences = [
        f"h_rss is that of both polarisations at the Earth, from {low_hz:.0f} to {high_hz:.0f} Hz "
        f"and in the {EMISSION_S:g} s after bounce.",
        "Its interval allows for a polarisation that the detectors hardly see.",
    ]
    if not event_data.network.sites:
        sentences.append("The detector has no site, so the source may be in any direction.")
    if event_data.alert.distance_kpc:
        sentences.append("The energy assumes that the source radiates alike in all directions.")
    return " ".join(sentences)
