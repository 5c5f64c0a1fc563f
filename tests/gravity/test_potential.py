import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.gravity.polytrope import Polytrope, solve_polytrope
from ccsn_eos_kedro.gravity.potential import compute_effective_potential

G, C, MSUN_G, MSUN_KM = 6.6743e-8, 2.99792458e10, 1.98841e33, 1.476625


def make_profile(mass_msun=1.4, radius_km=30, index=1):
    return solve_polytrope(Polytrope(mass_msun=mass_msun, radius_km=radius_km, index=index))


def test_newtonian_potential_matches_closed_form():
    result = compute_effective_potential(make_profile())
    expected = -1.4 * MSUN_KM / 30 * (1 + np.sinc(result["radius_km"] / 30))
    np.testing.assert_allclose(result["newtonian_potential_c2"], expected, rtol=1e-5)


def test_relativistic_correction_vanishes_with_compactness():
    results = [compute_effective_potential(make_profile(mass)) for mass in (1e-3, 1e-4)]
    excess = [
        (result["effective_potential_c2"] / result["newtonian_potential_c2"] - 1)[0]
        for result in results
    ]
    assert 0 < excess[1] < 1e-4
    assert excess[0] / excess[1] == pytest.approx(10, rel=0.01)


def make_infalling_star(r_cm):
    fraction = r_cm / 2e6
    density = 4e14 * np.exp(-4 * fraction**2)
    return {
        "density_g_cm3": density,
        "pressure_dyn_cm2": 4e19 * density * (1 - fraction**2),
        "internal_energy_erg_g": 5e19 * (1 - fraction),
        "radial_velocity_km_s": -6e4 * fraction,
        "neutrino_pressure_dyn_cm2": 3e18 * density,
        "neutrino_energy_erg_cm3": 9e18 * density,
        "neutrino_flux_erg_cm2_s": 2e29 * density * fraction,
    }


@pytest.mark.parametrize("first_km", [0, 0.2])
def test_every_term_matches_ode_solution_in_cgs(first_km):
    def compute_derivatives(r, state):
        mass, inside = state[0], r <= 2e6
        rho, p, eps, v_km_s, p_nu, e_nu, f_nu = (
            make_infalling_star(r).values() if inside else [0] * 7
        )
        v = 1e5 * v_km_s
        gamma = np.sqrt(1 + (v**2 - 2 * G * mass / r) / C**2)
        density = rho + (rho * eps + e_nu) / C**2 + v * f_nu / gamma / C**4
        enthalpy = 1 + (eps + p / rho) / C**2 if inside else 1
        acceleration = G * (mass + 4 * np.pi * r**3 * (p + p_nu) / C**2) / r**2
        return 4 * np.pi * r**2 * density * gamma, acceleration * enthalpy / gamma**2 / C**2

    radius_km = np.linspace(first_km, 20, 2001)
    r_cm = np.maximum(1e5 * radius_km, 1)
    tolerances = {"rtol": 1e-10, "atol": [1e15, 1e-13]}
    mass, phi = solve_ivp(compute_derivatives, (1, 2e6), (0, 0), t_eval=r_cm, **tolerances).y
    phi_at_infinity = solve_ivp(
        compute_derivatives, (2e6 + 1e-3, 1e15), (mass[-1], phi[-1]), **tolerances
    ).y[1, -1]

    result = compute_effective_potential(
        pd.DataFrame({"radius_km": radius_km, **make_infalling_star(r_cm)})
    )
    np.testing.assert_allclose(result["effective_mass_msun"], mass / MSUN_G, atol=1e-5)
    np.testing.assert_allclose(result["effective_potential_c2"], phi - phi_at_infinity, rtol=1e-5)
    np.testing.assert_allclose(result["lapse"], np.exp(phi - phi_at_infinity), rtol=1e-5)


@given(st.floats(0.3, 1.6), st.floats(20, 80), st.floats(0, 2))
def test_cold_matter_has_less_than_rest_mass_and_increasing_lapse(mass, radius, index):
    result = compute_effective_potential(make_profile(mass, radius, index).iloc[:, :3])
    assert result["rest_mass_msun"].iloc[-1] == pytest.approx(mass, rel=2e-3)  # Half a shell.
    assert result["effective_mass_msun"].iloc[-1] < result["rest_mass_msun"].iloc[-1]
    assert (np.diff([0, *result["lapse"], 1]) > 0).all()


def test_result_is_invariant_to_vacuum_rows_and_column_order():
    star = make_profile()
    vacuum = pd.DataFrame({"radius_km": np.linspace(30.1, 90, 600)})
    padded = pd.concat([star, vacuum]).fillna(0).iloc[:, ::-1]
    expected = compute_effective_potential(star)
    pd.testing.assert_frame_equal(
        compute_effective_potential(padded)[: len(star)], expected, rtol=1e-5
    )


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (
            lambda profile: profile.drop(columns="density_g_cm3"),
            "It needs radius_km, density_g_cm3",
        ),
        (lambda profile: profile.assign(velocity=0), "velocity. It needs .* may add only"),
        (lambda profile: profile[:1], "at least two rows"),
        (
            lambda profile: profile.assign(pressure_dyn_cm2="high"),
            r"row 1 .* \(high\) is not a finite number",
        ),
        (
            lambda profile: profile.mask(profile == 30),
            r"row 1001 .* radius_km \(nan\) is not a finite number",
        ),
        (lambda profile: profile.assign(density_g_cm3=-1), r"density_g_cm3 \(-1\) is negative"),
        (lambda profile: profile[::-1], "row 2 .* not above the radius before it"),
        (lambda profile: profile.assign(radial_velocity_km_s=-1e9), "speed of light"),
        (lambda profile: profile.assign(internal_energy_erg_g=-1e21), "cancels the rest mass"),
        (
            lambda profile: profile.assign(radius_km=1e5 * profile["radius_km"]),
            "2m/r reaches 1 .* radii are in km",
        ),
        (lambda profile: make_profile(radius_km=4), "2m/r reaches 1"),
    ],
)
def test_invalid_profiles_are_rejected(corrupt, message):
    with pytest.raises(InputError, match=message):
        compute_effective_potential(corrupt(make_profile()))
