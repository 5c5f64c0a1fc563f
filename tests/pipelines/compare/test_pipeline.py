import json
import re
import shutil
import tarfile
from html import unescape

import pandas as pd
import pytest
from browser import check_pages
from projects import ROOT, Project, make_synthetic_entry
from s3 import bucket, s3_server  # noqa: F401

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.defaults import merge_parameters
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.pipelines.compare import nodes
from ccsn_eos_kedro.pipelines.compare.parameters import Compare
from ccsn_eos_kedro.study.stored import StudyStore

pytestmark = pytest.mark.slow

VERSIONS = ["0.1.0", "0.2.0", "0.3.0"]
SHORT_WINDOW = {"data_engineering": {"window_ms": [-2, 1]}}
PARAMETERS = {
    "compute": {"n_jobs": 1},
    "evaluation": {"repeats": 3, "models": ["nb", "knn"]},
    "tuning": {"max_cells": 1},
}


def run_study(project, name, parameters=None):
    parameters = merge_parameters({"study": name}, parameters or {})
    project.run_in_process("evaluation", parameters, to_outputs=["accuracy_table"])


def configure(project, seed=0):
    project.configure(PARAMETERS, raw_waveforms=make_synthetic_entry(seed=seed, gravities=["GR"]))


def extract_release(version, directory):
    with tarfile.open(ROOT / "tests/migrations/releases" / version / "project.tar.xz") as archive:
        archive.extractall(directory / version)
    return directory / version


def read_files(directory, ignored="_"):
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in paths
        if not path.relative_to(directory).parts[0].startswith(ignored)
    }


@pytest.fixture(scope="module")
def original_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("compare") / "project")
    configure(project, seed=1)
    run_study(project, "other_data")
    configure(project)
    run_study(project, "local")
    run_study(project, "short", SHORT_WINDOW)
    run_study(project, "reseeded", {"seed": 1, "evaluation": {"models": ["nb"]}})
    return project


@pytest.fixture
def project(original_project, project):
    """A project with a copy of the four studies."""
    shutil.copytree(original_project.directory, project.directory, dirs_exist_ok=True)
    project.comparison = project.results.with_name("_comparison")
    return project


def compare(directory, *names):
    """Call the nodes. Return the comparison, the differences and the page's findings."""
    options = Compare(studies=list(names))
    studies = nodes.read_studies(StudyStore(directory), options)
    (table, figure), differences = (
        nodes.compare_accuracies(studies),
        nodes.list_differences(studies),
    )
    page = nodes.write_comparison(studies, table, figure, differences, options)
    return table.data, differences.data, " ".join([*page.findings, *page.notes, *differences.notes])


def read_page_text(project):
    html = (project.comparison / "comparison.html").read_text("utf-8")
    return unescape(re.sub("<.*?>", "", html))


def test_command_writes_the_comparison_and_changes_no_study(project):
    before = read_files(project.results.parent)
    output = project.run("compare", "compare.studies=local short reseeded")
    assert output.strip().endswith(f"Open {project.comparison / 'comparison.html'}")
    assert read_files(project.results.parent) == before
    assert not (project.comparison / "methods.tex").exists()
    table = pd.read_csv(project.comparison / "comparison.csv")
    assert " ".join(table) == "study scenario model mean difference low high paired source"
    assert set(table["source"]) == {"built-in catalogue (synthetic data)"}
    reference = project.read_table("accuracy").set_index("model")["mean"]
    for name, rows in table.set_index("model").groupby("study"):
        means = pd.read_csv(project.results.with_name(name) / "accuracy.csv", index_col="model")
        assert dict(rows["mean"]) == pytest.approx(dict(means["mean"]))
        if name == "local":
            assert rows.loc[:, "difference":"paired"].isna().all(axis=None)
        else:
            expected = (means["mean"] - reference).dropna()
            assert dict(rows["difference"]) == pytest.approx(dict(expected))
            assert set(rows["paired"]) == {name == "short"}
    text = read_page_text(project)
    assert "Synthetic data." in text
    assert "reseeded is not paired with local, because their splits differ" in text
    check_pages(project.comparison)


def test_differences_name_exactly_what_was_changed(original_project):
    directory = original_project.results.parent
    _, differences, findings = compare(directory, "local", "short", "reseeded", "other_data")
    assert differences.groupby("study")["name"].agg(list).to_dict() == {
        "short": ["data_engineering.window_ms"],
        "reseeded": ["evaluation.models", "seed"],
        "other_data": ["hash of their ids and T/|W|", "hash of the input"],
    }
    assert list(differences.iloc[0, -2:]) == ["[-2.0, 6.0]", "[-2.0, 1.0]"]
    assert "(What differs). They have the same data and code." in findings


