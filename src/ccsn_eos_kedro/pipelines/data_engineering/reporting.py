"""The tables of ``data_engineering``."""

from collections.abc import Iterator

import pandas as pd

from ccsn_eos_kedro.experiments.groups import NEAR_COPY_OF, find_star_columns
from ccsn_eos_kedro.pipelines.data_engineering.parameters import DataEngineering
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import COLUMNS, Catalogue
from ccsn_eos_kedro.waveforms.features import SPLIT_GROUP, get_split_groups
from ccsn_eos_kedro.waveforms.screening import REFERENCE_PREFIX


def make_catalogue_table(
    catalogue: Catalogue, grouped: Catalogue, options: DataEngineering
) -> Table:
    """List every input waveform. The `grouped` waveforms are the first rows of `catalogue`."""
    group_columns = grouped.table.filter([NEAR_COPY_OF, SPLIT_GROUP]).convert_dtypes()
    table = catalogue.table.assign(**group_columns)
    table.insert(COLUMNS.index("reason"), "used", table["reason"] == "")
    notes = []
    reference_reasons = table["reason"][table["reason"].str.startswith(REFERENCE_PREFIX)]
    for reason, count in reference_reasons.value_counts().items():
        notes.append(f"{count} GR waveforms are {reason}.")
    if excluded_count := (~table["used"]).sum() - len(reference_reasons):
        notes.append(
            f"{excluded_count} of {len(table)} waveforms are left out; catalogue.csv says why."
        )
    if missing_count := (table["used"] & table["t_over_w"].isna()).sum():
        notes.append(
            f"{missing_count} waveforms have no T/|W|, so no range of it was applied to them."
        )
    return Table(
        "Catalogue",
        "Every input waveform. The bounce time is on the file's own clock.",
        catalogue.source,
        table,
        display=table.loc[:, :"reason"],
        notes=(*notes, *_describe_groups(grouped.table, options)),
    )


def _describe_groups(table: pd.DataFrame, options: DataEngineering) -> Iterator[str]:
    if NEAR_COPY_OF in table:
        effect = (
            "Every split keeps them with their originals"
            if options.keep_near_copies_together
            else "The splits take no account of that, which can raise the accuracies"
        )
        count = (table[NEAR_COPY_OF] != "").sum()
        predicate = "is a near-copy of another" if count == 1 else "are near-copies of others"
        yield (
            f"{count} of {len(table)} waveforms {predicate}; catalogue.csv says of which. {effect}."
        )
    if columns := find_star_columns(table):
        effect = "Every split keeps" if options.keep_stars_together else "The splits do not keep"
        yield (
            f"Runs with the same {join_with_and(columns)} are of one star. {effect} them together."
        )
    if options.group_by is not None:
        count = len(set(get_split_groups(table)))
        yield f"Every split keeps whole the {count} groups of runs that share {options.group_by}."
