import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccsn_eos_kedro.experiments.inference.model_selection import hypotheses, states, verdicts
from ccsn_eos_kedro.experiments.inference.model_selection.hypotheses import Hypothesis
from ccsn_eos_kedro.experiments.inference.model_selection.posterior import HypothesisPosterior
from ccsn_eos_kedro.experiments.inference.model_selection.states import InstrumentState

CASES = {
    "noise": (hypotheses.NOISE, InstrumentState()),
    "level": (hypotheses.NOISE, InstrumentState(states.LEVEL_CHANGE, (0,))),
    "glitch": (hypotheses.NOISE, InstrumentState(states.GLITCH, (0,))),
    "merger": (hypotheses.MERGER, InstrumentState()),
    "bounce": (hypotheses.BOUNCE, InstrumentState()),
    "reversed": (hypotheses.BOUNCE, InstrumentState(states.REVERSED_SIGN, (1,))),
    "mistimed": (hypotheses.MISTIMED_BOUNCE, InstrumentState()),
    "no_bounce": (hypotheses.NO_BOUNCE, InstrumentState()),
}


def make_posterior(ln_b):
    """Return the posterior of a loud transient, with these log weights."""
    return HypothesisPosterior([Hypothesis(*CASES[name], -100, 100 + ln_b[name]) for name in CASES])


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ({"bounce": 0.5, "reversed": 0.45, "noise": 0.05}, verdicts.BOUNCE),
        ({"bounce": 0.3, "mistimed": 0.7}, verdicts.MISTIMED),
        ({"bounce": 0.85, "no_bounce": 0.15}, verdicts.POSSIBLE_BOUNCE),
        ({"bounce": 0.15, "no_bounce": 0.85}, verdicts.POSSIBLE_BOUNCE),
        ({"bounce": 0.01, "no_bounce": 0.99}, verdicts.BOUNCE_DISFAVOURED),
        ({"bounce": 0.8, "glitch": 0.2}, verdicts.POSSIBLE_GLITCH),
        ({"bounce": 0.2, "glitch": 0.8}, verdicts.GLITCH),
        ({"bounce": 0.8, "merger": 0.2}, verdicts.POSSIBLE_MERGER),
        ({"glitch": 0.2, "merger": 0.8}, verdicts.MERGER),
        ({"no_bounce": 0.8, "noise": 0.2}, verdicts.NOISE),
        ({"level": 1}, verdicts.NOISE),
    ],
)
def test_verdict_is_a_sum_over_the_posterior(probabilities, expected):
    ln_b = {name: np.log(probabilities.get(name, 1e-9)) for name in CASES}
    assert verdicts.select_verdict(make_posterior(ln_b)) == expected


@pytest.mark.parametrize(("ln_b", "expected"), [(40, verdicts.NOISE), (60, verdicts.GLITCH)])
def test_weak_glitch_is_part_of_the_noise(ln_b, expected):
    rows = [Hypothesis(*CASES[name], -3, 0) for name in ("noise", "merger", "bounce")]
    posterior = HypothesisPosterior([*rows, Hypothesis(*CASES["glitch"], -3, ln_b)])
    assert verdicts.select_verdict(posterior) == expected


@given(st.fixed_dictionaries(dict.fromkeys(CASES, st.floats(-1e4, 1e4) | st.floats(-5, 5))))
def test_no_verdict_contradicts_the_probabilities(ln_b):
    posterior = make_posterior(ln_b)
    name = verdicts.select_verdict(posterior).name
    assert posterior.tabulate(("H1", "L1"))["probability"].sum() == pytest.approx(1)
    assert posterior.p_bounce <= posterior.p_astro + 1e-12
    assert posterior.p_astro == pytest.approx((1 + np.tanh(posterior.ranking_statistic / 2)) / 2)
    assert name not in verdicts.SUPERNOVAE or posterior.p_astro >= 0.9
    assert name != verdicts.NO_BOUNCE or posterior.p_bounce <= 0.1
    assert (
        name != verdicts.NO_SIGNAL
        or max(ln_b["noise"], ln_b["level"], min(ln_b["glitch"], -50)) > max(ln_b.values()) - 3.5
    )
