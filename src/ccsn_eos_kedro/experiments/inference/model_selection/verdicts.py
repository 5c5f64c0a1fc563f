"""The verdict, as a sum over the posterior. A claim needs a probability of `CREDIBILITY`."""

from typing import NamedTuple

from ccsn_eos_kedro.experiments.calibration import CREDIBILITY
from ccsn_eos_kedro.experiments.inference.model_selection import hypotheses, states
from ccsn_eos_kedro.experiments.inference.model_selection.posterior import HypothesisPosterior
from ccsn_eos_kedro.experiments.inference.model_selection.priors import load_priors

VERDICTS = ("identified", "undecided", "ambiguous", "no bounce", "none of these", "no signal")
IDENTIFIED, UNDECIDED, AMBIGUOUS, NO_BOUNCE, NONE_OF_THESE, NO_SIGNAL = VERDICTS
NOT_ANALYSED = "not analysed"
#: The verdicts that take a signal for a bounce, and so come with probabilities and estimates.
BOUNCES = (IDENTIFIED, UNDECIDED)
SUPERNOVAE = (*BOUNCES, AMBIGUOUS, NO_BOUNCE)


class Verdict(NamedTuple):
    """One of `VERDICTS`, and the reason for any but "identified"."""

    name: str
    reason: str = ""


BOUNCE = Verdict(IDENTIFIED)
UNINFORMATIVE_BOUNCE = Verdict(UNDECIDED, "The 90% set holds every EOS.")
POSSIBLE_BOUNCE = Verdict(
    AMBIGUOUS, "It is a supernova's signal, in which a bounce is neither shown nor excluded."
)
WEAK_BOUNCE = Verdict(AMBIGUOUS, "It is like a bounce, but its SNR is below inference.min_snr.")
BOUNCE_DISFAVOURED = Verdict(
    NO_BOUNCE, "It is a supernova's signal, and the data disfavour a rotating bounce."
)
GLITCH = Verdict(NONE_OF_THESE, "A glitch fits it better than a supernova does.")
POSSIBLE_GLITCH = Verdict(NONE_OF_THESE, "It may be a supernova, but a glitch is not excluded.")
MERGER = Verdict(NONE_OF_THESE, "A merger fits it better than a supernova does.")
POSSIBLE_MERGER = Verdict(NONE_OF_THESE, "It may be a supernova, but a merger is not excluded.")
MISTIMED = Verdict(NONE_OF_THESE, "It is a bounce, but not at the time that was given.")
POOR_FIT = Verdict(NONE_OF_THESE, "It is like a bounce, but unlike the catalogue's waveforms.")
INCOHERENT = Verdict(
    NONE_OF_THESE, "It is loud and like a bounce, but no one signal accounts for all the detectors."
)
NOISE = Verdict(NO_SIGNAL, "Nothing stands out from the noise.")


def select_verdict(posterior: HypothesisPosterior) -> Verdict:
    """Return the verdict before the vetoes. A `BOUNCE` has yet to pass them."""
    p_astro = posterior.p_astro
    if p_astro >= CREDIBILITY:
        bounce_fraction = posterior.p_bounce / p_astro
        if bounce_fraction < CREDIBILITY:
            return POSSIBLE_BOUNCE if bounce_fraction > 1 - CREDIBILITY else BOUNCE_DISFAVOURED
        is_on_time = (
            posterior.compute_ln_odds([hypotheses.BOUNCE], [hypotheses.MISTIMED_BOUNCE]) > 0
        )
        return BOUNCE if is_on_time else MISTIMED
    # A transient's ln B is about half its squared SNR.
    if posterior.compute_noise_probability(load_priors().min_glitch_snr ** 2 / 2) > 1 - CREDIBILITY:
        return NOISE
    p_glitch = posterior.sum_probability([hypotheses.NOISE], [states.GLITCH])
    p_merger = posterior.sum_probability([hypotheses.MERGER])
    if p_merger > p_glitch:
        return MERGER if p_merger > p_astro else POSSIBLE_MERGER
    return GLITCH if p_glitch > p_astro else POSSIBLE_GLITCH


def select_bounce_verdict(holds_every_eos: bool) -> Verdict:
    """Return the verdict on a bounce that passed the vetoes, from its 90% set."""
    return UNINFORMATIVE_BOUNCE if holds_every_eos else BOUNCE
