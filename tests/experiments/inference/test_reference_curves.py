from dataclasses import replace

import numpy as np
import pytest

from ccsn_eos_kedro.detector.curves import DESIGN_FILES, design_curve
from ccsn_eos_kedro.detector.network import Network
from ccsn_eos_kedro.experiments.inference.reference_curves import select_reference_curve
from ccsn_eos_kedro.readers.strain import read_strain

BAND_HZ = (20, 1600)


def test_selection_ignores_the_level_and_the_scatter_of_an_estimate():
    curve = design_curve("A+")
    factors = 3 * np.random.default_rng(0).lognormal(0, 0.1, len(curve.asd))
    reference = select_reference_curve(curve, BAND_HZ)
    noisy_reference = select_reference_curve(replace(curve, asd=factors * curve.asd), BAND_HZ)
    assert noisy_reference.name == reference.name
    np.testing.assert_array_equal(noisy_reference.asd, reference.asd)
    assert select_reference_curve(design_curve("KAGRA"), BAND_HZ).name != reference.name


def test_reference_has_no_data_beyond_a_low_pass():
    curve = design_curve("A+")
    filtered = replace(curve, asd=np.where(curve.frequency_hz < 594, curve.asd, np.inf))
    band_hz = select_reference_curve(filtered, BAND_HZ).find_band(BAND_HZ)
    assert band_hz == pytest.approx((20, 600), abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in DESIGN_FILES if name != "Virgo"])
def test_design_curve_needs_no_fit_of_its_own(exact_clock_identifier, name):
    fit = exact_clock_identifier.refit(Network.from_curve(design_curve(name)))
    assert fit.curve.name.startswith("a smooth curve")


@pytest.mark.slow
def test_real_noise_needs_no_fit_of_its_own(exact_clock_identifier, shared_data):
    files = sorted(shared_data.glob("detectors/strain/[HL]-*.hdf5"))
    networks = [Network.from_curve(read_strain(file).estimate_curve()) for file in files]
    names = [exact_clock_identifier.refit(network).curve.name for network in networks]
    assert all(name.startswith("a smooth curve") for name in names)
    assert len(set(names)) <= len(files) / 2


@pytest.mark.slow
def test_curve_unlike_the_family_gets_its_own_fit(exact_clock_identifier):
    curve = design_curve("A+")
    has_bump = (curve.frequency_hz > 400) & (curve.frequency_hz < 700)
    bumpy = replace(curve, asd=np.where(has_bump, 10, 1) * curve.asd)
    assert exact_clock_identifier.refit(Network.from_curve(bumpy)).curve is bumpy
