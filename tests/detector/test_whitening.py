from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, resample, sosfiltfilt, welch
from strains import (
    add_spectral_lines,
    apply_gate,
    apply_high_pass,
    crop_strain,
    fill_span,
    get_elapsed_s,
)

from ccsn_eos_kedro.detector.conditioning import whitening
from ccsn_eos_kedro.detector.conditioning.data_quality import VetoSegment
from ccsn_eos_kedro.detector.curves import DESIGN_FILES, NoiseCurve, design_curve
from ccsn_eos_kedro.detector.examples import add_signal, draw_coloured_noise, sine_gaussian
from ccsn_eos_kedro.detector.observations import Strain
from ccsn_eos_kedro.detector.segments import Segment
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.inference.search.excess_power.calibration import NoiseCalibration
from ccsn_eos_kedro.readers.strain import read_strain
from ccsn_eos_kedro.waveforms.catalogue import Record

pytestmark = pytest.mark.slow

BAND = (20, 1600)
VARIANCE = (1600 - 20) / 2048
SEGMENT = Segment((-2, 6), 20, BAND)
CURVE = design_curve("A+")
GPS_S = 1.3e9
OFFSETS_MS = np.arange(-200, 200) / 4.096
BURST = sine_gaussian(400, 2, 0.5)


def draw_gaussian_strain(curve=CURVE, duration_s=32, seed=0):
    values = draw_coloured_noise(curve, duration_s, np.random.default_rng(seed))
    return Strain("H1", values, 4096, GPS_S, GPS_S + min(8, duration_s / 2))


def measure_rms_difference(actual, reference, time_s):
    """Return the RMS difference of two whitened segments, relative to the RMS of noise."""
    actual.require_usable(time_s, 0.05, 0.05)
    residual = actual.extract_segments(time_s, OFFSETS_MS) - reference.extract_segments(
        time_s, OFFSETS_MS
    )
    return np.std(residual) / np.sqrt(VARIANCE)


def predict_segment(curve, distance_kpc):
    """Return the whitened segment of BURST that the search would predict."""
    return SEGMENT.whiten(BURST[0], BURST[1] / (distance_kpc * 3.0857e21), curve)[0][: SEGMENT.size]


def compute_distance_kpc(snr, curve):
    return np.linalg.norm(predict_segment(curve, 1)) / snr


@pytest.fixture(
    scope="module",
    params=[
        "simulated",
        "H-H1_GWOSC_16KHZ_R1-1186741846",
        "V-V1_GWOSC_16KHZ_R1-1186741846",
        "L-L1_LOSC_4_V2-1126259446",
    ],
)
def strain(request):
    if request.param == "simulated":
        return add_spectral_lines(draw_gaussian_strain())
    path = request.getfixturevalue("shared_data") / f"detectors/strain/{request.param}-32.hdf5"
    return read_strain(path, int(request.param[-10:]) + 8)


@pytest.fixture(scope="module")
def clean(strain):
    return strain.whitened(BAND)


@pytest.mark.parametrize("name", DESIGN_FILES)
@pytest.mark.parametrize("use_named_curve", [True, False])
def test_design_noise_is_whitened_without_notes(name, use_named_curve):
    curve = design_curve(name)
    whitened = draw_gaussian_strain(curve, 16).whitened(BAND, curve if use_named_curve else None)
    assert (whitened.notes, whitened.band_hz) == ((), BAND)
    power = welch(whitened.values[whitened.usable], 4096, nperseg=256)[1] * 2048
    assert power[3:98] == pytest.approx(1, abs=0.25)
    assert np.var(whitened.values[whitened.usable]) == pytest.approx(VARIANCE, rel=0.025)
    band_hz = np.arange(30.0, 1590)
    assert np.median(whitened.curve.at(band_hz) / curve.at(band_hz)) == pytest.approx(1, abs=0.015)
    assert np.isinf(whitened.curve.at(np.array([1, 19, 1601, 2048]))).all()


