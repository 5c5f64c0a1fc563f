from dataclasses import replace

import numpy as np
import pytest
from scipy import signal
from scipy.signal import butter, filtfilt, firwin, lfilter, resample, sosfilt, sosfiltfilt, welch
from strains import add_spectral_lines, apply_gate, crop_strain, fill_span

from ccsn_eos_kedro.detector.conditioning.filters import compute_response
from ccsn_eos_kedro.detector.curves import NoiseCurve, design_curve
from ccsn_eos_kedro.detector.examples import add_signal, draw_coloured_noise, sine_gaussian
from ccsn_eos_kedro.detector.observations import Strain
from ccsn_eos_kedro.detector.segments import Segment
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.readers.strain import read_strain
from ccsn_eos_kedro.waveforms.catalogue import Record

pytestmark = pytest.mark.slow  # GWpy takes seconds to import.

BAND = (20, 1600)
SEGMENT = Segment((-2, 6), 20, BAND)
CURVE = design_curve("A+")
BURST = sine_gaussian(500, 1.5, 0.5)
DISTANCE_KPC = 0.005


def to_gwpy(strain):
    series = pytest.importorskip("gwpy.timeseries").TimeSeries
    return series(strain.values, sample_rate=strain.rate_hz)


def make_high_pass(order, corner_hz):
    return butter(order, corner_hz, "high", fs=4096, output="sos")


FILTERS = {
    "highpass(50)": lambda strain: to_gwpy(strain).highpass(50),
    "bandpass(30, 1300)": lambda strain: to_gwpy(strain).bandpass(30, 1300),
    "lowpass(1200)": lambda strain: to_gwpy(strain).lowpass(1200),
    "data.highpass(30, filtfilt=False).notch(60)": (
        lambda strain: to_gwpy(strain).highpass(30, filtfilt=False).notch(60)
    ),
    "sosfilt(butter(4, 20, 'high', fs=4096, output='sos'), strain)": (
        lambda strain: sosfilt(make_high_pass(4, 20), strain.values)
    ),
    "signal.sosfiltfilt(signal.butter(8, 40, 'high', fs=4096, output='sos'), strain)": (
        lambda strain: sosfiltfilt(make_high_pass(8, 40), strain.values)
    ),
    "filtfilt(*butter(4, [43, 800], btype='band', fs=4096), strain)": (
        lambda strain: filtfilt(*butter(4, [43, 800], btype="band", fs=4096), strain.values)
    ),
    "lfilter(firwin(65, 1200, fs=4096), 1, strain)": (
        lambda strain: lfilter(firwin(65, 1200, fs=4096), 1, strain.values)
    ),
}


def draw_gaussian_strain():
    return Strain("H1", draw_coloured_noise(CURVE, 16, np.random.default_rng(0)), 4096, 0, 8)


def apply_filter(strain, call):
    return replace(strain, values=np.asarray(FILTERS[call](strain)))


@pytest.fixture(scope="module", params=["simulated", "real"])
def noise(request):
    if request.param == "simulated":
        return add_spectral_lines(draw_gaussian_strain())
    directory = request.getfixturevalue("shared_data") / "detectors/strain"
    return read_strain(directory / "L-L1_LOSC_4_V1-1167559920-32.hdf5", 1167559927)


def measure_distortion(noise, transform, curve=None, record=BURST, distance_kpc=DISTANCE_KPC):
    """Return a signal's residual from the curve's prediction after `transform`, over its SNR."""
    injected = add_signal(noise, record, noise.bounce_s, distance_kpc)
    whitened = [transform(data).whitened(BAND, curve) for data in (injected, noise)]
    recovered = np.subtract(
        *(data.extract_segments(noise.bounce_s, SEGMENT.time_ms)[0] for data in whitened)
    )
    strain = record.strain_cm / (distance_kpc * 3.0857e21)
    predicted = SEGMENT.whiten(record.time_ms, strain, whitened[0].curve)[0][: SEGMENT.size]
    return np.linalg.norm(recovered - predicted) / np.linalg.norm(predicted)


