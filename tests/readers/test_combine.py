import numpy as np
import pytest
from layouts import make_random_catalogue

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.readers.combine import combine_catalogues
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Source

NOISE = make_random_catalogue(2)


def make_part(name, synthetic=False, **columns):
    return Catalogue.build(NOISE.table.assign(**columns), NOISE.records, Source(name, synthetic))


def test_bounce_times_are_reset_without_shared_time_origin():
    parts = {"a": make_part("a.csv", gravity="GR"), "b": make_part("b.csv", gravity="GREP")}
    assert combine_catalogues(parts).table["bounce_ms"].isna().all()
    combined = combine_catalogues(parts, shared_time_origin=True)
    assert combined.table["bounce_ms"].tolist() == [0] * 4
    assert combined.table["id"].tolist() == ["0", "1", "0", "1"]
    assert combined.source == Source("a.csv + b.csv")
    np.testing.assert_array_equal(combined.records, NOISE.records * 2)


def test_ids_eos_spellings_and_synthetic_flag_are_merged():
    combined = combine_catalogues(
        {"a": make_part("a"), "b": make_part("b", synthetic=True, eos=["sfho", "LS 220"])}
    )
    assert combined.table["id"].tolist() == ["a/0", "a/1", "b/0", "b/1"]
    assert combined.table["eos"].tolist() == ["SFHo", "LS220"] * 2
    assert combined.source.synthetic


def test_shared_time_origin_requires_bounce_times():
    with pytest.raises(InputError, match="the part 'b' has no bounce times"):
        combine_catalogues(
            {"a": make_part("a"), "b": make_part("b", bounce_ms=np.nan)}, shared_time_origin=True
        )


def test_user_column_named_part_is_preserved():
    table = combine_catalogues(
        {"a": make_part("a", part="core"), "b": make_part("b", part="shell")}
    ).table
    assert table["part"].tolist() == ["a", "a", "b", "b"]
    assert table["part_in_file"].tolist() == ["core", "core", "shell", "shell"]