def test_every_real_file_is_usable_with_expected_variance(shared_data):
    directory = shared_data / "detectors"
    paths = [*directory.glob("strain/*"), *directory.glob("other_formats/*.hdf5")]
    assert len(paths) == 17
    for path in paths:
        whitened = read_strain(path).whitened(BAND)
        assert whitened.band_hz == BAND, path
        assert whitened.usable[2048:-2048].all(), path
        # Whitening corrects the level of all frequencies, and the search that of single bands.
        calibration = NoiseCalibration.from_noise(whitened)
        values, level = calibration.track_levels(whitened).values, calibration.level[:50].mean()
        assert level == pytest.approx(1, abs=0.15), path
        variances = np.var(values[2048:-2048].reshape(-1, 2048), axis=1) / VARIANCE / level
        # Each file has a merger, and some have a glitch.
        assert np.mean(np.abs(variances - 1) < 0.15) > 0.9, path


@pytest.mark.parametrize("snr", [25, 1000, 100_000])
@pytest.mark.parametrize(("error_s", "offset_s"), [(0, 0), (5, 5), (5, -5)])
def test_on_source_signal_changes_neither_psd_nor_vetoes(
    strain, snr, error_s, offset_s, monkeypatch
):
    # Unlike the PSD, the noise level is measured on-source too, and so depends on the signal.
    monkeypatch.setattr(whitening, "estimate_level", lambda values, *_: np.ones(len(values) // 256))
    strain = replace(strain, bounce_s=strain.start_s + 22, time_error_s=error_s)
    noise_only = strain.whitened(BAND)
    time_ms = np.arange(0, 1500, 0.5)
    broadband = Record(time_ms, np.random.default_rng(1).standard_normal(len(time_ms)))
    time_s = strain.bounce_s + offset_s
    weak_signal = (
        add_signal(strain, broadband, time_s, 10).whitened(BAND).values - noise_only.values
    )
    scale = snr / np.linalg.norm(weak_signal)
    injected = add_signal(strain, broadband, time_s, 10 / scale).whitened(BAND)
    assert (injected.vetoes, injected.notes) == (noise_only.vetoes, noise_only.notes)
    band_hz = np.arange(30.0, 1590)
    assert injected.curve.at(band_hz) == pytest.approx(noise_only.curve.at(band_hz), rel=0.03)
    assert np.linalg.norm(injected.values - noise_only.values) == pytest.approx(snr, rel=0.03)


@pytest.mark.parametrize("duration_s", [10, 14])
@pytest.mark.parametrize("offset_s", [-4, 2.5])
def test_strong_signal_does_not_bias_psd_with_few_off_source_data(duration_s, offset_s):
    noise = replace(
        add_spectral_lines(draw_gaussian_strain(duration_s=duration_s)),
        bounce_s=GPS_S + 6,
        time_error_s=5,
    )
    time_ms = np.arange(0, 1500, 0.5)
    broadband = Record(time_ms, np.random.default_rng(1).standard_normal(len(time_ms)))
    noise_only, injected = (
        variant.whitened(BAND)
        for variant in (noise, add_signal(noise, broadband, GPS_S + 6 + offset_s, 0.1))
    )
    assert np.linalg.norm(injected.values - noise_only.values) > 1000
    assert (injected.vetoes, injected.notes) == ((), ())
    band_hz = np.arange(30.0, 1590)
    assert np.median(injected.curve.at(band_hz) / noise_only.curve.at(band_hz)) == pytest.approx(
        1, abs=0.03
    )


def test_strong_signal_filling_short_file_is_not_gated():
    time_ms = np.arange(0, 1500, 0.25)
    broadband = Record(time_ms, 1e4 * np.random.default_rng(1).standard_normal(len(time_ms)))
    noise = replace(draw_gaussian_strain(duration_s=2.5), bounce_s=GPS_S + 0.7)
    whitened = add_signal(noise, broadband, noise.bounce_s, 1).whitened(BAND, CURVE)
    assert np.linalg.norm(whitened.values) > 10_000
    assert (whitened.vetoes, whitened.notes) == ((), ())


def test_drift_is_corrected_and_curve_matches_noise_at_bounce():
    strain = draw_gaussian_strain()
    strain = replace(strain, values=strain.values * (1 + 0.3 * np.sin(get_elapsed_s(strain) / 5)))
    whitened = strain.whitened(BAND)
    variances = np.var(whitened.values.reshape(16, -1), axis=1)
    assert variances == pytest.approx(VARIANCE, rel=0.1)
    band_hz = np.arange(100.0, 1500)
    assert np.mean(whitened.curve.at(band_hz) / CURVE.at(band_hz)) == pytest.approx(1.3, rel=0.04)


@pytest.mark.parametrize("snr", [30, 5000])
def test_whitened_signal_matches_curve_prediction(strain, clean, snr):
    distance_kpc = compute_distance_kpc(snr, clean.curve)
    time_s = strain.bounce_s + 0.00123
    injected = add_signal(strain, BURST, time_s, distance_kpc).whitened(BAND)
    recovered = (
        injected.extract_segments(time_s, SEGMENT.time_ms)
        - clean.extract_segments(time_s, SEGMENT.time_ms)
    )[0]
    predicted = predict_segment(injected.curve, distance_kpc)
    assert np.linalg.norm(recovered - predicted) < 1 + 0.003 * snr
    assert np.linalg.norm(predicted) == pytest.approx(snr, rel=0.06)
    assert injected.notes == clean.notes


@pytest.mark.parametrize("name", ["A+", "CE"])
@pytest.mark.parametrize("half_width_s", [0.125, 0.5, 1])
@pytest.mark.parametrize("snr", [1, 5000])
def test_short_file_is_whitened_with_named_curve(name, half_width_s, snr):
    curve = design_curve(name)
    full_strain = add_signal(
        draw_gaussian_strain(curve, 4), BURST, GPS_S + 2, compute_distance_kpc(snr, curve)
    )
    short = crop_strain(full_strain, half_width_s).whitened(BAND, curve)
    assert (
        measure_rms_difference(short, full_strain.whitened(BAND, curve), full_strain.bounce_s)
        < 0.25 + snr / 5000
    )


@pytest.mark.parametrize("rate_hz", [4000, 4096.25, 10_000, 16_384, 20_000])
def test_whitening_is_invariant_to_sample_rate(rate_hz):
    strain = draw_gaussian_strain(duration_s=4)
    other = replace(strain, values=resample(strain.values, round(4 * rate_hz)), rate_hz=rate_hz)
    whitened_pair = [variant.whitened(BAND, CURVE) for variant in (other, strain)]
    assert measure_rms_difference(*whitened_pair, GPS_S + 3.5) < 0.02


DATA_DEFECTS = {
    "gap": lambda strain: fill_span(strain, 3, 3.5, np.nan),
    "near gap": lambda strain: fill_span(strain, 8.2, 9, np.nan),
    "many gaps": lambda strain: replace(
        strain, values=np.where(get_elapsed_s(strain) % 3 == 0, np.nan, strain.values)
    ),
    "padding": lambda strain: fill_span(fill_span(strain, 22, 32, 0), 0, 2, 0),
    "stuck": lambda strain: fill_span(strain, 10, 11, 3e-19),
    "gate": lambda strain: apply_gate(strain, 12, 1, 0.5),
    "near gate": lambda strain: apply_gate(strain, 8.9, 0.125, 0.25),
    "filtered gate": lambda strain: apply_high_pass(apply_gate(strain, 12, 0.2, 0.25), 10, 4),
    "flag": lambda strain: replace(
        strain, flags=(VetoSegment(strain.start_s, strain.start_s + 7, "a flag"),)
    ),
}


@pytest.mark.parametrize("kind", DATA_DEFECTS)
def test_off_source_vetoes_do_not_change_data_at_bounce(strain, clean, kind):
    whitened = DATA_DEFECTS[kind](strain).whitened(BAND)
    assert measure_rms_difference(whitened, clean, strain.bounce_s) < 0.12
    assert "is not used, because of" in whitened.notes[-1]
    assert not whitened.values[~whitened.usable].any()
    # The edges of a veto do not ring.
    assert np.abs(whitened.values - clean.values)[whitened.usable].max() < 3.5


@given(st.floats(-0.04, 0.04), st.floats(0, 1), st.floats(1e-4, 1), st.booleans())
def test_gate_at_bounce_is_always_detected(offset_s, zero_s, taper_s, filtered):
    noise = add_spectral_lines(draw_gaussian_strain(duration_s=12))
    strain = apply_gate(noise, 6 + offset_s, 0.03 + zero_s, taper_s)
    strain = apply_high_pass(strain, 10, 4) if filtered else strain
    whitened = strain.whitened(BAND, noise.estimate_curve())
    with pytest.raises(InputError, match=r"H1 has a gate .* the bounce time"):
        whitened.require_usable(strain.bounce_s, 0.02, 0.02)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda strain: fill_span(strain, 2.01, 2.0102, np.nan), "has a gap too near the bounce"),
        (lambda strain: fill_span(strain, 2.01, 2.0102, 0), "has a gate"),
        (lambda strain: apply_gate(strain, 2.4, 0.1, 0.5), "has a gate .* at the bounce"),
        (lambda strain: fill_span(strain, 1.9, 4, 0), "has zero padding at the bounce"),
        (lambda strain: fill_span(strain, 0, 4, 0), "has zero padding at the bounce"),
        (lambda strain: fill_span(strain, 0, 4, np.nan), "has a gap at the bounce"),
        (lambda strain: replace(strain, bounce_s=GPS_S + 0.04), "too near the end of the file"),
        (lambda strain: crop_strain(strain, 0.05), "too near the end of the file"),
        (lambda strain: replace(strain, bounce_s=2), "does not include the bounce"),
        (lambda strain: replace(strain, rate_hz=2048), "too slowly"),
    ],
)
def test_unusable_data_error_names_cause(transform, message):
    strain = transform(draw_gaussian_strain(duration_s=4))
    with pytest.raises(InputError, match=f"H1.*{message}"):
        strain.whitened(BAND, CURVE).require_usable(strain.bounce_s, 0.02, 0.02)


