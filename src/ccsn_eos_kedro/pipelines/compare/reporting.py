"""The tables, figure and page of ``compare``. The first of the `studies` is the reference."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ccsn_eos_kedro import __version__
from ccsn_eos_kedro.pipelines.compare.parameters import Compare
from ccsn_eos_kedro.reporting.accuracy import format_with_interval
from ccsn_eos_kedro.reporting.artifacts import Artifact, DisabledArtifact
from ccsn_eos_kedro.reporting.cells import Bold, join_with_and
from ccsn_eos_kedro.reporting.figures import (
    Figure,
    Plot,
    add_legend,
    make_panel_grid,
)
from ccsn_eos_kedro.reporting.pages import Block, Details, Page, Provenance
from ccsn_eos_kedro.reporting.palette import assign_series_styles
from ccsn_eos_kedro.reporting.provenance import with_parameters
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.study.differences import get_unpaired_reason
from ccsn_eos_kedro.study.stored import StoredStudy
from ccsn_eos_kedro.waveforms.catalogue import Source

COMPARISON_TITLE, DIFFERENCES_TITLE = "Accuracy in each study", "What differs"

_METHOD = (
    "Two studies share their splits if they use the same simulations and record the same hash of "
    "their splits. That needs the same seed, evaluation.repeats, fractions and related runs. The "
    "interval is then that of the mean difference over the splits. Otherwise each study's mean "
    "gets its own interval, and the two half-widths are added in quadrature.",
    "Every interval is Student's t, widened for the waveforms that the splits have in common "
    "(Nadeau and Bengio 2003). It therefore refers to similar catalogues, and not only to further "
    "splits of this one. The intervals are not adjusted for their number, so up to one in twenty "
    "can exclude 0 by chance.",
)


def combine_sources(studies: Sequence[StoredStudy]) -> Source:
    """Return a source whose label names every study's, and marks each synthetic one."""
    *others, last = sorted(
        dict.fromkeys(study.source for study in studies), key=lambda source: source.synthetic
    )
    return Source("; ".join([*(source.label for source in others), last.name]), last.synthetic)


def get_model_labels(studies: Sequence[StoredStudy]) -> dict[str, str]:
    """Return each model's first recorded label, or its name if that is missing or not unique."""
    definitions = [study.parameters.get("models", {}) for study in studies]
    labels = {
        name: next(filter(None, (item.get(name, {}).get("label") for item in definitions)), name)
        for study in studies
        for name in study.scores.table["model"].unique()
    }
    texts = list(labels.values())
    return {name: label if texts.count(label) == 1 else name for name, label in labels.items()}


def format_scenario(scenario: str) -> str:
    """Return a scenario as the tables display it."""
    return scenario.replace("->", "→")


def describe_pairing(study: StoredStudy, reference: StoredStudy) -> str:
    """State whether the differences of `study` are paired, and if not, why."""
    if reason := get_unpaired_reason(study, reference):
        return f"{study.name} is not paired with {reference.name}, because {reason}."
    return f"{study.name} is paired with {reference.name}, because they share their splits."


def tabulate_comparison(comparison: pd.DataFrame, studies: Sequence[StoredStudy]) -> Table:
    """Lay out `comparison` with a row for each scenario and model, and columns for each study."""
    reference, *others = studies
    keys = comparison[["scenario", "model"]].drop_duplicates()
    keys = keys.iloc[np.argsort(keys["scenario"].factorize()[0], kind="stable")]
    columns = [
        ("Dataset", list(map(format_scenario, keys["scenario"]))),
        ("Model", list(keys["model"].map(get_model_labels(studies)))),
    ]
    for study in studies:
        cells = keys.merge(comparison[comparison["study"] == study.name], how="left")
        columns.append((study.name, list(cells["mean"].map("{:.1f}".format, na_action="ignore"))))
        if study is not reference:
            heading = "Difference" if len(others) == 1 else f"Difference of {study.name}"
            columns.append((heading, [_format_difference(row) for _, row in cells.iterrows()]))
    # A study may be named like another column, so the headings are not dictionary keys.
    headings, values = zip(*columns, strict=True)
    display = pd.DataFrame(zip(*values, strict=True), columns=list(headings))
    caption = " ".join(
        [
            f"Mean accuracy in per cent, and its difference from {reference.name} in percentage "
            "points, with the 95% interval. A significant difference is in bold.",
            *(describe_pairing(study, reference) for study in others),
        ]
    )
    source = combine_sources(studies)
    return Table(COMPARISON_TITLE, caption, source, comparison, display, headline=True)


def _format_difference(row: pd.Series) -> str | Bold | None:
    if pd.isna(row["difference"]):
        return None
    text = format_with_interval(row["difference"], row["low"], row["high"])
    return Bold(text) if row["low"] > 0 or row["high"] < 0 else text


