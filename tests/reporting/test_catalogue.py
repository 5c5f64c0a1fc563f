from dataclasses import replace

import numpy as np
import pytest

from ccsn_eos_kedro.reporting.catalogue import example_waveforms


def plot_examples(catalogue, table):
    """Return the caption of Figure 1, and the rows of `table` that it shows."""
    plot = example_waveforms(replace(catalogue, table=table), (-2, 6), 10, 0.09)
    return plot.caption, table.merge(plot.data[["id", "gravity"]].drop_duplicates())


@pytest.fixture
def star_table(small_catalogue):
    table = small_catalogue.table.drop(columns="A_km")
    return table.assign(star=table.groupby(["gravity", "eos"]).cumcount())


@pytest.mark.parametrize("has_rotation", [True, False])
def test_figure_1_shows_one_star_in_gr_and_grep(small_catalogue, star_table, has_rotation):
    table = star_table if has_rotation else star_table.assign(t_over_w=np.nan)
    caption, examples = plot_examples(small_catalogue, table)
    assert (len(examples), examples["star"].nunique()) == (8, 1)
    assert "For each EOS, GR and GREP are runs of one star" in caption


def test_figure_1_shows_the_star_nearest_to_the_requested_rotation(small_catalogue, star_table):
    table = star_table.assign(t_over_w=0.02 + 0.005 * star_table["star"])
    assert set(plot_examples(small_catalogue, table)[1]["star"]) == {14}


def test_figure_1_falls_back_to_rotation_for_an_eos_with_no_pair(small_catalogue, star_table):
    is_unpaired = (star_table["eos"] == "SFHo") & (star_table["gravity"] == "GREP")
    table = star_table.assign(star=star_table["star"] + 100 * is_unpaired)
    caption, examples = plot_examples(small_catalogue, table)
    assert "For LS220, HSDD2 and GShenFSU2.1, GR and GREP are runs of one star" in caption
    min_distance = (table["t_over_w"][is_unpaired] - 0.09).abs().min()
    assert abs(examples.query("star >= 100")["t_over_w"].item() - 0.09) == min_distance


def test_equal_ids_are_not_taken_for_one_star(small_catalogue):
    assert "one star" not in plot_examples(small_catalogue, small_catalogue.table)[0]