def apply_declared_filter(strain, call):
    """Run a call of SciPy's functions or of one GWpy method, and declare it."""
    if "strain" in call:
        values = eval(call, vars(signal) | {"strain": strain.values})
    else:
        values = eval(f"series.{call}", {"series": to_gwpy(strain)}).value
    return replace(strain, values=values, filter=call)


WIDE_FIR = "firwin(2049, [25, 1500], pass_zero=False, fs=4096)"
BUTTERWORTH = "butter(4, [30, 600], 'band', fs=4096, output='sos')"
DECLARED_CALLS = [
    f"lfilter({WIDE_FIR}, 1, strain)",
    f"filtfilt({WIDE_FIR}, 1, strain)",
    "lfilter(firwin(8192, [40, 900], pass_zero=False, fs=4096), 1, strain)",
    f"sosfilt({BUTTERWORTH}, strain)",
    f"sosfiltfilt({BUTTERWORTH}, strain)",
    "sosfilt(ellip(8, 1, 80, [40, 1000], 'band', fs=4096, output='sos'), strain)",
    "bandpass(35, 350)",
]


@pytest.mark.parametrize("call", DECLARED_CALLS)
@pytest.mark.parametrize("curve", [None, CURVE])
def test_filtered_gaussian_noise_is_white_on_source_and_off_source(call, curve):
    values = draw_coloured_noise(CURVE, 48, np.random.default_rng(1))
    strain = Strain("H1", values, 4096, 0, 24, time_error_s=4)
    whitened = apply_declared_filter(strain, call).whitened(BAND, curve)
    low_hz, high_hz = whitened.band_hz
    for start_s, end_s in [(20, 29.5), (4, 19), (31, 44)]:
        samples = whitened.values[round(4096 * start_s) : round(4096 * end_s)]
        frequency_hz, psd = welch(samples, 4096, nperseg=2048)
        power = 2048 * psd[(frequency_hz > low_hz + 6) & (frequency_hz < high_hz - 6)]
        # The tolerances are 4 standard errors of this measurement and the PSD's estimate together.
        error = 1.2 / np.sqrt((end_s - start_s) * (high_hz - low_hz))
        assert power.mean() == pytest.approx(1, abs=4 * error)
        sub_band_powers = [sub_band.mean() for sub_band in np.array_split(power, 9)]
        assert sub_band_powers == pytest.approx([1] * 9, abs=12 * error)


@pytest.mark.parametrize("call", DECLARED_CALLS)
def test_filtered_noise_matches_unfiltered_noise_wherever_it_is_usable(noise, call):
    whitened = fill_span(apply_declared_filter(noise, call), 12, 12.5, np.nan).whitened(BAND)
    expected = noise.whitened(whitened.band_hz).values[: len(whitened.values)]
    residual = ((whitened.values - expected) * whitened.usable)[: 14 * 4096].reshape(-1, 512)
    assert whitened.usable.mean() > 0.75
    assert residual.std(axis=1).max() < 0.5 * expected.std()


@pytest.mark.parametrize("call", DECLARED_CALLS[3:5])
def test_band_passed_bounce_matches_curve_prediction(noise, small_catalogue, call):
    time_ms = np.arange(-20, 30, 0.05)
    taper = np.exp(-((time_ms / 12) ** 4))
    for record in small_catalogue.records[::25]:
        bounce = Record(time_ms, record.at(time_ms) * taper)
        distortion = measure_distortion(
            noise, lambda strain: apply_declared_filter(strain, call), None, bounce, 1
        )
        assert distortion < 0.01


