from dataclasses import replace

import numpy as np
import pytest
from real_data import SEGMENT, RealData

from ccsn_eos_kedro.detector.examples import gaussian_strains, inject_signal
from ccsn_eos_kedro.detector.signals import sample_records, shift_to_bounce
from ccsn_eos_kedro.experiments.inference.eos.estimates import match_intervals
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels
from ccsn_eos_kedro.experiments.inference.eos.quantities import has_ringing
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

TIME_S = 1_580_003_000.0
UNSEEN = synthetic_catalogue(11, {"GR": {"HSDD2": 1}})


@pytest.fixture(scope="module")
def event():
    noise = gaussian_strains("HLV", TIME_S - 6, 12, np.random.default_rng(0))
    return inject_signal(UNSEEN.records[0], noise, TIME_S, 266.42, -29.01, 30, 0.4)


def test_samples_get_the_calibrated_percentiles_whatever_their_distribution():
    rng = np.random.default_rng(0)
    samples = np.column_stack(
        [np.full(2000, 3.0), rng.choice([2, 9], 2000, p=[0.98, 0.02]), rng.exponential(5, 2000)]
    )
    intervals = np.array([[2, 0.1, 4], [4, 3, 9]])
    matched = match_intervals(samples, intervals, rng)
    np.testing.assert_allclose(np.percentile(matched, [5, 95], axis=0), intervals)
    assert matched.min() == 0


def test_only_real_waveforms_that_peak_in_the_band_have_ringing(shared_data):
    waveforms = RealData(shared_data).waveforms
    table = waveforms.table.set_index("id")
    strain_cm = sample_records(shift_to_bounce(waveforms), SEGMENT)
    is_ringing = table.assign(value=has_ringing(strain_cm, table["f_peak_hz"].to_numpy()))["value"]
    assert not is_ringing["signal_s20a3o15_shen"]
    assert is_ringing[table["Betai"].between(0.25, 0.6)].all()


@pytest.mark.slow
def test_distance_gives_the_amplitude_at_the_source(identifier, event):
    unknown, right, far = (
        identifier.identify(replace(event, distance_kpc=kpc), background=False).estimates
        for kpc in (None, 30, 60)
    )
    assert "delta_h_cm" not in unknown.index
    _, low, high = right.loc["delta_h_cm"]
    assert high / 4 < low < UNSEEN.table["delta_h_cm"].item() < high
    assert far.loc["delta_h_cm", "low"] > 1.5 * low


@pytest.mark.slow
def test_f_peak_is_left_out_where_the_waveforms_do_not_radiate_at_it(identifier, event):
    for factor in (1, 2):
        table = identifier.waveforms.table
        waveforms = replace(
            identifier.waveforms, table=table.assign(f_peak_hz=factor * table["f_peak_hz"])
        )
        waveforms = waveforms.select(np.arange(0, len(waveforms), 4))
        labels = Labels.from_catalogue(waveforms, ["f_peak_hz"])
        fit = replace(identifier, waveforms=waveforms, labels=labels, clock=0)
        answer = fit.identify(event, background=False)
        assert answer.set_90
        assert answer.estimates.isna().all(axis=None) == (factor == 2)
        assert ("No f_peak is given" in answer.summary) == (factor == 2)
