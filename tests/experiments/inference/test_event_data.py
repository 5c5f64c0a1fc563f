"""Corrupted strain gets the reference answer, or no EOS and the reason."""

from dataclasses import replace

import numpy as np
import pytest
from projects import FOUR_EOS
from scipy.signal import sosfilt, welch
from strains import add_spectral_lines, apply_gate, apply_high_pass, crop_strain, fill_span

from ccsn_eos_kedro.detector.conditioning.data_quality import VetoSegment
from ccsn_eos_kedro.detector.curves import NoiseCurve, design_curve
from ccsn_eos_kedro.detector.examples import add_signal, example_event, gaussian_strains
from ccsn_eos_kedro.detector.observations import Simulation, Unreadable
from ccsn_eos_kedro.detector.segments import Segment
from ccsn_eos_kedro.detector.signals import whiten_records
from ccsn_eos_kedro.experiments.inference.event_data import condition_observation
from ccsn_eos_kedro.readers.strain import read_strain
from ccsn_eos_kedro.waveforms.catalogue import Record
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

pytestmark = pytest.mark.slow
CURVE = design_curve("A+")
SEGMENT = Segment((-1.6, 5.6), 20, (20, 1600))
RECORDS = synthetic_catalogue(4, {"GR": dict.fromkeys(FOUR_EOS, 1)}).records
#: The time of bounce, in seconds from the start of the strain.
BOUNCE_OFFSET_S = 8


@pytest.fixture(scope="module")
def identify(exact_clock_identifier):
    """Analyse as the pipeline does, but refit only for a band that a filter has narrowed."""
    identifiers = {20: exact_clock_identifier}

    def identify_strain(strain, curve=None):
        event_data = condition_observation(strain, SEGMENT, lambda _: curve, CURVE, 200)
        [whitened] = event_data.network.strains
        if (low_hz := 20 if whitened.band_hz[0] < 30 else 60) not in identifiers:
            identifiers[low_hz] = replace(exact_clock_identifier, curve=event_data.network.curve)
        return identifiers[low_hz].identify_whitened(event_data, background=False)

    return identify_strain


@pytest.fixture(scope="module", params=["gaussian", "real"])
def noise(request):
    if request.param == "gaussian":
        strain = add_spectral_lines(
            gaussian_strains("H", 1.3e9, 32, np.random.default_rng(0))["H1"]
        )
    else:
        directory = request.getfixturevalue("shared_data") / "detectors/strain"
        strain = read_strain(directory / "H-H1_LOSC_4_V1-1167559920-32.hdf5")
    return replace(strain, bounce_s=strain.start_s + BOUNCE_OFFSET_S)


@pytest.fixture(scope="module")
def signals(noise):
    """A bounce of each EOS at an SNR of 100."""
    distances_kpc = whiten_records(RECORDS, SEGMENT, noise.estimate_curve())[0].snr_at_1_kpc / 100
    return [
        add_signal(noise, record, noise.bounce_s, distance_kpc)
        for record, distance_kpc in zip(RECORDS, distances_kpc, strict=True)
    ]


@pytest.fixture(scope="module")
def reference_answers(identify, signals):
    answers = [identify(strain) for strain in signals]
    assert {answer.verdict for answer in answers} == {"identified"}
    return answers


def assert_answers_match(answer, expected):
    assert (answer.verdict, answer.set_90[:1]) == (expected.verdict, expected.set_90[:1]), answer
    assert answer.probabilities.to_numpy() == pytest.approx(
        expected.probabilities.to_numpy(), abs=0.1
    )
    assert answer.snr == pytest.approx(expected.snr, rel=0.05)
    assert answer.bounce_s - expected.bounce_s == pytest.approx(0, abs=1e-4)


def assert_no_eos(answer, verdict, cause):
    assert (answer.verdict, answer.set_90) == (verdict, ())
    assert answer.probabilities.isna().all()
    assert cause in answer.reason


BUTTERWORTH = "butter({}, 40, 'high', fs=4096, output='sos')"
BENIGN_CORRUPTIONS = {
    "gap": lambda strain: fill_span(strain, 3, 3.5, np.nan),
    "padding": lambda strain: fill_span(strain, 22, 32, 0),
    "gate": lambda strain: apply_gate(strain, 11, 1, 0.5),
    "zero-phase high-pass": lambda strain: replace(
        apply_high_pass(strain, 40, 4), filter=f"sosfiltfilt({BUTTERWORTH.format(4)}, strain)"
    ),
    "causal high-pass": lambda strain: replace(
        apply_high_pass(strain, 40, 8, sosfilt), filter=f"sosfilt({BUTTERWORTH.format(8)}, strain)"
    ),
}


