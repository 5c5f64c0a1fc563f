"""A small sample of the held-out trials of ``benchmarks/real_noise.py``, in L1 and in HLV."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from real_data import HLV, RealData, join_periodically
from real_scores import score_cases
from real_trials import TABLES, Sampler, Truth, iter_clock_error_cases

from ccsn_eos_kedro.experiments.inference.injections.emission import Emission
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

pytestmark = pytest.mark.slow


class SingleFoldSampler(Sampler):
    """Analyses every case with the first fold's identifier, because each fit takes seconds."""

    def get_identifier(self, fold_index=None, *args, **kwargs):
        return super().get_identifier(0, *args, **kwargs)


@pytest.fixture(scope="module")
def samplers(shared_data):
    data = RealData(shared_data)
    return [
        SingleFoldSampler(data, "GW170809", sites, fold_indices=(0,)) for sites in (("L1",), HLV)
    ]


def run_trials(samplers, iter_cases, l1_scale=0, hlv_scale=0):
    cases = (
        case
        for sampler, scale in zip(samplers, (l1_scale, hlv_scale), strict=True)
        for case in iter_cases(replace(sampler, scale=scale))
    )
    return pd.DataFrame(score_cases(cases))


def run_table(samplers, name, **scales):
    return run_trials(samplers, TABLES[name].iter_cases, **scales)


def test_splices_keep_the_variance_and_the_band_of_noise():
    rng, in_band = np.random.default_rng(0), np.fft.rfftfreq(4096) < 0.1
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal((500, 2, 4096))) * in_band)
    joined = np.array([join_periodically(list(spans)) for spans in noise])
    np.testing.assert_allclose(joined.var(axis=0).reshape(-1, 128).mean(axis=1), 0.2, rtol=0.05)
    power = np.abs(np.fft.rfft(joined)) ** 2
    # Concatenation with no cross-fade leaks 2e-4 of the power.
    assert power[:, np.fft.rfftfreq(joined.shape[1]) > 0.15].sum() < 1e-5 * power.sum()


def test_larger_scale_adds_cases_and_changes_none(samplers):
    few, many = (
        {
            tuple(case.labels.items()): case.event_data.network.strains[0].values
            for case in TABLES["level_changes"].iter_cases(replace(samplers[0], scale=scale))
        }
        for scale in (0.1, 0.5)
    )
    assert 0 < len(few) < len(many)
    for labels, values in few.items():
        np.testing.assert_array_equal(values, many[labels])


def test_noise_gets_no_signal(samplers):
    rows = run_table(samplers, "noise_alone", l1_scale=0.2, hlv_scale=0.05)
    assert rows["no_signal"].all(), rows


def test_noise_level_change_gets_no_supernova_verdict(samplers):
    rows = run_table(samplers, "level_changes", l1_scale=0.5, hlv_scale=0.15)
    assert not rows["supernova"].any(), rows


def test_glitches_and_mergers_get_no_eos_and_rarely_a_supernova_verdict(samplers):
    rows = run_table(samplers, "glitches", l1_scale=0.5, hlv_scale=0.1)
    assert not rows["eos"].any(), rows
    assert rows.groupby("detectors")["supernova"].mean().max() <= 0.1, rows


def test_rotating_bounces_do_not_get_no_bounce(samplers):
    rows = run_table(samplers, "bounces", l1_scale=0.5)
    assert rows["no_bounce"].sum() <= 1, rows
    assert rows.query("snr == 50 and not low_passed")["eos"].mean() >= 0.8, rows


def test_fast_rotators_get_a_supernova_verdict(samplers):
    rows = run_table(samplers, "fast_rotators", hlv_scale=0.2)
    assert rows["supernova"].mean() >= 0.6, rows


def test_bounces_get_an_eos_despite_later_emission_and_miscalibration(samplers):
    rows = run_table(samplers, "rotators", l1_scale=1, hlv_scale=0.25)
    assert rows["found"].all(), rows
    assert rows["covered"].astype(float).mean() >= 0.87, rows
    assert rows[rows["case"].str.startswith("SNR 50")]["eos"].mean() >= 0.8, rows


def test_coverage_and_accuracy_are_robust_to_clock_errors(samplers):
    iter_cases = partial(iter_clock_error_cases, snrs=[50], analyses=["default"])
    rows = run_trials(samplers, iter_cases, l1_scale=0.1, hlv_scale=0.005)
    scores = rows[["eos", "covered", "right"]].astype(float).mean()
    assert scores["eos"] >= 0.65, rows
    assert scores["covered"] >= 0.87, rows
    assert scores["right"] >= 0.72, rows


def test_supernova_without_bounce_is_found_and_gets_no_eos(samplers):
    rows = run_table(samplers, "without_bounce", l1_scale=0.2, hlv_scale=0.05)
    assert not rows["eos"].any(), rows
    rows = rows.query("snr >= 25")
    assert rows["found"].all(), rows
    assert rows["supernova"].mean() >= 0.85, rows
    assert rows["bounce_excluded"].astype(float).mean() >= 0.6, rows


def test_cause_of_an_inconsistency_is_named(samplers):
    rows = run_table(samplers, "faults", hlv_scale=0.1)
    assert rows["named"].sum() >= len(rows) - 1, rows


def iter_synthetic_cases(sampler):
    records = synthetic_catalogue(8, {"GR": {"SFHo": 4, "LS220": 4}}).records
    for snr in (50, 150):
        for _, (time_ms, strain_cm), rng in sampler.iter_draws(f"synthetic {snr}", 8, records):
            trial = sampler.draw_noise(rng)
            signals = trial.draw_signals(Emission(time_ms, strain_cm, 0 * strain_cm), 0)
            # No EOS of the synthetic catalogue is among the identifier's.
            truth = Truth("bounce", "synthetic", trial.alert.bounce_s)
            yield sampler.build_case(trial.inject(signals, snr), truth)


def test_unfamiliar_bounce_is_neither_mistimed_nor_excluded(samplers):
    rows = run_trials(samplers, iter_synthetic_cases, l1_scale=0.5, hlv_scale=0.1)
    assert not rows["no_bounce"].any(), rows
    assert (rows["timing_error_s"].dropna().abs() < 1e-3).all(), rows