def test_equal_row_indices_of_other_waveforms_are_not_paired(project):
    other_manifest = project.results.with_name("other_data") / "study.json"
    content = json.loads(other_manifest.read_bytes())
    facts = json.loads((project.results / "study.json").read_bytes())["facts"]
    content["facts"]["splits"] = facts["splits"]
    other_manifest.write_text(json.dumps(content))
    table, _, findings = compare(project.results.parent, "local", "other_data")
    assert not table["paired"].any()
    assert "because they use different waveforms" in findings


def test_comparison_is_archived_only_when_one_of_its_studies_changes(project, monkeypatch):
    def run_comparison():
        with monkeypatch.context() as patch:
            run_jobs = Workers.run

            def run_only_drawing(workers, jobs, description):
                assert {type(job).__name__ for job in jobs} <= {"_DrawingJob"}
                return run_jobs(workers, jobs, description)

            patch.setattr(Workers, "run", run_only_drawing)
            project.run_in_process("compare", {"compare": {"studies": "local short"}})

    run_comparison()
    published = read_files(project.comparison)
    run_comparison()
    run_study(project, "short", SHORT_WINDOW)
    run_study(project, "reseeded", {"seed": 2})
    assert read_files(project.comparison) == published

    run_study(project, "short", {"data_engineering": {"window_ms": [-2, 2]}})
    assert [path.name for path in project.comparison.iterdir()] == ["study.json"]
    (archive,) = project.results.parent.glob("_earlier/_comparison_*")
    assert {path.name: path.read_bytes() for path in archive.iterdir()} == {
        path.name: content for path, (content, _) in published.items()
    }
    run_comparison()
    assert "[-2.0, 2.0]" in (project.comparison / "study_differences.csv").read_text("utf-8")
    project.run_in_process("data_engineering", {"seed": 5}, to_outputs=["splits"])
    assert not (project.comparison / "comparison.html").exists()


def test_archived_study_is_paired_without_its_catalogue(project):
    run_study(project, "local", {"models": {"knn": {"values": {"n_neighbors": 9}}}})
    (archive,) = project.results.parent.glob("_earlier/local_*")
    assert not (archive / "catalogue.csv").exists()
    table, differences, _ = compare(project.results.parent, f"_earlier/{archive.name}", "local")
    assert list(differences["name"]) == ["models.knn.values.n_neighbors"]
    assert list(table["paired"].dropna()) == [True, True]


def test_edited_module_of_a_users_model_is_a_difference_of_code(project):
    module_path = project.directory / "src/compared_model.py"
    models = {"mine": {"estimator": "compared_model.create"}}
    for name in ("before", "after"):
        module_path.write_text(f"from sklearn.naive_bayes import GaussianNB as create  # {name}")
        (project.directory / f"conf/{name}").mkdir()
        parameters = {"study": name, "models": models, "evaluation": {"models": ["mine"]}}
        (project.directory / f"conf/{name}/parameters.yml").write_text(json.dumps(parameters))
        project.run_kedro("run", f"--env={name}", "--to-outputs=scores_table")
    _, differences, findings = compare(project.results.parent, "before", "after")
    assert differences[["kind", "name"]].to_numpy().tolist() == [["code", "hash of compared_model"]]
    assert "They have the same parameters and data." in findings


def test_studies_in_a_bucket_are_compared_there(project, bucket):  # noqa: F811
    local = project.directory / "conf/local"
    (local / "credentials.yml").write_text(json.dumps({"store": bucket.credentials}))
    (local / "globals.yml").write_text(f"results: {bucket.url}/out\nresults_credentials: store")
    run_study(project, "remote", SHORT_WINDOW)
    with pytest.raises(InputError, match="out has 'remote'"):
        project.run_in_process("compare", {"compare": {"studies": "remote missing"}})
    project.run_in_process("compare", {"compare": {"studies": ["remote", str(project.results)]}})
    path = bucket.path / "out/_comparison/comparison.csv"
    assert path.read_text().count(",True,") == 2
    run_study(project, "remote")
    assert not path.exists()


