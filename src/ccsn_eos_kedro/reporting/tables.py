"""Tables, written as CSV for programs and as LaTeX, HTML and text for readers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ccsn_eos_kedro.io.escaping import escape_table
from ccsn_eos_kedro.reporting import cells
from ccsn_eos_kedro.reporting.artifacts import Artifact
from ccsn_eos_kedro.waveforms.catalogue import Source

#: The capacity of a printed page, in rows and in characters.
_PAGE_ROWS, _PAGE_WIDTH = 45, 135
#: The width in characters at which long text wraps.
_WRAPPED_WIDTH = 30
#: The maximum number of leading columns that identify a row, and that every subtable repeats.
_MAX_KEY_COLUMNS = 3


@dataclass(frozen=True)
class Subtable:
    """A snapshot of the displayed columns that fit across one page.

    Attributes
    ----------
    column_indices
        The positions of its columns in the table.
    columns
        The cells of each column, starting with its heading.
    text_widths
        The length of each column's longest text.
    """

    column_indices: Sequence[int]
    columns: Sequence[Sequence[object]]
    text_widths: Sequence[int]

    @property
    def header(self) -> list[object]:
        """The columns' headings."""
        return [column[0] for column in self.columns]

    @property
    def body(self) -> list[tuple[object, ...]]:
        """The cells of each row below the header."""
        return list(zip(*self.columns, strict=True))[1:]

    @property
    def printed_width(self) -> int:
        """The width in characters, with the gaps between columns, once long text is wrapped."""
        return sum(min(width, _WRAPPED_WIDTH) + 2 for width in self.text_widths)

    def select_columns(self, indices: Sequence[int]) -> Subtable:
        """Return the subtable of the columns at `indices`."""
        return Subtable(
            [self.column_indices[index] for index in indices],
            [self.columns[index] for index in indices],
            [self.text_widths[index] for index in indices],
        )


@dataclass(frozen=True, eq=False)
class Table(Artifact):
    """Numbers with a caption.

    Attributes
    ----------
    data
        The tidy values, for the CSV file.
    display
        The formatted cells, where these differ from `data`.
    headline
        Whether a run ends by printing the table.
    marked
        For each displayed row, whether it is unreliable. Such a row gets the sign
        ⚠, and a colour on a page. The caption should say why.
    source_column
        The column of the CSV file that names the catalogue.
    """

    data: pd.DataFrame
    display: pd.DataFrame | None = None
    headline: bool = False
    marked: Sequence[bool] = ()
    source_column: str = "source"

    @property
    def displayed_cells(self) -> pd.DataFrame:
        """The displayed cells: `display` or else `data`, with a sign on each marked row."""
        frame = self.data if self.display is None else self.display
        if any(self.marked):
            names = zip(frame.iloc[:, 0], self.marked, strict=True)
            frame = frame.copy()
            frame.isetitem(0, [("⚠ ", name) if marked else name for name, marked in names])
        return frame

    def split_columns(self) -> list[Subtable]:
        """Return the displayed cells, in balanced subtables if they are wider than a page.

        Every subtable starts with the columns that identify a row.
        """
        columns = [[heading, *column.tolist()] for heading, column in self.displayed_cells.items()]
        texts = [list(map(cells.format_plain_text, column)) for column in columns]
        widths = [max(map(len, column)) for column in texts]
        full_table = Subtable(range(len(columns)), columns, widths)
        if full_table.printed_width <= _PAGE_WIDTH:
            return [full_table]
        key_count = _count_key_columns([column[1:] for column in texts])
        for subtable_count in range(2, len(columns)):
            groups = np.array_split(np.arange(key_count, len(columns)), subtable_count)
            subtables = [full_table.select_columns([*range(key_count), *group]) for group in groups]
            if all(subtable.printed_width <= _PAGE_WIDTH for subtable in subtables):
                break
        return subtables

    def render_files(self, subtables: Sequence[Subtable] = ()) -> dict[str, bytes]:
        """Return the CSV and LaTeX files. `subtables` avoids repeating `split_columns`."""
        return {".csv": self.render_csv().encode(), ".tex": self.render_latex(subtables).encode()}

    def render_csv(self) -> str:
        """Return `data` with the catalogue's label in `source_column`."""
        return to_csv(self.data, self.source, self.source_column)

    def render_latex(self, subtables: Sequence[Subtable] = ()) -> str:
        """Return a float that shrinks to the page's width, or a longtable for many rows."""
        caption = rf"\caption{{{cells.format_latex(self.full_caption)}}}"
        subtables = subtables or self.split_columns()
        lines = [r"% Needs \usepackage{booktabs,graphicx,longtable}"]
        if sum(len(subtable.body) for subtable in subtables) > _PAGE_ROWS:
            lines += [r"% In a document of two columns, put this after \onecolumn."]
            lines += [r"\begingroup\scriptsize\setlength{\tabcolsep}{3pt}"]
            for index, (columns, head, body) in enumerate(map(_format_tabular, subtables)):
                lines += [r"\addtocounter{table}{-1}"] if index else []
                lines += [rf"\begin{{longtable}}{{{columns}}}"]
                lines += [] if index else [caption + r" \\", *head, r"\endfirsthead"]
                lines += [*head, r"\endhead", *body, r"\end{longtable}"]
            return "\n".join([*lines, r"\endgroup", ""])
        lines += [r"\begin{table*}", r"\centering", caption]
        for columns, head, body in map(_format_tabular, subtables):
            lines += [r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
            lines += [rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}}\par"]
        return "\n".join([*lines, r"\end{table*}", ""])

    def __str__(self) -> str:
        heading = cells.wrap_text(f"{self.title}. {self.full_caption}", 100)
        texts = self.displayed_cells.map(cells.format_plain_text)
        blocks = (
            texts.iloc[:, list(subtable.column_indices)].to_string(index=False)
            for subtable in self.split_columns()
        )
        return "\n\n".join([heading, *blocks])


