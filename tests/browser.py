"""Layout checks of pages in Chromium: on a phone, on a desktop and on paper."""

import re
import shutil
import subprocess
from base64 import b64decode
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

PHONE_WIDTH_PX, DESKTOP_WIDTH_PX = 390, 1440
#: The width of A4 between its margins.
PAPER_WIDTH_PX = 703
_OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]

_LAYOUT_CHECK_SCRIPT = """(isPrint) => {
  const errors = [], all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const isClipped = element => box(element).left < 0 || box(element).right > innerWidth;
  if (document.documentElement.scrollWidth > innerWidth) errors.push("the page is too wide");
  for (const link of all("a[href^='#']"))
    if (all(`[id='${link.hash.slice(1)}']`).length != 1)
      errors.push(`${link.hash} has no unique target`);
  for (const figure of all("figure")) {
    const report = text => errors.push(`${figure.id}: ${text}`);
    if (!all(`.index a[href='#${figure.id}']`).length) report("not in the index");
    if (!figure.innerText.includes("Data: ")) report("names no data");
    if (all("img, table", figure).length && all("a[download]", figure).length != 2)
      report("lacks a download");
    for (const image of all("img", figure)) {
      if (!image.naturalWidth) report("no image");
      if (isClipped(image)) report("the figure is clipped");
    }
    for (const scroll of all(".scroll", figure)) {
      if (scroll.scrollHeight > scroll.clientHeight + 1) report("rows are hidden");
      if (scroll.scrollWidth > scroll.clientWidth + 1) report("columns are hidden");
    }
    if (isPrint) continue;
    for (const cell of all("td:not(.empty)", figure)) {
      const heading = cell.closest("table").rows[0].cells[cell.cellIndex];
      if (!box(heading).height && !cell.innerText.startsWith(heading.textContent))
        report("a cell has no heading");
      const range = document.createRange();
      range.selectNodeContents(cell);
      range.setStartAfter(cell.firstChild);
      const lines = box(range).height / parseFloat(getComputedStyle(cell).lineHeight);
      if (range.toString().length <= 24 && lines > 1.5) report(`${range} is wrapped`);
    }
    figure.scrollIntoView();
    const linkBox = box(all("a[href='#contents']")[0]);
    if (linkBox.top < 0 || !linkBox.height) report("the contents link is not visible");
  }
  return [...new Set(errors)];
}"""


@contextmanager
def open_chromium_tab():
    """Yield a tab in which no host name resolves."""
    if not ((executable := shutil.which("chromium")) and shutil.which("pdftotext")):
        pytest.skip("chromium or pdftotext is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=_OFFLINE_FLAGS).new_page()


def load_page(tab, url):
    """Open a page, and wait until it has probed its links to other pages."""
    tab.goto(url)
    tab.wait_for_selector(".pages[aria-busy=false]", state="attached")


def find_layout_errors(tab, width):
    """Return the layout errors of the open page at `width` pixels."""
    tab.emulate_media(media="print" if width == PAPER_WIDTH_PX else "screen")
    tab.set_viewport_size({"width": width, "height": 844})
    if width != PAPER_WIDTH_PX:  # A printed page shows a closed element too.
        tab.locator("details").evaluate_all("items => items.forEach(item => item.open = true)")
        tab.locator(".expand").evaluate_all("buttons => buttons.forEach(button => button.click())")
    tab.evaluate("new Promise(requestAnimationFrame)")  # Wait for the resize handlers.
    return tab.evaluate(_LAYOUT_CHECK_SCRIPT, width == PAPER_WIDTH_PX)


def print_to_lines(tab):
    """Return the lines of each sheet of A4."""
    tab.emulate_media(media="print")
    command = ["pdftotext", "-layout", "-", "-"]
    text = subprocess.check_output(command, input=tab.pdf(format="A4")).decode()
    sheets = [filter(str.strip, sheet.splitlines()) for sheet in text.split("\f")[:-1]]
    return [[" ".join(line.split()) for line in sheet] for sheet in sheets]


def _check_downloads(tab, directory):
    """Check that each download equals the file of the same name in `directory`, if there is one."""
    for name, url in tab.locator("a[download]").evaluate_all(
        "as => as.map(a => [a.download, a.href])"
    ):
        if (directory / name).exists():
            assert b64decode(url.partition(",")[2]) == (directory / name).read_bytes(), name


def check_pages(directory):
    """Check each page in `directory`, and that it links to exactly the other pages."""
    paths = sorted(directory.glob("*.html"))
    assert paths
    with open_chromium_tab() as tab:
        requests, expected_requests = [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("pageerror", lambda error: requests.append(error.message))
        for path in paths:
            tab.emulate_media(media="screen")
            load_page(tab, path.as_uri())
            expected_requests += [other_path.as_uri() for other_path in paths]  # With the probes.
            links = tab.locator("a:not([href^='#'], [download]):visible").evaluate_all(
                "as => as.map(a => a.href)"
            )
            for width in (PHONE_WIDTH_PX, DESKTOP_WIDTH_PX, PAPER_WIDTH_PX):
                errors = find_layout_errors(tab, width)
                assert not errors, f"{path.name} at {width} px: {errors}"
            assert sorted(links) == [
                other_path.as_uri() for other_path in paths if other_path != path
            ]
            _check_downloads(tab, directory)
            # The contents repeat the headings' words, so mark the headings with a pilcrow.
            tab.add_style_tag(content="body > :is(h2, h3)::after { content: '¶' }")
            sheets = print_to_lines(tab)
            orphaned_headings = [sheet[-1] for sheet in sheets if sheet and sheet[-1].endswith("¶")]
            assert not orphaned_headings, f"{path.name}: a sheet ends in {orphaned_headings}"
            assert any(re.search(r"\bseed: \d", line) for sheet in sheets for line in sheet)
    assert sorted(url for url in requests if not url.startswith("data:")) == sorted(
        expected_requests
    )
