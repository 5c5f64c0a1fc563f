import io
import re
from dataclasses import replace

import pandas as pd
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ccsn_eos_kedro.experiments.inference.model_selection.verdicts import NOT_ANALYSED, VERDICTS
from ccsn_eos_kedro.experiments.paper import claims
from ccsn_eos_kedro.reporting.artifacts import DisabledArtifact, SkippedArtifact
from ccsn_eos_kedro.reporting.cells import Bold
from ccsn_eos_kedro.reporting.figures import Plot
from ccsn_eos_kedro.reporting.markup import embed_image
from ccsn_eos_kedro.reporting.pages import Details, Page, Provenance, link_pages, replace_page_links
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Source

SOURCE = Source("made up", synthetic=True)
SPECIAL_TEXTS = ["=A1", "<b>", "a_b&c", '<nav class="pages">']
NUMBERS = pd.DataFrame({"a": [1]})


def render_html(*artifacts, findings=()):
    Image.new("RGB", (600, 300)).save(png := io.BytesIO(), "png", dpi=(300, 300))
    page = Page("Page", "", SOURCE, findings, {"All": artifacts}, Provenance({}))
    return page.render_files(lambda plot: {".png": png.getvalue()})[".html"].decode()


def fail_if_drawn(figure, data):
    raise AssertionError


def test_user_text_is_escaped():
    table = Table(
        "<b>", "", Source("<i>=x"), pd.DataFrame({"=eos": SPECIAL_TEXTS, "n": [-1, 2, 3, 4]})
    )
    saved = pd.read_csv(io.StringIO(table.render_csv()))
    assert list(saved["'=eos"]) == ["'=A1", *SPECIAL_TEXTS[1:]]
    assert saved["n"][0] == -1
    provenance = Provenance({"<b>": "<b>"}, "<b>")
    page = Page("<b>", "", table.source, SPECIAL_TEXTS, {"<b>": [table, "<b>"]}, provenance)
    html = link_pages({"<b>.html": b"", "page.html": page.render_files()[".html"]})[
        "page.html"
    ].decode()
    assert not re.search("<[bi]>", html)
    assert "<td>a_b&amp;c</td>" in html


def test_finding_links_only_to_exact_titles():
    tables = [Table(title, "", SOURCE, NUMBERS) for title in ("Table 1", "Table 10", "Gap (%)")]
    html = render_html(*tables, findings=["Table 10 & Table 1, not Table 11 (Gap (%))."])
    assert (
        '<li><a href="#table-10">Table 10</a> &amp; <a href="#table-1">Table 1</a>, '
        'not Table 11 (<a href="#gap">Gap (%)</a>).</li>'
    ) in html


def test_contents_are_ordered_by_number_then_section_and_anchors_are_unique():
    table, plot = Table("", "", SOURCE, NUMBERS), Plot("SNR", "", SOURCE, NUMBERS, fail_if_drawn)
    tables = [replace(table, title=title) for title in ("SNR", "Table 3", "Table 2")]
    html = render_html(*tables, plot, SkippedArtifact("Figure 4", "there is no GREP", SOURCE))
    contents = re.findall('href="#(.*?)"', re.search('(?s)class="numbered".*?</nav>', html)[0])
    anchors = ["snr", "table-3", "table-2", "snr_2", "figure-4"]
    assert contents == ["table-2", "table-3", "figure-4", "section_1", *anchors, "provenance"]
    assert re.findall('<figure id="(.*?)"', html) == anchors


def test_navigation_links_track_the_current_pages():
    def find_links(html):
        return re.findall(r'href="([^"]*\.html)"', html.decode())

    unlinked_html = render_html().encode()
    pages = link_pages(dict.fromkeys(["a b.html", "inference.html", "report.html"], unlinked_html))
    assert find_links(pages["inference.html"]) == ["report.html", "a%20b.html"]
    assert link_pages(pages) == pages
    del pages["a b.html"]
    assert find_links(link_pages(pages)["report.html"]) == ["inference.html"]
    assert replace_page_links(pages["report.html"], {}) == unlinked_html


