"""The case A effective potential: equations 5-8 of Abylkairov et al. 2024."""

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.gravity import units

#: A profile's columns, and the factor that converts each to G = c = 1.
REQUIRED_COLUMNS = {
    "radius_km": 1,
    "density_g_cm3": units.G_CM3,
    "pressure_dyn_cm2": units.DYN_CM2,
}
OPTIONAL_COLUMNS = {
    "internal_energy_erg_g": units.ERG_G,
    "radial_velocity_km_s": units.KM_S,
    "neutrino_pressure_dyn_cm2": units.DYN_CM2,
    "neutrino_energy_erg_cm3": units.ERG_CM3,
    "neutrino_flux_erg_cm2_s": units.ERG_CM2_S,
}
_COLUMNS = REQUIRED_COLUMNS | OPTIONAL_COLUMNS
_SIGNED_COLUMNS = ("internal_energy_erg_g", "radial_velocity_km_s", "neutrino_flux_erg_cm2_s")
_MAX_ITERATIONS = 200


def compute_effective_potential(profile: pd.DataFrame) -> pd.DataFrame:
    """Return the Newtonian and the effective potential of a spherical star.

    For a spherical star, equation 5 reduces to the TOV potential. Case A is not the TOV solution:
    the factor Γ in equation 8 lowers the mass.

    Parameters
    ----------
    profile
        The `REQUIRED_COLUMNS`, and any of the `OPTIONAL_COLUMNS`, which are otherwise zero, at
        increasing radii. The star is uniform inside the first radius and ends at the last.

    Returns
    -------
    pandas.DataFrame
        At each ``radius_km``: ``newtonian_potential_c2`` and ``effective_potential_c2`` in units
        of c², ``lapse`` = exp(Φ), and the enclosed ``rest_mass_msun`` and ``effective_mass_msun``.
    """
    r, rho, pressure, epsilon, velocity, nu_pressure, nu_energy, nu_flux = (
        _convert_to_geometric_units(profile)
    )
    energy = rho * (1 + epsilon) + nu_energy
    rest_mass = _integrate_volume(r, rho)
    _check_compactness(r, _integrate_volume(r, energy))
    mass, gamma_squared = _solve_case_a_mass(r, energy, velocity, nu_flux)
    enthalpy = 1 + epsilon + _divide_or_zero(pressure, rho)
    source = mass + 4 * np.pi * r**3 * (pressure + nu_pressure)

    newtonian = -rest_mass[-1] / r[-1] - _integrate_outward(r, _divide_or_zero(rest_mass, r**2))
    # Equation 6. Its part in the vacuum outside has a closed form.
    exterior = np.log1p(-2 * mass[-1] / r[-1]) / 2
    effective = exterior - _integrate_outward(
        r, _divide_or_zero(source, r**2) * enthalpy / gamma_squared
    )
    return pd.DataFrame(
        {
            "radius_km": r,
            "newtonian_potential_c2": newtonian,
            "effective_potential_c2": effective,
            "lapse": np.exp(effective),
            "rest_mass_msun": rest_mass / units.MSUN,
            "effective_mass_msun": mass / units.MSUN,
        }
    )


def _solve_case_a_mass(
    r: np.ndarray, energy: np.ndarray, velocity: np.ndarray, nu_flux: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Iterate equations 7 and 8, and return the mass and Γ²."""
    mass = np.zeros_like(r)
    for _ in range(_MAX_ITERATIONS):
        gamma_squared = 1 + velocity**2 - _divide_or_zero(2 * mass, r)
        previous, mass = (
            mass,
            _integrate_volume(r, energy * np.sqrt(gamma_squared) + velocity * nu_flux),
        )
        _check_compactness(r, mass)
        if np.allclose(mass, previous, rtol=1e-12, atol=0):
            return mass, gamma_squared
    raise RuntimeError(f"equations 7 and 8 did not converge in {_MAX_ITERATIONS} iterations")


def _integrate_volume(r: np.ndarray, density: np.ndarray) -> np.ndarray:
    volume = 4 / 3 * np.pi * r**3
    return density[0] * volume[0] + cumulative_trapezoid(density, volume, initial=0)


def _integrate_outward(r: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Integrate from each radius to the last."""
    integral = cumulative_trapezoid(values, r, initial=0)
    return integral[-1] - integral


def _divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with the limit 0 at the centre and in vacuum."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)


def _check_compactness(r: np.ndarray, mass: np.ndarray) -> None:
    horizon_km = r[_divide_or_zero(2 * mass, r) >= 1]
    if len(horizon_km):
        raise InputError(
            f"The radial profile's 2m/r reaches 1 at {horizon_km[0]:.4g} km, so it is a black "
            "hole. Check its mass and size, and that radii are in km and densities in g/cm³."
        )


def _convert_to_geometric_units(profile: pd.DataFrame) -> np.ndarray:
    """Validate `profile`, and return all of its columns, in order, in G = c = 1."""
    names = list(map(str, profile))
    if not set(REQUIRED_COLUMNS) <= set(names) <= set(_COLUMNS):
        raise InputError(
            f"The radial profile has the columns {', '.join(names)}. It needs "
            f"{', '.join(REQUIRED_COLUMNS)}, and may add only {', '.join(OPTIONAL_COLUMNS)}."
        )
    if len(profile) < 2:
        raise InputError(f"The radial profile needs at least two rows, and has {len(profile)}.")
    completed = profile.reindex(columns=list(_COLUMNS), fill_value=0)
    values = completed.apply(pd.to_numeric, errors="coerce").astype(float) * pd.Series(_COLUMNS)
    invalid_cells = {
        "is not a finite number": ~np.isfinite(values),
        "is negative": values.drop(columns=list(_SIGNED_COLUMNS)) < 0,
        "is not above the radius before it": values[["radius_km"]].diff() <= 0,
        "is not below the speed of light": values[["radial_velocity_km_s"]].abs() >= 1,
        "cancels the rest mass": values[["internal_energy_erg_g"]] <= -1,
    }
    for problem, cells in invalid_cells.items():
        for row, column in np.argwhere(cells)[:1]:
            name = cells.columns[column]
            value = completed[name].iloc[row]
            raise InputError(f"In row {row + 1} of the radial profile, {name} ({value}) {problem}.")
    return values.to_numpy().T
