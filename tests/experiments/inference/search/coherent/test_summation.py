"""The coherent sum, tested against grid integration and against signals of known geometry."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import irfft, rfft
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from ccsn_eos_kedro.detector.segments import FINE_STEP_MS, Segment
from ccsn_eos_kedro.detector.sky import Sky
from ccsn_eos_kedro.experiments.inference.search.coherent.geometry import (
    compute_coherent_ln_b,
    infer_geometry,
)
from ccsn_eos_kedro.experiments.inference.search.coherent.summation import sum_coherently
from ccsn_eos_kedro.experiments.inference.search.coherent.template import MatchedFilterBank

SEGMENT = Segment((-2, 6), 20, (20, 1600))
GPS_S = 1.3e9


def integrate_on_grid(plus, cross, x):
    """Integrate the likelihood ratio over u = A (cos 2ψ, sin 2ψ), at each position."""
    u = np.linspace(-7, 7, 281)
    u_plus, u_cross = (grid.ravel()[:, None, None] for grid in np.meshgrid(u, u))
    signal = u_plus * plus + u_cross * cross
    log_integrand = np.sum(signal * x - signal**2 / 2, axis=1) - (u_plus**2 + u_cross**2)[:, 0] / 2
    return logsumexp(log_integrand, axis=0, b=0.05**2 / (2 * np.pi))


@pytest.mark.parametrize("detector_count", [1, 2, 3, 5])
def test_amplitude_and_polarisation_marginalisation_matches_grid_integration(detector_count):
    plus, cross, x = 2 * np.random.default_rng(detector_count).standard_normal(
        (3, detector_count, 4)
    )
    np.testing.assert_allclose(
        compute_coherent_ln_b(plus, cross, x)[0], integrate_on_grid(plus, cross, x), atol=1e-4
    )


def compute_reference_ln_b(plus, cross, x):
    identity = np.eye(len(x))
    return [
        multivariate_normal(cov=identity + response @ response.T).logpdf(data)
        - multivariate_normal(cov=identity).logpdf(data)
        for response, data in zip(np.stack([plus.T, cross.T], axis=2), x.T, strict=True)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_coherence_and_position_match_a_sum_over_positions(seed):
    rng = np.random.default_rng(seed)
    steps = rng.integers(-50, 50, (3, 6))
    sky = Sky(*rng.uniform(-1, 1, (2, 3, 6)), steps * FINE_STEP_MS)
    snr_series, norms = 2 * rng.standard_normal((3, 400)), np.array([4, 3, 2.0])
    snr_series[0, 0] = norms[0]
    x = np.array([row[lags] for row, lags in zip(snr_series, steps - steps[0], strict=True)])
    patterns = norms[:, None] * [sky.plus, sky.cross]
    plus, cross = patterns * norms[0] / np.sqrt(np.sum(patterns**2) / 6)
    weights = np.array([[100], [10], [1]]) / 111
    by_width, single_by_width = (
        np.log(weights)
        + [
            compute_reference_ln_b(width * plus[rows], width * cross[rows], x[rows])
            for width in (1, 10, 100)
        ]
        for rows in (slice(3), slice(1))
    )
    network_ln_b, single_ln_b = logsumexp(by_width, axis=0), logsumexp(single_by_width, axis=0)

    geometry = infer_geometry(snr_series, norms, 0, sky)
    coherence = logsumexp(network_ln_b) - logsumexp(single_ln_b)
    best = network_ln_b.argmax()
    response, data = np.column_stack([plus[:, best], cross[:, best]]), x[:, best]
    response *= (1, 10, 100)[by_width[:, best].argmax()]
    explained_power = data @ data - data @ np.linalg.solve(np.eye(3) + response @ response.T, data)
    expected = max(explained_power - norms[0] ** 2 - 2 * coherence, 0)
    assert geometry.overfit_power == pytest.approx(expected, abs=2e-3)
    assert geometry.sky_indices[0] == network_ln_b.argmax()


@given(
    ra=st.floats(0, 359), dec=st.floats(-80, 80), psi=st.floats(0, 3), delay_ms=st.floats(-10, 10)
)
@pytest.mark.parametrize("position_known", [True, False])
def test_coherent_sum_recovers_the_full_snr_and_leaves_no_residual(
    position_known, ra, dec, psi, delay_ms
):
    time_ms = SEGMENT.time_ms
    pulse = np.exp(-((time_ms - 2) ** 2) / 3) * np.cos(2 * np.pi * 0.6 * time_ms)
    pulse /= np.linalg.norm(pulse)
    slopes = (SEGMENT.frequency_hz.clip(1) / 600) ** np.array([[0], [0.3], [-0.5]])
    filter_bank = MatchedFilterBank(
        SEGMENT, pulse[None, SEGMENT.window], slopes * SEGMENT.band * [[1], [0.8], [0.4]]
    )
    sites = "H1", "L1", "V1"
    sky = Sky.from_localisation(sites, GPS_S, ra, dec)
    factors = sky.plus * np.cos(2 * psi) + sky.cross * np.sin(2 * psi)
    signals = irfft(factors * filter_bank.gains * rfft(pulse))
    data = SEGMENT.apply_delay(
        200 * signals / np.linalg.norm(signals), delay_ms + sky.delay_ms[:, 0]
    )

    stream = sum_coherently(
        data, sky if position_known else Sky.from_localisation(sites, GPS_S), filter_bank
    )
    assert np.linalg.norm(stream.whitened) == pytest.approx(200, rel=0.005)
    assert np.linalg.norm(data - irfft(stream.responses * rfft(stream.equalised[0]))) < 20
    if position_known:
        overlap = (
            stream.equalised[0]
            @ SEGMENT.apply_delay(pulse, delay_ms)
            / np.linalg.norm(stream.equalised[0])
        )
        assert abs(overlap) > 0.995
