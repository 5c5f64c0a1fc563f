"""Nodes that compare a run with the paper, and lay out the pages."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ccsn_eos_kedro.experiments.metrics import summarise
from ccsn_eos_kedro.experiments.paper import claims
from ccsn_eos_kedro.pipelines.report import reporting
from ccsn_eos_kedro.reporting.artifacts import Artifact, DisabledArtifact, SkippedArtifact
from ccsn_eos_kedro.reporting.pages import Page
from ccsn_eos_kedro.reporting.tables import Table

#: The datasets that hold the findings on the transfer from GREP to GR, in order.
TRANSFER_FINDINGS = ["grep_findings", "confusion_findings", "frequency_findings", "remedy_findings"]
#: The datasets that hold the report's findings, in the order in which it states them.
FINDINGS = [
    "accuracy_findings",
    "eos_times_findings",
    *TRANSFER_FINDINGS,
    "appendix_findings",
    "paper_findings",
]
_TRANSFER_MATRICES = ["transfer_matrices_figure", "normalised_transfer_matrices_figure"]
_REMEDIES = ["grep_remedies_table", "grep_remedies_by_ratio_table"]
#: The report's headings, and the datasets under each.
CONTENTS = {
    "Accuracy": [
        "table_4",
        "paired_differences_table",
        "confusion_matrices_figure",
        "precision_recall_table",
    ],
    "Against the paper": ["verdict_table", "published_cells_table", "class_counts_table"],
    "Waveforms": ["figure_1", "figure_3", "eos_times_figure"],
    "Models": ["table_1", "table_2", "table_3", "figure_2"],
    "From GREP to GR": [
        *_TRANSFER_MATRICES,
        "frequency_ratio_table",
        *_REMEDIES,
        "figure_4",
        "figure_5",
        "effective_potential_figure",
    ],
    "Preprocessing": ["figure_6", "figure_7", "figure_8", "table_5"],
}
#: The headings of ``grep_transfer.html``, and the datasets under each.
TRANSFER_CONTENTS = {
    "Does GREP transfer?": ["table_4", "paired_differences_table"],
    "Where does it fail, and why?": [
        *_TRANSFER_MATRICES,
        "frequency_ratio_table",
        *(f"figure_{number}" for number in (1, 3, 4, 5)),
    ],
    "What repairs it?": _REMEDIES,
}


def compare_with_paper(
    published: claims.Published | None,
    waveforms_section: Mapping[str, Any],
    transfer_section: Mapping[str, Any],
    sweep_section: Mapping[str, Table],
) -> list[Artifact | list[str]]:
    """Compare the run with the paper's claims, accuracies and class counts, if `published`."""
    catalogue = waveforms_section["catalogue_table"]
    used, source = catalogue.data.query("used"), catalogue.source
    titles = reporting.CLAIMS_TITLE, reporting.CELLS_TITLE, reporting.COUNTS_TITLE
    if published is None:
        return [*(DisabledArtifact(source) for _ in titles), []]
    counts = claims.compare_counts(used, published)
    if source.synthetic or set(counts["eos"]) != set(used["eos"]):
        reason = "only the paper's own waveforms, with all of its EOS, are compared with it"
        return [*(SkippedArtifact(title, reason, source) for title in titles), []]
    tables = transfer_section["transfer_scores_table"], sweep_section["normalised_scores_table"]
    scores = pd.concat([table.data for table in tables]).drop_duplicates()
    all_scores = pd.concat([scores, sweep_section["sweep_scores_table"].data], ignore_index=True)
    criteria = claims.check_claims(all_scores, published.claims)
    cells = claims.compare_cells(summarise(scores, ["scenario", "model"]), published)
    return [
        reporting.make_claims_table(criteria, source),
        reporting.make_cells_table(cells, transfer_section["model_labels"], source),
        reporting.make_counts_table(counts, source),
        list(reporting.describe_comparison(criteria, cells, counts)),
    ]


def write_report(**datasets: Any) -> Page:
    """Lay out all findings, tables and figures."""
    title = "The nuclear equation of state from the core-bounce signal"
    subject = (
        "How well classifiers tell the equation of state (EOS) from noise-free gravitational "
        "waveforms."
    )
    return _build_page(title, subject, FINDINGS, CONTENTS, datasets)


def write_transfer_page(**datasets: Any) -> Page:
    """Lay out whether models that are trained on GREP work on GR, why not, and what helps."""
    subject = (
        "Whether classifiers that learn the equation of state (EOS) from simulations with an "
        "effective potential (GREP) recognise it in general relativity (GR)."
    )
    page = _build_page("From GREP to GR", subject, TRANSFER_FINDINGS, TRANSFER_CONTENTS, datasets)
    no_transfer = (
        "Testing the transfer needs a catalogue with both GR and GREP waveforms (Table 4)."
    )
    return replace(page, findings=page.findings or [no_transfer])


def _build_page(
    title: str,
    subject: str,
    finding_names: Sequence[str],
    contents: Mapping[str, Sequence[str]],
    inputs: Mapping[str, Any],
) -> Page:
    """Build a page from datasets that `inputs` has by name, or inside a ``*_section``."""
    datasets = dict(inputs)
    for name in inputs:
        if name.endswith("_section"):
            datasets |= inputs[name]
    return Page(
        title,
        f"{subject} The method and the numbering of tables and figures are those of Abylkairov et "
        "al. 2024, arXiv:2409.14508.",
        datasets["source"],
        [finding for name in finding_names for finding in datasets[name]],
        {heading: [datasets[name] for name in names] for heading, names in contents.items()},
        datasets["provenance"],
        notes=datasets["catalogue_table"].notes,
    )
