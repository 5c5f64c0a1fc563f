"""The nodes that report the answers: their tables, their figures and the page."""

import re
from collections import Counter
from dataclasses import replace

from anyascii import anyascii
from kedro.pipeline import Pipeline

from ccsn_eos_kedro.experiments.correction.training import TrainingSet
from ccsn_eos_kedro.experiments.inference.model_selection.verdicts import NOT_ANALYSED, VERDICTS
from ccsn_eos_kedro.experiments.inference.result import DEMONSTRATION_NOTICE, Answer
from ccsn_eos_kedro.pipelines.groups import make_node
from ccsn_eos_kedro.pipelines.inference import descriptions, reporting
from ccsn_eos_kedro.reporting.artifacts import Artifact
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.figures import Gallery, Plot
from ccsn_eos_kedro.reporting.inference import best_fits, event_figure
from ccsn_eos_kedro.reporting.pages import Block, Details, Page, Provenance
from ccsn_eos_kedro.reporting.tables import Table

#: Maximum number of signals in ``inference_fits``, which keeps that figure about a page high.
_MAX_FIGURE_SIGNALS = 4
#: Maximum number of signals that have a finding and an embedded figure. All have a figure file.
_MAX_FEATURED_SIGNALS = 12
#: These are upstream of the page, but only the paper's tables and figures use them.
_PAPER_PARAMETERS = [
    f"data_engineering.{name}"
    for name in ("amplitude", "normalised_window_cycles", "normalised_points", "example_t_over_w")
]


def create_report_pipeline() -> Pipeline:
    """Connect the ``answers`` and the tables of the checks to ``inference.html``."""
    tables = [
        f"inference_{name}_table"
        for name in ("answers", "hypotheses", "detectors", "samples", "tracks", "limits")
    ]
    check_tables = ["inference_checks_table", "inference_eos_properties_table"]
    gallery = "inference_signal_figure"
    page_inputs = ["answers", "inference_training", gallery, *tables, *check_tables, "provenance"]
    return Pipeline(
        [
            make_node(tabulate_answers, ["answers", "inference_training"], tables),
            make_node(plot_answers, "answers", ["inference_fits_figure", gallery]),
            make_node(write_inference_page, page_inputs, "inference_page"),
        ]
    )


def tabulate_answers(answers: list[Answer], training: TrainingSet) -> list[Artifact]:
    """Tabulate the verdicts, hypotheses, detectors' SNRs, samples, tracks and upper limits."""
    return [
        reporting.tabulate_verdicts(answers, training),
        reporting.tabulate_hypotheses(answers),
        reporting.tabulate_detectors(answers),
        reporting.tabulate_samples(answers),
        reporting.tabulate_tracks(answers),
        reporting.tabulate_upper_limits(answers),
    ]


def plot_answers(answers: list[Answer]) -> tuple[Plot, Gallery]:
    """Plot the first few signals' fits in one figure, and each analysed signal in another."""
    fits = best_fits(answers[:_MAX_FIGURE_SIGNALS])
    if len(answers) > _MAX_FIGURE_SIGNALS:
        note = f"These are the first {_MAX_FIGURE_SIGNALS} of the {len(answers)} signals."
        fits = replace(fits, caption=f"{note} {fits.caption}")
    plots = {}
    for number, answer in enumerate(answers, 1):
        if answer.verdict != NOT_ANALYSED:
            suffix = _make_file_suffix(number, answer)
            plot = event_figure(answer, f"Figure of signal {number}")
            plots[suffix] = replace(plot, name=f"inference_signal{suffix}")
    return fits, Gallery("Signals", "A figure for each signal.", fits.source, plots)


def write_inference_page(
    answers: list[Answer],
    training: TrainingSet,
    gallery: Gallery,
    answers_table: Table,
    hypotheses_table: Table,
    detectors_table: Artifact,
    samples_table: Table,
    tracks_table: Table,
    limits_table: Table,
    checks_table: Table,
    properties_table: Artifact,
    provenance: Provenance,
) -> Page:
    """Assemble the page: the table of answers, a section for each signal, and the checks."""
    by_number = dict(enumerate(answers, 1))
    # Supernovae rank first, so they are featured when there are too many signals to feature all.
    verdict_order = [*VERDICTS, NOT_ANALYSED]
    ranking = sorted(by_number, key=lambda number: verdict_order.index(by_number[number].verdict))
    featured = sorted(ranking[:_MAX_FEATURED_SIGNALS])
    findings = [DEMONSTRATION_NOTICE] if answers_table.source.synthetic else []
    if len(answers) > _MAX_FEATURED_SIGNALS:
        counts = Counter(by_number[number].verdict for number in ranking)
        totals = join_with_and([f'{count} "{verdict}"' for verdict, count in counts.items()])
        findings.append(
            f"The {len(answers)} verdicts are {totals} ({answers_table.title}). They include:"
        )
    findings += [descriptions.summarise_answer(number, by_number[number]) for number in featured]
    if isinstance(properties_table, Table):
        findings += descriptions.describe_property_errors(properties_table)

    sections: dict[str, list[Block]] = {"All signals": [answers_table]}
    first_analysed = next((answer for answer in answers if answer.alert), None)
    for number, answer in by_number.items():
        blocks: list[Block] = [*descriptions.describe_answer(answer)]
        if plot := gallery.plots.get(_make_file_suffix(number, answer)):
            blocks.append(plot if number in featured else f"Its figure is the file {plot.name}.")
        is_first = answer is first_analysed
        blocks += descriptions.describe_checks(answer, checks_table, is_first=is_first)
        if_perfect = descriptions.describe_perfect_simulations(answer)
        blocks.append(Details("If the simulations were perfect", if_perfect))
        sections[f"Signal {number}: {answer.name}"] = blocks
    tables = hypotheses_table, limits_table, tracks_table, samples_table
    sections["Numbers for a paper"] = [
        detectors_table,
        *(table for table in tables if len(table.data)),
    ]
    sections["How far to trust the answers"] = [checks_table, properties_table]
    return Page(
        "Is it a supernova, and with which equation of state?",
        "What each signal is, and for a rotating bounce, the probability of each equation of state "
        "(EOS) in the catalogue.",
        answers_table.source,
        findings,
        sections,
        replace(provenance, unused_parameters=_list_unused_parameters(answers, training)),
    )


def _list_unused_parameters(answers: list[Answer], training: TrainingSet) -> list[str]:
    """Return the parameters that the page does not depend on. The checks use only one split."""
    analysed = [answer for answer in answers if answer.alert]
    has_only_strain = bool(analysed) and not any(answer.spectrogram.empty for answer in analysed)
    is_unused = {
        "grep_correction": not training.note,
        "inference.noise_curve": has_only_strain,
        "inference.waveform_snr": has_only_strain,
        "inference.eos_prior": not any(answer.set_90 for answer in answers),
    }
    return ["evaluation", *_PAPER_PARAMETERS, *(name for name in is_unused if is_unused[name])]


def _make_file_suffix(number: int, answer: Answer) -> str:
    """Return ``_<number>_<name>`` in at most 40 characters that every file system accepts."""
    words = re.findall("[a-z0-9]+", anyascii(answer.name).lower())
    return "_".join(["", str(number), *words])[:40].rstrip("_")
