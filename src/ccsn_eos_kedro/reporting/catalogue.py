"""Plots of the catalogue itself: Figures 1 and 3."""

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.paper.run_pairs import find_star_pairs
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.figures import (
    PAGE,
    Figure,
    Plot,
    add_eos_legends,
    make_panel_grid,
    panels,
)
from ccsn_eos_kedro.reporting.palette import (
    GRAVITY_LINE_STYLES,
    GRAVITY_MARKERS,
    group_eos,
    make_gravity_legend,
    sort_eos,
)
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, Catalogue, select_reference_gravity
from ccsn_eos_kedro.waveforms.features import make_time_grid_ms

_SPECTRUM_HZ = np.linspace(0, 2000, 401)


def example_waveforms(
    waveforms: Catalogue, window_ms: tuple[float, float], rate_khz: float, t_over_w: float
) -> Plot:
    """Return Figure 1: one waveform of each EOS and gravity, and its spectrum."""
    examples, criterion = _select_examples(waveforms, t_over_w)
    times_ms = make_time_grid_ms(window_ms, rate_khz)
    strain_cm = examples.sample(times_ms)
    frequencies_hz = _SPECTRUM_HZ[: np.searchsorted(_SPECTRUM_HZ, 500 * rate_khz, "right")]
    fourier_basis = np.exp(-2j * np.pi * np.outer(times_ms / 1000, frequencies_hz))
    spectra_cm_s = np.abs(strain_cm @ fourier_basis) / (1000 * rate_khz)

    identifiers = examples.table[["id", "eos", "gravity"]]
    time_rows = identifiers.merge(pd.DataFrame({"time_ms": times_ms}), how="cross")
    frequency_rows = identifiers.merge(pd.DataFrame({"frequency_hz": frequencies_hz}), how="cross")
    frames = [
        time_rows.assign(strain_cm=strain_cm.ravel()),
        frequency_rows.assign(fourier_cm_s=spectra_cm_s.ravel()),
    ]
    caption = f"Strain (left) and its Fourier transform (right), for the waveforms {criterion}."
    data = pd.concat(frames, ignore_index=True)
    return Plot("Figure 1", caption, waveforms.source, data, _draw_examples)


def _select_examples(waveforms: Catalogue, t_over_w: float) -> tuple[Catalogue, str]:
    """Return one waveform of each EOS and gravity, and the caption's phrase for the criterion."""
    table = waveforms.table
    if table["t_over_w"].notna().any():
        offsets, criterion = table["t_over_w"] - t_over_w, f"nearest to T/|W| = {t_over_w:g}"
    else:
        offsets = table["delta_h_cm"] - table["delta_h_cm"].median()
        criterion = "nearest to the median D·Δh, as the catalogue gives no T/|W|"
    distances = offsets.abs().fillna(np.inf)
    rows = distances.groupby([table["gravity"], table["eos"]]).idxmin()
    if (pairs := find_star_pairs(table)).empty:
        return waveforms.select(rows), criterion

    # A star's distance is averaged over its EOS, so that all EOS show one star if they share it.
    pair_distances = pd.Series(np.fmin(*distances.to_numpy()[pairs[["gr_row", "grep_row"]]].T))
    star_distances = pair_distances.groupby(pairs["star"]).transform("mean")
    nearest_pairs = pairs.loc[star_distances.groupby(pairs["eos"]).idxmin()]
    for pair in nearest_pairs.itertuples():
        rows[GR, pair.eos], rows[GREP, pair.eos] = pair.gr_row, pair.grep_row
    scope = "each EOS"
    if len(nearest_pairs) < table["eos"].nunique():
        scope = join_with_and(sort_eos(nearest_pairs["eos"]))
    return waveforms.select(rows), f"{criterion}. For {scope}, GR and GREP are runs of one star"


def _draw_examples(figure: Figure, data: pd.DataFrame) -> None:
    groups = group_eos(data["eos"].unique())
    row_count = len(groups)
    grid = panels(
        figure, PAGE, 1.2 + 1.7 * row_count, row_count, 2, squeeze=False, sharex="col", sharey="col"
    )
    for (time_axes, frequency_axes), colours in zip(grid, groups, strict=True):
        for (gravity, eos), rows in data[data["eos"].isin(colours)].groupby(["gravity", "eos"]):
            line_style = {"color": colours[eos], "linestyle": GRAVITY_LINE_STYLES[gravity]}
            time_axes.plot(rows["time_ms"], rows["strain_cm"], **line_style)
            frequency_axes.plot(rows["frequency_hz"], rows["fourier_cm_s"], **line_style)
        time_axes.set(ylabel="D·h₊ (cm)", xmargin=0)
        frequency_axes.set(ylabel="Fourier amplitude (cm s)", xmargin=0)
    time_axes.set(xlabel="Time from bounce (ms)")
    frequency_axes.set(xlabel="Frequency (Hz)", ylim=(0, None))
    gravity_entries = make_gravity_legend(data["gravity"].unique(), markers=False)
    add_eos_legends(figure, dict(zip(grid[:, 1], groups, strict=True)), gravity_entries)


def frequency_against_amplitude(waveforms: Catalogue) -> Plot:
    """Return Figure 3: f_peak against D·Δh."""
    data = waveforms.table[["id", "eos", "gravity", "delta_h_cm", "f_peak_hz"]]
    caption = "The peak frequency after bounce, f_peak, against the bounce amplitude D·Δh."
    return Plot("Figure 3", caption, waveforms.source, data, _draw_frequencies)


def _draw_frequencies(figure: Figure, data: pd.DataFrame) -> None:
    groups = group_eos(data["eos"].unique())
    grid = make_panel_grid(figure, len(groups), 2, 2.5, "D·Δh (cm)", "Peak frequency (Hz)")
    for axes, colours in zip(grid, groups, strict=True):
        for (gravity, eos), rows in data[data["eos"].isin(colours)].groupby(["gravity", "eos"]):
            line_style = {"color": colours[eos], "fillstyle": "none", "markeredgewidth": 0.7}
            axes.plot(rows["delta_h_cm"], rows["f_peak_hz"], GRAVITY_MARKERS[gravity], **line_style)
    gravity_entries = make_gravity_legend(data["gravity"].unique(), markers=True)
    add_eos_legends(figure, dict(zip(grid, groups, strict=True)), gravity_entries)


def get_gravity_notes(waveforms: Catalogue) -> tuple[str, ...]:
    """Return a note if the models could not be trained on GR."""
    if select_reference_gravity(waveforms.table) == GR:
        return ()
    return ("Trained on GREP waveforms, because the catalogue has no GR.",)
