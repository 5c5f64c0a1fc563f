import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, firwin, oaconvolve, resample, sosfilt, welch
from strains import fill_span, get_elapsed_s

from ccsn_eos_kedro.detector.conditioning import chunks
from ccsn_eos_kedro.detector.conditioning.data_quality import GAP, VetoSegment
from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.examples import draw_coloured_noise
from ccsn_eos_kedro.detector.observations import Strain

BAND = (20, 1600)
CURVE = design_curve("A+")
GPS_S = 1.3e9


@pytest.fixture
def noise(monkeypatch):
    """Five chunks of noise, shortened to 40 s each, with the bounce in the second."""
    monkeypatch.setattr(chunks, "CHUNK_S", 40)
    values = draw_coloured_noise(CURVE, 200, np.random.default_rng(0))
    return Strain("H1", values, 4096, GPS_S, GPS_S + 60)


@given(st.integers(1, 5000), st.floats(0, 1))
def test_chunks_tile_the_strain_and_the_reference_surrounds_the_bounce(duration_s, fraction):
    strain = Strain("H1", np.arange(4.0 * duration_s), 4, 0, fraction * duration_s)
    reference, *others = chunks.split_into_chunks(strain)
    assert reference.start_s + 127 < strain.bounce_s < reference.end_s - 127
    contributed = []
    for view, start_s, end_s in sorted([reference, *others], key=lambda chunk: chunk.start_s):
        assert len(view.values) <= 4 * 532
        times_s = view.start_s + get_elapsed_s(view)
        np.testing.assert_array_equal(view.values, 4 * times_s)
        contributed += view.values[(start_s <= times_s) & (times_s < end_s)].tolist()
    np.testing.assert_array_equal(contributed, strain.values)


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["unfiltered", "16 kHz", "causal FIR"])
def test_chunk_boundaries_leave_no_trace(noise, monkeypatch, variant):
    strain = noise
    if variant == "16 kHz":
        strain = replace(noise, values=resample(noise.values, 200 * 16384), rate_hz=16384)
    elif variant == "causal FIR":
        values = oaconvolve(noise.values, firwin(8193, 1800, fs=4096))[: len(noise.values)]
        call = "lfilter(firwin(8193, 1800, fs=4096), 1, strain)"
        strain = replace(noise, values=values, filter=call)
    whitened = strain.whitened(BAND, CURVE)
    monkeypatch.setattr(chunks, "CHUNK_S", 1000)
    expected = noise.whitened(BAND, CURVE)
    interior = slice(2 * 4096, 198 * 4096)
    assert (whitened.start_s, whitened.band_hz) == (GPS_S, BAND)
    assert whitened.usable[interior].all()
    assert all(veto.end_s < GPS_S + 2 for veto in whitened.vetoes)
    residual = (whitened.values[interior] - expected.values[interior]).reshape(-1, 256)
    assert residual.std(axis=1).max() < 0.05


@pytest.mark.slow
def test_distant_noise_has_its_own_psd_and_curve_is_that_of_the_bounce(noise):
    excess = draw_coloured_noise(CURVE, 200, np.random.default_rng(1))
    excess = sosfilt(butter(8, [200, 400], "band", fs=4096, output="sos"), excess)
    strain = replace(noise, values=noise.values + 3 * excess * (get_elapsed_s(noise) > 110))
    whitened = strain.whitened(BAND)
    for start_s in (40, 130, 165):
        psd = welch(whitened.values[4096 * start_s :][: 4096 * 30], 4096, nperseg=128)[1]
        assert 2048 * psd[2:48] == pytest.approx(1, abs=0.12)
    frequency_hz = np.arange(220.0, 380)
    for curve in (whitened.curve, strain.estimate_curve()):
        assert np.mean(curve.at(frequency_hz) / CURVE.at(frequency_hz)) == pytest.approx(
            1, abs=0.03
        )


@pytest.mark.slow
@pytest.mark.parametrize("bounce_s", [GPS_S + 60, None])
def test_distant_gaps_and_flags_are_vetoed_once(noise, bounce_s):
    flag = VetoSegment(GPS_S + 78, GPS_S + 83, "a flag")
    strain = replace(fill_span(noise, 105, 196, np.nan), flags=(flag,), bounce_s=bounce_s)
    whitened = strain.whitened(BAND)
    assert [veto for veto in whitened.vetoes if veto.cause == flag.cause] == [flag]
    assert [veto.start_s for veto in whitened.vetoes if veto.cause == GAP] == [GPS_S + 105]
    times_s = GPS_S + np.array([1, 77, 80, 84, 104, 106, 140, 195])
    assert whitened.is_usable(times_s, 0.1, 0.1).tolist() == [1, 1, 0, 1, 1, 0, 0, 0]
    assert not whitened.values[~whitened.usable].any()
    [note] = whitened.notes
    assert note.startswith("H1: 100 s is not used")


@pytest.mark.slow
def test_memory_grows_only_by_the_whitened_samples(noise):
    def measure_peak_bytes(repeat_count):
        strain = replace(noise, values=np.tile(noise.values, repeat_count))
        tracemalloc.start()
        try:
            strain.whitened(BAND)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak_bytes(3) - measure_peak_bytes(1) < 1.5 * 2 * noise.values.nbytes
