import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccsn_eos_kedro.experiments.correction.distortions import DISTORTIONS, distort
from ccsn_eos_kedro.waveforms.features import Features

TIMES = np.linspace(-2, 6, 161)
OMEGA = 2 * np.pi * 0.7
SINES = Features(pd.DataFrame({"eos": list("abab")}), TIMES, np.tile(np.sin(OMEGA * TIMES), (4, 1)))


def evaluate_sine(t):
    return np.sin(OMEGA * t)


CLOSED_FORMS = {
    "none": evaluate_sine,
    "stretch": lambda t: evaluate_sine(1.1 * t),
    "chirp": lambda t: evaluate_sine(1.05 * t + 0.02 * t**2),
    "delay": lambda t: evaluate_sine(1.1 * t - 0.2),
    "by_eos": lambda t: [evaluate_sine(1.075 * t), evaluate_sine(1.125 * t)],
    "echo": lambda t: evaluate_sine(1.1 * t) + 0.2 * evaluate_sine(1.1 * t - 0.5),
    "blur": lambda t: np.exp(-0.5 * (0.15 * OMEGA) ** 2) * evaluate_sine(1.1 * t),
    "saturation": lambda t: evaluate_sine(1.1 * t) / (1 + 0.4 * abs(evaluate_sine(1.1 * t))),
    "extra_mode": lambda t: evaluate_sine(1.1 * t) + 0.05 * np.sin(0.88 * np.pi * t) * (t > 0),
}


@pytest.mark.parametrize("name", DISTORTIONS)
def test_each_distortion_matches_its_closed_form(name):
    distorted = distort(SINES, np.array([0, 1]), name, 0.1).crop(-1, 4.5)
    expected = np.broadcast_to(CLOSED_FORMS[name](distorted.axis), distorted.values[:2].shape)
    np.testing.assert_allclose(distorted.values[:2], expected, atol=0.003)


@given(st.sampled_from(list(DISTORTIONS)), st.floats(0, 0.2))
def test_unselected_rows_are_only_cropped(name, size):
    distorted = distort(SINES, np.array([0, 1]), name, size)
    np.testing.assert_allclose(
        distorted.values[2:], [evaluate_sine(distorted.axis)] * 2, atol=1e-12
    )


@given(st.floats(0, 0.2))
def test_distortion_never_extrapolates(size):
    distorted = distort(SINES, np.arange(4), "stretch", size)
    np.testing.assert_allclose(
        distorted.values[0], evaluate_sine((1 + size) * distorted.axis), atol=0.001
    )
    assert distorted.axis[-1] > 6 / (1 + size) - 0.051
