import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.segments import FINE_STEP_MS, Segment
from ccsn_eos_kedro.detector.signals import sample_records, shift_to_bounce, whiten_sampled
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.inference import hyperparameters
from ccsn_eos_kedro.experiments.inference.eos.classifier import BayesOptions, EosClassifier
from ccsn_eos_kedro.experiments.inference.eos.clock_error import ClockErrorModel
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels
from ccsn_eos_kedro.experiments.inference.eos.likelihood import SNR_LEVELS, Likelihood
from ccsn_eos_kedro.experiments.inference.eos.prior import fit_local_gaussians
from ccsn_eos_kedro.experiments.inference.search.burst import BurstSearch, get_search_span_ms

pytestmark = pytest.mark.slow
SEGMENT = Segment((-2, 6), 20, (20, 2000))


@pytest.fixture(scope="module")
def training(small_catalogue):
    waveforms = small_catalogue.select(small_catalogue.table["gravity"] == "GR")
    return sample_records(shift_to_bounce(waveforms), SEGMENT), waveforms.table["eos"].to_numpy(
        dtype=str
    )


def whiten_waveforms(strain_cm):
    return whiten_sampled(strain_cm, SEGMENT, design_curve("A+"))[0].segments.astype(float)


def fit_classifier(signals, eos, segment=SEGMENT):
    rows = np.arange(len(eos))
    labels = Labels(np.array(eos), pd.DataFrame(index=rows), rows)
    options = BayesOptions(neighbours=6, calibration_injections=500)
    return EosClassifier(
        signals, labels, rows, ClockErrorModel(0, segment, design_curve("A+")), options, 0
    )


def compute_likelihood(classifier, segments):
    spans_ms = SEGMENT.span_ms, get_search_span_ms(SEGMENT)
    return classifier.compute_likelihood(
        [BurstSearch(data, SEGMENT, classifier.bounce_bank, *spans_ms) for data in segments],
        segments[:, None],
    )


def compute_posterior(classifier, segments):
    return classifier.compute_posterior(compute_likelihood(classifier, segments))


@pytest.fixture(scope="module")
def classifier(training):
    return fit_classifier(*training)


@pytest.mark.parametrize("level", [2, 5, 8])
@pytest.mark.parametrize(("steps", "error"), [([0], 0), ([-2, 0, 1], 0), ([0], 0.04)])
def test_closed_form_matches_a_sum_over_amplitudes_widths_clocks_and_times(
    training, level, steps, error
):
    segment, labels = Segment((-2, 6), 0, (20, 2000)), np.array([0, 0, 0, 1, 1, 1])
    clock_model, size = ClockErrorModel(error, segment, design_curve("A+")), len(segment.window)
    signals = clock_model.whiten_on_grid(training[0][:6])
    data = segment.inject(SNR_LEVELS[level] * signals[-1, :1], np.random.default_rng(0))
    result = Likelihood(clock_model.extract_windows(signals), clock_model, labels, 2)(
        data, [np.array(steps)]
    )

    norms = np.linalg.norm(signals[..., segment.window], axis=2, keepdims=True)
    shapes = signals[..., segment.window] / norms
    perturbations = (
        np.stack(clock_model.compute_perturbations(signals), axis=-1)[:, :, segment.window]
        / norms[..., None]
    )
    half_steps = np.gradient(shapes, axis=0) / 2 if error else 0 * shapes
    trends = hyperparameters.TREND_ERROR * np.linalg.qr(np.vander(np.arange(size), 2)).Q
    amplitude = SNR_LEVELS[result.level[0]]
    outside_density = multivariate_normal(
        cov=(1 + amplitude**2 * np.median(norms**-2 - 1) / size) * np.eye(size)
    )
    amplitudes = amplitude * np.linspace(-8, 8, 1601)[:, None]
    windows = segment.apply_delay(data, -FINE_STEP_MS * np.array(steps))[:, segment.window]
    terms = [[] for _ in labels]
    for clock, log_weight in enumerate(clock_model.log_weights):
        for row, (mean, local_covariance) in enumerate(
            zip(*fit_local_gaussians(shapes[clock], labels, 2), strict=True)
        ):
            directions = np.column_stack(
                [trends, perturbations[clock, row], half_steps[clock, row]]
            )
            for width in (0.5, 2, 8):
                covariance = np.eye(size) + width * amplitude**2 * (
                    local_covariance + directions @ directions.T
                )
                density = multivariate_normal(cov=covariance).logpdf
                terms[row] += [
                    density(window - amplitudes * mean)
                    - outside_density.logpdf(window)
                    + log_weight
                    for window in windows
                ]
    expected = logsumexp(terms, axis=(1, 2))
    assert np.ptp(expected) > 0.3
    assert np.ptp(result.log_likelihood[0] - expected) < 0.02


