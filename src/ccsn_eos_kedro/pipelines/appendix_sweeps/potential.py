"""The table and the figure of the effective potential (Appendix B)."""

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.paper.run_pairs import measure_frequency_ratios
from ccsn_eos_kedro.gravity.potential import compute_effective_potential
from ccsn_eos_kedro.reporting.figures import PAGE, Figure, Plot, panels
from ccsn_eos_kedro.reporting.palette import BLUE, RED
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Source


def solve_effective_potential(profile: pd.DataFrame) -> Table:
    """Solve equations 5 to 8 on the profile."""
    source = Source(profile.attrs.get("name", "the given profile"))
    caption = "Potentials in units of c², the lapse exp(Φ), and enclosed masses."
    return Table("Effective potential", caption, source, compute_effective_potential(profile))


def draw_effective_potential(potentials: Table, waveforms: Catalogue) -> Plot:
    """Draw the star's potentials, and its time dilation beside the catalogue's."""
    dilation = 1 / potentials.data["lapse"]
    ratio = float(measure_frequency_ratios(waveforms.table)["ratio"].mean())
    data = potentials.data[["radius_km", "newtonian_potential_c2", "effective_potential_c2"]]
    data = data.assign(time_dilation=dilation, f_peak_ratio=ratio)
    caption = (
        f"The Newtonian and the case A effective potential (left) of {potentials.source.name}. "
        f"With exp(Φ) as the lapse, its clocks run slow by a factor of {dilation.iloc[0]:.2f} at "
        f"the centre and {dilation.iloc[-1]:.2f} at the surface (right), which GREP leaves out."
    )
    notes: tuple[str, ...] = ()
    if np.isnan(ratio):
        notes = ("No ratio of f_peak, because the catalogue does not have both GR and GREP.",)
    else:
        caption += f" In the catalogue, GREP's f_peak is {ratio:.2f} times GR's, averaged over EOS."
    return Plot(
        "Effective potential", caption, waveforms.source, data, _draw_potentials, notes=notes
    )


def _draw_potentials(figure: Figure, data: pd.DataFrame) -> None:
    potential_axes, ratio_axes = panels(figure, PAGE, 2.8, 1, 2, sharex=True)
    radius_km, ratio = data["radius_km"], data["f_peak_ratio"].iloc[0]
    potential_axes.plot(
        radius_km, data["newtonian_potential_c2"], "--", color="0.5", label="Newtonian"
    )
    potential_axes.plot(
        radius_km, data["effective_potential_c2"], "-", c=BLUE, label="Effective, case A"
    )
    potential_axes.set(xlabel="Radius (km)", ylabel="Potential Φ / c²", xlim=(0, radius_km.max()))
    ratio_axes.plot(
        radius_km, data["time_dilation"], "-", color=BLUE, label="Time dilation, exp(−Φ)"
    )
    ratio_axes.set(xlabel="Radius (km)", ylabel="Ratio of frequencies")
    if not np.isnan(ratio):
        ratio_axes.axhline(ratio, linestyle=":", color=RED, label="Catalogue's f_peak, GREP / GR")
    potential_axes.legend()
    ratio_axes.legend()
