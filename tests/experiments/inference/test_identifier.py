import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from projects import FOUR_EOS

from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.examples import example_event, observe, sine_gaussian
from ccsn_eos_kedro.detector.observations import Event, Simulation
from ccsn_eos_kedro.detector.segments import Segment
from ccsn_eos_kedro.detector.signals import whiten_records
from ccsn_eos_kedro.experiments.inference import Identifier
from ccsn_eos_kedro.experiments.inference.event_data import condition_observation
from ccsn_eos_kedro.experiments.inference.injections.emission import simulate_supernova
from ccsn_eos_kedro.options import SimulationError
from ccsn_eos_kedro.waveforms.catalogue import Record, Source
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

pytestmark = pytest.mark.slow
CURVE = design_curve("A+")
SEGMENT = Segment((-1.6, 5.6), 20, (20, 1600))


@pytest.fixture(scope="module")
def held_out():
    return synthetic_catalogue(4, {"GR": dict.fromkeys(FOUR_EOS, 15)})


def test_held_out_signals_in_coloured_noise_are_identified_and_measured(identifier, held_out):
    rng = np.random.default_rng(0)
    distances_kpc = whiten_records(held_out.records, SEGMENT, CURVE)[0].snr_at_1_kpc / 100
    strains = [
        observe("x", *pair, CURVE, rng)
        for pair in zip(held_out.records, distances_kpc, strict=True)
    ]
    pairs = zip(
        (identifier.identify(strain, background=False) for strain in strains),
        held_out.table.itertuples(),
        strict=True,
    )
    identified = [(answer, row) for answer, row in pairs if answer.verdict == "identified"]
    assert len(identified) >= 0.85 * len(held_out)
    assert np.mean([row.eos in answer.set_90 for answer, row in identified]) >= 0.87
    assert np.mean([row.eos == answer.set_90[0] for answer, row in identified]) >= 0.75
    covered = [
        answer.estimates["low"].item() < row.t_over_w < answer.estimates["high"].item()
        for answer, row in identified
    ]
    assert np.mean(covered) >= 0.8
    assert np.median([answer.snr for answer, _ in identified]) == pytest.approx(100, rel=0.03)
    assert np.median([answer.bounce_s for answer, _ in identified]) == pytest.approx(
        1.0037, abs=1e-4
    )
    data, fit = identified[0][0].whitened[["data", "fit"]].T.to_numpy()
    assert np.corrcoef(data, fit)[0, 1] > 0.95


def test_waveform_cropped_to_the_window_gets_the_same_answer(exact_clock_identifier, held_out):
    agreements = []
    for time_ms, strain_cm in held_out.records[::3]:
        mask = (time_ms >= -2) & (time_ms <= 6)
        full, cropped = (
            exact_clock_identifier.identify(
                Simulation("x", Record(time_ms[rows], strain_cm[rows]), 0)
            )
            for rows in (slice(None), mask)
        )
        agreements.append((full.verdict, full.set_90[:1]) == (cropped.verdict, cropped.set_90[:1]))
    assert np.mean(agreements) >= 0.9


@pytest.mark.parametrize("frequency_hz", [60, 700, 1500])
def test_glitch_is_none_of_these(identifier, frequency_hz):
    glitch = sine_gaussian(frequency_hz, 12, 0)
    strain = observe("x", glitch, 0.3, CURVE, np.random.default_rng(0))
    answer = identifier.identify(strain)
    assert (answer.verdict, answer.set_90) == ("none of these", ())
    assert answer.probabilities.isna().all()


def test_noise_is_no_signal_and_only_synthetic_training_is_a_demonstration(identifier, held_out):
    noise = observe("x", held_out.records[0], np.inf, CURVE, np.random.default_rng(0))
    assert re.match("x: no signal.*only a demonstration", str(identifier.identify(noise)))
    real = replace(identifier.identify(noise), source=Source("real"))
    assert "demonstration" not in str(real)


@pytest.mark.parametrize("snr", [50, 500])
def test_coverage_under_clock_error_requires_marginalisation(identifier, held_out, snr):
    rng, rows = np.random.default_rng(0), []
    for error in (-0.04, 0, 0.04):
        records = [
            Record(record.time_ms / (1 + error), record.strain_cm)
            for record in held_out.records[::2]
        ]
        distances_kpc = whiten_records(records, SEGMENT, CURVE)[0].snr_at_1_kpc / snr
        for record, distance_kpc, eos in zip(
            records, distances_kpc, held_out.table["eos"][::2], strict=True
        ):
            answer = identifier.identify(
                observe("x", record, distance_kpc, CURVE, rng), background=False
            )
            rows.append(
                (error, bool(answer.set_90), eos in answer.set_90, answer.if_perfect[eos] > 0.1)
            )
    table = pd.DataFrame(rows, columns=["error", "answered", "covered", "perfect"])
    assert table.groupby("error")["answered"].mean().min() >= 0.85
    by_error = table[table["answered"]].groupby("error").mean()
    assert by_error["covered"].min() >= 0.87, by_error
    assert by_error["perfect"][0] > 0.85 > by_error["perfect"].drop(0).max(), by_error


def test_zero_clock_error_gives_the_if_perfect_probabilities(identifier, held_out):
    settings = CURVE, (-2, 6), identifier.search, 0
    exact = Identifier.fit(held_out, *settings, simulation_error=SimulationError(clock=0))
    answer = exact.identify(Simulation("x", held_out.records[0]))
    assert (identifier.clock, answer.clock_error) == (0.04, 0)
    assert answer.if_perfect.equals(answer.probabilities)


