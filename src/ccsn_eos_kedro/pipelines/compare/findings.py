"""The findings of ``compare``. Each names the table that shows it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ccsn_eos_kedro.pipelines.compare import reporting
from ccsn_eos_kedro.reporting.accuracy import format_with_interval
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.study import differences
from ccsn_eos_kedro.study.stored import StoredStudy

_MAX_NAMED_PARAMETERS = 4


def describe_study(
    study: StoredStudy, studies: Sequence[StoredStudy], comparison: pd.DataFrame
) -> Iterator[str]:
    """State how `study` differs from the reference, ``studies[0]``, and with what effect."""
    reference = studies[0]
    yield " ".join(_describe_differences(study, reference))
    cells = comparison[comparison["study"] == study.name].dropna(subset="difference")
    if cells.empty:
        yield f"{study.name} and {reference.name} have no accuracy of the same model and dataset."
    else:
        labels = reporting.get_model_labels(studies)
        yield " ".join(_describe_accuracies(study, reference, cells, labels))


def _describe_differences(study: StoredStudy, reference: StoredStudy) -> Iterator[str]:
    rows = differences.find_differences(study, reference)
    changed_kinds = list(dict.fromkeys(row.kind for row in rows))
    unknown_kinds = differences.find_unknown_kinds(study, reference)
    names = [row.name for row in rows if row.kind == differences.PARAMETERS]
    if len(names) > _MAX_NAMED_PARAMETERS:
        names = [f"{len(names)} parameters"]
    names += [f"its {kind}" for kind in changed_kinds if kind != differences.PARAMETERS]
    if names:
        yield (
            f"{study.name} differs from {reference.name} in {join_with_and(names)} "
            f"({reporting.DIFFERENCES_TITLE})."
        )
    else:
        yield f"{study.name} has no recorded difference from {reference.name}."
    unchanged_kinds = [kind for kind in differences.KINDS if kind not in changed_kinds]
    if kinds := [kind for kind in unchanged_kinds if kind not in unknown_kinds]:
        yield f"They have the same {join_with_and(kinds)}."
    if kinds := [kind for kind in unchanged_kinds if kind in unknown_kinds]:
        yield f"Their records do not show whether they have the same {join_with_and(kinds)}."


def _describe_accuracies(
    study: StoredStudy, reference: StoredStudy, cells: pd.DataFrame, labels: dict[str, str]
) -> Iterator[str]:
    is_lower, is_higher = cells["high"] < 0, cells["low"] > 0
    subject = f"Of the accuracies of {study.name}, {len(cells)} can be compared"
    if not np.isfinite(cells["low"]).any():
        yield f"{subject}, but one split gives no interval: raise evaluation.repeats."
    else:
        outcomes = [
            f"{count} {'is' if count == 1 else 'are'} significantly {direction}"
            for direction, count in (("lower", is_lower.sum()), ("higher", is_higher.sum()))
            if count
        ]
        yield f"{subject}: {join_with_and(outcomes) or 'none differs significantly'}."
    significant = cells[is_lower | is_higher]
    candidates = significant if len(significant) else cells
    largest = candidates.loc[candidates["difference"].abs().idxmax()]
    if largest["difference"]:
        yield (
            f"The largest {'significant ' * bool(len(significant))}difference is "
            f"{format_with_interval(*largest[['difference', 'low', 'high']])} points, for "
            f"{labels[largest['model']]} on {reporting.format_scenario(largest['scenario'])} "
            f"({reporting.COMPARISON_TITLE})."
        )
    yield reporting.describe_pairing(study, reference)
