"""The table and the page of ``predict``."""

import numpy as np
import pandas as pd
import yaml

from ccsn_eos_kedro.experiments.calibration import compute_credible_sets
from ccsn_eos_kedro.experiments.classifiers import Classifiers
from ccsn_eos_kedro.experiments.classifiers.trained import Classifier
from ccsn_eos_kedro.experiments.formatting import format_probability
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.classifiers import (
    describe_file,
    describe_training,
    make_accuracy_table,
)
from ccsn_eos_kedro.reporting.pages import Page, Provenance
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Source

#: The maximum number of rows without a warning that the table displays.
_MAX_DISPLAY_ROWS = 200
#: The table is printed at the end of a run only if it has at most this many rows.
_MAX_HEADLINE_ROWS = 40


def make_predictions_table(
    predictions: pd.DataFrame, classifiers: Classifiers, waveforms: Catalogue
) -> Table:
    """Return the table of all `predictions`, which displays those of the most accurate model."""
    best_model, rows = _select_best_model(predictions, classifiers)
    model_failures = _find_model_failures(predictions)
    model_count = predictions["model"].nunique() - len(model_failures)
    is_usable = rows["reason"] == ""
    names = rows["id"] + (" (" + rows["gravity"] + ")" if "gravity" in rows else "")
    eos_by_model = predictions["eos"].to_numpy().reshape(len(rows), -1)
    agreement_counts = (eos_by_model == rows[["eos"]].to_numpy()).sum(axis=1)
    columns = {
        "Waveform": names,
        "Warning": rows["reason"].mask(rows["unlike_training"], "unlike the training set"),
        "EOS": rows["eos"],
        "Probability": rows.filter(regex="^probability_").max(axis=1).map(format_probability),
        "90% set": rows["set_90"].mask(
            rows["set_90"].map(len) == len(", ".join(classifiers.eos)), "all"
        ),
        "Agreeing": [f"{count} of {model_count}" for count in agreement_counts],
    }
    if best_model.perfect:
        probabilities = rows["perfect_probability"].map(format_probability)
        columns["If perfect"] = rows["perfect_eos"] + " (" + probabilities + ")"
    display, has_warning = pd.DataFrame(columns), ~is_usable | rows["unlike_training"]
    display.iloc[~is_usable.to_numpy(), 2:] = ""
    if "true_eos" in rows:
        display.insert(2, "True EOS", rows["true_eos"])
    if not has_warning.any():
        del display["Warning"]
    display_index = rows.index[has_warning].append(rows.index[~has_warning][:_MAX_DISPLAY_ROWS])

    caption = (
        f"The EOS by {best_model.label}, which has the best held-out accuracy, and how many models "
        "agree. predictions.csv has each model's probability of each EOS."
    )
    if best_model.perfect:
        caption += " The last column is the answer that holds only if the simulations are perfect."
    if has_warning.any():
        caption += " The rows that must not be relied on come first, and are marked ⚠."
    notes = []
    if hidden_count := len(rows) - len(display_index):
        notes.append(f"Only predictions.csv has {_format_count(hidden_count)} with no warning.")

    waveform_failures = names[~is_usable] + ": " + rows["reason"][~is_usable]
    return Table(
        "Predictions",
        caption,
        _join_sources(waveforms.source, classifiers.source),
        predictions,
        display.loc[display_index].reset_index(drop=True),
        name="predictions",
        marked=has_warning[display_index].tolist(),
        headline=len(rows) <= _MAX_HEADLINE_ROWS,
        notes=tuple(notes),
        failures=(*waveform_failures, *model_failures.values()),
    )


def make_predict_page(table: Table, classifiers: Classifiers, waveforms: Catalogue) -> Page:
    """Return the page for a `table` from `make_predictions_table`."""
    best_model, rows = _select_best_model(table.data, classifiers)
    is_usable, findings = rows["reason"] == "", list_warnings(table.data)
    reasons = _find_model_failures(table.data).values()
    findings += [f"There is no answer from one model, because {reason}" for reason in reasons]
    if classifiers.source.synthetic:
        findings.append(
            "The classifiers were trained on synthetic data, so their answers only show the method."
        )
    if not is_usable.all():
        findings.append(f"{(~is_usable).sum()} of {_format_count(len(rows))} could not be used.")
    if (is_reliable := is_usable & ~rows["unlike_training"]).any():
        eos_counts = rows["eos"][is_reliable].value_counts()
        phrases = [f"{count} as {eos}" for eos, count in eos_counts.items()]
        findings.append(
            f"Of the {_format_count(is_reliable.sum())} with no warning, {best_model.label} "
            f"classifies {join_with_and(phrases)} ({table.title})."
        )
    score_tables = []
    if len(scores := score_predictions(table.data, classifiers.eos)):
        score_tables = [_make_score_table(scores, classifiers, table.source)]
        best = scores.set_index("model").loc[best_model.name].astype(float)
        findings.append(
            f"On the {_format_count(int(best['tested']))} labelled with an EOS of the training "
            f"set, {best_model.label} has an accuracy of {best['accuracy']:.1f}%, and its 90% sets "
            f"have a coverage of {best['coverage']:.1f}% ({score_tables[0].title})."
        )
    *training_paragraphs, clock_error_paragraph = describe_training(classifiers)
    findings.append(clock_error_paragraph)
    facts = {
        "New waveforms": f"{len(waveforms)}, from {waveforms.source.label}",
        "Their hash (SHA-256)": waveforms.content_hash(),
        **describe_file(classifiers),
        **{f"Training: {name}": value for name, value in classifiers.facts.items()},
    }
    sections: dict = {
        "Waveforms": [table, *score_tables],
        "Classifiers": [*training_paragraphs, make_accuracy_table(classifiers)],
    }
    origin = f"the classifiers in {classifiers.file.name}" if classifiers.file else "classifiers"
    caption = f"What {origin} say of each waveform."
    return Page(
        "The EOS of new waveforms",
        caption,
        table.source,
        findings,
        sections,
        Provenance(facts, _format_training_parameters(classifiers)),
    )


