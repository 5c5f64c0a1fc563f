import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Record, Source
from ccsn_eos_kedro.waveforms.features import (
    make_time_grid_ms,
    plain_features,
    sample_time_normalised_features,
)

TABLE = pd.DataFrame(
    {
        "id": range(3),
        "eos": ["SFHo", "LS220", "SFHo"],
        "gravity": ["GREP", "GR", "GR"],
        "delta_h_cm": [100.0, 200.0, 300.0],
        "f_peak_hz": [900.0, 600.0, 750.0],
        "bounce_ms": [0.0, 180.0, 210.03],
    }
)


def make_sine_catalogue(start_ms=-10, end_ms=10):
    time_ms = np.linspace(start_ms, end_ms, 1000)
    records = [
        Record(bounce_ms + time_ms, delta_h_cm * np.sin(2 * np.pi * f_hz * time_ms / 1000))
        for delta_h_cm, f_hz, bounce_ms in TABLE.iloc[:, 3:].to_numpy()
    ]
    return Catalogue.build(TABLE, records, Source("sines"))


FEATURES = plain_features(make_sine_catalogue(), (-2, 6), 10)


@given(st.integers(-50, 0), st.integers(1, 100), st.integers(1, 10))
def test_grid_includes_every_sample_in_window(start_tenths, length_tenths, rate_khz):
    grid = make_time_grid_ms((start_tenths / 10, (start_tenths + length_tenths) / 10), rate_khz)
    assert (grid[0], len(grid)) == (start_tenths / 10, length_tenths * rate_khz // 10 + 1)
    np.testing.assert_allclose(np.diff(grid), 1 / rate_khz)


def test_plain_features_are_aligned_and_divided_by_amplitude():
    cycles = np.outer(TABLE["f_peak_hz"] / 1000, np.linspace(-2, 6, 81))
    np.testing.assert_allclose(FEATURES.values, np.sin(2 * np.pi * cycles), atol=1e-5)


@pytest.mark.parametrize(
    ("span_ms", "cycles"), [((-10, 10), (-1.4, 4.2)), ((-2, 6), (-1.2, 3.6))], ids=["long", "short"]
)
def test_time_normalisation_removes_frequency_without_padding(span_ms, cycles):
    features = sample_time_normalised_features(make_sine_catalogue(*span_ms), (-1.4, 4.2), 81)
    np.testing.assert_allclose(features.axis, np.linspace(*cycles, 81), atol=1e-9)
    np.testing.assert_allclose(features.values, [np.sin(2 * np.pi * features.axis)] * 3, atol=1e-5)


def test_labels_and_rows_index_the_table():
    assert FEATURES.classes.tolist() == ["LS220", "SFHo"]
    assert FEATURES.labels.tolist() == [1, 0, 1]
    assert FEATURES.get_rows("GR").tolist() == [1, 2]
    assert FEATURES.get_rows("GR", candidate_rows=np.array([0, 2])).tolist() == [2]


def test_reference_gravity_is_gr_if_present():
    assert FEATURES.reference_gravity == "GR"
    assert (
        plain_features(make_sine_catalogue().select([0]), (-2, 6), 10).reference_gravity == "GREP"
    )


def test_crop_includes_both_ends():
    np.testing.assert_array_equal(FEATURES.crop(0.3, 2.3).values, FEATURES.values[:, 23:44])


def test_taper_ranges_from_rectangular_to_hann():
    np.testing.assert_array_equal(FEATURES.taper(0).values, FEATURES.values)
    np.testing.assert_allclose(
        FEATURES.taper(1).values, FEATURES.values * np.hanning(81), atol=1e-12
    )


def test_amplitude_can_be_unit_norm_or_cm():
    in_cm = FEATURES.values * TABLE[["delta_h_cm"]].to_numpy()
    np.testing.assert_allclose(
        plain_features(make_sine_catalogue(), (-2, 6), 10, "none").values, in_cm
    )
    unit_norm = plain_features(make_sine_catalogue(), (-2, 6), 10, "unit_norm").values
    np.testing.assert_allclose(unit_norm, normalize(in_cm))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("bounce_ms", np.nan, "has no bounce_ms"),
        ("delta_h_cm", np.nan, "has no delta_h_cm"),
        ("f_peak_hz", np.nan, "has no f_peak_hz"),
        ("reason", "no bounce", "is left out"),
    ],
)
def test_unprepared_catalogue_is_rejected(column, value, message):
    catalogue = make_sine_catalogue()
    catalogue.table.loc[1, column] = value
    with pytest.raises(InputError, match=f"Waveform 1 {message}.*prepare"):
        sample_time_normalised_features(catalogue, (-1.4, 4.2), 81)
    if column != "f_peak_hz":
        with pytest.raises(InputError, match=message):
            plain_features(catalogue, (-2, 6), 10)


def test_window_beyond_record_is_rejected():
    with pytest.raises(InputError, match="covers -10 to 5 ms around bounce, not -2 to 6"):
        plain_features(make_sine_catalogue(end_ms=5), (-2, 6), 10)
