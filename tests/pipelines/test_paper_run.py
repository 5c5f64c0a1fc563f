"""The default ``kedro run`` with small models: its files, its output and the notebooks."""

import json
import re

import nbformat
import pytest
from nbclient import NotebookClient
from projects import ROOT

pytestmark = pytest.mark.slow

MODELS = ["cnn", "rnn", "rf", "svm", "nb", "lr", "knn", "xgb", "local_lda"]


@pytest.fixture
def project(default_run):
    return default_run


def test_all_tables_and_figures_are_written_with_their_source(project):
    for number in range(1, 9):
        assert (project.results / f"figure_{number}.png").read_bytes().startswith(b"\x89PNG")
        assert (project.results / f"figure_{number}.pdf").read_bytes().startswith(b"%PDF")
    tables = {path.stem for path in project.results.glob("*.csv") if ".data" not in path.suffixes}
    tables -= {"effective_potential"}
    assert tables >= {"catalogue", "sweep_rate", *(f"table_{number}" for number in range(1, 6))}
    for name in tables:
        assert project.read_table(name)["source"].str.contains("synthetic").all()
        assert "synthetic" in (project.results / f"{name}.tex").read_text("utf-8")


def test_tables_4_and_5_average_scores_over_repeats(project):
    for name, scores, scenarios in (
        ("table_4", "transfer_scores", ["GR", "GREP", "GREP->GR", "GREP*->GR*"]),
        ("table_5", "normalised_scores", ["GR*", "GREP*"]),
    ):
        table = project.read_table(name).set_index(["scenario", "model"])
        assert list(table.index) == [(row, model) for row in scenarios for model in MODELS]
        means = project.read_table(scores).groupby(["scenario", "model"])["accuracy"].mean()
        assert list(table["mean"]) == pytest.approx(list(means[table.index]))


def test_tables_have_public_columns(project):
    for name, columns in {
        "catalogue": "id eos gravity t_over_w delta_h_cm f_peak_hz bounce_ms used reason",
        "table_3": "model parameters validation_accuracy training_accuracy cells_tried "
        "cells_in_grid",
        "table_4": "scenario model mean std repeats source balanced_mean",
        "table_5": "scenario model mean std repeats source drop balanced_mean",
        "sweep_window": "start_ms end_ms mean std",
        "sweep_tukey": "alpha mean std",
        "sweep_rate": "rate_khz mean std",
    }.items():
        assert list(project.read_table(name))[: len(columns.split())] == columns.split()
    assert len(project.read_table("sweep_window")) == 28
    assert json.loads(project.read_table("table_3")["parameters"][0])["max_depth"] is None


def test_run_prints_only_progress_and_main_tables(project):
    before, after = re.split(r"(?:Table 4|Remedies for GREP)\. ", project.output, maxsplit=1)
    assert all(line.endswith("left]") for line in before.splitlines() if line.strip())
    assert "GREP*→GR*" in after
    assert "The slower clock" in after
    assert re.findall("^Open (.*)", after, re.MULTILINE) == [str(project.results / "report.html")]


def test_rerun_changes_no_cached_fit_or_result_file(project):
    def read_state():
        fits = {
            path: path.stat().st_mtime_ns
            for path in project.directory.glob("data/06_models/**/*.pkl")
        }
        return fits, {path: path.read_bytes() for path in project.results.iterdir()}

    before = read_state()
    project.run()
    assert read_state() == before


def test_report_findings_match_and_link_to_tables(project):
    page = (project.results / "report.html").read_text("utf-8")
    page = re.sub('<a class="term".*?>(.*?)</a>', r"\1", page)
    findings = re.findall("<li>(.*?)</li>", page[page.index("Main findings") :].split("</ul>")[0])
    best = project.read_table("table_4").query("scenario == 'GR'")["mean"].max()
    assert f"{best:.1f} ±" in findings[0]
    assert all('href="#' in finding for finding in findings)
    for phrase in ("The lead of", "most telling span", "Figure 8"):
        assert any(phrase in finding for finding in findings)
    for phrase in (
        "did not use Local LDA",
        "Ratio of frequencies",
        "RF: random forest",
        "blind to a sample",
    ):
        assert phrase in page
    assert "Claims of the paper" not in page
    assert "(ours)" not in page
    assert str(project.directory) not in page


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook_runs(path, project):
    (directory := project.directory / "notebooks").mkdir(exist_ok=True)
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": directory}}).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)
