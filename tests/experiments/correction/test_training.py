from dataclasses import replace

import numpy as np
import pytest

from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.correction.catalogues import (
    MapOptions,
    correct_catalogue,
    to_wide_table,
)
from ccsn_eos_kedro.experiments.correction.training import concatenate_catalogues, training_set
from ccsn_eos_kedro.readers.table import WaveformTable
from ccsn_eos_kedro.reporting.tables import to_csv
from ccsn_eos_kedro.waveforms.alignment import align
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, Record
from ccsn_eos_kedro.waveforms.features import plain_features
from ccsn_eos_kedro.waveforms.screening import Selection, prepare, select_gr_references

OPTIONS = MapOptions(**default_parameters()["grep_correction"]["map"])
FAST_OPTIONS = OPTIONS.model_copy(update={"iterations": 2})
SELECTION = Selection(window_ms=(-2, 6), t_over_w=None, eos=None, min_class_size=10)
TIMES_MS = np.arange(-80, 121) / 10


def select_gravity(catalogue, gravity, count=999):
    table = catalogue.table
    is_within_count = table.groupby(["gravity", "eos"]).cumcount() < count
    return catalogue.select((table["gravity"] == gravity) & is_within_count)


def remove_labels(catalogue):
    return replace(catalogue, table=catalogue.table.assign(eos=""))


def extract_features(catalogue):
    return plain_features(align(catalogue, (-2, 6), 10), (-2, 6), 10).values


@pytest.fixture(scope="module")
def grep(small_catalogue):
    return select_gravity(small_catalogue, GREP)


def test_default_gravity_is_gr_if_available_and_otherwise_corrected(small_catalogue, grep):
    default = training_set(small_catalogue, None, "key")
    assert (default.gravity, default.clock_error, default.note) == ("GR", 0, "")
    np.testing.assert_array_equal(
        default.waveforms.records, select_gravity(small_catalogue, GR).records
    )
    assert training_set(grep, None, "key").gravity == "corrected"
    for gravity, catalogue in (("GR", grep), ("corrected", select_gravity(small_catalogue, GR))):
        with pytest.raises(InputError, match=r"key: built-in catalogue has no GR(EP)? waveforms"):
            training_set(catalogue, gravity, "key")


def test_without_gr_the_clock_is_slowed_with_the_assumed_errors(grep):
    slowed = correct_catalogue(grep, OPTIONS).grep
    np.testing.assert_allclose(slowed.sample(1.15 * TIMES_MS), grep.sample(TIMES_MS), atol=1e-9)
    np.testing.assert_allclose(slowed.table["f_peak_hz"], grep.table["f_peak_hz"] / 1.15)

    training = training_set(grep, "corrected", "key")
    assert training.clock_error == OPTIONS.clock_error
    assert training.waveforms.source.label.endswith("corrected from GREP (synthetic data)")
    assert "own invention" in training.note
    clean, perturbed = (
        catalogue.sample(np.arange(-20, 61) / 10) for catalogue in (slowed, training.waveforms)
    )
    relative_errors = np.linalg.norm(perturbed - clean, axis=1) / np.linalg.norm(clean, axis=1)
    assert relative_errors.mean() == pytest.approx(OPTIONS.shape_error, rel=0.15)


@pytest.mark.slow
def test_map_inverts_a_clock_change_over_the_full_record(small_catalogue):
    gr = select_gravity(small_catalogue, GR)
    faster = tuple(Record(time_ms / 1.1, strain_cm) for time_ms, strain_cm in gr.records)
    grep = replace(gr, table=gr.table.assign(gravity=GREP), records=faster)
    corrected = correct_catalogue(concatenate_catalogues(grep, remove_labels(gr)), OPTIONS)
    expected = gr.sample(TIMES_MS)
    errors = np.linalg.norm(corrected.grep.sample(TIMES_MS) - expected, axis=1)
    assert (errors / np.linalg.norm(expected, axis=1)).max() < 0.03
    assert corrected.grep.table["clock_error"].max() < 0.01
    assert len(corrected.gr) > 90
    assert (corrected.gr.table["eos"] == corrected.gr.table["id"].str.split("_").str[0]).all()


@pytest.mark.slow
@pytest.mark.parametrize(("count", "labelled"), [(25, False), (4, True), (1, False)])
def test_gr_references_correct_grep(small_catalogue, grep, count, labelled):
    gr = select_gravity(small_catalogue, GR, count)
    prepared = prepare(
        concatenate_catalogues(grep, gr if labelled else remove_labels(gr)), SELECTION
    )
    used, references = prepared.used(), select_gr_references(prepared)
    assert set(used.table["gravity"]) == {GREP}
    assert len(references) == len(gr)

    training = training_set(used, None, "key", references, FAST_OPTIONS)
    table = training.waveforms.table
    assert set(table["gravity"]) == {GR}
    assert table["id"].is_unique
    assert (table["eos"] != "").all()
    assert table["corrected_from"].count() == len(grep)
    assert not labelled or len(table) == len(grep) + len(gr)
    assert 0 < training.clock_error < 1.2 * OPTIONS.clock_error

    expected = extract_features(select_gravity(small_catalogue, GR)).mean(axis=0)
    before, after = (
        np.linalg.norm(extract_features(catalogue).mean(0) - expected)
        for catalogue in (used, training.waveforms)
    )
    assert after < before / 3


def test_blank_eos_is_rejected_in_grep_rows_and_in_a_gr_only_catalogue(small_catalogue):
    for catalogue, row in ((small_catalogue, 150), (select_gravity(small_catalogue, GR), 0)):
        table = catalogue.table.copy()
        table.loc[row, "eos"] = ""
        with pytest.raises(InputError, match="its EOS is blank"):
            prepare(replace(catalogue, table=table), SELECTION)


def test_wide_table_reads_back_as_corrected_synthetic_gr(grep, tmp_path):
    corrected = correct_catalogue(grep, OPTIONS).grep
    (file := tmp_path / "mapped.csv").write_text(to_csv(to_wide_table(corrected), corrected.source))
    raw = WaveformTable(filepath=str(file)).read()
    np.testing.assert_allclose(raw.sample(TIMES_MS), corrected.sample(TIMES_MS), atol=5e-3)
    reloaded = training_set(prepare(raw, SELECTION).used(), None, "key")
    assert reloaded.waveforms.source.label == "mapped.csv, corrected from GREP (synthetic data)"
    assert (reloaded.gravity, reloaded.clock_error) == ("GR", OPTIONS.clock_error)


def test_out_of_range_error_column_is_rejected_with_its_value(grep):
    corrected = correct_catalogue(grep, OPTIONS).grep
    corrected = replace(corrected, table=corrected.table.assign(shape_error=10))
    with pytest.raises(InputError, match=r"shape_error has the value 10; expected .* 0 to 0\.5"):
        training_set(corrected, "GR")
