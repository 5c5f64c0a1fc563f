import shutil

import pandas as pd
import pytest
from browser import (
    DESKTOP_WIDTH_PX,
    PAPER_WIDTH_PX,
    PHONE_WIDTH_PX,
    check_pages,
    find_layout_errors,
    load_page,
    open_chromium_tab,
    print_to_lines,
)
from playwright.sync_api import expect

from ccsn_eos_kedro.reporting.figures import PAGE, Plot, panels
from ccsn_eos_kedro.reporting.pages import Details, Page, Provenance, link_pages
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Source

pytestmark = pytest.mark.slow

SOURCE = Source("a_catalogue_with_a_very_long_name_that_has_no_space_in_it.tar.gz")
EOS = [f"GShenFSU{number}.1" for number in range(18)]


def draw_line(figure, data):
    panels(figure, PAGE, 2).plot(data["x"])


PLOT = Plot("Figure 1", "", SOURCE, pd.DataFrame({"x": [1, 2]}), draw_line)


@pytest.fixture(scope="module")
def page_directory(tmp_path_factory):
    """Two pages, one with tables that are wide, long or full of prose."""
    wide_data = pd.DataFrame(
        {"GREP": "GR", "Model": list("ABCDEFGHI")} | dict.fromkeys(EOS, "96.8 ± 2.4")
    )
    long_data = pd.DataFrame(
        {"Row": range(120), "Name": [f"row{number}end" for number in range(120)]}
    )
    prose_data = pd.DataFrame({"Claim": ["A claim. " * 12, "x" * 50], "Reason": "A reason. " * 20})
    tables = [
        Table(f"Table {n}", "", SOURCE, data)
        for n, data in enumerate([wide_data, long_data, prose_data])
    ]
    sections = {f"Section {number}": [table] for number, table in enumerate(tables)}
    sections["Figures"] = [PLOT]
    checks_data = pd.DataFrame(
        {"Signal": [f"kind of injection {row // 5}" for row in range(40)]}
        | {f"Verdict {number}": 100 for number in range(10)}
    )
    sections["Checks"] = [Table("Checks", "", SOURCE, checks_data)]
    folded_table = Table("Folded", "", SOURCE, prose_data.assign(Third="Another reason. " * 5))
    sections["More"] = [Details("The details", ["A folded paragraph.", folded_table])]
    provenance = Provenance({"Hash": "f" * 64}, "seed: 0")
    pages = {
        "report.html": Page("Report", "", SOURCE, ["See Figure 1 for GR."], sections, provenance),
        "other.html": Page("Other", "", SOURCE, [], {}, provenance),
    }
    directory = tmp_path_factory.mktemp("pages")
    for name, html in link_pages(
        {n: page.render_files()[".html"] for n, page in pages.items()}
    ).items():
        (directory / name).write_bytes(html)
    return directory


def test_pages_with_large_tables_pass_the_layout_checks(page_directory):
    check_pages(page_directory)


@pytest.fixture
def tab():
    with open_chromium_tab() as tab:
        yield tab


def open_on_phone(tab, path):
    tab.emulate_media(media="screen")
    tab.set_viewport_size({"width": PHONE_WIDTH_PX, "height": 844})
    tab.goto(path.as_uri())


def test_links_navigate_and_print_includes_every_cell(tab, page_directory):
    open_on_phone(tab, page_directory / "other.html")
    tab.get_by_role("link", name="Report").click()
    tab.locator(".findings").get_by_role("link", name="Figure 1").click()
    assert tab.locator(":target img").get_attribute("alt") == "Figure 1"
    assert 0 < tab.locator(":target").bounding_box()["y"] < 844
    tab.get_by_role("link", name="Contents").click()
    assert 0 < tab.locator("#contents").bounding_box()["y"] < 100
    text = " ".join(line for sheet in print_to_lines(tab) for line in sheet)
    assert text.count("96.8 ± 2.4") == 9 * 18
    assert text.count("GR A 96.8") > 1
    assert all(f"row{number}end" in text for number in range(120))


def test_standalone_page_embeds_large_downloads(tab, tmp_path):
    large_data = pd.DataFrame({"n": range(60_000)})
    table = Table("Many", "", SOURCE, large_data, large_data.head(), name="many_rows")
    page = Page("Page", "", SOURCE, [], {"All": [table, PLOT]}, Provenance({}))
    (tmp_path / "alone.html").write_bytes(page.render_files()[".html"])
    open_on_phone(tab, tmp_path / "alone.html")
    downloaded_files = {}
    for link in tab.locator(".downloads a").all():
        with tab.expect_download() as download:
            link.click()
        downloaded_files[download.value.suggested_filename] = download.value.path().read_bytes()
    expected = {f"many_rows{suffix}": content for suffix, content in table.render_files().items()}
    expected |= {
        f"figure_1{suffix}": PLOT.render_files()[suffix] for suffix in (".data.csv", ".pdf")
    }
    assert downloaded_files == expected
    assert len(downloaded_files["many_rows.csv"]) > 4e6


