from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.readers.directory import WaveformDirectory
from ccsn_eos_kedro.readers.table import WaveformTable
from ccsn_eos_kedro.waveforms.catalogue import (
    EMPTY_RECORD,
    UNREADABLE_PREFIX,
    Catalogue,
    Record,
    Source,
)
from ccsn_eos_kedro.waveforms.features import plain_features
from ccsn_eos_kedro.waveforms.preparation import prepare_records
from ccsn_eos_kedro.waveforms.screening import Selection, prepare
from ccsn_eos_kedro.waveforms.synthetic import TIME_MS, synthetic_catalogue

SIZES = {"SFHo": 4, "LS220": 4, "HSDD2": 4}
RAW = synthetic_catalogue(0, {"GR": SIZES, "GREP": SIZES})
RAW = replace(RAW, table=RAW.table.assign(file="runs.csv"))
STRAIN = RAW.records[0].strain_cm
FIRST_WAVEFORM_PATTERN = r"^runs\.csv, GR waveform SFHo_0000: "


def prepare_with_defaults(raw=RAW, **options):
    defaults = {"window_ms": (-2, 6), "t_over_w": (0.02, 0.18), "eos": None, "min_class_size": 3}
    return prepare(raw, Selection(**defaults | options))


def replace_first(record=RAW.records[0], **cells):
    table = RAW.table.copy()
    for name, value in cells.items():
        table.loc[0, name] = value
    return Catalogue(table, (record, *RAW.records[1:]), RAW.source)


def with_columns(catalogue, **columns):
    return replace(catalogue, table=catalogue.table.assign(**columns))


def get_first_waveform(catalogue):
    table = catalogue.table
    (row,) = np.flatnonzero((table["id"] == "SFHo_0000") & (table["gravity"] == "GR"))
    return table.iloc[row], catalogue.records[row]


def select_samples(mask):
    return Record(TIME_MS[mask], STRAIN[mask])


def fill_samples(mask, value=np.nan):
    return Record(TIME_MS, np.where(mask, value, STRAIN))


def test_valid_catalogue_keeps_values_and_records():
    result = prepare_with_defaults()
    before, after = (catalogue.table.sort_values("t_over_w") for catalogue in (RAW, result))
    pd.testing.assert_frame_equal(after.reset_index(drop=True), before.reset_index(drop=True))
    for old, new in zip(before.index, after.index, strict=True):
        np.testing.assert_array_equal(result.records[new], RAW.records[old])


@given(st.permutations(range(len(RAW))), st.booleans())
def test_order_is_invariant_to_rows_ids_rounding_and_padding(order, has_t_over_w):
    raw = RAW if has_t_over_w else with_columns(RAW, t_over_w=np.nan)
    shuffled = raw.select(order)
    padded_ms = np.arange(-300, 151) * 0.1
    records = [
        Record(padded_ms, np.pad(record.strain_cm.round(6), (200, 0)))
        for record in shuffled.records
    ]
    other = Catalogue.build(shuffled.table.assign(id=range(len(raw))), records, raw.source)
    assert (
        prepare_with_defaults(other)
        .table["f_peak_hz"]
        .equals(prepare_with_defaults(raw).table["f_peak_hz"])
    )


def test_only_unknown_values_are_measured():
    record = Record(TIME_MS + 200, STRAIN)
    row, _ = get_first_waveform(
        prepare_with_defaults(replace_first(record, bounce_ms=np.nan, delta_h_cm=np.nan))
    )
    assert row["bounce_ms"] == pytest.approx(200 + TIME_MS[STRAIN.argmin()], abs=0.05)
    assert row["delta_h_cm"] == pytest.approx(RAW.table["delta_h_cm"][0], rel=0.05)
    assert row["f_peak_hz"] == RAW.table["f_peak_hz"][0]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ({"reason": "did not bounce", "t_over_w": 7}, "did not bounce"),
        ({"eos": "HShen", "t_over_w": 7}, "EOS not chosen"),
        ({"t_over_w": 0.19, "f_peak_hz": -1}, "T/|W| outside 0.02 to 0.18"),
    ],
)
def test_excluded_waveforms_get_reason_and_skip_validation(cells, reason):
    result = prepare_with_defaults(
        replace_first(fill_samples(True), **cells), eos=["sfho", "LS220", "hsdd2"]
    )
    assert (len(result), len(result.used())) == (24, 23)
    assert get_first_waveform(result)[0]["reason"] == reason


def test_unknown_or_unrestricted_rotation_is_used():
    assert len(prepare_with_defaults(replace_first(t_over_w=np.nan)).used()) == 24
    assert len(prepare_with_defaults(replace_first(t_over_w=0.3), t_over_w=None).used()) == 24


def test_duplicate_with_time_offset_is_excluded():
    result = prepare_with_defaults(
        replace_first(Record(TIME_MS + 50, RAW.records[1].strain_cm), bounce_ms=50)
    )
    (excluded,) = result.table[result.table["reason"] != ""].itertuples()
    assert {excluded.id, excluded.reason.removeprefix("duplicate of ")} == {
        "SFHo_0000",
        "SFHo_0001",
    }


