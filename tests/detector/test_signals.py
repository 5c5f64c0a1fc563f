from functools import partial

import numpy as np
import pytest
from scipy.signal.windows import tukey

from ccsn_eos_kedro.detector.curves import NoiseCurve, design_curve
from ccsn_eos_kedro.detector.segments import Segment
from ccsn_eos_kedro.detector.signals import (
    sample_records,
    sample_tapered_window,
    shift_to_bounce,
    whiten_records,
    whiten_sampled,
)
from ccsn_eos_kedro.waveforms.catalogue import Record

SEGMENT = Segment((-1.6, 5.6), 0, (20, 2000))


@pytest.mark.filterwarnings("ignore")
def test_snr_and_whitening_match_bilby(small_catalogue):
    from bilby.gw.detector import get_empty_interferometer

    waveform = small_catalogue.select([3])
    records, sampler = shift_to_bounce(waveform), partial(sample_tapered_window, tukey_alpha=0.1)
    [signals] = whiten_sampled(
        sample_records(records, SEGMENT, sampler), SEGMENT, design_curve("A+")
    )

    rate_hz, time_ms = 16384, -32 + np.arange(492, 623) / 16.384
    strain = waveform.sample(time_ms)[0] * tukey(131, 0.1) / 3.0857e21
    detector = get_empty_interferometer("A1")
    detector.maximum_frequency = 2000
    detector.set_strain_data_from_zero_noise(sampling_frequency=rate_hz, duration=2)
    frequency_hz = detector.frequency_array
    spectrum = np.fft.rfft(strain, 2 * rate_hz) / rate_hz * detector.frequency_mask
    spectrum *= np.exp(-2j * np.pi * frequency_hz * (time_ms[0] - SEGMENT.time_ms[0]) / 1000)
    snr = np.sqrt(detector.optimal_snr_squared(spectrum).real)
    assert signals.snr_at_1_kpc[0] == pytest.approx(snr, rel=1e-3)

    whitened = np.fft.irfft(detector.whiten_frequency_series(spectrum)[frequency_hz <= 2048])
    expected = whitened[: SEGMENT.size] / np.linalg.norm(whitened)
    # bilby interpolates the curve's narrow lines differently, so use its values of the curve.
    bilby_curve = NoiseCurve(
        "A+", frequency_hz[20:6000], detector.amplitude_spectral_density_array[20:6000]
    )
    actual = whiten_sampled(sample_records(records, SEGMENT, sampler), SEGMENT, bilby_curve)[
        0
    ].segments[0]
    np.testing.assert_allclose(actual, expected, atol=1e-7)


def test_full_record_retains_signal_after_window():
    time_ms = np.linspace(-5, 12, 400)
    ringing = Record(time_ms, np.sin(2 * np.pi * 0.7 * time_ms))
    segment = whiten_records([ringing], SEGMENT, design_curve("A+"))[0].segments[0]
    in_record, after_record = (np.abs(SEGMENT.time_ms - centre) < 2 for centre in (9, 16))
    assert segment[in_record].std() > 20 * segment[after_record].std()