@pytest.mark.parametrize(
    "call", ["bandpass(35, 350)", "lowpass(260)", "bandpass(300, 500)", "highpass(900)"]
)
def test_narrow_passband_has_only_true_gates(noise, call):
    def find_gate_offsets_s(strain):
        vetoes = apply_declared_filter(strain, call).whitened(BAND).vetoes
        return [
            np.subtract(veto[:2], noise.start_s) for veto in vetoes if "ringing" not in veto.cause
        ]

    assert find_gate_offsets_s(noise) == []
    [(start_s, end_s)] = find_gate_offsets_s(apply_gate(noise, 12, 0.25, 0.25))
    assert 10.5 < start_s < 11.6
    assert 12.4 < end_s < 13.5


@pytest.mark.parametrize(
    ("call", "function_name", "arguments"),
    [
        ("highpass(strain, 15)", "HighPass", (15, 0.9, 8)),
        ("pycbc.filter.highpass(strain, 30, filter_order=5)", "HighPass", (30, 0.9, 5)),
        ("lowpass(strain, frequency=1000, attenuation=0.5)", "LowPass", (1000, 0.5, 8)),
    ],
)
def test_pycbc_butterworth_response_matches_lal(call, function_name, arguments):
    lal = pytest.importorskip("lal")
    series = lal.CreateREAL8TimeSeries("", 0, 0, 1 / 4096, lal.DimensionlessUnit, 16 * 4096)
    series.data.data = signal.unit_impulse(16 * 4096, "mid")
    getattr(lal, f"{function_name}REAL8TimeSeries")(series, *arguments)
    expected = np.fft.rfft(np.fft.ifftshift(series.data.data))
    np.testing.assert_allclose(compute_response(call, 4096).gain, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "gains"),
    [
        ("strain.highpass_fir(40, 512)", {10: 0, 40: 0.5, 200: 1}),
        ("lowpass_fir(highpass(strain, 15), 900, 64)", {5: 0, 200: 1, 900: 0.5, 1200: 0}),
        ("highpass_fir(40, 512).notch_fir(100, 140, 1024)", {10: 0, 70: 1, 120: 0, 200: 1}),
    ],
)
def test_pycbc_fir_response_has_zero_phase(call, gains):
    frequency_hz, gain, delay_samples, _ = compute_response(call, 4096)
    assert delay_samples == 0
    assert np.interp(list(gains), frequency_hz, gain) == pytest.approx([*gains.values()], abs=0.01)


def test_pycbc_high_pass_gives_the_unfiltered_strain(noise):
    lal = pytest.importorskip("lal")
    series = to_gwpy(noise).to_lal()
    lal.HighPassREAL8TimeSeries(series, 15, 0.9, 8)
    filtered = replace(noise, values=series.data.data, filter="highpass(strain, 15)")
    actual, expected = filtered.whitened(BAND), noise.whitened(BAND)
    assert actual.band_hz == BAND
    assert np.std((actual.values - expected.values)[actual.usable]) < 0.03


@pytest.mark.parametrize("call", FILTERS)
def test_declared_filter_is_inverted(noise, call):
    assert (
        measure_distortion(noise, lambda strain: replace(apply_filter(strain, call), filter=call))
        < 0.01
    )
    assert (
        measure_distortion(noise, lambda strain: replace(apply_filter(strain, call), filter="none"))
        > 0.03
    )


@pytest.mark.parametrize("call", FILTERS)
@pytest.mark.parametrize("use_named_curve", [False, True])
def test_undeclared_filter_is_rejected_with_example_declaration(noise, call, use_named_curve):
    with pytest.raises(InputError, match=r'seems to be filtered.*filter: "bandpass\(30, 1300\)"'):
        apply_filter(noise, call).whitened(
            BAND, noise.estimate_curve() if use_named_curve else None
        )


@pytest.mark.parametrize("call", ["highpass(50)", "bandpass(30, 1300)"])
def test_zero_phase_filter_is_inverted_with_unfiltered_curve(noise, call):
    def transform(strain):
        return replace(apply_filter(strain, call), filter="zero-phase")

    # The residual is the scatter of two noise estimates, at a resolution of 20 Hz.
    assert measure_distortion(noise, transform, noise.estimate_curve()) < 0.04
    with pytest.raises(InputError, match="name the noise_curve"):
        transform(noise).whitened(BAND)


