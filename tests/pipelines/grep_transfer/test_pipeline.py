"""``kedro run --pipeline grep_transfer`` with quick models, one of which is the user's own."""

import html
import re

import pytest
from browser import check_pages
from projects import FAST_PARAMETERS, Project, make_synthetic_entry

pytestmark = pytest.mark.slow

PARAMETERS = FAST_PARAMETERS | {
    "models": {"centroid": {"estimator": "sklearn.neighbors.NearestCentroid"}},
    "evaluation": {"repeats": 2, "models": ["svm", "centroid"]},
    "grep_transfer": {"remedy_models": ["svm"]},
}


@pytest.fixture(scope="module")
def transfer_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("transfer") / "project")
    project.configure(PARAMETERS, raw_waveforms=make_synthetic_entry(30))
    project.output = project.run("grep_transfer")
    return project


def read_page_text(project):
    page = (project.results / "grep_transfer.html").read_text("utf-8")
    return html.unescape(re.sub("<[^>]+>", "", page))


def test_run_ends_by_naming_one_page_that_answers_three_questions(transfer_run):
    (path,) = transfer_run.results.glob("*.html")
    assert transfer_run.output.splitlines()[-1] == f"Open {path}"
    text = read_page_text(transfer_run)
    for phrase in ("Does GREP transfer?", "Where does it fail, and why?", "What repairs it?"):
        assert phrase in text
    for phrase in ("GREP does not transfer", "times GR's", "a slower clock gives"):
        assert phrase in text.partition("Contents\n")[0]
    check_pages(transfer_run.results)


def test_transfer_confusion_agrees_with_table_4(transfer_run):
    counts = transfer_run.read_table("transfer_confusion")
    assert list(counts) == list(transfer_run.read_table("confusion"))
    assert set(counts["scenario"]) == {"GREP->GR", "GREP*->GR*"}
    totals, correct_counts = (
        rows.groupby(["scenario", "model"])["count"].sum()
        for rows in (counts, counts.query("eos == predicted"))
    )
    means = transfer_run.read_table("table_4").set_index(["scenario", "model"])["mean"]
    assert list(100 * correct_counts / totals) == pytest.approx(list(means[totals.index]))


def test_frequency_ratio_recovers_that_of_the_synthetic_catalogue(transfer_run):
    ratios = transfer_run.read_table("frequency_ratio")
    assert list(ratios) == ["eos", "ratio", "low", "high", "source"]
    assert list(ratios["ratio"]) == pytest.approx([1.15] * 4, abs=0.04)


def test_remedies_include_the_own_model_with_its_accuracy_of_table_4(transfer_run):
    remedies = transfer_run.read_table("grep_remedies").set_index(["method", "model"])["mean"]
    means = transfer_run.read_table("table_4").set_index(["scenario", "model"])["mean"]
    assert remedies["none", "centroid"] == pytest.approx(means["GREP->GR", "centroid"])
    assert list(remedies["mapped"].index) == ["svm", "centroid"]


def test_page_of_a_catalogue_without_grep_says_what_is_missing(project):
    project.configure(PARAMETERS, raw_waveforms=make_synthetic_entry(gravities=["GR"]))
    project.run("grep_transfer")
    assert "needs a catalogue with both GR and GREP" in read_page_text(project)
    for name in ("transfer_confusion", "transfer_matrices", "frequency_ratio"):
        assert "no GREP waveforms" in (project.results / f"{name}.txt").read_text("utf-8")