@pytest.mark.parametrize("duplicate_row", [4, 12], ids=["eos", "gravity"])
def test_duplicates_with_different_labels_are_rejected(duplicate_row):
    with pytest.raises(InputError, match=r"labelled .* exactly the strain of waveform"):
        prepare_with_defaults(replace_first(RAW.records[duplicate_row]))


@pytest.mark.parametrize(
    ("record", "span_ms"),
    [
        (fill_samples((TIME_MS < -7) | (TIME_MS == -2.1) | (TIME_MS == 9)), (-2, 8.9)),
        (select_samples((TIME_MS <= 6) | (TIME_MS > 8)), (-10, 6)),
        (Record(np.arange(-3000, 3001) / 10, np.pad(STRAIN, (2900, 2850))), (-25, 25)),
        (Record(np.linspace(-1.9999999999998863, 5.9999999, 81), STRAIN[80:161]), (-2, 6)),
        (select_samples(np.arange(251) % 5 != 3), (-10, 15)),
    ],
    ids=["blanks", "gap", "long", "rounded", "uneven"],
)
def test_contiguous_samples_around_window_are_copied(record, span_ms):
    _, cropped_record = get_first_waveform(prepare_with_defaults(replace_first(record)))
    assert cropped_record.time_ms[[0, -1]] == pytest.approx(span_ms)
    assert np.isfinite(cropped_record.strain_cm).all()
    assert not np.shares_memory(cropped_record.strain_cm, record.strain_cm)


@pytest.mark.parametrize("bounce_ms", [0, np.nan])
@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (fill_samples(TIME_MS == 3), "a blank, NaN or infinite value inside the window, between"),
        (fill_samples(TIME_MS == 3, np.inf), "infinite value inside the window"),
        (fill_samples(True), "fewer than two samples"),
        (select_samples(TIME_MS != 3), "a gap inside the window"),
        (select_samples(abs(TIME_MS - 3) > 0.15), "a gap inside the window"),
        (select_samples(abs(TIME_MS - 6) > 1), "a gap inside the window"),
        (fill_samples(True, 0), "it is flat"),
        (
            select_samples(TIME_MS < 5),
            r"covers -10.* to 4\..* is \[-2, 6\].*data_engineering\.window_ms",
        ),
        (fill_samples(TIME_MS < -1.5), r"Every record covers -1\.\d* to 1"),
        (Record(TIME_MS / 1000, STRAIN), "seconds being read as ms"),
        (Record(TIME_MS * 1000, STRAIN), "ms being read as seconds"),
        (Record(TIME_MS, STRAIN / 3e22), "distance_kpc"),
        (Record(TIME_MS, STRAIN * 3e22), "distance_kpc"),
    ],
)
def test_invalid_record_error_names_waveform(record, cause, bounce_ms):
    with pytest.raises(InputError, match=f"{FIRST_WAVEFORM_PATTERN}.*{cause}"):
        prepare_with_defaults(replace_first(record, bounce_ms=bounce_ms))


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (replace_first(fill_samples(TIME_MS < 8, 0)), "flat: the strain is 0 inside the window"),
        (replace_first(select_samples(TIME_MS < -3), bounce_ms=np.nan), "no bounce spike"),
        (
            replace_first(Record(TIME_MS + 200, STRAIN)),
            "no bounce, since it starts 190 ms after",
        ),
        (replace_first(Record(TIME_MS, -TIME_MS), delta_h_cm=np.nan, t_over_w=0.002), "no rebound"),
        (replace_first(Record(TIME_MS, -STRAIN)), "opposite sign"),
        (replace_first(Record(TIME_MS - 3, STRAIN)), "spike is -2.8 ms from.*bounce_at_zero"),
        (replace_first(Record(TIME_MS, np.random.default_rng(0).normal(0, 50, 251))), "noise"),
        (replace_first(select_samples(TIME_MS > 3), bounce_ms=np.nan), "no bounce spike"),
        (replace_first(delta_h_cm=0), "D·Δh is 0 cm"),
        (replace_first(f_peak_hz=-1), "f_peak is -1 Hz"),
        (replace_first(f_peak_hz=0.78), "f_peak is 0.78 Hz. Give it in Hz"),
        (with_columns(RAW, t_over_w=5.0), "looks like per cent.* 24 waveforms are refused"),
        (with_columns(RAW, id="SFHo_0000"), "another GR waveform has this id"),
    ],
)
def test_invalid_value_error_names_waveform(raw, cause):
    with pytest.raises(InputError, match=f"{FIRST_WAVEFORM_PATTERN}.*{cause}"):
        prepare_with_defaults(raw, t_over_w=None)


def test_unlabelled_catalogue_error_lists_columns():
    with pytest.raises(InputError, match=r"gives no EOS.*'A_km'.*columns: \{eos"):
        prepare_with_defaults(with_columns(RAW, eos=""))


def test_unreadable_waveform_is_rejected_only_if_selected():
    reason = f"{UNREADABLE_PREFIX}run.dat is cut off"
    with pytest.raises(InputError, match=r"^run\.dat is cut off\.$"):
        prepare_with_defaults(replace_first(EMPTY_RECORD, reason=reason))
    assert (
        len(prepare_with_defaults(replace_first(EMPTY_RECORD, reason=reason, t_over_w=0.3)).used())
        == 23
    )


