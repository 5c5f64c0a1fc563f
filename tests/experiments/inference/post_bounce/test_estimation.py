"""The estimates for a supernova with no EOS, against the injected signal in Gaussian noise."""

from dataclasses import replace

import numpy as np
import pytest
from real_data import HLV, Trial
from real_emission import Source, measure_strengths, score_track

from ccsn_eos_kedro.detector.examples import gaussian_strains
from ccsn_eos_kedro.detector.signals import shift_to_bounce
from ccsn_eos_kedro.experiments.inference.event_data import Alert
from ccsn_eos_kedro.experiments.inference.injections.emission import Emission, simulate_supernova
from ccsn_eos_kedro.experiments.inference.injections.upper_limits import compute_hrss_and_energy
from ccsn_eos_kedro.experiments.inference.post_bounce.estimates import (
    compute_strengths,
    compute_track,
)
from ccsn_eos_kedro.experiments.inference.post_bounce.posterior import EmissionSamples

TIME_S = 1_580_003_000.0
EMISSION = simulate_supernova(1)


@pytest.fixture(scope="module")
def noise():
    strains = gaussian_strains("HLV", TIME_S - 6, 12, np.random.default_rng(0))
    return [replace(strain, bounce_s=TIME_S).whitened((20, 1600)) for strain in strains.values()]


def make_trial(noise, detector_count=3, time_error_s=0.01):
    position = (266.42, -29.01) if detector_count > 1 else ()
    alert, rng = Alert(TIME_S, time_error_s, None, *position), np.random.default_rng(0)
    return Trial(HLV[:detector_count], noise[:detector_count], alert, rng)


def analyse_trial(identifier, trial):
    return identifier.identify_whitened(trial.build_event_data(), background=False)


def test_energy_of_a_narrow_band_burst_has_the_closed_form():
    # E = π²·(c³/G)·r²·f²·h_rss², evaluated in SI units.
    power = np.full((1, 1, 1), 1e-44)
    samples = EmissionSamples(np.zeros(1), np.array([200.0]), power, power)
    alert = Alert(0, 0, distance_kpc=10)
    [[hrss, energy_msun]] = compute_strengths(samples, alert, np.random.default_rng(0)).to_numpy()
    assert hrss / 1e-22 == pytest.approx(1)
    assert energy_msun * 1.787e47 == pytest.approx(
        np.pi**2 * 4.037e35 * (3.0857e20 * 2e-20) ** 2, rel=1e-3
    )


@pytest.mark.parametrize("low_mode_count", [0, 8, 9, 40, 200])
def test_track_minimises_the_expected_relative_error(low_mode_count):
    frequency_hz = np.arange(56.0, 1576, 32)
    rows = np.where(np.arange(200) < low_mode_count, 0, 40)
    power = np.eye(len(frequency_hz))[rows, None]
    track = compute_track(EmissionSamples(np.zeros(1), frequency_hz, power, power), 0)
    [[_, estimate_hz, low_hz, high_hz]] = track.to_numpy()
    errors = np.abs(frequency_hz[:, None] / frequency_hz[rows] - 1).mean(axis=1)
    assert estimate_hz == pytest.approx(frequency_hz[errors.argmin()])
    assert low_hz <= estimate_hz <= high_hz


@pytest.mark.slow
@pytest.mark.parametrize(("snr", "time_error_s"), [(40, 1), (300, 0.01)])
def test_network_measures_the_strength_and_the_track(identifier, noise, snr, time_error_s):
    trial = make_trial(noise, time_error_s=time_error_s)
    source = Source.draw(trial)
    trial, distance_kpc, signals = source.inject(trial, EMISSION, snr)
    answer = analyse_trial(identifier, trial.with_alert(distance_kpc=distance_kpc))
    assert answer.verdict == "no bounce"
    for name, true_value in measure_strengths(EMISSION, distance_kpc).items():
        _, low, high = answer.estimates.loc[name]
        assert high / (3 if name == "hrss" else 15) < low < true_value < high
        np.testing.assert_allclose([low, high], answer.samples[name].quantile([0.05, 0.95]))
    scores = score_track(answer.post_bounce.track, trial, source, signals)
    assert scores["track error"] < 0.15
    assert min(scores["track in band"], scores["power tracked"]) > 0.8
    assert list(answer.bounce_limits) == ["hrss", "delta_h_cm", "energy_msun"]
    assert 0.6 < answer.region.power_share < 0.95
    assert "40 to 1576 Hz" in answer.summary


@pytest.mark.slow
def test_detector_with_no_site_allows_for_any_direction(identifier, noise):
    trial = make_trial(noise, 1)
    trial, distance_kpc, _ = Source.draw(trial).inject(trial, EMISSION, 60)
    answer = analyse_trial(identifier, trial)
    _, low, high = answer.estimates.loc["hrss"]
    assert low < measure_strengths(EMISSION, distance_kpc)["hrss"] < high
    assert high > 2.5 * low
    assert "energy_msun" not in answer.estimates.index
    assert "no site" in answer.post_bounce.scope


@pytest.mark.slow
def test_excluded_detector_is_plotted_but_not_measured(identifier, noise):
    trial = make_trial(noise)
    trial, distance_kpc, _ = Source.draw(trial).inject(trial, EMISSION, 80)
    answer = analyse_trial(identifier, trial.with_gain(-1, 0))
    [site] = answer.left_out
    _, low, high = answer.estimates.loc["hrss"]
    assert low < measure_strengths(EMISSION, distance_kpc)["hrss"] < high
    assert site in set(answer.spectrogram["detector"]) & set(answer.whitened["detector"])


@pytest.mark.slow
def test_limit_is_above_a_bounce_that_is_too_weak_for_an_eos(identifier, noise):
    search = identifier.search.model_copy(update={"min_snr": 1000})
    strict_identifier, trial = replace(identifier, search=search), make_trial(noise)
    [record], source = shift_to_bounce(identifier.waveforms.select([0])), Source.draw(trial)
    [hrss], _ = compute_hrss_and_energy([record], identifier.analysis.segment)
    for snr in (15, 60):
        with_bounce, distance_kpc, _ = source.inject(trial, Emission.from_record(record), snr)
        answer = analyse_trial(strict_identifier, source.inject(with_bounce, EMISSION, snr)[0])
        assert answer.verdict == "ambiguous"
        assert 1 < answer.bounce_limits["hrss"] * distance_kpc / hrss < 6
