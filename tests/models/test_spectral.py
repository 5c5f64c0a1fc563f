import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, freqs
from sklearn.utils.estimator_checks import check_estimator

from ccsn_eos_kedro.detector.curves import NoiseCurve, design_curve
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.models.spectral import BandPass, FourierAmplitudes, Whiten

RATES_KHZ = [2, 4.096, 10, 20]
LINEAR_CURVE = NoiseCurve("slope", np.array([10.0, 1e4]), np.array([1e-24, 1e-21]))


def measure_gain(transformer, frequency_hz):
    """Return the gain for a long windowed tone, and assert that its phase is unchanged."""
    time_ms = np.arange(round(400 * transformer.rate_khz)) / transformer.rate_khz - 200
    tone = np.exp(-((time_ms / 50) ** 2)) * np.cos(2 * np.pi * frequency_hz * time_ms / 1000 + 1)
    output = transformer.fit_transform([tone])[0]
    factor = output @ tone / (tone @ tone)
    assert np.abs(output - factor * tone).max() < 0.05
    return factor


@pytest.mark.parametrize(
    "transformer",
    [FourierAmplitudes(rate_khz=10), BandPass((100, 900), rate_khz=10), Whiten("A+", rate_khz=10)],
    ids=repr,
)
def test_transformers_pass_scikit_learn_estimator_checks(transformer):
    check_estimator(transformer, on_skip=None)


@given(rate_khz=st.sampled_from(RATES_KHZ), frequency_hz=st.floats(100, 900))
def test_band_pass_matches_scipy_butterworth_at_every_rate(rate_khz, frequency_hz):
    filters = butter(3, 250, "high", analog=True), butter(3, 1500, "low", analog=True)
    expected = np.prod(
        [abs(freqs(*coefficients, [frequency_hz])[1]) ** 2 for coefficients in filters]
    )
    actual = measure_gain(BandPass((250, 1500), 3, rate_khz), frequency_hz)
    assert actual == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("rate_khz", RATES_KHZ)
def test_whitening_divides_by_the_curve_inside_the_band(rate_khz):
    whiten = Whiten(LINEAR_CURVE, (50, 700), rate_khz)
    actual = [measure_gain(whiten, frequency_hz) for frequency_hz in (100, 400, 900)]
    np.testing.assert_allclose(actual, [0.1, 0.025, 0], atol=3e-4)
    curve = design_curve("ET")
    expected = curve.asd.min() / np.interp(800, curve.frequency_hz, curve.asd)
    assert measure_gain(Whiten("ET", rate_khz=rate_khz), 800) == pytest.approx(expected, rel=0.02)


def test_whiten_from_file_uses_its_asd(tmp_path):
    frequency_hz = np.geomspace(10, 1e4, 50)
    np.savetxt(tmp_path / "asd.txt", np.c_[frequency_hz, 1e-25 * frequency_hz])
    whiten = Whiten.from_file(tmp_path / "asd.txt").set_params(rate_khz=10)
    assert measure_gain(whiten, 400) == pytest.approx(0.025, rel=0.01)


@pytest.mark.parametrize("rate_khz", [5, 10, 20])
def test_amplitudes_are_the_fourier_transform_at_every_rate(rate_khz):
    pulse = np.exp(-(((np.arange(8 * rate_khz) / rate_khz - 3) / 0.5) ** 2))
    actual = FourierAmplitudes((250, 1000), rate_khz).fit_transform([pulse])[0]
    frequency_khz = np.arange(2, 9) / 8
    expected = 0.5 * np.sqrt(np.pi) * np.exp(-((np.pi * 0.5 * frequency_khz) ** 2))
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


@given(
    rate_khz=st.sampled_from(RATES_KHZ),
    output_length=st.integers(1, 30),
    extra_length=st.integers(0, 9),
)
def test_min_input_length_gives_enough_amplitudes(rate_khz, output_length, extra_length):
    fourier = FourierAmplitudes((130, 1700), rate_khz)
    rows = np.ones((1, fourier.get_min_input_length(output_length) + extra_length))
    assert fourier.fit_transform(rows).shape[1] >= output_length


def test_filter_convolution_is_not_circular():
    output = BandPass((0, 2000), rate_khz=10).fit_transform(np.eye(81)[-1:])[0]
    assert abs(output[:20]).max() < 1e-4 * output[-1]


@pytest.mark.parametrize(
    ("transformer", "message"),
    [
        (BandPass((100, 900)), "needs rate_khz"),
        (BandPass((900, 100), rate_khz=10), r"must be \[low, high\]"),
        (BandPass((600, 900), rate_khz=1), "above the 500 Hz"),
        (FourierAmplitudes((10, 20), 10), "no frequency from 10 to 20"),
        (Whiten(LINEAR_CURVE, (1, 5), 10), "covers none"),
        (Whiten("LIGO", rate_khz=10), "LIGO"),
    ],
)
def test_invalid_parameters_raise_input_error(transformer, message):
    with pytest.raises(InputError, match=message):
        transformer.fit(np.ones((1, 81)))
