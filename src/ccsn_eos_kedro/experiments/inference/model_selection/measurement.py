"""The SNRs and the time-frequency region of what a verdict is about, and the sentences on it."""

import numpy as np
from scipy.fft import irfft, rfft

from ccsn_eos_kedro.experiments.inference.model_selection import hypotheses, states, verdicts
from ccsn_eos_kedro.experiments.inference.model_selection.comparison import ModelComparison
from ccsn_eos_kedro.experiments.inference.model_selection.remainder import Remainder
from ccsn_eos_kedro.experiments.inference.search.burst_models import BURST_WINDOW_MS
from ccsn_eos_kedro.experiments.inference.search.excess_power.region import (
    Region,
    measure_excess_power,
)
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import EMISSION_S
from ccsn_eos_kedro.experiments.inference.search.triggers import Trigger


def measure_signal(comparison: ModelComparison) -> tuple[np.ndarray, Region | None]:
    """Return each detector's SNR, and the signal's region in times from the one that was given.

    They are the trigger's if it is a bounce or has most of the power, and else the spectrogram's.
    """
    trigger, verdict = comparison.trigger, comparison.posterior_verdict
    snrs = (trigger.coherent_snrs if trigger.is_consistent else trigger.single_detector_snrs) + 1e-9
    # For a faint burst the excess power is noisy, and the matched filter is the better measure.
    total = max(trigger.peak_snr, np.linalg.norm(snrs) * comparison.is_detection, 1)
    snrs = total * snrs / np.linalg.norm(snrs)
    if not comparison.is_detection:
        return snrs, None
    region = None
    if verdict not in (verdicts.BOUNCE, verdicts.MISTIMED):
        extended_snrs, extended_region = _measure_excess_power(comparison)
        if np.linalg.norm(extended_snrs) > np.sqrt(2) * total:
            snrs, region = extended_snrs, extended_region
        elif verdict.name in verdicts.SUPERNOVAE:
            snrs = np.maximum(snrs, extended_snrs)
    region = region or _measure_burst_region(trigger, snrs @ snrs)
    alert_s = trigger.event_data.alert.bounce_s
    return snrs, region._replace(start_s=region.start_s - alert_s, end_s=region.end_s - alert_s)


def describe_reason(verdict: verdicts.Verdict, comparison: ModelComparison) -> str:
    """Return the verdict's reason, with what was searched or when the bounce really was."""
    alert, strains = comparison.event_data.alert, comparison.event_data.network.strains
    error = f"±{1000 * alert.time_error_s:g} ms"
    if verdict == verdicts.MISTIMED:
        offset_ms = 1000 * (comparison.trigger.centre_s - alert.bounce_s)
        return (
            f"{verdict.reason} It comes {abs(offset_ms):.0f} ms "
            f"{'later' if offset_ms > 0 else 'earlier'}, beyond the error of {error}. Check the "
            "time, or widen time_error_s or inference.jitter_ms."
        )
    if verdict == verdicts.NOISE:
        times_s = np.linspace(0, EMISSION_S, 150) + alert.span_s[1]
        is_usable = np.any([strain.is_usable(times_s, 0, 0) for strain in strains], axis=0)
        bands_hz = np.array([strain.band_hz for strain in strains])
        return (
            f"{verdict.reason} The search covered bounce times within {error} of "
            f"{alert.bounce_s:.3f} s, and {EMISSION_S * is_usable.mean():.2g} s of emission after "
            f"them, from {bands_hz.min():.0f} to {bands_hz.max():.0f} Hz."
        )
    return verdict.reason


def describe_noise(comparison: ModelComparison) -> list[str]:
    """Return a sentence on each glitch or change of level that the posterior holds."""
    event_data, notes = comparison.partition.model.event_data, []
    sites = event_data.network.sites
    if sites[1:] and (detectors := comparison.glitch_detectors):
        notes.append(f"The burst is in {' and '.join(sites[index] for index in detectors)}.")
    glitch = comparison.partition.gated_glitch
    if glitch and comparison.posterior_verdict.name != verdicts.NONE_OF_THESE:
        start_s, end_s = np.subtract(glitch.span_s, event_data.alert.bounce_s)
        notes.append(
            f"{sites[glitch.detector] if sites else 'The strain'} has a glitch from {start_s:+.2f} "
            f"to {end_s:+.2f} s, which does not count as a signal."
        )
    if comparison.posterior.sum_probability([hypotheses.NOISE], [states.LEVEL_CHANGE]) > 0.5:
        notes.append("The noise level rises for a time, at all frequencies.")
    return notes


def _measure_burst_region(trigger: Trigger, total_power: float) -> Region:
    """Return the box around `trigger`, with its share of the signal's squared SNR."""
    segment, band_hz = trigger.analysis.segment, trigger.band_hz
    in_band = segment.frequency_hz == segment.frequency_hz.clip(*band_hz)
    burst = irfft(rfft(trigger.stream.whitened) * in_band)[segment.find_indices(*BURST_WINDOW_MS)]
    share = np.sum(burst**2 - in_band.mean()) / total_power
    start_s, end_s = trigger.centre_s + np.divide(BURST_WINDOW_MS, 1000)
    return Region(start_s, end_s, *band_hz, float(share.clip(0, 1)))


def _measure_excess_power(comparison: ModelComparison) -> tuple[np.ndarray, Region]:
    """Measure the spectrogram with the templates of the likeliest source."""
    partition, state = comparison.partition, comparison.state
    search = partition.model.analysis.excess_power
    strains = partition.strains
    if detectors := comparison.glitch_detectors:
        bank, state = search.patch_bank, partition.single_detector_states[detectors[0]]
    elif comparison.posterior_verdict == verdicts.MERGER:
        bank = search.chirp_bank
    else:
        bank, strains = search.emission_bank, partition.signal_strains
    data = Remainder(partition.model, strains, partition.window.attenuations)
    columns = data.span_columns if bank is search.emission_bank else data.transient_columns
    spectrogram = partition.model.compute_spectrogram(strains, partition.span_s)
    snrs, region = measure_excess_power(bank, spectrogram, data.project(state), columns)
    return np.delete(snrs, list(comparison.state.detectors)), region
