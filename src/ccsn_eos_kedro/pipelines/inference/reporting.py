"""The tables of ``inference``. Its figures are in `reporting.inference`."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.correction.training import TrainingSet
from ccsn_eos_kedro.experiments.formatting import format_probability
from ccsn_eos_kedro.experiments.inference.eos.quantities import get_symbol
from ccsn_eos_kedro.experiments.inference.model_selection import verdicts
from ccsn_eos_kedro.experiments.inference.result import (
    DEMONSTRATION_NOTICE,
    Answer,
    format_interval,
    format_limit,
)
from ccsn_eos_kedro.reporting.artifacts import Artifact, DisabledArtifact
from ccsn_eos_kedro.reporting.cells import Bold
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Source

_EMISSION_QUANTITIES = ("hrss", "energy_msun")
_RESERVED_COLUMNS = {
    *("signal", "verdict", "reason", "eos", "set_90", "snr", "bounce_s", "nearest_waveform"),
    *("false_alarm_probability", "false_alarm_is_bound", "off_source_trials", "goodness_of_fit"),
    *("noise_curve", "remarks", "note", "source", "p_astro", "p_bounce", "bounce_utc", "scope"),
    *_EMISSION_QUANTITIES,
}
_RESERVED_PREFIXES = ("probability_", "ln_b_", "if_perfect_")
_MIN_DISPLAYED_PROBABILITY = 0.01


def validate_quantity_names(names: Sequence[str]) -> None:
    """Reject a quantity whose estimate would overwrite another column of the answers."""
    for name in names:
        if name in _RESERVED_COLUMNS or name.startswith(_RESERVED_PREFIXES):
            raise InputError(
                f"The quantity {name!r}, in inference.estimate or eos_properties, has a name that "
                "is reserved for a column of inference_answers.csv. Rename it."
            )


def tabulate_verdicts(answers: Sequence[Answer], training: TrainingSet) -> Table:
    """Tabulate a row for each signal, with a ``probability_<EOS>`` column for each EOS."""
    source, metadata = training.waveforms.source, training.waveforms.table
    quantities = _list_quantities(answers)
    data = pd.DataFrame(_make_data_row(answer, quantities) for answer in answers)
    display = pd.DataFrame(
        _make_display_row(answer, number, quantities) for number, answer in enumerate(answers, 1)
    ).dropna(axis="columns", how="all")
    sentences = {
        "P(supernova)": (
            "P(supernova) is the probability of any supernova, and P(bounce) that of one with a "
            "rotating bounce."
        ),
        "90% set": (
            "An EOS's probability assumes that the signal has one of the catalogue's, and the 90% "
            "set is the fewest EOS that hold 90% of it."
        ),
    }
    caption = " ".join(
        [*(sentences[name] for name in sentences if name in display), "Intervals hold 90%."]
    )
    if any(answer.alert and answer.spectrogram.empty for answer in answers):
        caption += " A clean waveform is scaled to its SNR."
    if source.synthetic:
        caption += f" {DEMONSTRATION_NOTICE}"
        data["note"] = DEMONSTRATION_NOTICE
    notes = (
        *(f"{answer.name}: {remark}" for answer in answers for remark in answer.remarks),
        *filter(None, [training.note]),
        *(
            f"No {get_symbol(name)}, because the catalogue does not give it for every waveform."
            for name in quantities
            if name in metadata and metadata[name].isna().any()
        ),
    )
    failures = tuple(
        f"{answer.name}: {answer.reason}"
        for answer in answers
        if answer.verdict == verdicts.NOT_ANALYSED
    )
    return Table(
        "Answers", caption, source, data, display, headline=True, notes=notes, failures=failures
    )


def _list_quantities(answers: Sequence[Answer]) -> list[str]:
    """Return the quantities that any of `answers` estimates, and then those of emission."""
    names = dict.fromkeys(name for answer in answers for name in answer.estimates.index)
    return [*(name for name in names if name not in _EMISSION_QUANTITIES), *_EMISSION_QUANTITIES]


def _label_signal(number: int, answer: Answer) -> tuple[str, ...]:
    """Return the cell that names a signal. A page links its number to the signal's section."""
    return f"Signal {number}", ": ", answer.name


