import json

from hypothesis import given
from hypothesis import strategies as st

from ccsn_eos_kedro.io.typed_json import decode_typed, encode_typed

SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.sampled_from(["0", "inf", "$items", "$float"])
)
VALUES = st.recursive(SCALARS, lambda item: st.lists(item) | st.dictionaries(SCALARS, item))


@given(VALUES)
def test_values_round_trip_through_strict_json(value):
    text = json.dumps(encode_typed(value), allow_nan=False)
    assert repr(json.loads(text, object_hook=decode_typed)) == repr(value)