def test_kagra_is_limited_to_valid_band():
    strain = draw_gaussian_strain(design_curve("KAGRA"), 12)
    sections = butter(16, [25, 1650], "band", fs=4096, output="sos")
    published = replace(strain, values=sosfiltfilt(sections, strain.values), site="K1")
    assert published.whitened(BAND).band_hz == (30, 1500)


def test_anti_aliasing_filter_lowers_upper_band_edge():
    strain = draw_gaussian_strain()
    values = sosfiltfilt(butter(16, 1750, fs=4096, output="sos"), strain.values)
    assert 1500 < replace(strain, values=values).whitened((20, 2000)).band_hz[1] < 1660


@pytest.mark.parametrize("segment_s", [1, 4, 8])
def test_curve_of_any_resolution_matches_its_source_data(strain, clean, segment_s):
    size = round(segment_s * strain.rate_hz)
    frequency_hz, psd = welch(strain.values, strain.rate_hz, nperseg=size, average="median")
    curve = NoiseCurve("own", frequency_hz, np.sqrt(psd))
    for data in (strain, crop_strain(strain, 1)):
        assert measure_rms_difference(data.whitened(BAND, curve), clean, strain.bounce_s) < 0.15


@pytest.mark.parametrize("outside", [0, np.inf, np.nan])
def test_curve_may_lack_values_outside_band(outside):
    inside = (CURVE.frequency_hz > 12) & (CURVE.frequency_hz < 1900)
    curve = NoiseCurve("A+", CURVE.frequency_hz, np.where(inside, CURVE.asd, outside))
    whitened_pair = [
        draw_gaussian_strain(duration_s=2).whitened(BAND, variant) for variant in (curve, CURVE)
    ]
    assert measure_rms_difference(*whitened_pair, GPS_S + 1) < 0.01
    assert not whitened_pair[0].notes


