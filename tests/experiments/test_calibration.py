import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax

from ccsn_eos_kedro.experiments.calibration import compute_credible_sets, fit_temperature


@pytest.mark.parametrize("expected", [[0.05], [30], [1, 10]])
def test_fitted_temperature_matches_true_overconfidence(expected):
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((10_000, 3))
    targets = np.eye(3)[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    weights = rng.dirichlet(np.ones(len(expected)), len(logits))
    scores = logits * np.exp(weights @ np.log(expected))[:, None]
    temperatures = fit_temperature(
        scores, targets, (1e-4, 1e4), weights if len(expected) > 1 else None
    )
    np.testing.assert_allclose(temperatures, expected, rtol=0.1)


@given(arrays(float, (3, 5), elements=st.floats(-9, 9)))
def test_credible_set_is_smallest_set_reaching_90_per_cent(logits):
    probabilities = softmax(logits, axis=1)
    for row, in_set in zip(probabilities, compute_credible_sets(probabilities), strict=True):
        assert row[in_set].sum() - row[in_set].min() - 1e-12 < 0.9 <= row[in_set].sum() + 1e-12
        assert row[in_set].min() >= row[~in_set].max(initial=0)
