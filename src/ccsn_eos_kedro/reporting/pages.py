"""Self-contained HTML pages."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from ccsn_eos_kedro.reporting import cells, markup
from ccsn_eos_kedro.reporting.artifacts import Artifact, DisabledArtifact
from ccsn_eos_kedro.reporting.figures import Plot
from ccsn_eos_kedro.reporting.tables import Table

_NAVIGATION_PATTERN = re.compile(rb'(<nav class="pages"[^>]*>).*?(</nav>)', re.DOTALL)


@dataclass(frozen=True)
class Provenance:
    """The record that is needed to reproduce a page.

    Attributes
    ----------
    parameters
        Those that the page's results depend on, as YAML.
    unused_parameters
        The dotted names of parameters that are upstream of the page, but had no effect on it.
    """

    facts: Mapping[str, str]
    parameters: str = ""
    unused_parameters: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Details:
    """Paragraphs and artifacts that a page shows only once the reader opens their `summary`.

    A link to one of the artifacts opens it too, and a printed page shows all of it.
    """

    summary: str
    blocks: Sequence[Block]


type Block = str | Artifact | Details


@dataclass(frozen=True, eq=False)
class Page(Artifact):
    """A page of findings, omissions, artifacts and provenance, in that order.

    Attributes
    ----------
    caption
        The sentence under the title.
    findings
        Sentences of plain text. In any text of the page, an artifact's title links to the artifact,
        and a term of the glossary links to its definition.
    sections
        Under each heading, paragraphs of plain text, artifacts and `Details`. A `DisabledArtifact`
        is omitted, and so is a heading or `Details` with no other content. The text "Signal 1"
        links to the heading "Signal 1: its name".
    """

    findings: Sequence[str]
    sections: Mapping[str, Sequence[Block]]
    provenance: Provenance

    @property
    def visible_sections(self) -> dict[str, list[Block]]:
        """The sections without their disabled artifacts, unless that leaves them empty."""
        sections = {heading: _remove_disabled(blocks) for heading, blocks in self.sections.items()}
        return {heading: blocks for heading, blocks in sections.items() if blocks}

    @property
    def artifacts(self) -> list[Artifact]:
        """The page's tables and figures, in order."""
        sections = self.visible_sections.values()
        return [artifact for blocks in sections for artifact in _find_artifacts(blocks)]

    def render_files(
        self, draw_plot: Callable[[Plot], Mapping[str, bytes]] = Plot.render_images
    ) -> dict[str, bytes]:
        """Return the self-contained HTML file. `draw_plot` returns the images of one figure."""
        blocks = self.artifacts
        plots = [block for block in blocks if isinstance(block, Plot)]
        subtables = {block: block.split_columns() for block in blocks if isinstance(block, Table)}
        files: dict[Artifact, Mapping[str, bytes]] = {
            plot: {**draw_plot(plot), **plot.render_data_file()} for plot in plots
        }
        for block in blocks:
            if isinstance(block, Table):
                files[block] = block.render_files(subtables[block])
            elif block not in files:
                files[block] = block.render_files()
        html = _load_template().render(
            page=self,
            artifacts=blocks,
            omissions=[*self.notes, *gather_notes(blocks)],
            files=files,
            images={plot: markup.embed_image(files[plot][".png"]) for plot in plots},
            subtables_by_table=subtables,
            linker=markup.TextLinker(blocks, self.visible_sections),
            list_downloads=markup.list_downloads,
            find_artifacts=_find_artifacts,
            find_verdicts=markup.find_verdicts,
        )
        return {".html": html.encode()}


def _remove_disabled(blocks: Sequence[Block]) -> list[Block]:
    enabled_blocks: list[Block] = []
    for block in blocks:
        if isinstance(block, Details):
            if content := _remove_disabled(block.blocks):
                enabled_blocks.append(Details(block.summary, content))
        elif not isinstance(block, DisabledArtifact):
            enabled_blocks.append(block)
    return enabled_blocks


def _find_artifacts(blocks: Sequence[Block]) -> Iterator[Artifact]:
    for block in blocks:
        if isinstance(block, Details):
            yield from _find_artifacts(block.blocks)
        elif isinstance(block, Artifact):
            yield block


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html.jinja")


def replace_page_links(html: bytes, link_texts: Mapping[str, str]) -> bytes:
    """Replace a page's links to other pages. `link_texts` is keyed by their file names."""
    links = "".join(
        markup.LINK.format(quote(name), text) for name, text in link_texts.items()
    ).encode()
    return _NAVIGATION_PATTERN.sub(lambda match: match[1] + links + match[2], html, count=1)


def link_pages(pages: Mapping[str, bytes]) -> dict[str, bytes]:
    """Link each of a directory's `pages`, keyed by file name, to all the others."""
    names = sorted(pages, key=lambda name: (name != "report.html", name))
    texts = {name: name.removesuffix(".html").replace("_", " ").capitalize() for name in names}
    texts = {name: text.replace("Grep", "GREP") for name, text in texts.items()}
    return {
        name: replace_page_links(html, {other: texts[other] for other in names if other != name})
        for name, html in pages.items()
    }


def gather_notes(artifacts: Sequence[Artifact]) -> list[str]:
    """Return one line for each distinct note, naming the `artifacts` that have it."""
    titles: dict[str, list[str]] = {}
    for artifact in artifacts:
        for note in artifact.notes:
            titles.setdefault(note, []).append(artifact.title)
    return [
        f"{cells.join_with_and(list(dict.fromkeys(names)))}: {note}"
        for note, names in titles.items()
    ]
