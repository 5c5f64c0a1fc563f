import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccsn_eos_kedro.waveforms.catalogue import COLUMNS, Catalogue, Record, Source

TIME_MS = np.arange(20.0)


def make_linear_catalogue(**columns):
    """Return three waveforms whose strain is 1, 2 and 3 times the time."""
    table = pd.DataFrame({"A_km": 300, "eos": [0, 1, 0], "id": [7, 8, 9], **columns}, [5, 3, 1])
    records = [Record(TIME_MS, slope * TIME_MS) for slope in (1, 2, 3)]
    return Catalogue.build(table, records, Source("lines"))


@given(st.lists(st.floats(0, 10), min_size=1, max_size=5))
def test_interpolation_is_exact_for_cubic_on_uneven_steps(times_ms):
    cubic = np.polynomial.Polynomial([1, -2, 0.5, 0.1])
    knots_ms = 10 * np.linspace(0, 1, 30) ** 2
    strain = Record(knots_ms, cubic(knots_ms)).at(np.array(times_ms))
    np.testing.assert_allclose(strain, cubic(np.array(times_ms)), atol=1e-9)


def test_only_synthetic_source_is_labelled():
    assert Source("runs").label == "runs"
    assert Source("runs", synthetic=True).label == "runs (synthetic data)"


def test_build_completes_and_orders_columns():
    table = make_linear_catalogue().table
    assert list(table) == [*COLUMNS, "A_km"]
    assert table.loc[0, ["id", "eos", "gravity", "reason"]].tolist() == ["7", "0", "GR", ""]
    assert table["bounce_ms"].isna().all()


def test_build_requires_one_record_per_row():
    with pytest.raises(ValueError, match="table has 3 rows, but there are 0 records"):
        Catalogue.build(make_linear_catalogue().table, [], Source("lines"))


def test_selection_keeps_rows_and_records_paired():
    catalogue = make_linear_catalogue(reason=["", "did not bounce", ""])
    for subset, ids, slopes in [
        (catalogue.select([2, 1]), ["9", "8"], [3, 2]),
        (catalogue.used(), ["7", "9"], [1, 3]),
    ]:
        assert subset.table["id"].to_dict() == dict(enumerate(ids))
        assert [record.strain_cm[1] for record in subset.records] == slopes


def test_times_are_relative_to_each_bounce():
    catalogue = make_linear_catalogue(bounce_ms=[5.0, 6.0, 7.0])
    np.testing.assert_array_equal(catalogue.spans_ms(), [[-5, 14], [-6, 13], [-7, 12]])
    np.testing.assert_allclose(
        catalogue.sample(np.array([0, 0.5])), [[5, 5.5], [12, 13], [21, 22.5]]
    )
    np.testing.assert_allclose(catalogue.sample(np.array([[1], [2], [3]])), [[6], [16], [30]])


@given(st.integers(0, 1000))
def test_batched_sampling_equals_per_record_splines(seed):
    rng = np.random.default_rng(seed)
    time_axes_ms = [TIME_MS, np.sort(rng.uniform(-1, 21, 30)), TIME_MS]
    records = [Record(time_ms, rng.normal(size=len(time_ms))) for time_ms in time_axes_ms]
    catalogue = Catalogue.build(
        make_linear_catalogue(bounce_ms=0.0).table, records, Source("noise")
    )
    for times_ms in (np.linspace(6, 14, 17), rng.uniform(6, 14, (3, 17))):
        pairs = zip(records, np.broadcast_to(times_ms, (3, 17)), strict=True)
        np.testing.assert_allclose(
            catalogue.sample(times_ms),
            [record.at(query_ms) for record, query_ms in pairs],
            atol=1e-9,
        )


def test_hash_depends_on_labels_and_strain_but_not_file_names():
    catalogue = make_linear_catalogue()
    swapped = Catalogue(catalogue.table, catalogue.records[::-1], catalogue.source)
    assert make_linear_catalogue(file="elsewhere.csv").content_hash() == catalogue.content_hash()
    assert (
        len(
            {
                variant.content_hash()
                for variant in (catalogue, swapped, make_linear_catalogue(eos=[1, 1, 0]))
            }
        )
        == 3
    )
