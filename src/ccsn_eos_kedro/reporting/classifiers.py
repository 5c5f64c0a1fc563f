"""The descriptions of trained classifiers that the ``train`` and ``predict`` pages share."""

import pandas as pd

from ccsn_eos_kedro.experiments.classifiers import Classifiers
from ccsn_eos_kedro.experiments.classifiers.trained import Classifier
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.tables import Table, format_mean_std
from ccsn_eos_kedro.waveforms.catalogue import GREP

_AMPLITUDE_DESCRIPTIONS = {
    "delta_h": "divided by its D·Δh",
    "unit_norm": "scaled to unit norm",
    "none": "in cm",
}


def make_accuracy_table(classifiers: Classifiers, *, headline: bool = False) -> Table:
    """Tabulate each model's held-out accuracy."""
    display = pd.DataFrame(map(_format_accuracy_row, classifiers.models))
    majority_accuracy = 100 * max(classifiers.counts) / sum(classifiers.counts)
    caption = (
        "Accuracy in per cent, as mean ± standard deviation. It is tested on "
        f"{classifiers.tested_on}. Always naming the commonest EOS gives {majority_accuracy:.1f}."
    )
    if classifiers.clock_error:
        caption += (
            f" The test waveforms' frequencies are given errors of {classifiers.clock_error:.1%}."
        )
    if classifiers.models[0].coverage is not None:
        caption += " The 90% sets were calibrated on these same test waveforms."
    if classifiers.progenitor_note:
        caption += f" {classifiers.progenitor_note}"
    if classifiers.models[0].perfect:
        caption += (
            " The last two columns are without those errors: first this model, and then the one "
            "that assumes perfect simulations. Their difference is the price of the allowance."
        )
    data = classifiers.accuracy()
    return Table("Held-out accuracy", caption, classifiers.source, data, display, headline)


def _format_accuracy_row(model: Classifier) -> dict[str, str]:
    row = {
        "Model": model.label,
        "Accuracy": format_mean_std(model.mean, model.std),
        "Balanced": f"{model.balanced_mean:.1f}",
    }
    if model.progenitor_mean is not None:
        row["New progenitor"] = f"{model.progenitor_mean:.1f}"
    if model.coverage is not None:
        row["90% set holds"] = f"{model.coverage:.1f}"
    if model.perfect:
        row["No clock error"] = f"{model.exact_clock_mean:.1f}"
        row["If simulations are perfect"] = f"{model.perfect.exact_clock_mean:.1f}"
    return row


def describe_training(classifiers: Classifiers) -> list[str]:
    """Return paragraphs on the training data, the correction and, last, the clock error."""
    counts = [
        f"{count} {eos}" for count, eos in zip(classifiers.counts, classifiers.eos, strict=True)
    ]
    preparation = classifiers.preparation
    start_ms, end_ms = preparation.window_ms
    summary = (
        f"The models were trained on {classifiers.gravity} waveforms of "
        f"{classifiers.source.label}: {join_with_and(counts)}. They can name no other EOS. They "
        f"see each waveform from {start_ms:g} to {end_ms:g} ms around its bounce spike, at "
        f"{preparation.rate_khz:g} kHz, {_AMPLITUDE_DESCRIPTIONS[preparation.amplitude]}."
    )
    if classifiers.calibration:
        summary += (
            " No probability exceeds what the model's answers for the most similar held-out "
            "waveforms support."
        )
    if classifiers.gravity == GREP:
        summary += (
            " A real signal is in GR, where models of GREP are little better than a guess. For "
            "one, train with train.gravity set to corrected."
        )
    paragraphs = summary, classifiers.correction, _describe_clock_error(classifiers)
    return [paragraph for paragraph in paragraphs if paragraph]


def _describe_clock_error(classifiers: Classifiers) -> str:
    """State the clock error that the models allow for, and when the perfect variant is valid."""
    condition = (
        "holds only if the simulations' frequencies are right to well within 1%, as for a waveform "
        "from the same code with the same physics. A change in the treatment of electron capture "
        "alone moves them by up to 11% (Richers et al. 2017)."
    )
    allowance = (
        "The probabilities and 90% sets allow for an error of "
        f"{classifiers.clock_error:.1%} in the training waveforms' frequencies."
    )
    if classifiers.models[0].perfect:
        return f"{allowance} The answer for perfect simulations comes second. It {condition}"
    assumption = f"The models assume perfect simulations, so their answer {condition}"
    return (
        f"{allowance} That is the correction's alone. {assumption}"
        if classifiers.clock_error
        else assumption
    )


def describe_file(classifiers: Classifiers) -> dict[str, str]:
    """Return the name and hash of the classifiers' file, for a page's provenance."""
    if classifiers.file is None:
        return {}
    return {"File of classifiers": classifiers.file.name, "Its SHA-256": classifiers.file.sha256}
