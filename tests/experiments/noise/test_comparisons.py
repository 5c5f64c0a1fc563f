from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from projects import FOUR_EOS
from real_data import FORECAST_OPTIONS

from ccsn_eos_kedro.detector.injections import AtSnr
from ccsn_eos_kedro.detector.sky import Sky
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels
from ccsn_eos_kedro.experiments.noise import comparisons as module
from ccsn_eos_kedro.experiments.noise import scores as noise_metrics
from ccsn_eos_kedro.experiments.noise.comparisons import Outcomes, SweepPoint, build_comparison_jobs
from ccsn_eos_kedro.experiments.noise.networks import NoiseSources
from ccsn_eos_kedro.experiments.splits import make_reference_splits, make_splits
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

NOISE_SOURCES = NoiseSources({}, {}, FORECAST_OPTIONS.band_hz)


def build_jobs(waveforms, repeats, jitter_ms, points, network=None, clock=0, **options):
    splits = make_reference_splits(
        waveforms.table, make_splits(waveforms.table, repeats, 0, 0.2, 0.2), None, ""
    )
    labels, protocol = (
        Labels.from_catalogue(waveforms, ["t_over_w"]),
        FORECAST_OPTIONS.model_copy(update=options),
    )
    network = network or NOISE_SOURCES.build_detector("A+")
    return build_comparison_jobs(
        waveforms, labels, splits, network, (-2, 6), jitter_ms, points, protocol, clock
    )


@pytest.fixture(scope="module")
def large_catalogue():
    return synthetic_catalogue(7, {"GR": dict.fromkeys(FOUR_EOS, 110)})


@pytest.mark.parametrize("jitter_ms", [0, 20])
@pytest.mark.slow
def test_bayes_doubles_the_reach_at_every_snr_and_is_calibrated(large_catalogue, jitter_ms):
    points = [SweepPoint(AtSnr(snr)) for snr in FORECAST_OPTIONS.snrs]
    outcomes, _ = Outcomes.concatenate(
        [job.run() for job in build_jobs(large_catalogue, 2, jitter_ms, points)]
    )
    leads = noise_metrics.compute_accuracy_leads(outcomes, 0.25)
    assert len(leads) == 4 + len(points)
    assert leads["lead"].min() > 0, leads
    bayes = noise_metrics.compute_classification_scores(outcomes, ["method", "snr"]).query(
        "method == 'bayes'"
    )
    assert bayes["calibration_error"].max() <= 0.05, bayes
    assert bayes["coverage_90"].min() >= 0.87


@pytest.mark.slow
def test_network_matches_one_detector_and_outperforms_the_boosted_regression(large_catalogue):
    points = [SweepPoint(AtSnr(snr), all_sky=True, estimate=True) for snr in (25, 100)]
    [job] = build_jobs(large_catalogue, 1, 20, points, NOISE_SOURCES.build_network("HLV", {}))
    [single_job] = build_jobs(
        large_catalogue, 1, 20, [SweepPoint(point.loudness) for point in points]
    )
    outcomes, estimates = job.run()
    network_accuracy, single_accuracy = (
        noise_metrics.compute_classification_scores(predictions, ["method", "snr"]).set_index(
            ["method", "snr"]
        )["mean"]
        for predictions in (outcomes, single_job.run()[0])
    )
    # Each accuracy has a sampling error of up to 1.5 points.
    assert (network_accuracy["bayes"] - single_accuracy["bayes"]).mean() > -2, (
        network_accuracy,
        single_accuracy,
    )
    assert (network_accuracy["bayes_anywhere"] - single_accuracy["bayes"]).min() > -5
    errors = noise_metrics.compute_regression_scores(estimates, ["method", "snr"]).set_index(
        ["method", "snr"]
    )
    assert ((errors["rms_error"]["bayes"] / errors["rms_error"]["boosted"]) ** 2).max() < 0.5, (
        errors
    )


@pytest.mark.parametrize("cut_to_window", [False, True])
@pytest.mark.slow
def test_no_model_is_fitted_to_a_test_row(small_catalogue, monkeypatch, cut_to_window):
    point = SweepPoint(AtSnr(50.0), estimate=True)
    options = {"test_injections": 40, "boosted_trees": 2, "cut_to_window": cut_to_window}
    [job] = build_jobs(small_catalogue, 1, 0, [point], **options)
    assert set(small_catalogue.table["gravity"][[*job.split.train, *job.split.test]]) == {"GR"}

    def capture_fits(job):
        """Return the baselines' training data, and the Bayesian posterior of fixed signals."""
        captured = []
        for name in ("fit_svm", "fit_boosted_trees"):
            fit = getattr(module, name)
            monkeypatch.setattr(
                module, name, lambda *args, fit=fit: captured.extend(args[:2]) or fit(*args)
            )
        fit = module.PortableAnalysis
        monkeypatch.setattr(
            module, "PortableAnalysis", lambda *args: captured.append(fit(*args)) or captured[-1]
        )
        job.run()
        monkeypatch.undo()
        analysis, network = captured.pop(0), job.injector.network
        probe = job.injector.segment.draw_noise((5,), np.random.default_rng(0)) + 30 * probe_signals
        posterior = analysis(probe[:, None], network, [Sky.make_overhead()] * 5).posterior
        return [*captured, posterior.probabilities, posterior.estimates]

    injector, test = job.injector, np.unique(job.split.test)
    probe_signals = injector.whitened_signals[:5, 0] / injector.snrs[:5]
    permutation = np.arange(len(small_catalogue))
    permutation[test] = np.roll(test, 7)
    permuted_job = replace(
        job,
        injector=replace(
            injector,
            **{
                name: getattr(injector, name)[permutation]
                for name in ("whitened_signals", "snrs", "templates")
            },
        ),
        labels=job.labels._replace(
            eos=job.labels.eos[permutation], quantities=job.labels.quantities.iloc[permutation]
        ),
    )
    assert permuted_job.key() != job.key()
    for original, permuted in zip(capture_fits(job), capture_fits(permuted_job), strict=True):
        np.testing.assert_array_equal(original, permuted)