def test_tap_opens_a_figure_unclipped_and_legible(tab, page_directory):
    open_on_phone(tab, page_directory / "report.html")
    tab.locator("#figure-1 img").click()
    image = tab.locator("dialog img")
    x, y, width, height = image.bounding_box().values()
    assert min(x, y) >= 0
    assert (x + width, y + height) == pytest.approx((PHONE_WIDTH_PX, 844), abs=1)
    assert height / PAGE > 100  # At 100 px to the inch, the smallest text is 9 px.
    image.click()
    assert image.bounding_box()["width"] / PAGE > 130
    tab.get_by_role("button", name="Close").click()
    assert not image.is_visible()


@pytest.mark.parametrize("first_action", ["back", "button", "escape"])
def test_closing_a_figure_stays_on_the_page_and_leaves_no_history_entry(
    tab, page_directory, first_action
):
    open_on_phone(tab, page_directory / "other.html")
    tab.get_by_role("link", name="Report").click()
    tab.locator("#figure-1 img").click()
    expect(tab.locator("dialog")).to_be_visible()
    scroll_position = tab.evaluate("scrollY")
    {
        "back": tab.go_back,
        "button": tab.get_by_role("button", name="Close").click,
        "escape": lambda: tab.keyboard.press("Escape"),
    }[first_action]()
    expect(tab.locator("dialog")).to_be_hidden()
    tab.wait_for_function("history.state === null")
    assert tab.url.endswith("report.html")
    assert tab.evaluate("scrollY") == scroll_position > 0
    tab.go_back()
    assert tab.url.endswith("other.html")


@pytest.mark.parametrize("protocol", ["file", "http"])
def test_page_links_only_to_pages_that_are_beside_it(tab, page_directory, tmp_path, protocol):
    def serve_file(route):
        path = tmp_path / route.request.url.rpartition("/")[2]
        route.fulfill(path=path) if path.is_file() else route.fulfill(status=404)

    tab.route("http://127.0.0.1/**", serve_file)
    url = f"{tmp_path.as_uri() if protocol == 'file' else 'http://127.0.0.1'}/other.html"
    shutil.copy(page_directory / "other.html", tmp_path)
    load_page(tab, url)
    assert tab.locator(".pages a").count() == 0
    assert tab.locator(".pages").bounding_box()["height"] == 0
    shutil.copy(page_directory / "report.html", tmp_path)
    load_page(tab, url)
    assert tab.locator(".pages a:visible").all_inner_texts() == ["Report"]


def test_wide_table_of_short_numbers_keeps_one_line_for_each_row_on_a_phone(tab, page_directory):
    open_on_phone(tab, page_directory / "report.html")
    assert tab.locator("#checks table").bounding_box()["height"] < 40 * 40
    assert tab.locator("#checks td:first-child:visible").count() == 8
    tab.locator("#checks tbody tr").last.scroll_into_view_if_needed()
    expect(tab.locator("#checks th").last).to_be_in_viewport()


def test_tall_stacked_table_is_truncated_on_a_phone_until_it_is_expanded(tab, tmp_path):
    data = pd.DataFrame({"Row": range(30)} | dict.fromkeys(EOS[:8], "96.8 ± 2.4"))
    page = Page("Page", "", SOURCE, [], {"All": [Table("T", "", SOURCE, data)]}, Provenance({}))
    (tmp_path / "page.html").write_bytes(page.render_files()[".html"])
    open_on_phone(tab, tmp_path / "page.html")
    rows = tab.locator("tbody tr:visible")
    assert rows.count() == 5
    tab.emulate_media(media="print")
    assert rows.count() == 30
    tab.emulate_media(media="screen")
    tab.get_by_role("button", name="Show all 30 rows").click()
    assert rows.count() == 30


def test_details_are_closed_until_a_link_opens_them_and_are_always_printed(tab, page_directory):
    open_on_phone(tab, page_directory / "report.html")
    expect(tab.locator("#folded")).to_be_hidden()
    assert "A folded paragraph." in [line for sheet in print_to_lines(tab) for line in sheet]
    tab.emulate_media(media="screen")
    tab.locator(".index").get_by_role("link", name="Folded").click()
    expect(tab.locator("#folded .stacked")).to_be_in_viewport()


def test_tap_on_a_term_opens_its_definition_also_in_a_stacked_heading(tab, page_directory):
    open_on_phone(tab, page_directory / "report.html")
    for term, expected_text in (
        (".findings .term", "general relativity"),
        (".stacked td .term", "cheaper"),
    ):
        tab.locator(term).first.click()
        assert expected_text in tab.locator(":popover-open").inner_text()
        assert tab.locator(":target").count() == 0


def test_layout_checks_detect_each_defect(tab, page_directory):
    defects = {
        ".stacked td { min-width: 30rem }": (PHONE_WIDTH_PX, "columns are hidden"),
        ".stacked td > small { display: none }": (PHONE_WIDTH_PX, "has no heading"),
        ".stacked td { width: 2rem; min-width: 0 }": (PHONE_WIDTH_PX, "is wrapped"),
        ".scroll { max-height: 52rem }": (DESKTOP_WIDTH_PX, "rows are hidden"),
        ".open img { width: 40rem }": (PHONE_WIDTH_PX, "the figure is clipped"),
        ".bar { position: static }": (PHONE_WIDTH_PX, "link is not visible"),
        "table { font-size: 12pt }": (PAPER_WIDTH_PX, "too wide"),
    }
    for css, (width, expected_message) in defects.items():
        tab.goto((page_directory / "report.html").as_uri())
        tab.add_style_tag(content=css)
        assert expected_message in " ".join(find_layout_errors(tab, width)), css