def plot_comparison(comparison: pd.DataFrame, studies: Sequence[StoredStudy]) -> Artifact:
    """Plot each difference and its interval, with a panel for each scenario."""
    source, data = combine_sources(studies), comparison.dropna(subset="difference")
    if data.empty:
        return DisabledArtifact(source)
    caption = (
        f"Each accuracy minus that of {studies[0].name}, with its 95% interval. A filled marker is "
        "paired, and an open one is not."
    )
    options = {"labels": get_model_labels(studies)}
    return Plot("Differences in accuracy", caption, source, data, _draw_comparison, options)


def _draw_comparison(figure: Figure, data: pd.DataFrame, labels: dict[str, str]) -> None:
    models, styles = list(data["model"].unique()), assign_series_styles(data["study"])
    scenarios, legend_entries = data.groupby("scenario", sort=False), {}
    height = 0.35 + len(models) * (0.1 + 0.08 * len(styles))
    grid = make_panel_grid(figure, len(scenarios), 3, height, "Difference (points)", "")
    offsets = dict(zip(styles, np.linspace(-0.5, 0.5, len(styles) + 2)[1:-1], strict=True))
    for axes, (scenario, scenario_rows) in zip(grid, scenarios, strict=True):
        axes.axvline(0, color="0.6", linewidth=0.8)
        for (study, paired), rows in scenario_rows.groupby(["study", "paired"], sort=False):
            positions = rows["model"].map(models.index) + offsets[study]
            style = styles[study] | {"linestyle": "", "fillstyle": "full" if paired else "none"}
            bounds = rows[["low", "high"]].replace([-np.inf, np.inf], np.nan)
            axes.hlines(positions, bounds["low"], bounds["high"], color=style["color"])
            [legend_entries[study]] = axes.plot(rows["difference"], positions, **style)
        axes.set_yticks(range(len(models)), [labels[name] for name in models])
        axes.tick_params(axis="y", which="minor", left=False, right=False)
        axes.set(title=format_scenario(scenario), ylim=(len(models) - 0.5, -0.5))
    add_legend(figure, legend_entries)


def tabulate_differences(differences: pd.DataFrame, studies: Sequence[StoredStudy]) -> Table:
    """Tabulate the rows of `find_differences`, which have a first column ``study``."""
    reference, *others = studies
    display = differences.set_axis(["Study", "Kind", "Name", reference.name, "This study"], axis=1)
    if len(others) == 1:
        display = display.iloc[:, 1:].set_axis(
            ["Kind", "Name", reference.name, others[0].name], axis=1
        )
    caption = (
        f"The parameters, data and code behind the accuracies, where they differ from "
        f"{reference.name}'s. A model's definition counts only if both studies scored that model."
    )
    notes = tuple(
        f"{study.name} has no record of its parameters and code, so its intervals assume the "
        "default test and validation fractions."
        for study in studies
        if not study.parameters
    )
    source, is_printed = combine_sources(studies), not differences.empty
    return Table(DIFFERENCES_TITLE, caption, source, differences, display, is_printed, notes=notes)


def _tabulate_studies(studies: Sequence[StoredStudy]) -> Table:
    rows = [
        (
            study.name,
            study.source.label,
            None if study.waveforms is None else len(study.waveforms),
            study.scores.table["repeat"].nunique(),
            study.scores.overlap,
        )
        for study in studies
    ]
    columns = ["study", "catalogue", "waveforms", "repeats", "overlap"]
    data = pd.DataFrame(rows, columns=columns).astype({"waveforms": "Int64"})
    display = data.set_axis(["Study", "Data", "Waveforms", "Splits", "Test / training"], axis=1)
    caption = "The number of splits, and the ratio of test to training waveforms in each."
    return Table("Sizes of the studies", caption, combine_sources(studies), data, display)


def make_page(
    studies: Sequence[StoredStudy],
    findings: Sequence[str],
    comparison: Table,
    figure: Artifact,
    differences: Table,
    options: Compare,
) -> Page:
    """Return ``comparison.html``."""
    reference, *others = studies
    method = Details("How the intervals are computed", [*_METHOD, _tabulate_studies(studies)])
    facts = {"Software": f"ccsn_eos_kedro {__version__}", "Reference": reference.name}
    parameters = {"compare": options.model_dump()}
    if reference.parameters:
        facts["Reference"] += ", whose parameters are given below"
    sections: dict[str, list[Block]] = {
        "Parameters, data and code": [differences] if len(differences.data) else [],
        "Accuracies": [figure, comparison, method],
    }
    return Page(
        "Comparison of studies",
        f"The stored accuracies of {join_with_and([study.name for study in others])} against those "
        f"of the reference, {reference.name}.",
        comparison.source,
        findings,
        sections,
        with_parameters(Provenance(facts), parameters | reference.parameters),
        notes=() if len(differences.data) else differences.notes,
    )