def test_study_is_found_by_name_and_by_any_path(project, monkeypatch, tmp_path):
    monkeypatch.chdir(project.directory)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(project.results.with_name("short"), tmp_path / "a b/local")
    directory = project.results.parent
    expected = compare(directory, "local", "short")[0]
    for path in ["data/08_reporting/short/", f"{directory}/short", f"file://{directory}/short"]:
        pd.testing.assert_frame_equal(compare(directory, "local", path)[0], expected)
    for path in ["../a b/local", "~/a b/local"]:
        renamed = expected.replace({"study": {"short": path}})
        pd.testing.assert_frame_equal(compare(directory, "local", path)[0], renamed)
    assert Compare(studies=[2024, "a"]).studies == ["2024", "a"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (None, "two or more.* has 'local', 'other_data', 'reseeded', 'short'"),
        ("short short", "two or more"),
        ("default short", "'default' is neither a study nor a directory.* has 'local'"),
        ("local data/08_reporting/local", "are one study"),
        ("local conf", "conf has no accuracies. It is not a study's directory"),
    ],
)
def test_invalid_names_are_reported_and_publish_nothing(project, monkeypatch, names, message):
    monkeypatch.chdir(project.directory)
    with pytest.raises(InputError, match=message):
        project.run_in_process("compare", {"compare": {"studies": names}})
    assert not project.comparison.exists()


def test_study_without_accuracies_is_reported_despite_an_unlisted_file(project):
    project.run_in_process("data_engineering", {"study": "early"}, to_outputs=["splits"])
    shutil.copy(project.results / "scores.csv", project.results.with_name("early"))
    with pytest.raises(InputError, match=r"early has no accuracies\. Run the pipeline evaluation"):
        compare(project.results.parent, "local", "early")


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n1,2\n", b"\xff\xfe", b"scenario,model,repeat,accuracy,source\nGR,nb,0,"]
)
def test_damaged_scores_are_reported(project, content):
    (project.results / "scores.csv").write_bytes(content)
    with pytest.raises(InputError, match=r"scores\.csv is damaged"):
        compare(project.results.parent, "local", "short")


def test_compare_refuses_other_pipelines_and_slices_that_skip_reading(project):
    parameters = {"compare": {"studies": "local short"}}
    with pytest.raises(InputError, match="Run compare by itself"):
        project.run_in_process("evaluation,compare", parameters)
    project.run_in_process("compare", parameters)
    with pytest.raises(InputError, match="compared_studies"):
        project.run_in_process("compare", parameters, node_names=["compare.compare_accuracies"])


def test_studies_with_no_shared_model_or_with_one_split_get_a_page(project):
    run_study(project, "single", {"evaluation": {"repeats": 1, "models": ["knn"]}})
    for reference, expected in [
        ("reseeded", "have no accuracy of"),
        ("local", "gives no interval"),
    ]:
        project.run_in_process("compare", {"compare": {"studies": [reference, "single"]}})
        assert expected in read_page_text(project)


@pytest.mark.parametrize("version", VERSIONS)
def test_release_compares_its_own_study_with_its_own_conf(version, project, tmp_path):
    directory = extract_release(version, tmp_path)
    results = directory / "data/08_reporting"
    shutil.copytree(project.results, results / "new")
    before = read_files(results)
    project.directory = directory
    project.run_kedro(
        "--pipeline=compare", "--params=compare.studies=local new", module="ccsn_eos_kedro"
    )
    assert read_files(results) == before
    table = pd.read_csv(results / "_comparison/comparison.csv")
    assert list(table.query("study == 'local'")["mean"]) == [81.25, 75]
    (row,) = table.dropna().itertuples()
    assert (row.scenario, row.model, row.paired) == ("GR", "nb", False)
    assert row.difference == pytest.approx(row.mean - 81.25)


def test_releases_are_paired_only_on_the_evidence_of_their_records(project, tmp_path):
    for version in VERSIONS:
        source = extract_release(version, tmp_path) / "data/08_reporting/local"
        shutil.copytree(source, project.results.with_name(version))
    shutil.copy(tmp_path / "0.3.0/conf/local/catalog.yml", project.directory / "conf/local")
    run_study(project, "new", {"evaluation": {"repeats": 2, "models": ["nb"]}})
    table, differences, findings = compare(project.results.parent, "new", *VERSIONS)
    pairing = table.dropna().groupby("study")["paired"].all()
    assert pairing.to_dict() == {"0.1.0": False, "0.2.0": False, "0.3.0": True}
    assert "0.1.0 has no record of its splits" in findings
    assert "0.1.0 has no record of its parameters and code" in findings
    assert "data" not in set(differences["kind"])
    assert set(differences.query("kind == 'code'")["study"]) == {"0.3.0"}
    names = set(differences.query("study == '0.2.0'")["name"])
    assert "data_engineering.keep_stars_together" in names
    # Releases 0.1.0 and 0.2.0 stored the same accuracies, and only the second their test sizes.
    old, newer = (table[table["study"] == version] for version in VERSIONS[:2])
    assert list(old["low"]) == pytest.approx(list(newer["low"]))
