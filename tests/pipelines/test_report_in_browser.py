import pytest
from browser import check_pages, open_chromium_tab

pytestmark = pytest.mark.slow


def test_the_report_suits_a_phone_a_desktop_and_paper(default_run):
    check_pages(default_run.results)


def test_the_report_is_whole_and_each_finding_leads_to_an_exhibit(default_run):
    with open_chromium_tab() as tab:
        tab.goto((default_run.results / "report.html").as_uri())
        text, index = tab.inner_text("body"), tab.locator(".numbered a").all_inner_texts()
        findings = tab.locator(".findings li").all_inner_texts()
        linked = tab.locator(".findings li:has(a:not(.term))").all_inner_texts()
        offered = tab.locator("a[download]").evaluate_all("as => as.map(a => a.download)")
    assert {"table_4.csv", "precision_recall.tex", "eos_times.pdf"} <= set(offered)
    assert all((default_run.results / name).exists() for name in offered)
    numbered = [f"Table {n}" for n in range(1, 6)] + [f"Figure {n}" for n in range(1, 9)]
    assert index == numbered
    assert linked == findings
    best = default_run.read_table("table_4").query("scenario == 'GR'")["mean"].max()
    assert f"{best:.1f} ±" in findings[0]
    for words in ["Synthetic data.", "random forest", "naive Bayes", "Data hash", "max_cells"]:
        assert words in text
    assert "Verdict" not in text
    assert str(default_run.directory) not in text
