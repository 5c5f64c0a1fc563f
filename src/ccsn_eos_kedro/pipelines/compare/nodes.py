"""Nodes that compare stored studies with the first of them, the reference."""

import pandas as pd

from ccsn_eos_kedro.experiments.comparison import compare_scores
from ccsn_eos_kedro.experiments.metrics import summarise
from ccsn_eos_kedro.pipelines.compare import findings, reporting
from ccsn_eos_kedro.pipelines.compare.parameters import Compare
from ccsn_eos_kedro.reporting.artifacts import Artifact
from ccsn_eos_kedro.reporting.pages import Page
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.study.differences import Difference, find_differences, get_unpaired_reason
from ccsn_eos_kedro.study.stored import StoredStudy, StudyStore


def read_studies(store: StudyStore, options: Compare) -> list[StoredStudy]:
    """Read the accuracies that each study has published, and their lineage."""
    return store.read_studies(options.studies or [])


def compare_accuracies(studies: list[StoredStudy]) -> tuple[Table, Artifact]:
    """Subtract the reference from each accuracy, split by split where the splits are shared."""
    reference, tables = studies[0], []
    for study in studies:
        table = summarise(study.scores.table, ["scenario", "model"]).loc[:, :"mean"]
        if study is not reference:
            paired = get_unpaired_reason(study, reference) is None
            differences = compare_scores(study.scores, reference.scores, paired=paired)
            table = table.merge(differences, how="left")
        table.insert(0, "study", study.name)
        tables.append(table)
    comparison = pd.concat(tables, ignore_index=True)
    return (
        reporting.tabulate_comparison(comparison, studies),
        reporting.plot_comparison(comparison, studies),
    )


def list_differences(studies: list[StoredStudy]) -> Table:
    """List the parameters, data and code in which each study differs from the reference."""
    reference, *others = studies
    rows = [(study.name, *row) for study in others for row in find_differences(study, reference)]
    differences = pd.DataFrame(rows, columns=["study", *Difference._fields])
    return reporting.tabulate_differences(differences, studies)


def write_comparison(
    studies: list[StoredStudy],
    comparison: Table,
    figure: Artifact,
    differences: Table,
    options: Compare,
) -> Page:
    """Lay out the findings on each study, and the tables and the figure behind them."""
    sentences = [
        sentence
        for study in studies[1:]
        for sentence in findings.describe_study(study, studies, comparison.data)
    ]
    return reporting.make_page(studies, sentences, comparison, figure, differences, options)