def _concatenate(
    answers: Sequence[Answer], frames: Iterable[pd.DataFrame], columns: Sequence[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """Stack one of `frames` for each answer. Return ``signal`` and `columns`, and rows' labels."""
    labelled_frames = [
        frame.assign(signal=answer.name, _label=[_label_signal(number, answer)] * len(frame))
        for number, (answer, frame) in enumerate(zip(answers, frames, strict=True), 1)
    ]
    rows = pd.concat(labelled_frames, ignore_index=True)
    return rows.reindex(columns=["signal", *columns]), rows["_label"].rename("Signal")


def _make_data_row(answer: Answer, quantities: Sequence[str]) -> dict[str, object]:
    estimates = {
        f"{name}{suffix}": value
        for name, row in answer.estimates.reindex(quantities).iterrows()
        for suffix, value in zip(("", "_low", "_high"), row, strict=True)
    }
    return {
        "signal": answer.name,
        "verdict": answer.verdict,
        "p_astro": answer.p_astro,
        "p_bounce": answer.p_bounce,
        "eos": answer.set_90[0] if answer.set_90 else "",
        **answer.probabilities.add_prefix("probability_"),
        "set_90": ", ".join(answer.set_90),
        "snr": answer.snr,
        **estimates,
        "false_alarm_probability": answer.false_alarm.probability,
        "false_alarm_is_bound": answer.false_alarm.is_bound,
        "off_source_trials": answer.false_alarm.trials,
        "goodness_of_fit": answer.goodness_of_fit,
        "bounce_s": answer.bounce_s,
        "bounce_utc": answer.bounce_utc,
        "nearest_waveform": answer.nearest,
        "noise_curve": answer.noise_curve,
        "reason": answer.reason,
        "remarks": " ".join(answer.remarks),
        "scope": answer.post_bounce.scope if answer.post_bounce else "",
        "ln_b_signal": answer.ln_b_signal,
        "ln_b_bounce": answer.ln_b_bounce,
        **answer.ln_b.add_prefix("ln_b_"),
        **answer.if_perfect.add_prefix("if_perfect_"),
    }


def _make_display_row(answer: Answer, number: int, quantities: Sequence[str]) -> dict[str, object]:
    probabilities = answer.probabilities.map(format_probability, na_action="ignore")
    return {
        "Signal": _label_signal(number, answer),
        "Verdict": Bold(answer.verdict),
        "P(supernova)": format_probability(answer.p_astro) if answer.p_astro >= 0 else np.nan,
        "P(bounce)": format_probability(answer.p_bounce) if answer.p_bounce >= 0 else np.nan,
        "SNR": f"{answer.snr:.0f}" if np.isfinite(answer.snr) else np.nan,
        "False alarm": str(answer.false_alarm),
        "90% set": ", ".join(answer.set_90) or np.nan,
        **{
            get_symbol(name): format_interval(*row) if row.notna().all() else np.nan
            for name, row in answer.estimates.reindex(quantities).iterrows()
        },
        **{f"P({eos})": cell for eos, cell in probabilities.items()},
    }


def tabulate_hypotheses(answers: Sequence[Answer]) -> Table:
    """Tabulate each signal's hypotheses. The page displays each source's most probable ones."""
    columns = ["source", "instrument_state", "ln_prior", "ln_b", "probability"]
    data, labels = _concatenate(answers, (answer.hypotheses for answer in answers), columns)
    is_best_of_source = ~pd.concat([labels, data["source"]], axis=1).duplicated()
    display = pd.DataFrame(
        {
            "Signal": labels,
            "Source": data["source"],
            "Instrument state": data["instrument_state"],
            "ln prior odds": data["ln_prior"].map("{:z.1f}".format),
            "ln B": data["ln_b"].map(_format_ln_b),
            "Probability": data["probability"].map(format_probability),
        }
    )[is_best_of_source | (data["probability"] >= _MIN_DISPLAYED_PROBABILITY)]
    caption = (
        "Each hypothesis is a source with a state of the instruments. Its prior odds and its Bayes "
        "factor B are against stationary Gaussian noise, and its probability is proportional to "
        "their product. These are the likeliest hypothesis of each source, and any other with a "
        f"probability of at least {_MIN_DISPLAYED_PROBABILITY}. The CSV file has all."
    )
    return Table("Hypotheses", caption, answers[0].source, data, display, source_column="catalogue")


def _format_ln_b(ln_b: float) -> str:
    return f"{ln_b:z.1f}" if np.isfinite(ln_b) else "excluded"


def tabulate_detectors(answers: Sequence[Answer]) -> Artifact:
    """Tabulate each detector of each event, with its SNR or the reason for its exclusion."""
    columns, source = ["detector", "snr", "left_out"], answers[0].source
    frames = (
        pd.DataFrame(
            [(site, snr, "") for site, snr in answer.snrs.items()]
            + [(site, np.nan, reason) for site, reason in answer.left_out.items()],
            columns=columns,
        ).astype({"snr": float})
        for answer in answers
    )
    data, labels = _concatenate(answers, frames, columns)
    if data.empty:
        return DisabledArtifact(source)
    display = data.round(1).assign(signal=labels)
    display = display.set_axis(["Signal", "Detector", "SNR", "Left out because"], axis=1)
    caption = "Each detector's part of the network SNR. The parts add in squares."
    return Table("Detectors", caption, source, data, display.loc[:, data.ne("").any().to_numpy()])


def tabulate_samples(answers: Sequence[Answer]) -> Table:
    """Tabulate every supernova's posterior samples. The page displays only their counts."""
    columns = ["eos", "bounce_s", *_list_quantities(answers)]
    data, labels = _concatenate(answers, (answer.samples for answer in answers), columns)
    caption = (
        "Samples from each supernova's posterior, whose 5th and 95th percentiles are its "
        "intervals. The CSV file has a row for each."
    )
    display = labels.value_counts(sort=False).reset_index(name="Samples")
    return Table("Posterior samples", caption, answers[0].source, data, display)


def tabulate_tracks(answers: Sequence[Answer]) -> Table:
    """Tabulate the dominant frequency of each supernova that has no EOS, against time."""
    tracks = (
        answer.post_bounce.track if answer.post_bounce else pd.DataFrame() for answer in answers
    )
    data, labels = _concatenate(answers, tracks, ["time_s", "frequency_hz", "low", "high"])
    rows = [
        (label, "{:z.2f} to {:z.2f}".format(*track["time_s"].iloc[[0, -1]]), len(track))
        for label, track in data.groupby(labels, sort=False)
    ]
    display = pd.DataFrame(rows, columns=["Signal", "Time from the given bounce (s)", "Points"])
    caption = (
        "The frequency at which each signal is loudest in the whitened data, with its 90% "
        "interval, at the times that hold most of its power. The CSV file has a row for each."
    )
    return Table("Frequency tracks", caption, answers[0].source, data, display)


def tabulate_upper_limits(answers: Sequence[Answer]) -> Table:
    """Tabulate each 90% upper limit on a bounce."""
    columns = ["quantity", "limit_90"]
    limits = (pd.DataFrame(answer.bounce_limits.items(), columns=columns) for answer in answers)
    data, labels = _concatenate(answers, limits, columns)
    display = pd.DataFrame(
        {
            "Signal": labels,
            "Quantity": data["quantity"].map(get_symbol),
            "90% upper limit": data["limit_90"].map(format_limit),
        }
    )
    caption = (
        "Nine in ten of the catalogue's bounces would have been found at this size, in the same "
        "noise and from the same position. Beside a supernova's other emission, they would have "
        "been louder than anything at the time of the bounce. h_rss is that of the wave at the "
        "Earth, so the inclination plays no part in it. D·Δh and the energy are the source's own, "
        "and their limits allow for an isotropic inclination, so they are set by the sources that "
        "are seen from near a pole."
    )
    return Table("Upper limits", caption, answers[0].source, data, display)


def tabulate_property_errors(errors: pd.DataFrame, source: Source) -> Table:
    """Tabulate each EOS property's RMS error when the true EOS is excluded from training."""
    display = errors.assign(better=errors["better"].map({True: "better", False: "no better"}))
    display = display.set_axis(
        ["Property", "SNR", "Error", "Error of guessing", "The estimate is"], axis=1
    )
    caption = (
        "The root-mean-square error of each property when the true EOS is left out of training, "
        "beside that of guessing the mean of the other EOS."
    )
    return Table("Errors for a left-out EOS", caption, source, errors, display)
