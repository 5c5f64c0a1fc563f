from dataclasses import replace

import numpy as np
import pytest
from real_data import normalise_level

from ccsn_eos_kedro.detector.examples import gaussian_strains
from ccsn_eos_kedro.detector.sky import Sky
from ccsn_eos_kedro.experiments.inference.injections.emission import simulate_supernova

BAND_HZ, TIME_S = (20, 1600), np.arange(32 * 4096) / 4096


@pytest.fixture(scope="module")
def strain():
    return gaussian_strains(["H1"], 0, 32, np.random.default_rng(0))["H1"]


@pytest.mark.parametrize("ratio", [0.7, 1.2, 1.5, 3])
@pytest.mark.parametrize("duration_s", [1.5, 4])
def test_step_is_corrected_alike_on_source_and_off_source(strain, ratio, duration_s):
    is_inside = np.abs(TIME_S - 16) < duration_s / 2
    whitened = strain.whitened(BAND_HZ)
    stepped = replace(whitened, values=whitened.values * np.where(is_inside, ratio, 1))
    corrected = normalise_level(stepped)
    assert corrected.values[is_inside].std() == pytest.approx(whitened.values.std(), rel=0.07)
    [change] = corrected.level_changes
    assert change == pytest.approx((16 - duration_s / 2, 16 + duration_s / 2, ratio), abs=0.4)


def test_alert_time_does_not_change_the_correction(strain):
    gain = 1 + 0.3 * np.exp(-((TIME_S - 16) ** 2) / 2)
    on_source, off_source = (
        replace(strain, values=strain.values * gain, bounce_s=time_s, time_error_s=1).whitened(
            BAND_HZ
        )
        for time_s in (15.5, 5)
    )
    is_inside = np.abs(TIME_S - 16) < 1
    assert on_source.values[is_inside].std() == pytest.approx(
        off_source.values[is_inside].std(), rel=0.02
    )


@pytest.mark.parametrize("snr", [0, 25, 100, 1000])
def test_supernova_is_no_change_of_level(strain, snr):
    whitened = strain.whitened(BAND_HZ)
    [signal] = simulate_supernova(1).whiten([whitened], Sky.make_overhead(), 16)
    injected = replace(whitened, values=whitened.values + snr * signal / np.linalg.norm(signal))
    corrected = normalise_level(injected)
    assert not corrected.level_changes
    assert corrected.values @ signal == pytest.approx(injected.values @ signal, rel=0.02)