def test_filter_is_detected_when_all_data_are_on_source():
    strain = replace(crop_strain(draw_gaussian_strain(), 5), time_error_s=5)
    assert strain.whitened(BAND, CURVE).curve.name == "A+"
    with pytest.raises(InputError, match="seems to be filtered"):
        apply_filter(strain, "highpass(50)").whitened(BAND, CURVE)


def test_undeclared_filter_is_rejected_in_short_file():
    strain = crop_strain(apply_filter(draw_gaussian_strain(), "highpass(50)"), 1)
    with pytest.raises(InputError, match="filter: "):
        strain.whitened(BAND, CURVE)
    whitened = replace(strain, filter="highpass(50)").whitened(BAND, CURVE)
    assert (whitened.curve.name, round(whitened.band_hz[0], -1)) == ("A+", 50)


def test_filter_is_detected_with_curve_from_filtered_data(noise):
    strain = apply_filter(noise, "highpass(50)")
    frequency_hz, psd = welch(strain.values, 4096, nperseg=8192, average="median")
    for data in (strain, crop_strain(strain, 1)):
        with pytest.raises(InputError, match="filter: "):
            data.whitened(BAND, NoiseCurve("own", frequency_hz, np.sqrt(psd)))


def test_partially_declared_filter_is_rejected(noise):
    with pytest.raises(InputError, match=r"beyond highpass\(30\).*falls at 13"):
        replace(apply_filter(noise, "bandpass(30, 1300)"), filter="highpass(30)").whitened(BAND)


def test_high_pass_below_band_is_detected_in_every_ligo_file(shared_data):
    paths = sorted(shared_data.glob("detectors/*/[HL]*.hdf5"))
    assert len(paths) == 14
    for strain in map(read_strain, paths):
        strain = crop_strain(replace(strain, bounce_s=strain.start_s + 6), 6)
        with pytest.raises(InputError, match="seems to be filtered"):
            replace(strain, values=to_gwpy(strain).highpass(15).value).whitened(BAND)


def test_low_pass_above_band_is_rejected_and_resampling_is_accepted(shared_data):
    path = shared_data / "detectors/strain/H-H1_GWOSC_16KHZ_R1-1186741846-32.hdf5"
    strain = read_strain(path)
    with pytest.raises(InputError, match="falls at 3"):
        replace(strain, values=to_gwpy(strain).lowpass(3000).value).whitened(BAND)
    for values in (to_gwpy(strain).resample(4096).value, resample(strain.values, 32 * 4096)):
        assert replace(strain, values=values, rate_hz=4096).whitened(BAND).band_hz == BAND


@pytest.mark.parametrize("curve", [None, CURVE])
@pytest.mark.parametrize("scale", [1, 1e-22])
def test_whitened_input_is_rejected(noise, curve, scale):
    with pytest.raises(InputError, match="whitened"):
        replace(noise, values=scale * to_gwpy(noise).whiten(4, 2).value).whitened(BAND, curve)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("high-pass at 50 Hz", "invalid syntax"),
        ("open('file')", "open is none of highpass"),
        ("highpass(corner)", "write corner as a number"),
        ("butter(4, 0.1)", "does not return filtered strain"),
        ("highpass(5000)", "cannot be run"),
        ("notch(60, type='fir')", "filter=.*notch.* cannot be run"),
        ("highpass(strain, 5000)", "expected 0 < frequency < 2048"),
        ("highpass(strain, 15, 0)", "cannot be run"),
        ("lfilter(firwin(40001, 0.5), 1, strain)", "delay exceeds 4 s"),
        ("bandpass(30, 100)", "gain ≥ 0.25 only in .* upper edge ≥ 256 Hz"),
    ],
)
def test_invalid_declaration_error_states_cause(call, message):
    with pytest.raises(InputError, match=message):
        replace(draw_gaussian_strain(), filter=call).whitened(BAND)