def _count_key_columns(columns: Sequence[Sequence[str]]) -> int:
    """Return the fewest leading `columns` that identify every row, or 1 if too many are needed."""
    for count in range(1, min(_MAX_KEY_COLUMNS, len(columns) - 1) + 1):
        if len(set(zip(*columns[:count], strict=True))) == len(columns[0]):
            return count
    return 1


def _format_tabular(subtable: Subtable) -> tuple[str, list[str], list[str]]:
    """Return a tabular's column types, the lines of its head and those of its body."""
    header, *body = (
        " & ".join(map(cells.format_latex, row)) + r" \\"
        for row in [subtable.header, *subtable.body]
    )
    paragraph_type = f"p{{{_WRAPPED_WIDTH // 2}em}}"
    column_types = "".join(
        paragraph_type if width > 1.5 * _WRAPPED_WIDTH else "l" for width in subtable.text_widths
    )
    return column_types, [r"\toprule", header, r"\midrule"], [*body, r"\bottomrule"]


def to_csv(data: pd.DataFrame, source: Source, source_column: str = "source") -> str:
    """Return `data` with a `source_column`, and with spreadsheet formulas escaped."""
    return escape_table(data.assign(**{source_column: source.label})).to_csv(
        index=False, lineterminator="\n"
    )


def format_mean_std(mean: float, std: float) -> str:
    """Format an accuracy and its standard deviation.

    >>> format_mean_std(96.84, 2.4)
    '96.8 ± 2.4'
    """
    return "not applicable" if pd.isna(mean) else f"{mean:.1f} ± {std:.1f}"


def format_accuracy_grid(
    summary: pd.DataFrame, row_column: str, heading: str, labels: Mapping[str, str]
) -> pd.DataFrame:
    """Lay out ``model, mean, std`` with a column for each model and each row's best in bold.

    `row_column` names the rows, `heading` is its heading, and `labels` names the models.
    """
    display_rows = []
    for name, row_summary in summary.groupby(row_column, sort=False):
        row: dict[str, object] = {heading: str(name).replace("->", "→")}
        best_mean = round(row_summary["mean"].max(), 9)
        for model, mean, std in zip(
            row_summary["model"], row_summary["mean"], row_summary["std"], strict=True
        ):
            text = format_mean_std(mean, std)
            is_best = round(mean, 9) == best_mean
            row[labels[model]] = cells.Bold(text) if is_best else text
        display_rows.append(row)
    return pd.DataFrame(display_rows)
