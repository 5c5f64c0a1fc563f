import numpy as np
import pytest

from ccsn_eos_kedro.detector.injections import GPS_S
from ccsn_eos_kedro.experiments.inference.event_data import Alert, EventData
from ccsn_eos_kedro.experiments.inference.injections.emission import (
    add_whitened_signals,
    compute_network_snr,
    simulate_supernova,
)
from ccsn_eos_kedro.experiments.inference.model_selection.comparison import ModelSelector
from ccsn_eos_kedro.experiments.inference.model_selection.significance import (
    compute_background,
    plan_trials,
)

pytestmark = pytest.mark.slow
SITES, ALERT = ["H1", "L1", "V1"], Alert(GPS_S, 0.125, None, 20, 50)


def build_selector(identifier, strains):
    event_data = EventData.from_strains("x", ALERT, dict(zip(SITES, strains, strict=False)))
    return ModelSelector.from_event_data(identifier.analysis, event_data)


def add_supernova(noise, snr, offset_s):
    signals = simulate_supernova(0).whiten(noise, ALERT.build_sky_prior(SITES), GPS_S + offset_s)
    return add_whitened_signals(noise, signals, snr / compute_network_snr(signals))


def compute_statistics(selector, times_s):
    trials = (selector.off_source.extract(row, ALERT.span_s) for row in times_s)
    return np.array(
        [selector.compare_models(trial).posterior.ranking_statistic for trial in trials]
    )


@pytest.mark.parametrize("signal_count", range(4))
def test_only_detectors_that_hold_the_signal_are_slid(identifier, noise, signal_count):
    has_signal = np.arange(3) < signal_count
    times_s = plan_trials(build_selector(identifier, noise), has_signal).times_s
    span_count = len(np.unique(times_s[:, 0]))
    assert span_count == 24  # Spans of 0.25 s with gaps of 0.25 s, in 12.3 s of off-source data.
    assert len(times_s) == span_count ** max(signal_count, 1)
    assert len(np.unique(times_s[:, : max(signal_count, 1)], axis=0)) == len(times_s)
    assert np.ptp(times_s[:span_count], axis=1).max() == 0


@pytest.mark.parametrize("snr", [0, 20])
def test_screening_does_not_change_the_count_of_louder_trials(identifier, noise, snr):
    selector = build_selector(identifier, add_supernova(noise, snr, 4))
    has_signal = np.zeros(3, bool)
    trials = plan_trials(selector, has_signal)
    statistics = compute_statistics(selector, trials.times_s)
    assert np.all(statistics[statistics < 8] <= trials.upper_bounds[statistics < 8])
    for threshold in np.sort(statistics)[[-1, -5]]:
        false_alarm = compute_background(selector, threshold, has_signal).false_alarm
        assert false_alarm == (np.sum(statistics >= threshold), len(statistics))


def test_background_excludes_the_signal(identifier, noise):
    without, with_signal = (
        compute_background(build_selector(identifier, strains), 20, np.ones(3, bool))
        for strains in (noise, add_supernova(noise, 100, 0))
    )
    np.testing.assert_allclose(with_signal.sample, without.sample, atol=0.05)
    assert with_signal.false_alarm == (0, 24**3)


def test_count_stops_at_the_tenth_louder_trial(identifier, noise):
    selector = build_selector(identifier, noise[:1])
    has_signal = np.zeros(1, bool)
    statistics = compute_statistics(selector, plan_trials(selector, has_signal).times_s)
    threshold = np.quantile(statistics, 0.4)
    trial_count = np.flatnonzero(statistics >= threshold)[9] + 1
    false_alarm = compute_background(selector, threshold, has_signal).false_alarm
    assert false_alarm.probability == pytest.approx(10 / trial_count)


def test_short_strain_has_no_false_alarm_probability(identifier, noise):
    strain = noise[0].crop(GPS_S - 1, GPS_S + 3)
    background = compute_background(build_selector(identifier, [strain]), 0, np.ones(1, bool))
    assert np.isnan(background.false_alarm.probability)
    assert not background.false_alarm.is_bound