def test_curve_ending_inside_band_narrows_it():
    inside = (CURVE.frequency_hz > 29.5) & (CURVE.frequency_hz < 1500.5)
    whitened = draw_gaussian_strain().whitened(
        BAND, NoiseCurve("K", CURVE.frequency_hz[inside], CURVE.asd[inside])
    )
    assert whitened.band_hz == pytest.approx((30, 1500), abs=3)
    assert whitened.curve.name == "K"
    with pytest.raises(InputError, match="covers too little"):
        draw_gaussian_strain().whitened(
            BAND, NoiseCurve("low", np.array([1.0, 15]), np.array([1e-22, 1e-22]))
        )


@pytest.mark.parametrize("factor", [0.1, 0.6, 1.6, 10])
@pytest.mark.parametrize("sub_band_hz", [(0, 5000), (100, 300), (600, 900)])
def test_mismatched_curve_is_reported(factor, sub_band_hz):
    in_sub_band = (CURVE.frequency_hz > sub_band_hz[0]) & (CURVE.frequency_hz < sub_band_hz[1])
    curve = NoiseCurve("wrong", CURVE.frequency_hz, CURVE.asd * np.where(in_sub_band, factor, 1))
    strain = add_signal(
        draw_gaussian_strain(duration_s=12), BURST, GPS_S + 6, compute_distance_kpc(200, CURVE)
    )
    whitened = strain.whitened(BAND, curve)
    np.testing.assert_array_equal(whitened.values, strain.whitened(BAND).values)
    assert "times as loud as the curve wrong, so the data's own" in whitened.notes[0]
    # In 2 s, an ASD that is 1.6 times too high over 200 Hz is within the tolerance and the scatter.
    short = crop_strain(strain, 2 if (factor, sub_band_hz) == (1.6, (100, 300)) else 1)
    if factor == 0.6 and sub_band_hz != (0, 5000):
        corrected = short.whitened(BAND, curve)
        assert "times as loud as the curve wrong, so the curve is changed" in corrected.notes[0]
        assert measure_rms_difference(corrected, short.whitened(BAND, CURVE), GPS_S + 5.5) < 0.2
    else:
        with pytest.raises(InputError, match="times as loud as the curve wrong"):
            short.whitened(BAND, curve)


