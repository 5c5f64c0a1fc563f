"""The result of the analysis of one observation, and its text summary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.formatting import format_probability
from ccsn_eos_kedro.experiments.inference.eos.estimates import ESTIMATE_COLUMNS
from ccsn_eos_kedro.experiments.inference.eos.quantities import get_symbol
from ccsn_eos_kedro.experiments.inference.event_data import Alert
from ccsn_eos_kedro.experiments.inference.model_selection.verdicts import (
    BOUNCES,
    IDENTIFIED,
    NO_SIGNAL,
    NOT_ANALYSED,
    Verdict,
)
from ccsn_eos_kedro.experiments.inference.search.background import Background, FalseAlarm
from ccsn_eos_kedro.experiments.inference.search.excess_power.region import Region
from ccsn_eos_kedro.experiments.inference.utc import format_utc
from ccsn_eos_kedro.waveforms.catalogue import Source

DEMONSTRATION_NOTICE = "This is only a demonstration: the training catalogue is synthetic."
#: A smaller estimate is written with an exponent.
_MIN_FIXED_POINT = 1e-3


class Position(NamedTuple):
    """The most probable sky position, and the angular radius that holds 90% of the posterior."""

    ra_deg: float
    dec_deg: float
    radius_deg: float


class PostBounce(NamedTuple):
    """The results for a supernova that has no EOS, besides its ``hrss`` and ``energy_msun``.

    Attributes
    ----------
    track
        The dominant ``frequency_hz`` at each ``time_s`` from the time given, with the ``low`` and
        ``high`` ends of its 90% interval.
    bounce_limits
        The 90% upper limits on a bounce in the signal, with the keys of `Answer.limits`.
    scope
        Sentences on what the estimates cover and assume.
    """

    track: pd.DataFrame
    bounce_limits: Mapping[str, float]
    scope: str


@dataclass(frozen=True, eq=False)
class Answer:
    """The result for one signal or event. Only a signal classified as a bounce has an EOS.

    Attributes
    ----------
    verdict, reason
        The reason is empty if the verdict is "identified".
    probabilities, ln_b
        Each EOS's probability, and its log Bayes factor against the likeliest. Both allow for the
        `clock_error` of the simulations, and are NaN where there is no bounce.
    if_perfect
        The probabilities if the simulations had no error. They are NaN where `probabilities` are,
        and where such simulations fail the goodness-of-fit test.
    estimates
        A row for each quantity, with its ``estimate`` and the ``low`` and ``high`` ends of its 90%
        interval, or NaN. Those are percentiles of `samples`. With a distance a bounce also has
        ``delta_h_cm``. Another supernova has ``hrss``, and with a distance ``energy_msun``.
    samples
        Draws from the posterior of each quantity and, for a bounce, of ``eos`` and ``bounce_s``.
    post_bounce
        For strain with the verdict "no bounce" or "ambiguous", its track and limits on a bounce.
    set_90
        The fewest EOS that hold 90% of the probability, the most probable first.
    snr, snrs
        The network SNR of the signal that the verdict refers to, and each detector's SNR. With no
        signal it is the maximum matched-filter SNR.
    false_alarm, background
        The rank of the odds of `p_astro` among off-source trials of the same data, and a sample of
        those trials.
    p_astro, p_bounce
        The probabilities of any supernova, and of one with a rotating bounce.
    hypotheses
        For each ``source`` and ``instrument_state``: the ``ln_prior`` odds and ``ln_b`` against
        Gaussian noise, and the ``probability``.
    ln_b_signal, ln_b_bounce
        The log Bayes factors of a supernova against Gaussian noise, and of a bounce against the
        best other kind of signal or glitch.
    goodness_of_fit
        The fraction of held-out training waveforms whose misfit is at least as large. It is NaN
        unless the signal is like a bounce.
    bounce_s, nearest
        The best fit's bounce time, which for an event is at the Earth's centre, and its id.
    alert, band_hz
        The user's constraints on time, position and distance, and the band that was searched.
    position
        For a bounce in a network whose position is not exactly known, the estimated position.
    limits
        With no signal, or only one detector's glitch, the 90% upper limit on ``hrss``, and with a
        distance on ``delta_h_cm`` and ``energy_msun``.
    whitened
        For each ``detector`` and ``time_ms`` from the time given: the ``data``, and for a bounce
        the reconstructed ``fit`` with the ``low`` and ``high`` edges of its 90% band.
    spectrogram, region
        Each ``detector``'s whitened ``power``, which is 1 for noise, at each ``time_s`` from the
        time given and each ``frequency_hz``. The region marks the signal, in the same units. This
        table and `whitened` include a detector that was left out for a fault.
    curves
        Each ``detector``'s ``asd`` at each ``frequency_hz``.
    notes, left_out
        Sentences on how the data were conditioned, and the reason for each excluded site.
    """

    name: str
    verdict: str
    reason: str
    source: Source
    probabilities: pd.Series
    ln_b: pd.Series
    if_perfect: pd.Series
    estimates: pd.DataFrame
    clock_error: float = 0
    samples: pd.DataFrame = field(default_factory=pd.DataFrame)
    post_bounce: PostBounce | None = None
    set_90: tuple[str, ...] = ()
    snr: float = np.nan
    snrs: Mapping[str, float] = field(default_factory=dict)
    false_alarm: FalseAlarm = field(default_factory=FalseAlarm)
    background: Background | None = None
    p_astro: float = np.nan
    p_bounce: float = np.nan
    hypotheses: pd.DataFrame = field(default_factory=pd.DataFrame)
    ln_b_signal: float = np.nan
    ln_b_bounce: float = np.nan
    goodness_of_fit: float = np.nan
    bounce_s: float = np.nan
    nearest: str = ""
    alert: Alert | None = None
    band_hz: tuple[float, float] = (np.nan, np.nan)
    position: Position | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    whitened: pd.DataFrame = field(default_factory=pd.DataFrame)
    spectrogram: pd.DataFrame = field(default_factory=pd.DataFrame)
    region: Region | None = None
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    noise_curve: str = ""
    notes: tuple[str, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def without_eos(
        cls,
        name: str,
        verdict: Verdict,
        classes: np.ndarray,
        quantity_names: Sequence[str],
        source: Source,
    ) -> Self:
        """Return an answer with NaN for each of `classes` and `quantity_names`."""
        missing = pd.Series(np.nan, classes)
        estimates = pd.DataFrame(np.nan, list(quantity_names), ESTIMATE_COLUMNS)
        return cls(name, *verdict, source, missing, missing, missing, estimates)

    @property
    def false_alarm_probability(self) -> float:
        """The p-value of the ranking statistic, or an upper bound if ``false_alarm.is_bound``."""
        return self.false_alarm.probability

    @property
    def bounce_utc(self) -> str:
        """`bounce_s` in UTC, or an empty string if it is NaN or no GPS time."""
        return format_utc(self.bounce_s)

    @property
    def bounce_limits(self) -> Mapping[str, float]:
        """The upper limits on a bounce, whether the data hold other emission or none."""
        return self.post_bounce.bounce_limits if self.post_bounce else self.limits

    @property
    def remarks(self) -> tuple[str, ...]:
        """A sentence for each excluded detector, followed by the notes."""
        exclusions = (f"{site} is left out: {reason}" for site, reason in self.left_out.items())
        return *exclusions, *self.notes

    @property
    def summary(self) -> str:
        """The answer in a few sentences."""
        return " ".join([f"{self.name}:", *self._format_sentences(), *self.remarks])

    def _format_sentences(self) -> list[str]:
        limits = ", ".join(
            f"{get_symbol(name)} {format_limit(limit)}"
            for name, limit in self.bounce_limits.items()
        )
        results = [
            f"{get_symbol(name)} is {format_interval(*row)}."
            for name, row in self.estimates.dropna().iterrows()
        ]
        results += [self.post_bounce.scope] if self.post_bounce else []
        results += [f"The 90% upper limits on a bounce are: {limits}."] if limits else []
        if self.verdict == NO_SIGNAL:
            return ["no signal.", self.reason, *results]
        if self.verdict == NOT_ANALYSED:
            return ["not analysed.", self.reason]
        significance = f"The SNR is {format_snr(self)}"
        if self.false_alarm.trials:
            significance += f", and the false-alarm probability is {self.false_alarm}"
        if self.verdict not in BOUNCES:
            return [f"{self.verdict}.", self.reason, f"{significance}.", *results]
        likeliest = (
            f"{self.set_90[0]} with probability "
            f"{format_probability(self.probabilities[self.set_90[0]])}"
        )
        if self.verdict == IDENTIFIED:
            headline = f"{likeliest}. The 90% set is {', '.join(self.set_90)}."
        else:
            headline = f"a bounce, but the EOS is undecided. The likeliest is {likeliest}."
        return [headline, f"{significance}.", *results]

    def __repr__(self) -> str:
        return f"{self.summary} {DEMONSTRATION_NOTICE}" if self.source.synthetic else self.summary


def format_snr(answer: Answer) -> str:
    """Format the network SNR and, for a network, each detector's: ``50 (H1 30, L1 40)``."""
    detector_snrs = ", ".join(f"{site} {snr:.0f}" for site, snr in answer.snrs.items())
    return f"{answer.snr:.0f} ({detector_snrs})" if detector_snrs else f"{answer.snr:.0f}"


def format_limit(limit: float) -> str:
    """Format an upper limit to two digits.

    >>> format_limit(104.2), format_limit(1.23e-22)
    ('100', '1.2e-22')
    """
    return f"{float(f'{limit:.2g}'):g}"


def format_interval(estimate: float, low: float, high: float) -> str:
    """Format an estimate and its interval, to the digits that the interval's width supports.

    >>> format_interval(0.08123, 0.0764, 0.0861), format_interval(712.3, 690.1, 734.5)
    ('0.0812 (0.0764 to 0.0861)', '712 (690 to 734)')
    >>> format_interval(1.234e-22, 8.1e-23, 2.5e-22)
    '1.2e-22 (8.1e-23 to 2.5e-22)'
    """
    resolution = max(high - low, abs(estimate) / 1000) or 1
    if 0 < abs(estimate) < _MIN_FIXED_POINT:
        style = f".{max(int(np.ceil(np.log10(abs(estimate) / resolution))), 1)}e"
    else:
        style = f".{max(int(1 - np.floor(np.log10(resolution))), 0)}f"
    return f"{estimate:{style}} ({low:{style}} to {high:{style}})"
