"""The posterior over the hypotheses, and its sums."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.inference.model_selection import states
from ccsn_eos_kedro.experiments.inference.model_selection.hypotheses import (
    BOUNCE_SOURCES,
    MERGER,
    NO_BOUNCE,
    NOISE,
    SUPERNOVA_SOURCES,
    Hypothesis,
)
from ccsn_eos_kedro.experiments.inference.model_selection.states import InstrumentState


@dataclass(frozen=True, eq=False)
class HypothesisPosterior:
    """The posterior over `hypotheses`, which all explain the same data."""

    hypotheses: list[Hypothesis]

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The probability of each of `hypotheses`."""
        return np.exp(self._ln_weights - np.logaddexp.reduce(self._ln_weights))

    @property
    def p_astro(self) -> float:
        """The probability of any supernova."""
        return self.sum_probability(SUPERNOVA_SOURCES)

    @property
    def p_bounce(self) -> float:
        """The probability of a rotating bounce."""
        return self.sum_probability(BOUNCE_SOURCES)

    @property
    def ranking_statistic(self) -> float:
        """The log odds of `p_astro`."""
        return self.compute_ln_odds(SUPERNOVA_SOURCES, (NOISE, MERGER))

    @property
    def ln_b_bounce(self) -> float:
        """The log Bayes factor of a bounce against the best other source or glitch."""
        alternatives = (ln_b for source, *_, ln_b in self.hypotheses if source in (NOISE, MERGER))
        return self.compute_ln_b(BOUNCE_SOURCES) - max(
            self.compute_ln_b([NO_BOUNCE]), *alternatives
        )

    def compute_noise_probability(self, max_ln_b: float) -> float:
        """Return the probability of noise with no glitch whose ln B exceeds `max_ln_b`."""
        mask = [
            source == NOISE and (state.kind != states.GLITCH or ln_b < max_ln_b)
            for source, state, _, ln_b in self.hypotheses
        ]
        return float(self.probabilities[mask].sum())

    def sum_probability(self, sources: Collection[str], kinds: Collection[str] = ()) -> float:
        """Return the probability of any of `sources`, in any state or only in these `kinds`."""
        mask = [
            hypothesis.source in sources and (not kinds or hypothesis.state.kind in kinds)
            for hypothesis in self.hypotheses
        ]
        return float(min(self.probabilities[mask].sum(), 1))

    def compute_ln_odds(self, sources: Collection[str], alternatives: Collection[str]) -> float:
        """Return the log posterior odds of `sources` against `alternatives`."""
        numerator, denominator = (
            np.logaddexp.reduce(self._ln_weights[self._get_mask(names)])
            for names in (sources, alternatives)
        )
        return float(numerator - denominator)

    def compute_ln_b(self, sources: Collection[str]) -> float:
        """Return the log Bayes factor of any of `sources` against Gaussian noise."""
        mask = self._get_mask(sources)
        ln_priors = np.array([hypothesis.ln_prior for hypothesis in self.hypotheses])
        return float(
            np.logaddexp.reduce(self._ln_weights[mask]) - np.logaddexp.reduce(ln_priors[mask])
        )

    def sum_by_state(self, sources: Collection[str]) -> dict[InstrumentState, float]:
        """Return the probability of each state, given that the source is one of `sources`."""
        indices = np.flatnonzero(self._get_mask(sources))
        ln_total = np.logaddexp.reduce(self._ln_weights[indices])
        totals: dict[InstrumentState, float] = {}
        for index in indices:
            state = self.hypotheses[index].state
            totals[state] = totals.get(state, 0) + float(np.exp(self._ln_weights[index] - ln_total))
        return totals

    def tabulate(self, sites: tuple[str, ...]) -> pd.DataFrame:
        """Return a row for each hypothesis, the most probable first."""
        table = pd.DataFrame(self.hypotheses).rename(columns={"state": "instrument_state"})
        table["instrument_state"] = [state.format_label(sites) for _, state, *_ in self.hypotheses]
        table["probability"] = self.probabilities
        return table.iloc[np.argsort(-self._ln_weights, kind="stable")].reset_index(drop=True)

    @cached_property
    def _ln_weights(self) -> np.ndarray:
        return np.array([hypothesis.ln_prior + hypothesis.ln_b for hypothesis in self.hypotheses])

    def _get_mask(self, sources: Collection[str]) -> list[bool]:
        return [hypothesis.source in sources for hypothesis in self.hypotheses]
