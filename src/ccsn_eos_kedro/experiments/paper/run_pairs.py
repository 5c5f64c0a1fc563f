"""Pairs of comparable GR and GREP runs, and the ratio of their frequencies."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import quantile_test

from ccsn_eos_kedro.experiments.groups import find_star_columns
from ccsn_eos_kedro.experiments.metrics import CONFIDENCE
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP


def find_star_pairs(table: pd.DataFrame) -> pd.DataFrame:
    """Pair the GR and the GREP run of each initial star and EOS.

    Returns ``eos, star, gr_row, grep_row``, with an integer id for each star and the indices of its
    rows in `table`. It is empty unless the source's columns identify the stars.
    """
    columns = find_star_columns(table)
    stars = table.groupby(columns, dropna=False).ngroup() if columns else 0
    runs = table[["eos", "gravity"]].assign(star=stars, row=np.arange(len(table)))
    has_star = (table[columns].notna() & table[columns].ne("")).any(axis="columns")
    runs = runs[has_star].drop_duplicates(["eos", "gravity", "star"])
    gr, grep = (runs[runs["gravity"] == gravity] for gravity in (GR, GREP))
    pairs = gr.merge(grep, on=["eos", "star"])
    return pairs[["eos", "star"]].assign(gr_row=pairs["row_x"], grep_row=pairs["row_y"])


def select_rotation_column(table: pd.DataFrame) -> str:
    """Return ``t_over_w`` if every run has it, else its proxy ``delta_h_cm``."""
    return "t_over_w" if table["t_over_w"].notna().all() else "delta_h_cm"


def find_run_pairs(table: pd.DataFrame) -> pd.DataFrame:
    """Pair GR and GREP runs of one EOS by their star, or else by their rotation.

    Two runs pair by rotation if each is the other's nearest neighbour in `select_rotation_column`.
    So no run is in two pairs, and a range that only one gravity covers gives at most one pair.
    Returns ``eos, gr_row, grep_row, same_star``.
    """
    star_pairs = find_star_pairs(table).drop(columns="star")
    is_paired = np.isin(np.arange(len(table)), star_pairs[["gr_row", "grep_row"]])
    rotation = table[[select_rotation_column(table)]].to_numpy(dtype=float)
    rows_by_class = table.groupby(["eos", "gravity"]).indices
    frames = [star_pairs.assign(same_star=True)]
    for eos in table["eos"].unique():
        gr_rows, grep_rows = (rows_by_class.get((eos, gravity)) for gravity in (GR, GREP))
        if gr_rows is None or grep_rows is None:
            continue
        nearest_grep = grep_rows[KDTree(rotation[grep_rows]).query(rotation[gr_rows])[1]]
        nearest_gr = gr_rows[KDTree(rotation[gr_rows]).query(rotation[nearest_grep])[1]]
        mask = (nearest_gr == gr_rows) & ~is_paired[gr_rows] & ~is_paired[nearest_grep]
        rows = {"gr_row": gr_rows[mask], "grep_row": nearest_grep[mask]}
        frames.append(pd.DataFrame({"eos": eos, **rows, "same_star": False}))
    return pd.concat(frames, ignore_index=True)


def measure_frequency_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Measure GREP's f_peak over GR's, for each EOS of a prepared catalogue that has both.

    f_peak depends on rotation, which the two sets may cover differently, and its measurement can
    select another peak in one run of a pair. So ``ratio`` is the median over `find_run_pairs`.
    ``low`` and ``high`` bound its 95% sign-test interval, and are NaN with fewer than 6 pairs.
    Returns ``eos, ratio, low, high, pair_count, star_pair_count, gr_f_peak_hz``; the last is the
    median over the paired GR runs.
    """
    f_peak_hz, rows = table["f_peak_hz"].to_numpy(dtype=float), []
    for eos, pairs in find_run_pairs(table).groupby("eos"):
        gr_hz = f_peak_hz[pairs["gr_row"]]
        ratios = f_peak_hz[pairs["grep_row"]] / gr_hz
        interval = quantile_test(ratios).confidence_interval(CONFIDENCE)
        pair_counts = len(pairs), pairs["same_star"].sum()
        rows.append((eos, np.median(ratios), *interval, *pair_counts, np.median(gr_hz)))
    columns = ["eos", "ratio", "low", "high", "pair_count", "star_pair_count", "gr_f_peak_hz"]
    return pd.DataFrame(rows, columns=columns)
