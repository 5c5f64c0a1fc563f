from dataclasses import replace

import numpy as np
import pytest

from ccsn_eos_kedro.experiments.limits import count_grid_points, count_selected
from ccsn_eos_kedro.waveforms.features import make_time_grid_ms
from ccsn_eos_kedro.waveforms.screening import Selection, prepare

SELECT_ALL = {"window_ms": (-2, 6), "t_over_w": None, "eos": None, "min_class_size": 3}


@pytest.mark.parametrize("window_ms", [(-2, 6), (-0.3, 0.4), (-1.1, 4.35)])
@pytest.mark.parametrize("rate_khz", [0.1, 3, 10, 16.384])
def test_grid_point_count_matches_time_grid(window_ms, rate_khz):
    assert count_grid_points(np.ptp(window_ms), rate_khz) == len(
        make_time_grid_ms(window_ms, rate_khz)
    )


@pytest.mark.parametrize(
    ("overrides", "gr_class_size"),
    [({}, 8), ({"eos": ["sfho", "LS220"]}, 8), ({"t_over_w": (0.03, 0.17)}, 8), ({}, 2)],
)
def test_selected_counts_match_prepared_catalogue(small_catalogue, overrides, gr_class_size):
    table = small_catalogue.table
    class_sizes = table["gravity"].map({"GR": gr_class_size, "GREP": 8})
    shuffled = table.sample(frac=1, random_state=0)
    ranks = shuffled.groupby(["gravity", "eos"]).cumcount().sort_index()
    raw = small_catalogue.select(ranks < class_sizes)
    table = raw.table.copy()
    table.loc[0, "eos"] = ""
    table.loc[1, "reason"] = "did not bounce"
    table.loc[2, "t_over_w"] = np.nan
    raw, selection = replace(raw, table=table), Selection(**SELECT_ALL | overrides)

    prepared = prepare(raw, selection).used()
    assert count_selected(table, selection) == (len(prepared), prepared.table["eos"].nunique())
