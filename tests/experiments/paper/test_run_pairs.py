import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import make_dimmelmeier_entry

from ccsn_eos_kedro.datasets import WaveformFolderDataset
from ccsn_eos_kedro.experiments.paper.run_pairs import (
    find_run_pairs,
    find_star_pairs,
    measure_frequency_ratios,
)
from ccsn_eos_kedro.waveforms.bounce import find_bounce_ms, measure_bounce
from ccsn_eos_kedro.waveforms.catalogue import OPTIONAL_COLUMNS, Record


def make_table(*frames):
    table = pd.concat(frames, ignore_index=True)
    defaults = {name: value for name, value in OPTIONAL_COLUMNS.items() if name not in table}
    return table.assign(id="", **defaults)


def make_runs(gravity, t_over_w, ratio=1.0, eos="a", **columns):
    """Return runs whose f_peak rises steeply with rotation."""
    f_peak_hz = ratio * (600 + 2000 * np.asarray(t_over_w))
    runs = {"eos": eos, "gravity": gravity, "t_over_w": t_over_w, "f_peak_hz": f_peak_hz}
    return pd.DataFrame(runs | columns)


def test_star_pairs_give_the_interval_of_the_sign_test():
    rng = np.random.default_rng(0)
    table = make_table(
        *(
            make_runs(gravity, rng.uniform(0.02, 0.18, 12), ratio, eos, star=range(12))
            for eos in "ab"
            for gravity, ratio in {"GR": 1, "GREP": 1.1}.items()
        )
    )
    shuffled = table.sample(frac=1, random_state=0)
    ratio = measure_frequency_ratios(shuffled).iloc[0]
    f_peak_hz = table["f_peak_hz"].to_numpy()
    ratios = np.sort(f_peak_hz[12:24] / f_peak_hz[:12])
    # The tabulated 95% interval of a median of 12 runs from the 3rd to the 10th value.
    expected = [ratios[5:7].mean(), ratios[2], ratios[9]]
    assert list(ratio[["ratio", "low", "high"]]) == pytest.approx(expected)
    assert (ratio["pair_count"], ratio["star_pair_count"]) == (12, 12)


def test_runs_with_blank_star_columns_are_not_one_star():
    stars = [np.nan, *range(5)]
    runs = (
        make_runs(gravity, np.linspace(0.02, 0.1, 6), eos=eos, star=stars)
        for eos in "ab"
        for gravity in ("GR", "GREP")
    )
    assert len(find_star_pairs(make_table(*runs))) == 10


def test_ratio_is_unbiased_by_different_ranges_of_rotation():
    table = make_table(
        make_runs("GR", np.linspace(0.02, 0.11, 40)),
        make_runs("GREP", np.linspace(0.07, 0.18, 90), 1.1),
    )
    medians = table.groupby("gravity")["f_peak_hz"].median()
    assert medians["GREP"] / medians["GR"] > 1.25
    assert measure_frequency_ratios(table)["ratio"].item() == pytest.approx(1.1, abs=0.002)


def test_single_pair_has_no_interval_and_single_gravity_has_no_ratio():
    gr, grep = make_runs("GR", [0.02, 0.03]), make_runs("GREP", [0.1, 0.2])
    ratio = measure_frequency_ratios(make_table(gr, grep)).iloc[0]
    assert ratio["pair_count"] == 1
    assert ratio[["low", "high"]].isna().all()
    assert measure_frequency_ratios(make_table(gr)).empty


@given(st.lists(st.tuples(st.sampled_from("ab"), st.booleans(), st.integers(0, 9)), min_size=1))
def test_pairs_are_disjoint_and_join_both_gravities_of_one_eos(runs):
    table = make_table(
        *(make_runs("GREP" if grep else "GR", [spin / 50], eos=eos) for eos, grep, spin in runs)
    )
    pairs = find_run_pairs(table)
    for column, gravity in {"gr_row": "GR", "grep_row": "GREP"}.items():
        assert pairs[column].is_unique
        paired_runs = table.iloc[pairs[column]]
        assert set(paired_runs["gravity"]) <= {gravity}
        assert list(paired_runs["eos"]) == list(pairs["eos"])
    gravity_counts = table.groupby("eos")["gravity"].nunique()
    assert set(pairs["eos"]) == set(gravity_counts.index[gravity_counts == 2])


@pytest.mark.parametrize("has_rotation", [True, False])
def test_intervals_cover_a_ratio_that_is_imposed_on_half_of_the_real_runs(
    richers_runs, has_rotation
):
    rng, results = np.random.default_rng(0), []
    for _ in range(15):
        is_grep = rng.random(len(richers_runs)) < 0.5
        runs = richers_runs.assign(
            gravity=np.where(is_grep, "GREP", "GR"),
            f_peak_hz=richers_runs["f_peak_hz"] * np.where(is_grep, 1.15, 1),
            t_over_w=richers_runs["t_over_w"] if has_rotation else np.nan,
        )
        results.append(measure_frequency_ratios(make_table(runs)))
    ratios = pd.concat(results)
    assert ((ratios["low"] < 1.15) & (ratios["high"] > 1.15)).mean() > 0.92
    assert ratios["ratio"].mean() == pytest.approx(1.15, abs=0.005)


def test_ratio_of_real_waveforms_is_robust_to_a_change_of_the_measured_peak(shared_data):
    entry = make_dimmelmeier_entry(shared_data)
    del entry["type"]
    catalogue, frames = WaveformFolderDataset(**entry).load(), []
    bounce_times_ms = [find_bounce_ms(record) for record in catalogue.records]
    stars = catalogue.table["id"].str.rpartition("_")[0]
    for gravity, ratio in {"GR": 1, "GREP": 1.1}.items():
        f_peak_hz = [
            measure_bounce(Record((time_ms - bounce_ms) / ratio, strain_cm), 0).f_peak_hz
            for (time_ms, strain_cm), bounce_ms in zip(
                catalogue.records, bounce_times_ms, strict=True
            )
        ]
        columns = {"gravity": gravity, "star": stars, "f_peak_hz": f_peak_hz, "delta_h_cm": 1}
        frames.append(catalogue.table[["eos"]].assign(**columns))
    assert (frames[1]["f_peak_hz"] < frames[0]["f_peak_hz"]).sum() > 5
    ratios = measure_frequency_ratios(make_table(*frames))
    assert list(ratios["star_pair_count"]) == [52, 52]
    assert list(ratios["ratio"]) == pytest.approx([1.1, 1.1], abs=0.005)
