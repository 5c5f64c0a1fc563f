import numpy as np
import pytest
from pydantic import ValidationError
from scipy.integrate import simpson

from ccsn_eos_kedro.gravity.polytrope import Polytrope, solve_polytrope

G_CGS, MSUN_G = 6.6743e-8, 1.98841e33


def solve_profile_in_cgs(index):
    profile = solve_polytrope(Polytrope(mass_msun=1.4, radius_km=30, index=index))
    radius_km, *other_columns = profile.to_numpy().T
    return 1e5 * radius_km, *other_columns


def test_index_one_matches_closed_form():
    r, density, pressure, _ = solve_profile_in_cgs(1)
    central = np.pi * 1.4 * MSUN_G / (4 * r[-1] ** 3)
    np.testing.assert_allclose(density / central, np.sinc(r / r[-1]), atol=1e-5)
    np.testing.assert_allclose(pressure, 2 * G_CGS * r[-1] ** 2 / np.pi * density**2, rtol=1e-6)


@pytest.mark.parametrize("index", [0, 0.5, 1.5, 3, 4])
def test_profile_satisfies_mass_and_virial_theorem(index):
    r, density, pressure, energy = solve_profile_in_cgs(index)
    shell, mass = 4 * np.pi * r**2, 1.4 * MSUN_G
    binding = 3 / (5 - index) * G_CGS * mass**2 / r[-1]
    assert simpson(shell * density, r) == pytest.approx(mass, rel=1e-4)
    assert 3 * simpson(shell * pressure, r) == pytest.approx(binding, rel=1e-4)
    np.testing.assert_allclose(energy * density, index * pressure)


@pytest.mark.parametrize("overrides", [{"mass_msun": 0}, {"radius_km": -1}, {"index": 5}])
def test_invalid_parameters_are_rejected(overrides):
    with pytest.raises(ValidationError, match=next(iter(overrides))):
        Polytrope(**{"mass_msun": 1.4, "radius_km": 30, "index": 1} | overrides)
