"""The tables and findings that compare a run with the paper."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ccsn_eos_kedro.experiments.paper import claims
from ccsn_eos_kedro.reporting.accuracy import format_with_interval
from ccsn_eos_kedro.reporting.cells import Bold
from ccsn_eos_kedro.reporting.tables import Table, format_mean_std
from ccsn_eos_kedro.waveforms.catalogue import Source

CLAIMS_TITLE = "Claims of the paper"
CELLS_TITLE = "Published accuracies"
COUNTS_TITLE = "Class counts"


def describe_comparison(
    criteria: pd.DataFrame, cells: pd.DataFrame, counts: pd.DataFrame
) -> Iterator[str]:
    """Yield a finding on each of the class counts, the claims and the accuracies."""
    if mismatch_count := int((counts["used"] != counts["published"]).sum()):
        yield (
            f"The number of waveforms differs from the paper's in {mismatch_count} of "
            f"{len(counts)} classes, so this is not quite the paper's catalogue (Class counts)."
        )
    else:
        yield "The number of waveforms in every class is the paper's (Class counts)."
    outcomes = criteria.drop_duplicates("claim")["overall"]
    tally = ", ".join(f"{count} {name}" for name, count in outcomes.value_counts().items())
    yield f"Of the paper's {len(outcomes)} main claims: {tally} (Claims of the paper)."
    yield (
        f"Of the {cells['mean'].count()} published accuracies that this run computed, "
        f"{claims.count_matched(cells)} are matched within their published standard deviation "
        "(Published accuracies)."
    )


def make_claims_table(criteria: pd.DataFrame, source: Source) -> Table:
    """Tabulate the result of `check_claims`, stating each claim once."""
    rows = []
    for row, is_repeated in zip(criteria.itertuples(), criteria["claim"].duplicated(), strict=True):
        measured = format_with_interval(row.value, row.low, row.high)
        rows.append(
            {
                "Claim": "" if is_repeated else row.claim,
                "Outcome": "" if is_repeated else Bold(row.overall),
                "Statistic": row.statistic,
                "Must lie in": f"{row.at_least:g} to {row.at_most:g}",
                "This run": "not computed" if pd.isna(row.value) else measured,
            }
        )
    caption = (
        "A claim is borne out where each statistic's 95% interval over the splits lies in its "
        "range, and not borne out where one lies wholly outside. Otherwise it is inconclusive. Of "
        "several models or points, the one nearest to failing is shown. Only the paper's eight "
        "models count."
    )
    data = criteria.rename(columns={"overall": "verdict"})
    return Table(CLAIMS_TITLE, caption, source, data, pd.DataFrame(rows))


def make_cells_table(cells: pd.DataFrame, labels: Mapping[str, str], source: Source) -> Table:
    """Tabulate the result of `compare_cells`."""
    rows = [
        {
            "Dataset": cell.scenario.replace("->", "→"),
            "Model": labels.get(cell.model, cell.model),
            "Published": format_mean_std(cell.published_mean, cell.published_std),
            "This run": "not run" if pd.isna(cell.mean) else format_mean_std(cell.mean, cell.std),
            "Difference": None if pd.isna(cell.mean) else f"{cell.difference:+.1f}",
        }
        for cell in cells.itertuples()
    ]
    caption = "Each cell of Tables 4 and 5 beside that of Abylkairov et al. 2024, in per cent."
    return Table(CELLS_TITLE, caption, source, cells, pd.DataFrame(rows))


def make_counts_table(counts: pd.DataFrame, source: Source) -> Table:
    """Tabulate the result of `compare_counts`."""
    caption = "The waveforms of each class, in the paper and here."
    return Table(COUNTS_TITLE, caption, source, counts)
