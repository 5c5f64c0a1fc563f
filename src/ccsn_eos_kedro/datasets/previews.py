"""HTML previews of datasets for kedro-viz. Users' text is escaped for HTML and Markdown."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import asdict

import pandas as pd
from kedro.io import DatasetError
from kedro_datasets._typing import HTMLPreview
from kedro_datasets.pickle import PickleDataset
from markupsafe import Markup, escape

from ccsn_eos_kedro.reporting import cells

MISSING_MESSAGE = (
    "It is not made yet, or a later run has outdated it. The Run Command above makes it."
)
#: kedro-viz looks for Markdown even inside HTML. Its patterns stop at this hidden line separator.
_MARKDOWN_BARRIER = '<a title="a\u2028a"></a>'
_PARAGRAPH = Markup("<p>{}</p>")
#: kedro-viz clips a preview at 60% of the viewport's width. These rules fit it to the side panel,
#: where a table scrolls sideways, and let it use the whole width of the expanded view.
_STYLESHEET = " ".join(
    [
        ".html-renderer:has(.ccsn) {width: 340px; max-height: none; overflow: visible}",
        ".pipeline-metadata-modal .html-renderer:has(.ccsn) {width: calc(100vw - 140px)}",
        ".ccsn p {max-width: 60em}",
        ".ccsn img {max-width: 100%; max-height: 70vh}",
        ".html-renderer .ccsn table {width: auto; font-size: 13px; line-height: 1.4}",
        ".html-renderer .ccsn :is(th, td) {padding: 4px 8px}",
        ".ccsn td {white-space: nowrap}",
        ".ccsn td.long {white-space: normal; overflow-wrap: anywhere; min-width: 14em}",
    ]
)
#: The number of characters in a row of the expanded view, at a viewport width of 1440 px.
_MAX_TABLE_CHARACTERS = 150
#: A cell with more characters is wrapped.
_MAX_CELL_CHARACTERS = 24
_MAX_ROW_COUNT = 2000


def preview(*blocks: str) -> HTMLPreview:
    """Join blocks of HTML and paragraphs of plain text."""
    parts = [block if isinstance(block, Markup) else _PARAGRAPH.format(block) for block in blocks]
    html = re.sub(r"[_*\]]", rf"\g<0>{_MARKDOWN_BARRIER}", "".join(parts)).replace("`", "'")
    html = html.replace("\n", "<br>")
    return HTMLPreview(f'<div class="ccsn">{html}<style>{_STYLESHEET}</style></div>')


def render_table(table: pd.DataFrame) -> Markup:
    """Return every column of `table`, in several HTML tables if one would be too wide."""
    html = Markup()
    if len(table) > _MAX_ROW_COUNT:
        html += _PARAGRAPH.format(f"The first {_MAX_ROW_COUNT:,} of {len(table):,} rows:")
    rows = [
        [Markup(cells.format_html(value, escape)) for value in row]
        for row in (table.columns, *table.head(_MAX_ROW_COUNT).itertuples(index=False))
    ]
    lengths = [[len(cell.striptags()) for cell in row] for row in rows]
    for columns in _group_columns([max(column) for column in zip(*lengths, strict=True)]):
        header = "".join(f"<th>{rows[0][column]}</th>" for column in columns)
        body = "".join(
            "<tr>" + "".join(_render_cell(row[column], row_lengths[column]) for column in columns)
            for row, row_lengths in zip(rows[1:], lengths[1:], strict=True)
        )
        html += Markup(f"<table><tr>{header}{body}</table>")
    return html


def _render_cell(content: Markup, length: int) -> str:
    attribute = ' class="long"' if length > _MAX_CELL_CHARACTERS else ""
    return f"<td{attribute}>{content}</td>"


def _group_columns(lengths: list[int]) -> Iterator[list[int]]:
    """Yield groups of column indices that fit the expanded view. Each repeats the first column."""
    widths = [min(length, _MAX_CELL_CHARACTERS) + 2 for length in lengths]  # With the padding.
    group: list[int] = []
    for column, width in enumerate(widths):
        if sum(widths[index] for index in group) + width > _MAX_TABLE_CHARACTERS:
            yield group
            group = [0]
        group.append(column)
    yield group


def render_image(png: bytes) -> Markup:
    """Return an image that needs no other file."""
    source = f"data:image/png;base64,{b64encode(png).decode()}"
    return Markup(f'<img src="{source}">')


class FactsDataset(PickleDataset):
    """The pickle of a small dataclass, such as the waveforms' `Source`."""

    def preview(self) -> HTMLPreview:
        """List its fields for kedro-viz."""
        try:
            fields = asdict(self.load())
        except DatasetError:
            return preview(MISSING_MESSAGE)
        facts: Mapping[str, object] = fields.get("facts", fields)
        return preview(*(f"{name.capitalize()}: {value}" for name, value in facts.items()))