@pytest.mark.parametrize("factor", [0.3, 3])
def test_gross_curve_error_is_detected_in_shortest_file(factor):
    strain = crop_strain(draw_gaussian_strain(), 0.125)
    with pytest.raises(InputError, match="times as loud as the curve"):
        replace(strain, values=factor * strain.values).whitened(BAND, CURVE)


def test_estimate_requires_min_duration_and_excludes_glitch():
    with pytest.raises(InputError, match="H1 has 4 s of usable strain, too little"):
        draw_gaussian_strain(duration_s=4).estimate_curve()
    curve = fill_span(draw_gaussian_strain(), 20, 20.001, 1e-18).estimate_curve()
    band_hz = np.arange(30.0, 2000)
    assert curve.at(band_hz) / CURVE.at(band_hz) == pytest.approx(1, abs=0.3)
    assert np.mean(curve.at(band_hz) / CURVE.at(band_hz)) == pytest.approx(1, abs=0.01)


@given(st.floats(0.2, 3.8))
def test_segment_interpolation_matches_fourier_series(time_s):
    whitened = draw_gaussian_strain(duration_s=4).whitened(BAND, CURVE)
    # GPS times are rounded to 0.24 µs, which the reference has to share.
    shift_s = (GPS_S + time_s) - GPS_S + OFFSETS_MS[0] / 1000
    phase_shifts = np.exp(2j * np.pi * np.fft.rfftfreq(4 * 4096, 1 / 4096) * shift_s)
    exact = np.fft.irfft(np.fft.rfft(whitened.values) * phase_shifts)[: len(OFFSETS_MS)]
    np.testing.assert_allclose(
        whitened.extract_segments([GPS_S + time_s], OFFSETS_MS)[0], exact, atol=2e-3
    )


def test_covers_is_true_only_for_usable_data():
    whitened = fill_span(draw_gaussian_strain(duration_s=4), 1, 1.5, np.nan).whitened(BAND, CURVE)
    times_s = GPS_S + np.array([-5, 0.1, 0.5, 0.9, 1.25, 2, 3.9, 50])
    assert whitened.is_usable(times_s, 0.1, 0.1).tolist() == [0, 0, 1, 0, 0, 1, 0, 0]
    assert whitened.extract_segments(times_s, OFFSETS_MS).any(axis=1).tolist() == [
        0,
        1,
        1,
        1,
        0,
        1,
        1,
        0,
    ]
