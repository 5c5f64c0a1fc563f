import random
from io import StringIO

import pandas as pd
import pytest

from ccsn_eos_kedro.io.escaping import (
    escape_formula,
    escape_table,
    unescape_formula,
    unescape_table,
)


@pytest.fixture(scope="module")
def random_strings():
    generator = random.Random(0)
    alphabet = "'''=+-@ \t\n\",.1aΛ"
    return sorted(
        {"".join(generator.choices(alphabet, k=generator.randrange(7))) for _ in range(5000)}
    )


def test_unescape_inverts_escape(random_strings):
    assert sum(text.startswith("'=") for text in random_strings) > 10
    assert [unescape_formula(escape_formula(text)) for text in random_strings] == random_strings


def test_escaped_text_starts_with_an_operator_only_if_it_is_a_number(random_strings):
    escaped = [escape_formula(text).strip() for text in random_strings]
    signed = pd.Series([text for text in escaped if text.startswith(tuple("=+-@"))])
    assert len(signed) > 0
    assert pd.to_numeric(signed, errors="coerce").notna().all()


def test_headers_and_cells_round_trip_through_csv(random_strings):
    table = pd.DataFrame({"=a": random_strings, "'=a": random_strings[::-1], "'b": "@b"})
    csv_text = escape_table(table).to_csv(index=False)
    assert csv_text.startswith("'=a,''=a,'b\n")
    loaded = pd.read_csv(StringIO(csv_text), dtype=str, keep_default_na=False)
    pd.testing.assert_frame_equal(unescape_table(loaded), table)


@pytest.mark.parametrize("value", ["SFHo", "'t Hooft", "'", "", "-2", "+0.5", "'-2", -1e-9, None])
def test_ordinary_values_are_unchanged(value):
    assert escape_formula(value) == value == unescape_formula(value)


def test_escape_table_does_not_modify_its_argument():
    table = pd.DataFrame({"=eos": ["=1+1"], "value": [-1.5]})
    assert escape_table(table).to_dict("list") == {"'=eos": ["'=1+1"], "value": [-1.5]}
    assert table.to_dict("list") == {"=eos": ["=1+1"], "value": [-1.5]}