@pytest.mark.slow
def test_result_is_independent_of_the_other_snrs(small_catalogue):
    [job] = build_jobs(small_catalogue, 1, 0, [SweepPoint(AtSnr(50.0))], test_injections=40)
    predictions = replace(job, points=(SweepPoint(AtSnr(9.0)), *job.points)).run().predictions
    pd.testing.assert_frame_equal(
        predictions.query("snr == 50").reset_index(drop=True), job.run().predictions
    )


@pytest.mark.slow
def test_similar_networks_share_a_fit_with_unchanged_results(small_catalogue, workers):
    points, networks = [SweepPoint(AtSnr(50.0))], [None, NOISE_SOURCES.build_network("HL", {})]
    jobs = [
        build_jobs(small_catalogue, 1, 20, points, network, test_injections=40)[0]
        for network in networks
    ]
    predictions = module.run_comparisons(jobs, workers).predictions
    assert len(list(workers.cache_directory.rglob("*.pkl"))) == 1 + len(jobs)
    expected = jobs[0].run().predictions
    pd.testing.assert_frame_equal(predictions[: len(expected)], expected, atol=1e-3)


@pytest.mark.slow
def test_robust_analysis_has_larger_sets_and_changes_no_other_method(small_catalogue):
    [job] = build_jobs(
        small_catalogue, 1, 0, [SweepPoint(AtSnr(200.0))], clock=0.04, test_injections=40
    )
    predictions, exact = job.run().predictions, replace(job, clock=0).run().predictions
    non_robust = predictions.query("method != 'bayes_robust'").reset_index(drop=True)
    pd.testing.assert_frame_equal(non_robust, exact)
    sizes = predictions.groupby("method")["set_size"].mean()
    assert sizes["bayes_robust"] > sizes["bayes"]


def test_scores_match_a_worked_example():
    outcomes = pd.DataFrame(
        {
            "method": ["bayes"] * 4 + ["svm"],
            "repeat": [0, 0, 1, 1, 0],
            "eos": list("aaaaa"),
            "predicted": list("aaaba"),
            "timed": 1.0,
            "confidence": [1.0, 0.9, 0.62, 0.68, np.nan],
            "covered": [1, 1, 1, 0, np.nan],
            "set_size": [1, 1, 2, 2, np.nan],
        }
    )
    bayes, svm = noise_metrics.compute_classification_scores(outcomes, ["method"]).itertuples()
    assert (bayes.mean, bayes.std, bayes.coverage_90, bayes.set_size) == (75, 25, 0.75, 1.5)
    assert bayes.calibration_error == pytest.approx((0.05 + 0.15) / 2)
    assert np.isnan([svm.calibration_error, svm.coverage_90]).all()


def test_reach_is_the_first_crossing_and_is_never_extrapolated():
    distance_kpc = np.array([1, 100, 200, 400])
    assert noise_metrics.interpolate_reach(distance_kpc, np.array([90, 50, 75, 30]), 70) == (
        "at",
        10,
    )
    assert noise_metrics.interpolate_reach(distance_kpc, np.array([60, 75, 40, 30]), 70) == (
        "under",
        1,
    )


def test_reach_interval_follows_the_accuracy_interval():
    correct_counts = {
        (1, 0): 100,
        (1, 1): 100,
        (1, 2): 100,
        (100, 0): 38,
        (100, 1): 40,
        (100, 2): 42,
    }
    rows = [
        ("A+", "best", "bayes", kpc, repeat, "a", "a" if index < count else "b")
        for (kpc, repeat), count in correct_counts.items()
        for index in range(100)
    ]
    columns = ["noise_curve", "orientation", "method", "distance_kpc", "repeat", "eos", "predicted"]
    [row] = noise_metrics.compute_reaches(pd.DataFrame(rows, columns=columns), 70, 0).itertuples()
    half_width = 4.303 * 2 / np.sqrt(3)
    expected = 100 ** (30 / (60 + np.array([0, half_width, -half_width])))
    np.testing.assert_allclose([row.reach_kpc, row.low_kpc, row.high_kpc], expected, rtol=1e-4)
    for threshold, ends in {101: (0, 1), 20: (100, np.inf)}.items():
        [row] = noise_metrics.compute_reaches(
            pd.DataFrame(rows, columns=columns), threshold, 0
        ).itertuples()
        assert (row.low_kpc, row.high_kpc) == ends