@pytest.mark.parametrize(
    "invalid_record",
    [
        EMPTY_RECORD,
        Record(TIME_MS, -STRAIN),
        select_samples(TIME_MS < 5),
        fill_samples(TIME_MS == 3),
    ],
)
def test_prepare_records_isolates_invalid_row_and_needs_no_eos(invalid_record):
    unknown = dict.fromkeys(["bounce_ms", "delta_h_cm", "f_peak_hz"], np.nan)
    measured = prepare_records(
        with_columns(replace_first(invalid_record), eos="", **unknown), (-2, 6)
    )
    assert (measured.table["reason"] != "").tolist() == [True] + [False] * 23
    trained = prepare_with_defaults(with_columns(RAW, **unknown))
    trained = trained.select(
        pd.Index(trained.table["t_over_w"]).get_indexer(RAW.table["t_over_w"][1:])
    )
    np.testing.assert_array_equal(
        *(plain_features(catalogue, (-2, 6), 10).values for catalogue in (measured.used(), trained))
    )


@pytest.mark.parametrize(
    ("raw", "options", "cause"),
    [
        (RAW, {"eos": ["SFHo", "DD2"]}, "no EOS 'DD2'.* It has 'HSDD2', 'LS220', 'SFHo'"),
        (RAW, {"eos": ["SFHo"]}, "has the EOS 'SFHo'. Classifying needs at least two"),
        (RAW, {"t_over_w": (0.3, 0.4)}, r"no waveform is left.* 0.3 to 0.4 \(24\)"),
        (RAW.select(np.arange(0)), {}, "It holds none"),
        (RAW.select(np.arange(22)), {}, "'HSDD2' has 2 usable GREP waveforms, and a split needs 3"),
        (RAW.select(np.arange(20)), {}, "GR has 'HSDD2', 'LS220', 'SFHo' and GREP has 'LS220', "),
    ],
)
def test_unclassifiable_catalogue_is_rejected(raw, options, cause):
    with pytest.raises(InputError, match=f"^built-in catalogue.*{cause}"):
        prepare_with_defaults(raw, **options)


def test_grep_only_catalogue_is_accepted():
    assert len(prepare_with_defaults(RAW.select(RAW.table["gravity"] == "GREP")).used()) == 12


@pytest.mark.parametrize(
    ("span_ms", "bounce_at_zero"),
    [((-2, 6), True), ((-60, 6.9), True), ((-6, 12), False)],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_every_real_waveform_is_accepted_from_table(
    shared_data, tmp_path, span_ms, bounce_at_zero, sign
):
    directory = shared_data / "dimmelmeier2008"
    spikes = pd.read_csv(directory / "bounce_spikes.csv", index_col="id")["spike_ms"]
    time_ms = np.arange(10 * span_ms[0], 10 * span_ms[1] + 1) / 10
    # A simulation's bounce time slightly precedes the spike.
    rows = [
        np.interp(time_ms + spike_ms - 0.2, *np.loadtxt(directory / f"{name}.dat").T)
        for name, spike_ms in spikes.items()
    ]
    table = pd.DataFrame(sign * np.array(rows), spikes.index, time_ms)
    table.assign(eos=spikes.index.str.rpartition("_").get_level_values(2)).to_csv(
        tmp_path / "t.csv"
    )
    options = {"distance_kpc": 10, "bounce_at_zero": bounce_at_zero, "reverse_sign": sign < 0}
    raw = WaveformTable(filepath=tmp_path / "t.csv", **options).read()
    assert len(prepare_with_defaults(raw).used()) == 104


def test_every_real_waveform_is_used_with_spike_at_zero(shared_data):
    files = sorted((shared_data / "dimmelmeier2008").glob("*.dat"))
    records = [Record(*(np.loadtxt(file) * (1, 3.0857e22)).T) for file in files]
    table = pd.DataFrame([file.stem.rsplit("_", 1) for file in files], columns=["model", "eos"])
    raw = Catalogue.build(table.assign(id=range(104)), records, Source("Dimmelmeier et al. 2008"))
    features = plain_features(prepare_with_defaults(raw).used(), (-2, 6), 10)
    assert features.values.shape == (104, 81)
    assert (features.values[:, 20] < -0.4).all()
    assert features.table["f_peak_hz"].between(600, 1075).all()


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
def test_non_rotating_simulations_have_no_bounce(shared_data, sign):
    options = {"time_unit": "s", "rate_hz": 16384, "eos": "any", "bounce_at_zero": False}
    raw = WaveformDirectory(path=str(shared_data / "post_bounce"), **options).read()
    records = [
        Record(time_ms, sign * 30 * strain / abs(strain).max()) for time_ms, strain in raw.records
    ]
    reasons = prepare_records(replace(raw, records=records), (-2, 6)).table["reason"]
    assert len(reasons) == 16
    assert reasons.str.match("no bounce spike was found.* hardly rotates").all()