@given(row=st.integers(0, 99), delay_ms=st.floats(-10, 10), snr=st.floats(100, 1e6))
def test_arrival_time_is_recovered_and_posterior_is_sign_invariant(
    training, classifier, row, delay_ms, snr
):
    segment = snr * SEGMENT.apply_delay(whiten_waveforms(training[0][[row]]), np.array([delay_ms]))
    result = compute_likelihood(classifier, np.vstack([segment, -segment]))
    assert result.delay_ms[0] == pytest.approx(delay_ms, abs=0.15)
    np.testing.assert_allclose(*classifier.compute_posterior(result).probabilities, atol=1e-3)


def test_noise_alone_favours_no_eos(classifier):
    noise = SEGMENT.inject(np.zeros((200, SEGMENT.size)), np.random.default_rng(0))
    assert compute_posterior(classifier, noise).probabilities.max(axis=1).mean() < 0.35


def test_posterior_is_reproducible_and_independent_of_the_batch(training, classifier):
    segments = SEGMENT.inject(
        np.geomspace(5, 900, 100)[:, None] * whiten_waveforms(training[0]), np.random.default_rng(0)
    )
    batched = compute_posterior(classifier, segments).probabilities
    single = compute_posterior(fit_classifier(*training), segments[40:41]).probabilities
    np.testing.assert_allclose(single, batched[40:41], atol=1e-3)
    assert np.mean(classifier.classes[batched.argmax(axis=1)][50:] == training[1][50:]) > 0.9


def test_classifier_without_an_eos_matches_one_that_never_saw_it(training, classifier):
    signals, eos = training
    name = classifier.classes[1]
    segments = SEGMENT.inject(
        60 * whiten_waveforms(np.tile(signals, (2, 1))), np.random.default_rng(0)
    )
    reduced, refitted = (
        classifier.without_eos(name),
        fit_classifier(signals[eos != name], eos[eos != name]),
    )
    assert list(reduced.classes) == list(refitted.classes)
    actual, expected = (compute_posterior(item, segments) for item in (reduced, refitted))
    assert (
        np.mean(actual.probabilities.argmax(axis=1) == expected.probabilities.argmax(axis=1)) > 0.98
    )
    assert np.abs(actual.probabilities - expected.probabilities).mean() < 0.03
    assert np.abs(actual.goodness_of_fit - expected.goodness_of_fit).mean() < 0.12
    assert compute_posterior(classifier, segments).probabilities.shape[1] == 4


def test_invalid_training_data_is_rejected(training, classifier):
    signals, eos = training
    with pytest.raises(InputError, match=r"3 independent training waveforms .* rare has 2"):
        fit_classifier(signals, ["rare", "rare", *eos[2:]])
    with pytest.raises(InputError, match="Widen window_ms"):
        fit_classifier(signals, eos, Segment((0, 0.3), 20, (20, 2000)))


def test_large_catalogue_is_subsampled_evenly_over_the_eos(training, classifier, monkeypatch):
    monkeypatch.setattr("ccsn_eos_kedro.experiments.inference.eos.classifier.MAX_WAVEFORMS", 40)
    signals, eos = training
    subsampled = fit_classifier(signals[20:], eos[20:])
    assert sorted(np.unique(eos[20:][subsampled.rows], return_counts=True)[1]) == [
        5,
        11,
        12,
        12,
    ]
    weights = compute_posterior(
        subsampled, 1000 * whiten_waveforms(signals[20:][subsampled.rows])
    ).weights
    assert np.mean(weights.argmax(axis=1) == np.arange(40)) > 0.9
