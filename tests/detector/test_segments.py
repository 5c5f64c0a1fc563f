import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError
from scipy.integrate import trapezoid

from ccsn_eos_kedro.detector.curves import NoiseCurve, design_curve
from ccsn_eos_kedro.detector.segments import RATE_HZ, Band, Segment

SEGMENT = Segment((-2, 6), 20, (20, 2000))
FLAT = NoiseCurve("flat", np.array([1.0, 5000.0]), np.array([1e-23, 1e-23]))


def compute_pulse(time_ms):
    return 1e-21 * np.exp(-((time_ms / 2) ** 2)) * np.cos(2 * np.pi * 0.8 * time_ms)


@pytest.mark.parametrize("name", ["A+", "ET", "CE"])
def test_norm_equals_snr_integral(name):
    curve, time_ms = design_curve(name), np.arange(-200, 201) / 10
    frequency_hz = np.linspace(20, 2000, 50_000)
    spectrum = (
        1e-21 * np.sqrt(np.pi) * 0.002 / 2 * np.exp(-((np.pi * 0.002 * (frequency_hz - 800)) ** 2))
    )
    expected = np.sqrt(4 * trapezoid((spectrum / curve.at(frequency_hz)) ** 2, frequency_hz))
    [whitened] = SEGMENT.whiten(time_ms, compute_pulse(time_ms), curve)
    assert np.linalg.norm(whitened) == pytest.approx(expected, rel=1e-3)


@given(rate_khz=st.floats(4.1, 40), offset_ms=st.floats(0, 1), delay_ms=st.floats(-10, 10))
def test_flat_curve_only_scales_signal_at_any_rate_and_delay(rate_khz, offset_ms, delay_ms):
    time_ms = np.arange(-20, 20, 1 / rate_khz) + offset_ms
    whitened = SEGMENT.whiten(time_ms, compute_pulse(time_ms), FLAT)[0][None, : SEGMENT.size]
    expected = compute_pulse(SEGMENT.time_ms - delay_ms) / (1e-23 * np.sqrt(RATE_HZ / 2))
    np.testing.assert_allclose(
        SEGMENT.apply_delay(whitened, np.array([delay_ms]))[0], expected, atol=1e-5
    )


def test_injected_noise_is_white_in_band_and_zero_outside():
    segment = Segment((-2, 6), 0, (100, 1000))
    noise = segment.inject(np.zeros((2000, segment.size)), np.random.default_rng(0))
    power = np.mean(np.abs(np.fft.rfft(noise)) ** 2, axis=0) / segment.size
    frequency_hz = np.fft.rfftfreq(segment.size, 1 / RATE_HZ)
    np.testing.assert_allclose(power, (frequency_hz >= 100) & (frequency_hz <= 1000), atol=0.1)
    assert noise.var() == pytest.approx(segment.noise_variance, rel=0.02)


def test_arrival_times_span_jitter():
    pulses = np.tile(1e4 * np.exp(-(SEGMENT.time_ms**2)), (5000, 1))
    peaks_ms = SEGMENT.time_ms[SEGMENT.inject(pulses, np.random.default_rng(0)).argmax(axis=1)]
    np.testing.assert_allclose(np.quantile(peaks_ms, [0, 0.5, 1]), [-10, 0, 10], atol=0.5)


@pytest.mark.parametrize("band_hz", [(0, 1000), (20, 2048), (500, 600)])
def test_invalid_band_is_rejected(band_hz):
    with pytest.raises(ValidationError, match="the band must"):
        TypeAdapter(Band).validate_python(band_hz)
