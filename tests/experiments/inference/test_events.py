"""Answers for alerts, in a network with Gaussian noise."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.constants import G, c
from scipy.signal import firwin, lfilter

from ccsn_eos_kedro.detector.examples import (
    add_signal,
    gaussian_strains,
    inject_signal,
    sine_gaussian,
)
from ccsn_eos_kedro.detector.observations import Event
from ccsn_eos_kedro.detector.sites import compute_neutrino_delay_s
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels
from ccsn_eos_kedro.experiments.inference.injections.emission import simulate_supernova
from ccsn_eos_kedro.experiments.inference.injections.upper_limits import compute_hrss_and_energy
from ccsn_eos_kedro.waveforms.catalogue import Record
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue
from ccsn_eos_kedro.waveforms.units import CM_PER_KPC

pytestmark = pytest.mark.slow
TIME_S, RA, DEC = 1_580_003_000.0, 266.42, -29.01
[BOUNCE] = synthetic_catalogue(11, {"GR": {"HSDD2": 1}}).records


@pytest.fixture(scope="module")
def noise():
    return gaussian_strains("HLV", TIME_S - 12, 24, np.random.default_rng(0))


@pytest.fixture(scope="module")
def event(noise):
    return inject_signal(BOUNCE, noise, TIME_S, RA, DEC, 10, 0.4)


@pytest.fixture(scope="module")
def identify(identifier):
    return lambda event: identifier.identify(event, background=False)


def replace_strain(event, site, **values):
    return replace(event, strains={**event.strains, site: replace(event.strains[site], **values)})


def assert_true_eos_in_set(answer):
    assert "HSDD2" in answer.set_90, answer


@pytest.mark.parametrize(("offset_s", "error_s"), [(0, 0), (0.08, 0.1), (-0.9, 1), (4.4, 5)])
def test_bounce_is_detected_across_the_on_source_span(identify, event, offset_s, error_s):
    answer = identify(replace(event, bounce_s=TIME_S - offset_s, time_error_s=error_s))
    assert_true_eos_in_set(answer)
    assert answer.bounce_s == pytest.approx(TIME_S, abs=3e-4, rel=0)
    assert not answer.left_out
    assert answer.region.start_s < offset_s < answer.region.end_s


@pytest.mark.parametrize("offset_s", [-1, -0.08, 0.03, 0.08, 1])
def test_off_source_bounce_is_reported_with_its_offset(identifier, event, offset_s):
    answer = identifier.identify(replace(event, bounce_s=TIME_S - offset_s))
    assert (answer.verdict, answer.set_90) == ("none of these", ())
    assert (
        f"{abs(1000 * offset_s):.0f} ms {'later' if offset_s > 0 else 'earlier'}" in answer.reason
    )
    assert answer.snr > 200
    assert answer.false_alarm.is_bound


def test_neutrino_detector_time_is_converted_to_geocentric(identify, event):
    [delay_s] = compute_neutrino_delay_s("Super-Kamiokande", *np.radians([[RA], [DEC]]), TIME_S)
    assert abs(delay_s) > 0.005
    neutrino_event = replace(event, bounce_s=TIME_S + delay_s, time_error_s=0.001)
    assert identify(neutrino_event).verdict == "none of these"
    assert_true_eos_in_set(answer := identify(replace(neutrino_event, seen_at="Super-Kamiokande")))
    assert answer.bounce_s == pytest.approx(TIME_S, abs=3e-4, rel=0)


@pytest.mark.parametrize("site", ["H1", "L1", "V1"])
@pytest.mark.parametrize("defect", ["sign", "clock", "glitch"])
def test_inconsistent_detector_is_vetoed_and_reported(identify, event, site, defect):
    strain, (time_ms, pulse) = event.strains[site], sine_gaussian(300, 4, 0)
    values = {
        "sign": -strain.values,
        "clock": np.roll(strain.values, 25),
        "glitch": add_signal(strain, Record(time_ms, 300 * pulse), TIME_S - 0.01, 10).values,
    }
    assert_true_eos_in_set(answer := identify(replace_strain(event, site, values=values[defect])))
    if (site, defect) == ("V1", "sign"):
        return  # Another polarisation gives nearly the same data here, so no veto is expected.
    assert list(answer.left_out) == [site]
    assert defect in answer.left_out[site]


@pytest.mark.parametrize("position", [{"ra_deg": RA + 53}, {"dec_deg": 20}, {"ra_deg": 80}])
def test_incorrect_position_is_replaced_and_reported(identify, event, position):
    assert_true_eos_in_set(answer := identify(replace(event, **position)))
    assert "prefer another" in answer.summary
    assert not answer.left_out
    assert answer.position.radius_deg > 0


def test_approximate_position_is_refined(identify, event):
    position = identify(replace(event, ra_deg=RA + 5, sky_error_deg=5)).position
    assert (position.ra_deg, position.dec_deg) == pytest.approx((RA, DEC), abs=2)


@pytest.mark.parametrize(("seed", "kpc"), [(0, 15), (1, 3), (2, 0.5)])
def test_supernova_without_bounce_gets_its_snr_and_no_eos(identifier, noise, seed, kpc):
    emission = simulate_supernova(seed)
    event = emission.inject(noise, TIME_S + 0.3, RA, DEC, kpc)
    answer = identifier.identify(replace(event, bounce_s=TIME_S, time_error_s=1))
    assert (answer.verdict, answer.set_90) == ("no bounce", ())
    strains = [strain.whitened((20, 1600)) for strain in noise.values()]
    signals = emission.whiten(strains, answer.alert.build_sky_prior(list(noise)), TIME_S)
    assert answer.snr == pytest.approx(np.linalg.norm(signals) / kpc, rel=0.2)
    assert answer.false_alarm.is_bound
    assert answer.ln_b_signal > 25 > answer.ln_b_bounce


def test_no_signal_reports_the_search_range_and_limits_scale_with_distance(identifier, noise):
    noise_event = replace(inject_signal(BOUNCE, noise, TIME_S, RA, DEC, np.inf), time_error_s=1)
    no_distance, near, far = (
        identifier.identify(replace(noise_event, distance_kpc=kpc)) for kpc in (None, 10, 20)
    )
    assert no_distance.verdict == "no signal"
    assert "±1000 ms of 1580003000.000 s" in no_distance.reason
    assert "20 to 1600 Hz" in no_distance.reason
    assert list(no_distance.limits) == ["hrss"]
    ratios = {name: far.limits[name] / near.limits[name] for name in near.limits}
    assert ratios == pytest.approx({"hrss": 1, "delta_h_cm": 2, "energy_msun": 4})


def test_hrss_and_energy_of_a_sine_gaussian_match_the_closed_form(identifier):
    time_ms, tau_s, frequency_hz = np.linspace(-30, 70, 4001), 0.001, 700
    strain_cm = np.exp(-(((time_ms - 2) / 1000 / tau_s) ** 2)) * np.cos(
        2e-3 * np.pi * frequency_hz * time_ms
    )
    [hrss], [energy] = compute_hrss_and_energy(
        [Record(time_ms, strain_cm)], identifier.analysis.segment
    )
    square_cm2_s = tau_s * np.sqrt(np.pi / 8)
    assert hrss * CM_PER_KPC == pytest.approx(np.sqrt(square_cm2_s), rel=0.01)
    joules = 2 / 15 * c**3 / G * 1e-4 * square_cm2_s * ((2 * np.pi * frequency_hz) ** 2 + tau_s**-2)
    assert energy == pytest.approx(joules / (1.988e30 * c**2), rel=0.02)


@pytest.fixture(scope="module")
def low_snr_event(noise):
    return inject_signal(BOUNCE, noise, TIME_S, RA, DEC, 150, 0.4)


def test_samples_match_the_posterior_and_its_intervals(identify, event, low_snr_event):
    for answer in map(identify, (event, low_snr_event)):
        samples, (_, low, high) = answer.samples, answer.estimates.loc["t_over_w"]
        assert len(samples) >= 1000
        assert samples["t_over_w"].min() >= 0
        assert [low, high] == pytest.approx(list(samples["t_over_w"].quantile([0.05, 0.95])))
        frequencies = samples["eos"].value_counts(normalize=True)
        assert frequencies.sub(answer.probabilities, fill_value=0).abs().max() < 0.04
        assert abs(samples["bounce_s"].median() - TIME_S) < 5e-4


def test_eos_prior_multiplies_the_bayes_factors(identifier, identify, low_snr_event):
    flat_answer, prior = (
        identify(low_snr_event),
        {"sfho": 5, "LS220": 0, "HSDD2": 1, "GShenFSU2.1": 2},
    )

    def with_prior(weights):
        search = identifier.search.model_copy(update={"eos_prior": weights})
        return replace(identifier, search=search)

    odds = np.exp(flat_answer.ln_b) * [2, 1, 0, 5]
    answer = with_prior(prior).identify(low_snr_event, background=False)
    np.testing.assert_allclose(answer.probabilities, odds / odds.sum(), atol=1e-6)
    np.testing.assert_allclose(
        flat_answer.probabilities, np.exp(flat_answer.ln_b) / np.exp(flat_answer.ln_b).sum()
    )
    with pytest.raises(InputError, match="one weight to each of"):
        with_prior({"SFHo": 1})


def test_distance_excludes_waveforms_of_insufficient_amplitude(identify, noise):
    waveforms = synthetic_catalogue(11, {"GR": {"HSDD2": 20}})
    slow_rotator = waveforms.records[(waveforms.table["t_over_w"] - 0.05).abs().argmin()]
    event = inject_signal(slow_rotator, noise, TIME_S, RA, DEC, 100, 0.4)
    near, far = (
        identify(replace(event, distance_kpc=kpc)).samples["t_over_w"] for kpc in (50, 250)
    )
    assert far.mean() > near.mean() + 0.01


def test_distance_that_the_amplitude_contradicts_is_ignored_and_reported(identify, event):
    without, right, wrong = (identify(replace(event, distance_kpc=kpc)) for kpc in (None, 10, 1000))
    assert not right.remarks
    assert "contradicts distance_kpc=1000" in wrong.summary
    assert wrong.probabilities.equals(without.probabilities)


@pytest.mark.parametrize("sites", [["H1"], ["H1", "L1"]])
def test_change_of_level_is_no_signal_and_is_reported(identify, noise, sites):
    gain = 1 + 0.3 * np.exp(-(((np.arange(24 * 4096) / 4096 - 12.5) / 1.5) ** 2))
    strains = {site: replace(noise[site], values=noise[site].values * gain) for site in sites}
    answer = identify(Event("x", TIME_S, strains, RA, DEC, time_error_s=1))
    assert answer.verdict == "no signal"
    assert all(f"{site}: the noise level is" in answer.summary for site in sites)


def test_noise_behind_a_declared_fir_filter_is_no_signal(identify, noise):
    call = "lfilter(firwin(1025, [30, 1550], pass_zero=False, fs=4096), 1, strain)"
    taps = firwin(1025, [30, 1550], pass_zero=False, fs=4096)
    strains = {
        site: replace(noise[site], values=lfilter(taps, 1, noise[site].values), filter=call)
        for site in ("H1", "L1")
    }
    assert identify(Event("x", TIME_S, strains, RA, DEC, time_error_s=1)).verdict == "no signal"


def test_glitch_detector_is_reported_and_the_others_give_limits(identifier, noise):
    noise_event = inject_signal(BOUNCE, noise, TIME_S, RA, DEC, np.inf)
    time_ms, pulse = sine_gaussian(90, 6, 0)
    values = add_signal(noise["L1"], Record(time_ms, 100 * pulse), TIME_S, 10).values
    answer = identifier.identify(replace_strain(noise_event, "L1", values=values))
    assert (answer.verdict, list(answer.limits)) == ("none of these", ["hrss"])
    assert "The burst is in L1" in answer.summary


def test_glitch_during_post_bounce_emission_is_gated_and_reported(identify, noise):
    event = simulate_supernova(1).inject(noise, TIME_S, RA, DEC, 10)
    time_ms, pulse = sine_gaussian(90, 6, 0)
    values = add_signal(event.strains["H1"], Record(time_ms, 300 * pulse), TIME_S + 1.2, 10).values
    answer = identify(replace_strain(event, "H1", values=values))
    assert (answer.verdict, list(answer.left_out)) == ("no bounce", [])
    assert "H1 has a glitch from +1." in answer.summary
    assert answer.snr == pytest.approx(identify(event).snr, rel=0.05)


def test_limits_support_a_time_error_below_the_jitter(identifier, noise):
    search = identifier.search.model_copy(update={"jitter_ms": 200})
    subset = identifier.waveforms.select(np.arange(0, 280, 7))
    wide_identifier = replace(
        identifier, waveforms=subset, labels=Labels.from_catalogue(subset), search=search, clock=0
    )
    noise_event = replace(
        inject_signal(BOUNCE, {"H1": noise["H1"]}, TIME_S, RA, DEC, np.inf), time_error_s=0
    )
    assert 1e-24 < wide_identifier.identify(noise_event).limits["hrss"] < 1e-20
