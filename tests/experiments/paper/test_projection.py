from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.experiments.paper.projection import (
    get_projection_skip_reason,
    project,
    select_slow_rotators,
)
from ccsn_eos_kedro.waveforms.features import Features


def test_components_match_svd_and_svm_ignores_gr_labels(small_features):
    table = small_features.table
    slow_rotators = small_features.values[table["t_over_w"] < 0.06]
    left_vectors, singular_values, _ = np.linalg.svd(
        slow_rotators - slow_rotators.mean(axis=0), full_matrices=False
    )
    rows = select_slow_rotators(small_features, 0.06, (0.15, 0.4)).rows
    points = project(small_features, rows, 1).points
    np.testing.assert_allclose(
        points[["pc1", "pc2"]].abs(), np.abs(left_vectors * singular_values)[:, :2], atol=1e-9
    )

    relabelled = table.assign(eos=table["eos"].where(table["gravity"] == "GREP", "SFHo"))
    relabelled_points = project(replace(small_features, table=relabelled), rows, 1).points
    assert list(relabelled_points["predicted"]) == list(points["predicted"])


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ({"gravity": "GR"}, "no GREP"),
        (
            {"t_over_w": np.nan, "delta_h_cm": 500},
            "too few waveforms with D·Δh from 75 to 200 cm",
        ),
        ({"t_over_w": 0.1}, "too few"),
    ],
)
def test_skip_reason_names_missing_data(small_features, overrides, reason):
    def get_reason(features):
        return get_projection_skip_reason(
            features, select_slow_rotators(features, 0.06, (0.15, 0.4))
        )

    assert get_reason(small_features) is None
    features = replace(small_features, table=small_features.table.assign(**overrides))
    assert reason in get_reason(features)


def make_features(table, widths_ms):
    """Return Gaussian spikes with these full widths at half depth."""
    times_ms = np.arange(-20, 61) / 10
    return Features(table, times_ms, -(0.5 ** (2 * times_ms / np.c_[widths_ms]) ** 2))


FALLBACK = "D·Δh from 75 to 200 cm and a spike under 0.8 ms wide (where T/|W| is unknown)"


@pytest.mark.parametrize(
    ("t_over_w", "rows", "criterion"),
    [
        ([0.03, 0.15, 0.05, 0.01, 0.04], [0, 2, 3, 4], "T/|W| < 0.06"),
        ([np.nan] * 5, [0, 1], FALLBACK),
        ([np.nan, 0.15, 0.05, np.nan, np.nan], [0, 2], f"T/|W| < 0.06 or {FALLBACK}"),
    ],
)
def test_amplitude_and_width_select_only_where_rotation_is_unknown(t_over_w, rows, criterion):
    table = pd.DataFrame({"t_over_w": t_over_w, "delta_h_cm": [100, 150, 500, 20, 100]})
    features = make_features(table, [0.4, 0.7, 0.4, 0.4, 1.1])
    slow_rotators = select_slow_rotators(features, 0.06, (0.15, 0.4))
    assert (list(slow_rotators.rows), slow_rotators.criterion) == (rows, criterion)


def test_default_amplitude_range_selects_mostly_slow_real_runs(richers_runs):
    options = default_parameters()["grep_transfer"]
    limits = options["pca_max_t_over_w"], options["pca_delta_h_fractions"]
    features = make_features(richers_runs.assign(t_over_w=np.nan), [0.4] * len(richers_runs))
    rows = select_slow_rotators(features, *limits).rows
    assert len(rows) > 250
    assert (richers_runs["t_over_w"].iloc[rows] < limits[0]).mean() > 0.85
