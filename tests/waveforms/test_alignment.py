import pickle
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms import bounce
from ccsn_eos_kedro.waveforms.alignment import align, align_records, find_shared_window
from ccsn_eos_kedro.waveforms.catalogue import Record
from ccsn_eos_kedro.waveforms.features import plain_features
from ccsn_eos_kedro.waveforms.preparation import prepare_records

WINDOW = (-2, 6)


@pytest.fixture(scope="module")
def catalogue(small_catalogue):
    return small_catalogue.select(np.arange(0, 200, 10))


@pytest.mark.parametrize("bounce_ms", [np.nan, -0.4, 0.7])
def test_features_are_invariant_to_source_conventions(catalogue, bounce_ms):
    relabelled = replace(
        catalogue, table=catalogue.table.assign(bounce_ms=bounce_ms, delta_h_cm=1.0)
    )
    rows = [
        plain_features(aligned, WINDOW, 10).values
        for aligned in (align(catalogue, WINDOW, 10), align_records(relabelled, WINDOW))
    ]
    np.testing.assert_allclose(*rows, atol=1e-4)
    assert (rows[0].argmin(axis=1) == 20).all()


def test_shared_window_shrinks_for_records_cropped_to_window(catalogue):
    cropped_records = tuple(
        Record(time_ms[80:161], strain_cm[80:161]) for time_ms, strain_cm in catalogue.records
    )
    aligned = align(replace(catalogue, records=cropped_records), WINDOW, 10)
    start, end = find_shared_window(aligned, WINDOW, 10)
    assert start == -2
    assert end == pytest.approx(6 - aligned.table["bounce_ms"].max() - 0.05, abs=0.05)


def test_preparation_and_alignment_locate_each_spike_once(catalogue, monkeypatch):
    locate_spike = Mock(wraps=bounce._locate_spike_ms)
    monkeypatch.setattr(bounce, "_locate_spike_ms", locate_spike)
    monkeypatch.setattr(bounce, "_spike_cache_ms", {})
    align(pickle.loads(pickle.dumps(prepare_records(catalogue, WINDOW))), WINDOW, 10)
    assert locate_spike.call_count == len(catalogue)


def test_cached_spike_is_not_reused_after_record_is_modified(catalogue):
    time_ms, strain_cm = record = Record(*np.array(catalogue.records[0]))
    spike_ms = bounce.find_spike_near_ms(record, 0)
    time_ms += 0.5
    assert bounce.find_spike_near_ms(record, 0) == pytest.approx(spike_ms + 0.5)
    strain_cm *= -1
    with pytest.raises(InputError, match="opposite sign"):
        bounce.find_spike_near_ms(record, 0)


def test_alignment_error_names_waveform(catalogue):
    flipped = Record(catalogue.records[0].time_ms, -catalogue.records[0].strain_cm)
    with pytest.raises(InputError, match=r"GR waveform SFHo_0000 on its spike: .*opposite sign"):
        align(replace(catalogue, records=(flipped, *catalogue.records[1:])), WINDOW, 10)