@pytest.mark.parametrize("kind", BENIGN_CORRUPTIONS)
def test_off_source_defects_and_filters_give_the_reference_answer(
    identify, signals, reference_answers, kind
):
    for strain, expected in zip(signals, reference_answers, strict=True):
        assert_answers_match(identify(BENIGN_CORRUPTIONS[kind](strain)), expected)


@pytest.mark.parametrize("outside", [None, 0, np.inf])
def test_fine_curve_gives_the_reference_answer_for_any_out_of_band_values(
    identify, noise, signals, reference_answers, outside
):
    frequency_hz, psd = welch(noise.values, noise.rate_hz, nperseg=8 * 4096, average="median")
    is_valid = (frequency_hz > 15) & (frequency_hz < 1700) | (outside is None)
    curve = NoiseCurve("fine", frequency_hz, np.where(is_valid, np.sqrt(psd), outside or 0))
    for strain, expected in zip(signals, reference_answers, strict=True):
        assert_answers_match(answer := identify(crop_strain(strain, 2), curve), expected)
        assert answer.noise_curve == "fine"


@pytest.mark.parametrize("factor", [0.1, 10])
def test_misscaled_curve_is_replaced_and_reported(
    identify, noise, signals, reference_answers, factor
):
    true_curve = noise.estimate_curve()
    answer = identify(
        signals[0], NoiseCurve("wrong", true_curve.frequency_hz, factor * true_curve.asd)
    )
    assert_answers_match(answer, reference_answers[0])
    assert "times as loud as the curve wrong" in answer.summary


def test_noise_alone_is_no_signal(identify, noise):
    assert_no_eos(identify(noise), "no signal", "Nothing stands out")


@pytest.mark.parametrize("offset_s", [-0.04, -0.015, 0.015, 0.04])
def test_bounce_outside_the_span_gets_no_eos(identify, signals, offset_s):
    for strain in signals:
        answer = identify(replace(strain, bounce_s=strain.bounce_s - offset_s))
        assert_no_eos(answer, "none of these", "jitter_ms")


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda strain: fill_span(strain, BOUNCE_OFFSET_S, BOUNCE_OFFSET_S + 0.3, 0), "gate"),
        (lambda strain: apply_gate(strain, BOUNCE_OFFSET_S + 0.3, 0.1, 0.5), "gate"),
        (
            lambda strain: fill_span(
                strain, BOUNCE_OFFSET_S + 0.004, BOUNCE_OFFSET_S + 0.005, np.nan
            ),
            "gap",
        ),
        (lambda strain: fill_span(strain, 0, BOUNCE_OFFSET_S - 0.01, 0), "zero padding"),
        (
            lambda strain: replace(strain, flags=(VetoSegment(0, strain.bounce_s + 1, "a flag"),)),
            "a flag",
        ),
        (lambda strain: apply_high_pass(strain, 60, 8, sosfilt), "filter"),
        (lambda strain: replace(strain, bounce_s=strain.end_s - 0.02), "end of the file"),
    ],
)
def test_on_source_defect_is_not_analysed(identifier, signals, corrupt, cause):
    assert_no_eos(identifier.identify(corrupt(signals[0])), "not analysed", cause)


@pytest.mark.parametrize("factor", [1000, 0.001])
@pytest.mark.parametrize("bounce_ms", [None, 0])
def test_incorrect_time_unit_is_not_analysed(identifier, factor, bounce_ms):
    time_ms, strain_cm = RECORDS[0]
    answer = identifier.identify(
        Simulation("a.dat", Record(factor * time_ms, strain_cm), bounce_ms)
    )
    assert_no_eos(answer, "not analysed", "time_unit")


def test_unreadable_file_reports_its_reason(identifier):
    assert_no_eos(identifier.identify(Unreadable("a", "It is empty.")), "not analysed", "is empty")


def test_event_excludes_detectors_without_on_source_data(identifier):
    event = example_event(20, 2024)
    gapped = {site: fill_span(strain, 15.9, 16.1, np.nan) for site, strain in event.strains.items()}
    strains = {"H1": gapped["H1"], "L1": event.strains["L1"], "V1": event.strains["V1"]}
    answer = identifier.identify(
        replace(event, strains=strains, left_out={"K1": "No such file."}), background=False
    )
    assert (answer.set_90[:1], list(answer.snrs)) == (("HSDD2",), ["L1", "V1"])
    assert "H1 is left out: H1 has a gap at the bounce" in answer.summary
    assert "K1 is left out: No such file." in answer.summary
    assert_no_eos(
        identifier.identify(replace(event, strains=gapped)), "not analysed", "V1 has a gap"
    )
