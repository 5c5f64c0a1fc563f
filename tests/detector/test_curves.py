import numpy as np
import pytest

from ccsn_eos_kedro.detector import curves
from ccsn_eos_kedro.detector.curves import NoiseCurve, design_curve, find_curve
from ccsn_eos_kedro.errors import InputError

POWER_LAW = NoiseCurve("mine", np.array([10.0, 1000.0]), np.array([1e-20, 1e-24]))


def test_power_law_is_interpolated_exactly():
    np.testing.assert_allclose(POWER_LAW.at(np.array([100.0])), 1e-22)


def test_frequency_outside_curve_is_rejected():
    with pytest.raises(InputError, match="mine covers 10 to 1000 Hz"):
        POWER_LAW.at(np.array([20.0, 2000.0]))


@pytest.mark.parametrize("name", curves.DESIGN_FILES)
def test_design_curves_are_asds_covering_the_band(name):
    assert 1e-25 < design_curve(name).at(np.arange(20.0, 2001)).min() < 1e-23


def test_user_curve_overrides_design_curve():
    assert find_curve("A+", {"A+": POWER_LAW}) is POWER_LAW
    assert find_curve("ET", {"A+": POWER_LAW}).name == "ET"


def test_unknown_curve_error_lists_choices():
    with pytest.raises(InputError, match=r"no noise curve 'LISA'.*mine, A\+"):
        find_curve("LISA", {"mine": POWER_LAW})
    with pytest.raises(InputError, match="not a design curve"):
        design_curve("LISA")


def test_design_curve_without_bilby_names_install_command(monkeypatch):
    monkeypatch.setattr(curves, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install bilby"):
        design_curve("A+")
