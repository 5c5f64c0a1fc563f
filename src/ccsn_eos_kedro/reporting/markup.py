"""The functions that a page's template calls: anchors, links, explained terms and downloads."""

import re
import struct
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from markupsafe import Markup, escape

from ccsn_eos_kedro.reporting import cells, glossary
from ccsn_eos_kedro.reporting.artifacts import Artifact
from ccsn_eos_kedro.reporting.tables import Subtable

LINK = Markup('<a href="{}">{}</a>')
_TERM_LINK = Markup('<a class="term" href="#term_{}">{}</a>')
#: The files that a page offers, by suffix: the text of the link, and the media type.
_DOWNLOADS = {
    ".csv": ("CSV", "text/csv"),
    ".data.csv": ("CSV", "text/csv"),
    ".tex": ("LaTeX", "application/x-tex"),
    ".pdf": ("PDF", "application/pdf"),
}
#: A larger file would make the page too large to send or to open.
_MAX_DOWNLOAD_BYTES = 10**7
#: The text lengths above which a cell has the CSS class ``long``, and the class ``prose``.
_LONG_CELL_LENGTH, _PROSE_CELL_LENGTH = 24, 60
_PNG_SIGNATURE_BYTES = 8
_METRES_PER_INCH = 0.0254


class TextLinker:
    """Converts one page's plain text to HTML that links to its artifacts and glossary terms.

    Attributes
    ----------
    anchors
        The id of each artifact, such as ``table-4``.
    terms
        The terms that the page has used so far, each with its number.
    """

    def __init__(self, artifacts: Sequence[Artifact], headings: Iterable[str]) -> None:
        self.anchors: dict[Artifact, str] = {}
        self.terms: dict[glossary.Term, int] = {}
        self._explained_terms: set[glossary.Term] = set()
        anchor_counts = Counter[str](["top", "contents", "terms", "provenance"])
        for artifact in artifacts:
            name = "-".join(re.findall("[a-z0-9]+", artifact.title.lower())) or "artifact"
            anchor_counts[name] += 1
            self.anchors[artifact] = (
                name if anchor_counts[name] == 1 else f"{name}_{anchor_counts[name]}"
            )
        self._anchors_by_title = {
            artifact.title: anchor for artifact, anchor in reversed(self.anchors.items())
        }
        self._section_anchors = {
            heading.partition(": ")[0]: f"section_{number}"
            for number, heading in reversed(list(enumerate(headings, 1)))
            if ": " in heading
        }
        self._anchors_by_title = self._section_anchors | self._anchors_by_title
        titles = sorted(filter(None, self._anchors_by_title), key=len, reverse=True)
        self._title_pattern = re.compile(
            rf"(?<!\w)({'|'.join(map(re.escape, titles)) or '(?!)'})(?!\w)"
        )

    def start_passage(self) -> str:
        """Link each term again at its next mention, since a reader may start here."""
        self._explained_terms.clear()
        return ""

    def render_text(self, text: str, current_title: str = "") -> Markup:
        """Link the terms in `text`, and each title but `current_title` to its anchor."""
        fragments = self._title_pattern.split(text)
        fragments[::2] = map(self._link_terms, fragments[::2])
        fragments[1::2] = [
            title
            if title == current_title
            else LINK.format(f"#{self._anchors_by_title[title]}", title)
            for title in fragments[1::2]
        ]
        return Markup().join(fragments)

    def render_row(self, row: Iterable[object], tag: str) -> Markup:
        """Return the cells of a table's `row` as `tag` elements, with their terms linked."""
        return Markup(
            "".join(
                f"<{tag}{_format_cell_class(cell)}>"
                f"{cells.format_html(cell, self._link_fragment)}</{tag}>"
                for cell in row
            )
        )

    def _link_fragment(self, text: str) -> Markup:
        """Link a fragment of a cell that names a section to it, and else link its terms."""
        anchor = self._section_anchors.get(text)
        return LINK.format(f"#{anchor}", text) if anchor else self._link_terms(text)

    def _link_terms(self, text: str) -> Markup:
        fragments, end = [], 0
        for match in glossary.find_mentions(text):
            if (term := glossary.load_terms()[match["term"]]) not in self._explained_terms:
                self._explained_terms.add(term)
                number = self.terms.setdefault(term, len(self.terms))
                fragments += [text[end : match.start()], _TERM_LINK.format(number, match[0])]
                end = match.end()
        return Markup().join([*fragments, text[end:]]) if fragments else escape(text)


def _format_cell_class(cell: object) -> str:
    """Return the ``class`` attribute that controls how `cell` wraps, if it needs one."""
    length = len(cells.format_plain_text(cell))
    if length > _LONG_CELL_LENGTH:
        return ' class="prose"' if length > _PROSE_CELL_LENGTH else ' class="long"'
    return "" if length else ' class="empty"'


def find_verdicts(subtables: Iterable[Subtable]) -> list[glossary.Term]:
    """Return the verdicts and warnings that fill a heading or a cell, in the glossary's order."""
    columns = (column for subtable in subtables for column in subtable.columns)
    texts = {cells.format_plain_text(cell) for column in columns for cell in column}
    terms = glossary.load_terms()
    verdicts = (term for name, term in terms.items() if term.is_verdict and name in texts)
    return list(dict.fromkeys(verdicts))


def list_downloads(name: str, files: Mapping[str, bytes]) -> list[dict[str, str]]:
    """Return the links to an artifact's `files`. Each embeds its file, unless that is too large."""
    return [
        {
            "text": text,
            "file": name + suffix,
            "url": _make_data_url(media_type, files[suffix])
            if len(files[suffix]) < _MAX_DOWNLOAD_BYTES
            else "",
        }
        for suffix, (text, media_type) in _DOWNLOADS.items()
        if suffix in files
    ]


def embed_image(png: bytes) -> dict[str, object]:
    """Return a PNG's data URL, its size in pixels, and its printed width in inches."""
    width, height = struct.unpack_from(">II", png, _find_png_chunk(png, b"IHDR"))
    [pixels_per_metre] = struct.unpack_from(">I", png, _find_png_chunk(png, b"pHYs"))
    inches = round(width / (pixels_per_metre * _METRES_PER_INCH), 2)
    return {"url": _make_data_url("image/png", png), "size": (width, height), "inches": inches}


def _find_png_chunk(png: bytes, chunk_type: bytes) -> int:
    """Return the offset of a chunk's data. This saves an unchanged run the import of Pillow."""
    offset = _PNG_SIGNATURE_BYTES
    while offset < len(png):
        length, current_type = struct.unpack_from(">I4s", png, offset)
        if current_type == chunk_type:
            return offset + 8
        offset += length + 12  # The length, the type and the CRC take 4 bytes each.
    raise ValueError(f"png has no {chunk_type.decode()} chunk")


def _make_data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"
