"""Table cells in each markup. A user's text is always escaped."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from markupsafe import Markup

from ccsn_eos_kedro.reporting.latex import to_latex


@dataclass(frozen=True)
class Bold:
    """Emphasised text. A cell is a value, one of these, or a tuple of both."""

    text: str


def format_plain_text(cell: object) -> str:
    """Return a cell as plain text.

    >>> format_plain_text((Bold("a"), ", ", 0.123456)), format_plain_text(float("nan"))
    ('a, 0.1235', '—')
    """
    return _render_cell(cell, str, "{}")


def format_html(cell: object, render_text: Callable[[str], Markup]) -> Markup:
    """Return a cell as HTML. `render_text` converts each fragment of plain text to HTML."""
    return Markup(_render_cell(cell, render_text, "<strong>{}</strong>"))


def format_latex(cell: object) -> str:
    """Return a cell as LaTeX."""
    return _render_cell(cell, to_latex, r"\textbf{{{}}}")


def wrap_text(text: str, width: int) -> str:
    """Break text into lines for a terminal or a figure."""
    return textwrap.fill(text, width, break_on_hyphens=False)


def join_with_and(items: Sequence[str]) -> str:
    """Join `items` with commas and a final "and".

    >>> join_with_and(["RF", "SVM", "XGB"])
    'RF, SVM and XGB'
    """
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _render_cell(cell: object, render_text: Callable[[str], str], bold_template: str) -> str:
    if type(cell) is str:  # The commonest case needs none of the tests below.
        return render_text(cell)
    if isinstance(cell, tuple):
        return "".join(_render_cell(fragment, render_text, bold_template) for fragment in cell)
    if isinstance(cell, Bold):
        return bold_template.format(render_text(cell.text))
    if pd.isna(cell) is True:
        return render_text("—")
    if isinstance(cell, float):
        return render_text(f"{cell:.4g}" if abs(cell) < 1000 else f"{cell:.0f}")
    return render_text(str(cell))
