from itertools import combinations

import numpy as np
import pytest
from colorspacious import cspace_convert
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import rgb_to_hsv, to_rgb
from scipy.spatial.distance import pdist

from ccsn_eos_kedro.reporting.palette import (
    COLOURS,
    assign_eos_colours,
    assign_series_styles,
    group_eos,
)

COLOURS_AND_WHITE = np.array([to_rgb(colour) for colour in (*COLOURS, "white")])
#: In degrees: blue, orange, green and red.
HUE_RANGES = {"SFHo": (200, 240), "LS220": (20, 45), "HSDD2": (100, 165), "GShenFSU2.1": (0, 12)}


@pytest.mark.parametrize("deficiency", ["protanomaly", "deuteranomaly", "tritanomaly"])
@pytest.mark.parametrize("severity", [0, 50, 100])
def test_colours_are_distinct_under_colour_vision_deficiency(deficiency, severity):
    vision = {"name": "sRGB1+CVD", "cvd_type": deficiency, "severity": severity}
    perceived = cspace_convert(COLOURS_AND_WHITE, vision, "sRGB1").clip(0, 1)
    assert pdist(cspace_convert(perceived, "sRGB1", "CAM02-UCS")).min() > 20


def test_colours_are_distinct_in_greyscale():
    lightness = cspace_convert(COLOURS_AND_WHITE, "sRGB1", "CIELab")[:, :1]
    luma = 100 * COLOURS_AND_WHITE @ [[0.299], [0.587], [0.114]]
    assert pdist(lightness).min() > 13
    assert pdist(luma).min() > 10


@given(st.sets(st.sampled_from(list(HUE_RANGES))), st.integers(0, 30))
def test_colours_are_unique_per_panel_and_paper_eos_keep_their_hues(paper_eos, other_count):
    names = [*paper_eos, *(f"eos{number}" for number in range(other_count))]
    groups = group_eos(names)
    assert sorted(eos for group in groups for eos in group) == sorted(names)
    assert all(len(set(group.values())) == len(group) > 0 for group in groups)
    for eos in paper_eos:
        assert (
            HUE_RANGES[eos][0]
            < 360 * rgb_to_hsv(to_rgb(assign_eos_colours(names)[eos]))[0]
            < HUE_RANGES[eos][1]
        )


def test_any_two_of_eighteen_series_differ_in_two_attributes():
    for first, second in combinations(assign_series_styles(range(18)).values(), 2):
        assert sum(first[name] != second[name] for name in first) >= 2