def test_marked_row_is_marked_in_every_format_except_csv():
    table = Table("T", "", SOURCE, pd.DataFrame({"id": [7, 8], "n": 1}), marked=[False, True])
    rows = re.findall("<tr(.*?)><td>(.*?)</td>", render_html(table))
    assert rows == [("", "7"), (' class="marked"', "⚠ 8")]
    assert r"\textbf{(!)} 8 &" in table.render_latex()
    assert "⚠ 8" in str(table)
    assert "⚠" not in table.render_csv()


def test_heading_with_only_disabled_artifacts_is_omitted():
    assert ">All<" in render_html("A paragraph.", DisabledArtifact(SOURCE))
    assert ">All<" not in render_html(DisabledArtifact(SOURCE))


def test_details_hold_escaped_text_and_indexed_artifacts():
    table = Table("Inner", "", SOURCE, NUMBERS)
    html = render_html("Before.", Details("<b>", ["<i>", table, DisabledArtifact(SOURCE)]), "End.")
    before, content, after = re.split("</?details>", html)
    assert content.startswith("<summary>&lt;b&gt;</summary>\n<p>&lt;i&gt;</p>")
    assert re.findall('<figure id="(.*?)"', content) == ["inner"]
    assert '<li><a href="#inner">Inner</a>' in before
    assert "<p>End.</p>" in after
    assert ">All<" not in render_html(Details("Empty", [DisabledArtifact(SOURCE)]))


def test_glossary_terms_are_linked_once_per_passage():
    table = Table("T", "GREP→GR and GR, not GR_1 or my.GR.", SOURCE, NUMBERS)
    html = render_html(table, findings=["GR and GR.", 'Splits, identified as "no signal".'])
    term_links = re.findall('class="term" href="#(.*?)">(.*?)<', html)
    assert [text for _, text in term_links] == ["GR", "Splits", "no signal", "GREP→GR", "GR"]
    terms_by_anchor = dict(re.findall('<dt id="(.*?)">(.*?)<', html))
    assert [terms_by_anchor[key] for key, _ in term_links] == [
        "GR",
        "split",
        "no signal",
        "GREP→GR",
        "GR",
    ]
    assert len(terms_by_anchor) == 4


def test_each_verdict_in_a_table_is_defined_below_it():
    verdicts = [
        *VERDICTS,
        NOT_ANALYSED,
        claims.BORNE_OUT,
        claims.NOT_BORNE_OUT,
        claims.INCONCLUSIVE,
    ]
    for verdict in verdicts:
        cells = pd.DataFrame({"Verdict": [Bold(verdict)]})
        for data in (cells, pd.DataFrame({verdict.capitalize(): [1]})):
            figure = re.search("(?s)<figure.*</figure>", render_html(Table("T", "", SOURCE, data)))[
                0
            ]
            assert re.findall("<dt>(.*?)</dt><dd>.{30}", figure) == [verdict]


def test_table_renders_in_place_edits_of_its_data():
    table = Table("T", "", SOURCE, pd.DataFrame({"a": ["before"]}))
    renderers = [Table.render_csv, Table.render_latex, str, render_html]
    assert all("before" in render(table) for render in renderers)
    table.data.loc[0, "a"] = "edited"
    assert all("edited" in render(table) for render in renderers)


def test_image_size_is_read_from_png_chunks_and_not_from_its_caption():
    (metadata := PngInfo()).add_text("Description", "pHYs and IHDR")
    image = Image.new("RGB", (1050, 300))
    image.save(png := io.BytesIO(), "png", dpi=(150, 150), pnginfo=metadata)
    embedded_image = embed_image(png.getvalue())
    assert (embedded_image["size"], embedded_image["inches"]) == ((1050, 300), 7)
    image.save(png := io.BytesIO(), "png")
    with pytest.raises(ValueError, match="no pHYs chunk"):
        embed_image(png.getvalue())
