"""A Newtonian polytrope, as a model of a proto-neutron star's radial profile."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.integrate import solve_ivp

from ccsn_eos_kedro.gravity import units
from ccsn_eos_kedro.options import Options

_POINT_COUNT = 1001


class Polytrope(Options):
    """A star with P ∝ ρ^(1 + 1/`index`). `mass_msun` is its Newtonian rest mass."""

    mass_msun: Annotated[float, Field(gt=0)]
    radius_km: Annotated[float, Field(gt=0)]
    index: Annotated[float, Field(ge=0, le=4)]


def solve_polytrope(star: Polytrope) -> pd.DataFrame:
    """Solve the Lane-Emden equation, from the centre to the surface.

    Returns
    -------
    pandas.DataFrame
        ``radius_km``, ``density_g_cm3``, ``pressure_dyn_cm2`` and ``internal_energy_erg_g``.

    Examples
    --------
    >>> profile = solve_polytrope(Polytrope(mass_msun=1.4, radius_km=30, index=1))
    >>> f"{profile['density_g_cm3'][0]:.3g}"
    '8.1e+13'
    """
    n = star.index
    theta, xi_surface, slope = _solve_lane_emden(n)
    mass = star.mass_msun * units.MSUN
    density = mass * xi_surface / (4 * np.pi * star.radius_km**3 * slope) * theta**n
    pressure_over_density = mass / (star.radius_km * (n + 1) * xi_surface * slope) * theta
    return pd.DataFrame(
        {
            "radius_km": np.linspace(0, star.radius_km, _POINT_COUNT),
            "density_g_cm3": density / units.G_CM3,
            "pressure_dyn_cm2": density * pressure_over_density / units.DYN_CM2,
            "internal_energy_erg_g": n * pressure_over_density / units.ERG_G,
        }
    )


def _solve_lane_emden(n: float) -> tuple[np.ndarray, float, float]:
    """Return θ on an even grid, its first zero ξ₁, and -θ'(ξ₁)."""

    def compute_derivatives(xi: float, state: np.ndarray) -> tuple[float, float]:
        theta, slope = state
        return slope, -(max(theta, 0) ** n) - 2 * slope / xi if xi else -1 / 3

    def detect_surface(_: float, state: np.ndarray) -> float:
        return state[0]

    detect_surface.terminal = True  # type: ignore[attr-defined]
    solution = solve_ivp(
        compute_derivatives,
        (0, np.inf),
        (1, 0),
        events=detect_surface,
        dense_output=True,
        rtol=1e-10,
        atol=1e-12,
    )
    theta, _ = solution.sol(np.linspace(0, solution.t[-1], _POINT_COUNT))
    theta[-1] = 0
    return theta, solution.t[-1], -solution.y[1, -1]
