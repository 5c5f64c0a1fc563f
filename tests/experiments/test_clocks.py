from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from ccsn_eos_kedro.experiments.clocks import FACTOR_COUNT, ClockAugmenter
from ccsn_eos_kedro.experiments.predictions import make_fit
from ccsn_eos_kedro.waveforms.alignment import align
from ccsn_eos_kedro.waveforms.catalogue import Record
from ccsn_eos_kedro.waveforms.features import plain_features

WINDOW = (-2, 6), 10


def make_augmenter(waveforms, amplitude="delta_h"):
    aligned = align(waveforms, *WINDOW)
    return ClockAugmenter(aligned, plain_features(aligned, *WINDOW, amplitude), amplitude)


@pytest.fixture(scope="module")
def augmenter(small_catalogue):
    return make_augmenter(small_catalogue)


@pytest.mark.parametrize("amplitude", ["delta_h", "unit_norm", "none"])
@pytest.mark.parametrize("factor", [0.92, 1, 1.08])
def test_scaled_copy_matches_simulation_with_scaled_clock(factor, amplitude, small_catalogue):
    subset = small_catalogue.select(np.arange(0, 100, 10))
    scaled = replace(subset, records=tuple(Record(t / factor, h) for t, h in subset.records))
    expected = make_augmenter(scaled, amplitude).features.values
    actual = make_augmenter(subset, amplitude).scale_frequencies(factor)
    np.testing.assert_allclose(actual, expected, atol=1e-3 * abs(expected).max())


def test_short_record_is_padded_with_last_value(augmenter):
    table, ends_ms = augmenter.waveforms.table, augmenter.waveforms.table["bounce_ms"] + 6.1
    records = zip(augmenter.waveforms.records, ends_ms, strict=True)
    truncated = replace(
        augmenter.waveforms,
        records=tuple(Record(t[t < end_ms], h[t < end_ms]) for (t, h), end_ms in records),
    )
    actual = ClockAugmenter(truncated, augmenter.features, "delta_h").scale_frequencies(1.1)
    last_values = [record.strain_cm[-1] for record in truncated.records] / table["delta_h_cm"]
    np.testing.assert_allclose(actual[:, -3:].T, [last_values] * 3, atol=1e-9)


def test_copies_use_equally_likely_log_normal_factors(augmenter):
    factors = np.exp(norm.ppf(np.linspace(0, 1, 2 * FACTOR_COUNT + 1)[1::2], scale=0.04))
    all_copies = np.array([augmenter.scale_frequencies(factor) for factor in factors])
    np.testing.assert_allclose(
        augmenter.make_copies(0.04, FACTOR_COUNT)[1:], all_copies, atol=1e-12
    )
    two_copies = augmenter.make_copies(0.04, 2)[1:]
    factor_indices = abs(two_copies[:, None] - all_copies).sum(axis=3).argmin(axis=1)
    assert np.bincount(factor_indices.ravel()) == pytest.approx(
        factor_indices.size / FACTOR_COUNT, rel=0.1
    )


@pytest.mark.parametrize(("name", "count"), [("local_lda", 15), ("cnn", 5), ("svm", 2)])
def test_augmented_fit_trains_only_on_copies_of_its_training_rows(
    name, count, augmenter, definitions, small_splits
):
    model = definitions[name].build(name)
    fit, waveform_count = (
        make_fit(augmenter.features, "GR", model, small_splits[0]),
        len(augmenter.waveforms),
    )
    augmented = augmenter.augment_fit(fit, 0.04)
    for field in ("train", "validation"):
        assert sorted(getattr(augmented, field) % waveform_count) == sorted(
            [*getattr(fit, field)] * count
        )
    np.testing.assert_array_equal(
        augmented.groups[augmented.train], fit.groups[augmented.train % waveform_count]
    )
    np.testing.assert_array_equal(augmented.values[augmented.test], fit.values[fit.test])
    assert model.key == definitions[name].build(name).key
    assert augmenter.augment_fit(fit, 0) is fit