@pytest.mark.parametrize("clock_factor", [0.95, 1.05])
def test_peak_frequency_estimate_includes_the_clock_factor(identifier, held_out, clock_factor):
    refitted = Identifier.fit(
        identifier.waveforms, CURVE, (-2, 6), identifier.search, 0, ["f_peak_hz"]
    )
    ratios = [
        refitted.identify(
            Simulation("x", Record(time_ms / clock_factor, strain), 0)
        ).estimates.iloc[0, 0]
        / peak_hz
        for (time_ms, strain), peak_hz in zip(
            held_out.records[::4], held_out.table["f_peak_hz"][::4], strict=True
        )
    ]
    assert np.nanmedian(ratios) == pytest.approx(clock_factor, abs=0.015)


def test_grep_only_catalogue_is_corrected(identifier, small_catalogue):
    grep = small_catalogue.select(small_catalogue.table["gravity"] == "GREP")
    corrected = Identifier.fit(grep, CURVE, (-2, 6), identifier.search, 0)
    assert "corrected" in corrected.waveforms.source.label
    assert corrected.clock > identifier.clock


@pytest.mark.parametrize("first_ms", [-20, 3])
def test_simulation_without_bounce_gets_no_eos(identifier, first_ms):
    emission = simulate_supernova(0)
    mask = emission.time_ms >= first_ms
    simulation = Simulation("x", Record(emission.time_ms[mask], emission.plus_cm[mask]), 0)
    assert identifier.identify(simulation).verdict == "no bounce"


def test_uninformative_signal_is_undecided_and_keeps_its_probabilities(identifier, held_out):
    rng = np.random.default_rng(0)
    distances_kpc = whiten_records(held_out.records, SEGMENT, CURVE)[0].snr_at_1_kpc / 10
    pairs = zip(held_out.records, distances_kpc, strict=True)
    answers = [
        identifier.identify(observe("x", *pair, CURVE, rng), background=False) for pair in pairs
    ]
    assert {"identified", "undecided"} <= {answer.verdict for answer in answers}
    for answer in answers:
        assert (answer.verdict == "undecided") == (len(answer.set_90) == 4)
        assert answer.estimates.notna().all(axis=None) == bool(answer.set_90)


@pytest.mark.parametrize("position", [{}, {"sky_error_deg": 4}, {"ra_deg": None, "dec_deg": None}])
def test_event_is_identified_for_any_sky_prior(exact_clock_identifier, position):
    event = replace(example_event(20, 11), **position)
    answer = exact_clock_identifier.identify(event, background=False)
    assert (answer.verdict, answer.set_90[0]) == ("identified", "HSDD2")
    assert np.linalg.norm(list(answer.snrs.values())) == pytest.approx(answer.snr)
    if event.ra_deg:
        assert answer.bounce_s == pytest.approx(event.bounce_s + 0.0037, abs=5e-4, rel=0)
    for _, series in answer.whitened.groupby("detector"):
        assert 0.6 < (series["data"] - series["fit"]).std() < 1.1


def test_reconstruction_band_covers_the_true_signal(identifier, held_out):
    segment, rng, covered = SEGMENT, np.random.default_rng(0), []
    [signals] = whiten_records(held_out.records[::3], segment, CURVE)
    for record, signal, snr in zip(
        held_out.records[::3], signals.segments, signals.snr_at_1_kpc, strict=True
    ):
        series = identifier.identify(
            observe("x", record, snr / 30, CURVE, rng), background=False
        ).whitened
        series = series[series["time_ms"].between(0, 15)].dropna(subset="fit")
        expected = np.interp(
            series["time_ms"], segment.time_ms, 30 * segment.apply_delay(signal, 3.7)
        )
        covered += list((series["low"] <= expected) & (expected <= series["high"]))
    assert 0.85 < np.mean(covered) < 0.98


def test_different_psd_shape_causes_a_refit(identifier, held_out):
    strain = observe("x", held_out.records[0], 2, design_curve("Virgo"), np.random.default_rng(0))
    event_data = condition_observation(
        Event("x", 1.0, {"V1": strain}), SEGMENT, lambda _: design_curve("Virgo"), CURVE, 1
    )
    assert not identifier.analysis.matches_psd(event_data.network)
    assert (
        held_out.table["eos"][0]
        in identifier.identify_whitened(event_data, background=False).set_90
    )


def test_low_false_alarm_increases_the_calibration_injections(identifier):
    strict_search = identifier.search.model_copy(update={"false_alarm": 0.001})
    assert strict_search.get_bayes_options(max_injections=1500).calibration_injections == 30_000
    assert identifier.search.get_bayes_options().calibration_injections == 2000


def test_unprepared_catalogue_and_position_without_gps_time_are_rejected(identifier, held_out):
    raw = replace(held_out, table=held_out.table.assign(bounce_ms=np.nan))
    with pytest.raises(ValueError, match="needs a prepared catalogue"):
        Identifier.fit(raw, CURVE, (-2, 6), identifier.search, seed=0)
    strain = observe("x", held_out.records[0], 10, CURVE, np.random.default_rng(0))
    assert "GPS" in identifier.identify(Event("x", 1.0, {"H1": strain}, 0, 0)).reason
