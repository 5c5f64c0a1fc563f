"""The table of how often the checks' injections get each verdict."""

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.inference.eos.quantities import get_symbol
from ccsn_eos_kedro.experiments.inference.injections import checks
from ccsn_eos_kedro.experiments.inference.model_selection import verdicts
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import GREP, Source


def tabulate_checks(
    rates: pd.DataFrame,
    conditions: checks.CheckConditions,
    noise_name: str,
    false_alarm: float,
    source: Source,
) -> Table:
    """Tabulate the percentage of each kind of injection that gets each verdict, at each SNR.

    `noise_name` is that of the signal's noise curves, on which `conditions` are modelled.
    """
    headings = {verdict.replace(" ", "_"): verdict.capitalize() for verdict in verdicts.VERDICTS}
    headings["accuracy"] = "Right EOS"
    for column in rates.filter(regex="_coverage$").dropna(axis="columns", how="all"):
        headings[column] = f"{get_symbol(column.removesuffix('_coverage'))} covered"
    percentages = rates[list(headings)].map("{:.0f}".format, na_action="ignore")
    display = pd.concat([rates[["kind", "snr"]], percentages], axis=1)
    count = rates["injections"].min()
    max_percent = 100 * (1 - 0.1 ** (1 / count))
    glitches = "{} to {} Hz with Q from {} to {}".format(
        *checks.GLITCH_FREQUENCY_RANGE_HZ, *checks.GLITCH_QUALITY_RANGE
    )
    caption = (
        f"Per cent of about {count} injections in each row, so a figure has a standard error of up "
        f"to {50 / np.sqrt(count):.0f} points, and 0 means below {max_percent:.2g}% "
        "at 90% confidence. Raise inference.check_injections for more precision. "
        f"{_describe_conditions(conditions, noise_name)} "
        "The models never saw the waveform. The test of fit is set to turn away "
        f"{100 * false_alarm:g}% of held-out waveforms. A left-out EOS is shown to a model trained "
        f"on the others. Glitches are sine-Gaussians of {glitches}, in one detector. "
        "Waveforms are given the error of the clock that the answers allow for. Convection is a "
        "synthetic supernova with no bounce. Each injection gets its verdict as the signals do."
    )
    no_grep_note = "No row for GREP, because that needs both GR and GREP waveforms."
    return Table(
        "How often each verdict is given",
        caption,
        source,
        rates.assign(noise_curve=noise_name),
        display.rename(columns={"kind": "Signal", "snr": "SNR", **headings}),
        notes=() if GREP in set(rates["kind"]) else (no_grep_note,),
    )


def _describe_conditions(conditions: checks.CheckConditions, noise_name: str) -> str:
    noise = "The noise is stationary and Gaussian, with no real glitches, and follows "
    noise += conditions.curve.name
    if conditions.curve.name != noise_name:
        noise += f", which approximates the signal's own ({noise_name})"
    sentences = [f"{noise}."]
    alert = f"The time is known to ±{conditions.time_error_s:g} s"
    if len(conditions.noise_levels) > 1:
        levels = [f"{level:g} in {site}" for site, level in conditions.noise_levels.items()]
        sentences.append(f"Its relative amplitude is {join_with_and(levels)}.")
        error_deg = conditions.sky_error_deg
        accuracy = f"known to {error_deg:g}°" if error_deg else "known exactly"
        alert += f", and the position is random and {'unknown' if error_deg is None else accuracy}"
    return " ".join([*sentences, f"{alert}."])
