import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from ccsn_eos_kedro.models.correction import (
    GrepCorrection,
    Splines,
    estimate_clock_rate,
    matching,
    resample,
)

TIMES = np.linspace(-2, 6, 81)
CORRECTION = GrepCorrection(
    neighbours=6,
    iterations=6,
    warp_ms=0.05,
    gain=0.05,
    offset=0.01,
    shape_dependence=0.5,
    eos_rate=0.005,
    label_precision=0.9,
)


def make_ringdown(times, eos, spin):
    """A closed form in which the EOS sets the frequency and rotation the damping."""
    phase = 2 * np.pi * (0.65 + 0.03 * eos[:, None]) * times
    return np.cos(phase) * np.exp(-((times / (1.5 + 2 * spin[:, None])) ** 2))


def draw_parameters(seed, per_eos=20):
    eos = np.repeat(np.arange(3), per_eos)
    return eos, np.random.default_rng(seed).random(len(eos))


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@given(st.integers(0, 1000))
def test_splines_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    values, times = rng.normal(size=(3, 81)), rng.uniform(-2, 6, (3, 10))
    actual = Splines(TIMES, values).evaluate(times)
    for order in (0, 1):
        expected = [CubicSpline(TIMES, v)(t, order) for v, t in zip(values, times, strict=True)]
        np.testing.assert_allclose(actual[order], expected, atol=1e-9)


def test_resampling_agrees_with_scipy():
    values, times = make_ringdown(TIMES, *draw_parameters(0)), TIMES[3:-9] * 1.07
    expected = CubicSpline(TIMES, values, axis=1)(times)
    np.testing.assert_allclose(resample(TIMES, values, times), expected, atol=1e-12)


def test_splines_extrapolate_as_constants():
    values, slopes = Splines(TIMES, TIMES[None]).evaluate(np.array([-5.0, 9.0]))
    np.testing.assert_allclose(values, [[-2, 6]])
    assert not slopes.any()


@given(st.floats(0.85, 1.2))
def test_estimated_clock_rate_inverts_a_stretch(rate):
    eos, spin = draw_parameters(0)
    actual = estimate_clock_rate(
        TIMES, make_ringdown(TIMES / rate, eos, spin), make_ringdown(TIMES, eos, spin)
    )
    assert actual == pytest.approx(rate, rel=0.004)


@pytest.mark.parametrize(
    "distort",
    [
        lambda eos, spin: make_ringdown(TIMES, eos, spin),
        lambda eos, spin: make_ringdown(TIMES * (1.04 + 0.012 * TIMES) - 0.1, eos, spin),
        lambda eos, spin: make_ringdown(TIMES * (1.07 + 0.02 * spin[:, None]), eos, spin),
        lambda eos, spin: make_ringdown(TIMES * 1.08, eos, spin) + 0.02 * np.sin(3 * TIMES),
    ],
    ids=["none", "late chirp", "rate follows rotation", "extra mode"],
)
def test_recovers_unseen_waveforms_and_the_gr_labels(distort):
    grep, gr, unseen = draw_parameters(0), draw_parameters(1), draw_parameters(2)
    fitted = clone(CORRECTION).fit(
        distort(*grep), grep[0], gr=make_ringdown(TIMES, *gr), times_ms=TIMES
    )
    assert (
        compute_relative_error(
            fitted.transform(distort(*unseen), unseen[0]), make_ringdown(TIMES, *unseen)
        )
        < 0.04
    )
    assert (fitted.gr_labels_ == gr[0]).all()
    assert fitted.gr_trusted_.mean() > 0.8


def test_large_set_is_subsampled_to_bound_memory(monkeypatch):
    monkeypatch.setattr(matching, "_MAX_BATCH_SAMPLES", 0)
    monkeypatch.setattr(matching, "_MIN_BATCH_SIZE", 60)
    peak_bytes = []
    for per_eos in (20, 400):
        grep, gr = draw_parameters(0, per_eos), draw_parameters(1, per_eos)
        distorted = make_ringdown(1.08 * TIMES - 0.1, *grep)
        tracemalloc.start()
        fitted = clone(CORRECTION).fit(
            distorted, grep[0], gr=make_ringdown(TIMES, *gr), times_ms=TIMES
        )
        mapped = fitted.transform(distorted, grep[0])
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert compute_relative_error(mapped, make_ringdown(TIMES, *grep)) < 0.04
    assert (fitted.gr_labels_ == gr[0]).all()
    assert peak_bytes[1] < 2 * peak_bytes[0]


def test_zero_prior_widths_give_a_linear_change_of_clock():
    (eos, spin), gr = draw_parameters(0), make_ringdown(TIMES, *draw_parameters(1))
    linear = clone(CORRECTION).set_params(
        warp_ms=0, gain=0, offset=0, shape_dependence=0, eos_rate=0
    )
    linear.fit(make_ringdown(1.08 * TIMES, eos, spin), eos, gr=gr, times_ms=TIMES)
    clock = linear.transform(TIMES[None], eos[:1])[0, 5:-5]
    np.testing.assert_allclose(clock, TIMES[5:-5] / 1.08, atol=0.01)
    np.testing.assert_allclose(np.diff(clock, 2), 0, atol=1e-9)


def test_string_gr_labels_are_preserved():
    (eos, spin), names = draw_parameters(0), np.array(["a", "b", "c"])
    waveforms, gr_labels = make_ringdown(TIMES, eos, spin), names[[2, 0]]
    fitted = clone(CORRECTION).fit(
        waveforms, names[eos], gr=waveforms[[0, -1]], times_ms=TIMES, gr_labels=gr_labels
    )
    assert fitted.gr_labels_.tolist() == ["c", "a"]


def test_identical_sets_of_one_waveform_per_eos_give_the_identity_map():
    eos, spin = draw_parameters(0, per_eos=1)
    waveforms = make_ringdown(TIMES, eos, spin)
    fitted = clone(CORRECTION).fit(waveforms, eos, gr=waveforms, times_ms=TIMES)
    np.testing.assert_allclose(fitted.transform(waveforms, eos), waveforms, atol=1e-4)


def test_trusts_no_label_when_grep_labels_are_random():
    eos, spin = draw_parameters(0)
    shuffled = np.random.default_rng(0).permutation(eos)
    fitted = clone(CORRECTION).fit(
        make_ringdown(TIMES, eos, spin),
        shuffled,
        gr=make_ringdown(TIMES, *draw_parameters(1)),
        times_ms=TIMES,
    )
    assert not fitted.gr_trusted_.any()


def test_rejects_a_single_eos():
    with pytest.raises(ValueError, match="at least two EOS"):
        clone(CORRECTION).fit(np.eye(81), np.zeros(81), gr=np.eye(81), times_ms=TIMES)


def test_transform_before_fit_raises():
    with pytest.raises(NotFittedError):
        CORRECTION.transform(np.zeros((1, 81)), np.zeros(1))


def test_rejects_gr_labels_that_grep_lacks():
    eos, spin = draw_parameters(0)
    waveforms = make_ringdown(TIMES, eos, spin)
    with pytest.raises(ValueError, match=r"EOS \[3\], which no GREP waveform has"):
        clone(CORRECTION).fit(waveforms, eos, gr=waveforms, times_ms=TIMES, gr_labels=eos + 1)
