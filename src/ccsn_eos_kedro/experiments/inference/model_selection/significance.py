"""The false-alarm probability: the rank of an event's statistic among off-source trials.

A trial takes a span of off-source data from each detector, and runs the same rule as the event. The
spans that share no data come first, and then their time slides. A trial is analysed only if a
screening statistic, from each detector alone, shows that it may reach the event's.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from ccsn_eos_kedro.detector.conditioning.whitening import WhitenedStrain
from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.experiments.inference.model_selection.comparison import ModelSelector
from ccsn_eos_kedro.experiments.inference.search.background import Background, FalseAlarm
from ccsn_eos_kedro.experiments.inference.search.excess_power.evidence import EMISSION_STRIDE
from ccsn_eos_kedro.experiments.inference.search.excess_power.likelihood import ModePower
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import (
    CELL_S,
    EMISSION_S,
    Spectrogram,
)
from ccsn_eos_kedro.experiments.inference.search.off_source import SEARCH_RADIUS_S
from ccsn_eos_kedro.experiments.inference.search.snr_series import compute_detector_snr

#: Spans count as independent with this gap. In Gaussian noise 0.1 s would suffice.
_GAP_S = 0.25
_MAX_TRIALS = 100_000
#: The count stops at this many louder trials, which gives a valid p-value with an error of 30%
#: (Besag and Clifford 1991, Biometrika 78, 301), or when the second number have been analysed.
_MAX_LOUDER_TRIALS, _MAX_ANALYSED_TRIALS = 10, 100
#: This many trials are analysed without screening, to show the bulk of the background.
_SAMPLE_SIZE = 12
#: A matched filter's ln B is about SNR² / 2 less this, for its free time, shape and amplitude.
_OCCAM_LN_B = 12
#: The allowance of the screening statistic for each detector's part in a coherent signal.
_COHERENCE_LN_B = 3


class Trials(NamedTuple):
    """Each trial's start time in each detector's off-source data, and its screening statistic."""

    times_s: np.ndarray
    upper_bounds: np.ndarray


def compute_background(
    selector: ModelSelector, statistic: float, has_signal: np.ndarray
) -> Background:
    """Rank the event's `statistic`. Only the detectors in the mask `has_signal` are slid."""
    span_s, sample = selector.model.event_data.alert.span_s, list[float]()
    trials = plan_trials(selector, has_signal)
    is_selected = trials.upper_bounds >= statistic
    is_selected[:_SAMPLE_SIZE] = True
    louder_count, trial_count = 0, len(is_selected)
    for analysed_count, index in enumerate(np.flatnonzero(is_selected).tolist()):
        if analysed_count == _MAX_ANALYSED_TRIALS:
            trial_count = index
            break
        strains = selector.off_source.extract(trials.times_s[index], span_s)
        trial_statistic = selector.compare_models(strains).posterior.ranking_statistic
        if index == len(sample):
            sample.append(trial_statistic)
        if trial_statistic >= statistic:
            if louder_count + 1 == _MAX_LOUDER_TRIALS:
                trial_count = index
                break
            louder_count += 1
    return Background(statistic, np.array(sample), FalseAlarm(louder_count, trial_count))


def plan_trials(selector: ModelSelector, has_signal: np.ndarray) -> Trials:
    """Return the independent spans, and then their slides in the detectors of `has_signal`.

    A slide repeats each detector's noise. That is a new trial only for a signal that needs that
    detector, so with one such detector there are no slides.
    """
    model, off_source = selector.model, selector.off_source
    duration_s = float(np.ptp(model.event_data.alert.span_s))
    if off_source.duration_s < duration_s + 2 * SEARCH_RADIUS_S:
        return Trials(np.empty((0, len(has_signal))), np.empty(0))
    stride_s = duration_s + _GAP_S
    span_count = int(off_source.duration_s / stride_s)
    span_indices = _generate_slides(span_count, has_signal)
    ln_b = np.column_stack(
        [
            _screen_spans(selector, detector, strain, stride_s * np.arange(span_count))[indices]
            for detector, (strain, indices) in enumerate(
                zip(off_source.strains, span_indices.T, strict=True)
            )
        ]
    )
    # The loudest detector's transient may be a glitch, which limits what it can add to the odds.
    priors = model.priors
    excess = (ln_b.max(axis=1) + np.log(priors.supernova_like_glitch)).clip(0)
    bounds = np.log(priors.supernova) + np.sum(ln_b + _COHERENCE_LN_B, axis=1) - excess
    return Trials(stride_s * span_indices, bounds)


def _generate_slides(span_count: int, has_signal: np.ndarray) -> np.ndarray:
    """Return each trial's span in each detector. Every slide uses each span once."""
    slid_detectors = np.flatnonzero(has_signal)[1:]
    shape = (span_count,) * len(slid_detectors)
    slide_count = min(int(np.prod(shape)), _MAX_TRIALS // span_count + 1)
    slides = np.random.default_rng(0).choice(
        int(np.prod(shape)) - 1, slide_count - 1, replace=False
    )
    shifts = np.zeros((slide_count, 1, len(has_signal)), int)
    if len(slides):
        shifts[1:, 0, slid_detectors] = np.transpose(np.unravel_index(slides + 1, shape))
    return ((shifts + np.arange(span_count)[:, None]) % span_count).reshape(-1, len(has_signal))


def _screen_spans(
    selector: ModelSelector, detector: int, strain: WhitenedStrain, starts_s: np.ndarray
) -> np.ndarray:
    """Estimate from above the ln B of a supernova in one detector, for the spans at `starts_s`."""
    model, bank = selector.model, selector.model.analysis.excess_power.emission_bank
    duration_s, step_s = float(np.ptp(model.event_data.alert.span_s)), EMISSION_STRIDE * CELL_S
    # The series is periodic, and is extended by what the last spans read of its start.
    padding = round((duration_s + 2 * SEARCH_RADIUS_S) * RATE_HZ)
    strain = strain.with_samples(np.pad(strain.values, padding, "wrap"), -padding / RATE_HZ)
    strain = (calibration := model.calibration.select_detector(detector)).track_levels(strain)
    step_count = int((starts_s[-1] + duration_s + 2 * EMISSION_S) / step_s) + 2

    def find_span_maxima(series: np.ndarray, length_s: float) -> np.ndarray:
        size = int(np.ceil(length_s / step_s)) + 2
        maxima = maximum_filter1d(series, size, origin=-(size // 2))
        return maxima[(starts_s / step_s).astype(int)]

    snr = compute_detector_snr(strain.crop(-EMISSION_S, np.inf), model.filter_bank, detector)
    peak_snrs = np.maximum.reduceat(snr, np.arange(0, len(snr), round(step_s * RATE_HZ)))
    burst = find_span_maxima(peak_snrs, duration_s + 2 * EMISSION_S) ** 2 / 2 - _OCCAM_LN_B

    span_s = 0, step_count * step_s
    spectrogram = Spectrogram.from_strains([strain], np.zeros(1), span_s)
    spectrogram = spectrogram.calibrate(calibration.level[None], calibration.dispersion**-0.5)
    power = ModePower.from_response(spectrogram, np.ones((bank.row_count, 1, 1)))
    columns = spectrogram.find_columns(*span_s)[::EMISSION_STRIDE]
    emission = np.maximum(*(bank.scan(power, columns, octave) for octave in (1, 2)))
    return np.maximum(find_span_maxima(emission, duration_s), burst).clip(0)
