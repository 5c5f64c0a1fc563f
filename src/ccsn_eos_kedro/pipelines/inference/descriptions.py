"""The sentences of ``inference.html``."""

from collections.abc import Iterator

import numpy as np

from ccsn_eos_kedro.experiments.formatting import format_probability
from ccsn_eos_kedro.experiments.inference.eos.quantities import get_symbol
from ccsn_eos_kedro.experiments.inference.injections import checks
from ccsn_eos_kedro.experiments.inference.model_selection import verdicts
from ccsn_eos_kedro.experiments.inference.result import (
    Answer,
    format_interval,
    format_limit,
    format_snr,
)
from ccsn_eos_kedro.experiments.inference.utc import format_utc
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import GREP

_INJECTION_DESCRIPTIONS = {
    checks.HELD_OUT: "held-out waveforms",
    GREP: "GREP waveforms",
    checks.EXCLUDED_EOS: "waveforms with an EOS that training left out",
    checks.CONVECTION: "supernovae with no bounce",
    checks.GLITCH: "glitches",
}
_VERDICT_PREDICATES = {
    verdicts.AMBIGUOUS: (
        "is taken for a supernova. A bounce is neither shown nor excluded, so it has no EOS"
    ),
    verdicts.NO_BOUNCE: "is taken for a supernova with no rotating bounce, so it has no EOS here",
    verdicts.NONE_OF_THESE: "holds a burst, but one that is not confirmed as a supernova's",
    verdicts.NO_SIGNAL: "has nothing that stands out from the noise",
    verdicts.NOT_ANALYSED: "could not be analysed",
}


def describe_property_errors(table: Table) -> list[str]:
    """State whether each property of an unknown EOS can be estimated at the highest SNR."""
    return [
        f"For an EOS outside the catalogue, the estimate of {row.quantity} at SNR {row.snr:g} is "
        f"{'better' if row.better else 'no better'} than guessing the mean: its error is "
        f"{row.error:.3g}, against {row.error_of_mean:.3g} ({table.title})."
        for row in table.data[table.data["snr"] == table.data["snr"].max()].itertuples()
    ]


def summarise_answer(number: int, answer: Answer) -> str:
    """State the verdict on signal `number` and, for a supernova, its false-alarm probability."""
    text = f"Signal {number} ({answer.name}) {_format_predicate(answer)}"
    if answer.verdict in verdicts.SUPERNOVAE and answer.false_alarm.trials:
        text += f" Its false-alarm probability is {answer.false_alarm}."
    return text


def describe_answer(answer: Answer) -> list[str]:
    """Return paragraphs on the verdict, estimates, upper limits, time and position."""
    paragraphs = [
        _describe_verdict(answer),
        _describe_eos(answer),
        _describe_emission(answer),
        _describe_upper_limits(answer),
        _describe_time_and_position(answer),
        answer.remarks,
    ]
    return list(filter(None, map(" ".join, paragraphs)))


def describe_perfect_simulations(answer: Answer) -> list[str]:
    """State the answer for simulations with no clock error, if it is not the answer itself."""
    if not answer.set_90 or not answer.clock_error:
        return []
    if answer.if_perfect.isna().all():
        return ["With no allowance for a clock error, none of the catalogue's waveforms would fit."]
    return [
        f"With no allowance for a clock error, the answer would be {answer.if_perfect.idxmax()}, "
        f"with probability {format_probability(answer.if_perfect.max())}. That holds only if the "
        "simulations' frequencies are right to well under 1%, although their treatment of electron "
        "capture alone moves them by several per cent."
    ]


def describe_checks(answer: Answer, checks_table: Table, *, is_first: bool) -> list[str]:
    """State how often injections at the SNR nearest to the answer's get the same verdict.

    The checks are in the noise of the analysed signal that `is_first`.
    """
    rates = checks_table.data[checks_table.data["kind"] != checks.NOISE]
    if answer.verdict in (verdicts.NO_SIGNAL, verdicts.NOT_ANALYSED) or rates.empty:
        return []
    nearest_snr = min(rates["snr"], key=lambda snr: abs(np.log(snr / max(answer.snr, 1))))
    rows = rates[rates["snr"] == nearest_snr].set_index("kind")
    matching_verdicts, outcome = [answer.verdict], f'get the verdict "{answer.verdict}"'
    if answer.verdict in verdicts.BOUNCES:
        matching_verdicts, outcome = list(verdicts.BOUNCES), "are given an EOS"
    columns = [verdict.replace(" ", "_") for verdict in matching_verdicts]
    percentages = [
        f"{percentage:.0f}% of {_INJECTION_DESCRIPTIONS[kind]}"
        for kind, percentage in rows[columns].sum(axis="columns").items()
    ]
    text = (
        f"In checks at SNR {nearest_snr:g}, with about {rows['injections'].min()} injections of "
        f"each kind, {join_with_and(percentages)} {outcome} ({checks_table.title})."
    )
    if answer.verdict in verdicts.BOUNCES:
        accuracy = rows["accuracy"][checks.HELD_OUT]
        text += f" The likeliest EOS is right for {accuracy:.0f}% of the held-out waveforms."
    curve_name = checks_table.data["noise_curve"].iloc[0]
    if curve_name != answer.noise_curve and not is_first:
        text += f" Those checks are in the first signal's noise ({curve_name}), not in this one's."
    elif curve_name != answer.noise_curve and answer.left_out:
        text += " Those checks include the detector that is left out for a fault."
    return [text]