def list_warnings(predictions: pd.DataFrame) -> list[str]:
    """Return a sentence on the waveforms that are outliers, and one on each changed model."""
    is_outlier = predictions["unlike_training"][
        predictions["model"] == predictions["model"].iloc[0]
    ]
    warnings = _find_model_remarks(predictions)
    if outlier_count := is_outlier.sum():
        noun, verb = ("answer", "is") if outlier_count == 1 else ("answers", "are")
        warnings.insert(
            0,
            f"Do not rely on the {noun} for {outlier_count} of {_format_count(len(is_outlier))}, "
            f"which {verb} unlike the training set.",
        )
    return warnings


def score_predictions(predictions: pd.DataFrame, eos_names: list[str]) -> pd.DataFrame:
    """Return each model's scores on its answers whose ``true_eos`` is among `eos_names`.

    The columns are ``model``, the number ``tested``, and ``accuracy`` and ``coverage`` in per cent.
    Those with the prefix ``unflagged_`` leave out the waveforms that are unlike the training set.
    """
    if "true_eos" not in predictions:
        return pd.DataFrame()
    rows = predictions[predictions["true_eos"].isin(eos_names) & (predictions["reason"] == "")]
    probabilities = rows[[f"probability_{eos}" for eos in eos_names]].to_numpy()
    is_true = rows[["true_eos"]].to_numpy() == np.array(eos_names)
    rows = rows.assign(
        correct=100.0 * (rows["eos"] == rows["true_eos"]),
        covered=100.0 * (compute_credible_sets(probabilities) & is_true).any(axis=1),
    )
    all_scores, unflagged_scores = (
        subset.groupby("model", sort=False).agg(
            tested=("correct", "size"), accuracy=("correct", "mean"), coverage=("covered", "mean")
        )
        for subset in (rows, rows[~rows["unlike_training"]])
    )
    return all_scores.join(unflagged_scores.add_prefix("unflagged_")).reset_index()


def _make_score_table(scores: pd.DataFrame, classifiers: Classifiers, source: Source) -> Table:
    headings = {"accuracy": "Accuracy", "coverage": "90% set holds"}
    tested_count, unflagged_count = (
        scores[["tested", "unflagged_tested"]].fillna(0).max().astype(int)
    )
    caption = (
        "Accuracy, and how often the 90% set holds the true EOS, in per cent. They are measured on "
        f"the {_format_count(tested_count)} labelled with an EOS of the training set."
    )
    if 0 < unflagged_count < tested_count:
        headings |= {f"unflagged_{key}": f"{text}, no warning" for key, text in headings.items()}
        caption += f" The last two columns are for the {unflagged_count} with no warning."
    display = scores[list(headings)].map("{:.1f}".format).rename(columns=headings)
    labels = [model.label for model in classifiers.select_models(list(scores["model"]))]
    display.insert(0, "Model", labels)
    return Table("Accuracy on the new waveforms", caption, source, scores, display)


def _format_count(waveform_count: int) -> str:
    return "one waveform" if waveform_count == 1 else f"{waveform_count} waveforms"


def _format_training_parameters(classifiers: Classifiers) -> str:
    values = classifiers.model_dump(
        mode="json", include={"seed", "gravity", "clock_error", "preparation"}
    )
    values["models"] = {model.name: model.settings for model in classifiers.models}
    return "# Those of the training\n" + yaml.safe_dump(values, allow_unicode=True, sort_keys=False)


def _find_model_failures(predictions: pd.DataFrame) -> dict[str, str]:
    """Return the ``reason`` of each model that failed on waveforms that another model used."""
    names = predictions["model"].unique()
    reasons = predictions["reason"].to_numpy().reshape(-1, len(names))
    usable_rows = reasons[(reasons == "").any(axis=1)]
    return {
        name: f"{reason.rstrip('.')}."
        for row in usable_rows[:1]
        for name, reason in zip(names, row, strict=True)
        if reason
    }


def _find_model_remarks(predictions: pd.DataFrame) -> list[str]:
    """Return a sentence for each model whose probabilities differ from the stored ones."""
    if "remark" not in predictions:
        return []
    remarks = predictions.groupby("model", sort=False)["remark"].first()
    return [f"The model {name} was {remark}." for name, remark in remarks.items() if remark]


def _select_best_model(
    predictions: pd.DataFrame, classifiers: Classifiers
) -> tuple[Classifier, pd.DataFrame]:
    """Return the most accurate model that did not fail, and its rows of `predictions`."""
    failures = _find_model_failures(predictions)
    names = [name for name in predictions["model"].unique() if name not in failures]
    models = classifiers.select_models(names)
    best_model = max(models, key=lambda model: (model.mean, model.ours))
    rows = predictions[predictions["model"] == best_model.name]
    return best_model, rows.reset_index(drop=True)


def _join_sources(input_source: Source, training_source: Source) -> Source:
    """Name both sources. A synthetic one comes last, next to the mark that its label gets."""
    if training_source.synthetic:
        return Source(
            f"{input_source.label}, by classifiers from {training_source.name}", synthetic=True
        )
    return Source(
        f"classifiers from {training_source.name}, applied to {input_source.name}",
        input_source.synthetic,
    )
