"""Fit the synthetic catalogue's coefficients to the results of Richers et al. 2017.

    python scripts/fit_synthetic.py richers_1764_parameters.csv

The table is the ``reduced_data`` group of their ``GWdatabase.h5``, one row for each simulation.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.stats import median_abs_deviation

from ccsn_eos_kedro.waveforms.synthetic import (
    COEFFICIENTS_PATH,
    T_OVER_W,
    build_eos_basis,
    build_shared_basis,
)

CREDIT = (
    "Fitted by scripts/fit_synthetic.py to the results of Richers, Ott, Abdikamalov, O'Connor "
    "and Sullivan 2017 (arXiv:1701.02752, doi:10.5281/zenodo.201145)."
)
#: Residuals of the logarithm beyond this have a linear loss, which limits outliers' influence.
ROBUST_SCALE = 0.02
#: In the fastest rotators the third zero crossing jumps to a later oscillation, beyond this many
#: cycles.
MAX_BOUNCE_CYCLES = 1.2


def read_runs(path: Path) -> pd.DataFrame:
    """Return the runs that bounced inside the range of T/|W|, in order of rotation."""
    table = pd.read_csv(path)
    runs = pd.DataFrame(
        {
            "eos": table["EOS"],
            "a_km": table["A(km)"],
            "t_over_w": table["beta1_IC_b"],
            "peak_cm": table["D*bounce_amplitude_1(cm)"],
            "trough_cm": -table["D*bounce_amplitude_2(cm)"],
            "f_peak_hz": table["fpeak(Hz)"],
            "t_be_ms": 1000 * (table["t_bounce_end(s)"] - table["tbounce(s)"]),
            "density_g_cm3": table["rhobar_c_postbounce(g|ccm)"],
        }
    )
    runs = runs[runs["t_over_w"].between(*T_OVER_W) & ~runs["eos"].str.contains("ecapture")]
    return runs.sort_values(["eos", "a_km", "t_over_w"])


def fit_quantity(runs: pd.DataFrame, quantity: str) -> dict:
    """Fit a quantity's logarithm with a surface that all EOS share plus a curve for each."""
    t_over_w = runs["t_over_w"].to_numpy()
    shared_basis = build_shared_basis(t_over_w, runs["a_km"].to_numpy())
    eos_basis = build_eos_basis(t_over_w)
    names = sorted(set(runs["eos"]))
    design = np.hstack(
        [shared_basis, *(eos_basis * (runs[["eos"]].to_numpy() == name) for name in names)]
    )
    target = np.log(runs[quantity].to_numpy())
    solution = least_squares(
        lambda coefficients: design @ coefficients - target,
        np.linalg.lstsq(design, target)[0],
        jac=lambda _: design,
        loss="soft_l1",
        f_scale=ROBUST_SCALE,
    )
    # Second differences along a sequence in rotation cancel the smooth part of the residuals, which
    # is model error and not scatter between runs. They multiply the variance by 6.
    sequences = pd.Series(solution.fun, runs.index).groupby([runs["eos"], runs["a_km"]])
    second_differences = sequences.transform(lambda residuals: residuals.diff().diff()).dropna()
    shared_coefficients, eos_coefficients = np.split(solution.x.round(5), [shared_basis.shape[1]])
    return {
        "median_misfit": round(np.median(np.abs(solution.fun)), 4),
        "scatter": round(median_abs_deviation(second_differences, scale="normal") / np.sqrt(6), 4),
        "shared": shared_coefficients.tolist(),
        "eos": dict(zip(names, eos_coefficients.reshape(len(names), -1).tolist(), strict=True)),
    }


def fit_coefficients(runs: pd.DataFrame) -> dict:
    """Return the content of the coefficient file."""
    regular_runs = runs[runs["t_be_ms"] * runs["f_peak_hz"] / 1000 < MAX_BOUNCE_CYCLES]
    t_over_w_by_a = runs.groupby("a_km")["t_over_w"]
    return {
        "credit": CREDIT,
        "a_km": t_over_w_by_a.size().index.tolist(),
        "runs": t_over_w_by_a.size().tolist(),
        "max_t_over_w": t_over_w_by_a.max().round(4).tolist(),
        "fits": {
            quantity: fit_quantity(regular_runs if quantity == "t_be_ms" else runs, quantity)
            for quantity in ("peak_cm", "trough_cm", "f_peak_hz", "t_be_ms", "density_g_cm3")
        },
    }


def main() -> None:
    """Write the coefficient file and print how well each quantity is fitted."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--output", type=Path, default=COEFFICIENTS_PATH)
    arguments = parser.parse_args()
    coefficients = fit_coefficients(read_runs(arguments.table))
    arguments.output.write_text(json.dumps(coefficients) + "\n", encoding="utf-8")
    for quantity, result in coefficients["fits"].items():
        print(f"{quantity}: misfit {result['median_misfit']:.1%}, scatter {result['scatter']:.1%}")


if __name__ == "__main__":
    main()