def _format_predicate(answer: Answer) -> str:
    """Return the verdict as the predicate of a sentence whose subject is the signal."""
    if answer.verdict not in verdicts.BOUNCES:
        return f"{_VERDICT_PREDICATES[answer.verdict]}."
    bounce = "is taken for a supernova with a rotating bounce"
    best_eos = (
        f"{answer.set_90[0]}, with probability {format_probability(answer.probabilities.max())}"
    )
    if answer.verdict == verdicts.UNDECIDED:
        return f"{bounce}. Its EOS is undecided, and the catalogue's likeliest is {best_eos}."
    return f"{bounce}. If its EOS is one of the catalogue's, the likeliest is {best_eos}."


def _describe_verdict(answer: Answer) -> Iterator[str]:
    yield f'The verdict is "{answer.verdict}".'
    is_supernova = answer.verdict in verdicts.SUPERNOVAE
    yield f"This {_format_predicate(answer)}" if is_supernova else answer.reason
    if answer.verdict in (verdicts.NO_SIGNAL, verdicts.NOT_ANALYSED):
        return
    yield f"The SNR is {format_snr(answer)}."
    if not answer.hypotheses.empty:
        yield (
            f"The probability of a supernova is {format_probability(answer.p_astro)}, and that of "
            f"a rotating bounce is {format_probability(answer.p_bounce)} (Hypotheses)."
        )
    if answer.false_alarm.trials:
        yield (
            f"The false-alarm probability is {answer.false_alarm}, from "
            f"{answer.false_alarm.trials:,} off-source trials."
        )
    if answer.false_alarm.is_bound:
        yield "That is only a bound, since no trial was as loud. More strain gives more trials."
    if is_supernova:
        yield (
            f"The log Bayes factor is {answer.ln_b_signal:z.0f} for a supernova against Gaussian "
            f"noise, and {answer.ln_b_bounce:z.0f} for a bounce against the best other burst."
        )


def _describe_eos(answer: Answer) -> Iterator[str]:
    if not answer.set_90:
        return
    yield f"The 90% set is {join_with_and(answer.set_90)}."
    yield from _describe_estimates(answer)
    if answer.clock_error:
        percentage = 100 * answer.clock_error
        yield f"This allows for a clock error of {percentage:.2g}% in the simulations."
    else:
        yield "This takes the simulations to be perfect, since simulation_error.clock is 0."


def _describe_estimates(answer: Answer) -> Iterator[str]:
    estimates = [
        f"{get_symbol(name)} is {format_interval(*row)}"
        for name, row in answer.estimates.dropna().iterrows()
    ]
    if estimates:
        yield f"With 90% intervals, {join_with_and(estimates)}."


def _describe_emission(answer: Answer) -> Iterator[str]:
    if answer.post_bounce:
        yield from _describe_estimates(answer)
        yield answer.post_bounce.scope
        yield "The spectrograms show the dominant frequency against time (Frequency tracks)."


def _describe_upper_limits(answer: Answer) -> Iterator[str]:
    limits = [
        f"{format_limit(limit)} for {get_symbol(name)}"
        for name, limit in answer.bounce_limits.items()
    ]
    if limits:
        yield f"The 90% upper limit on a bounce is {join_with_and(limits)} (Upper limits)."
    if len(limits) == 1:
        yield "With a distance there would be limits on D·Δh and the energy too."


def _format_time(time_s: float) -> str:
    """Return `time_s` in UTC and in GPS seconds, or as it is if it is no GPS time."""
    utc = format_utc(time_s).replace("T", " ").replace("Z", " UTC")
    return f"{utc} (GPS {time_s:.4f})" if utc else f"{time_s:.4f} s"


def _describe_time_and_position(answer: Answer) -> Iterator[str]:
    if (alert := answer.alert) is None or answer.spectrogram.empty:
        return
    observatory = f" at {alert.seen_at}" if alert.seen_at else ""
    error = f"±{alert.time_error_s:g} s{observatory}"
    yield f"The time given was {_format_time(alert.bounce_s)}, {error}."
    if answer.set_90:
        frame = " at the Earth's centre" if answer.snrs else ""
        offset_ms = 1000 * (answer.bounce_s - alert.bounce_s)
        offset = f"{abs(offset_ms):.1f} ms {'later' if offset_ms > 0 else 'earlier'}"
        yield f"The bounce was found {offset}, at {_format_time(answer.bounce_s)}{frame}."
    elif region := answer.region:
        yield (
            f"About {region.power_share:.0%} of the signal's power lies from {region.start_s:z.2f} "
            f"to {region.end_s:z.2f} s after that, between {region.low_hz:.0f} and "
            f"{region.high_hz:.0f} Hz."
        )
    if alert.ra_deg is not None:
        error = f", to {alert.sky_error_deg:g}°" if alert.sky_error_deg else ""
        yield f"The position given was RA {alert.ra_deg:.2f}°, Dec {alert.dec_deg:.2f}°{error}."
    elif answer.snrs:
        yield "No position was given."
    if position := answer.position:
        yield (
            f"The data put it at RA {position.ra_deg:.0f}°, Dec {position.dec_deg:z.0f}°, and 90% "
            f"of the posterior is within {position.radius_deg:.0f}° of that."
        )
    if alert.distance_kpc:
        error = f" ± {alert.distance_error_kpc:g}" if alert.distance_error_kpc else ""
        yield f"The distance given was {alert.distance_kpc:g}{error} kpc."
