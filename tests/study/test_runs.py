"""A study's directory, with the project's own pipelines."""

import json
import re
import shutil
from base64 import b64encode
from functools import partial
from itertools import count

import loky
import pytest
from kedro.framework.session import KedroSession
from projects import FAST_PARAMETERS, Project, make_synthetic_entry
from s3 import bucket, s3_server  # noqa: F401

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.pipeline_registry import register_pipelines
from ccsn_eos_kedro.pipelines.data_engineering import nodes as data_nodes
from ccsn_eos_kedro.reporting.figures import Plot
from ccsn_eos_kedro.study.lineage import Lineage
from ccsn_eos_kedro.study.results import Results

pytestmark = pytest.mark.slow
SMALL = FAST_PARAMETERS | {
    "evaluation": {"repeats": 2, "models": ["svm", "rf", "xgb"]},
    "appendix_sweeps": FAST_PARAMETERS["appendix_sweeps"] | {"model": "svm", "window_step_ms": 3},
    "robustness": {"models": ["svm"], "curve_models": ["svm"], "sizes_per_eos": [2, 4]},
    "figures": {"formats": ["png"]},
}
WEAK_SVM = {"models": {"svm": {"values": {"C": 0.001}}}}


@pytest.fixture(scope="module")
def completed_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("completed_project") / "project")
    project.configure(SMALL)
    project.run_in_process()
    return project


@pytest.fixture
def project(project, completed_project):
    """A project after a complete run."""
    shutil.copytree(completed_project.directory, project.directory, dirs_exist_ok=True)
    return project


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def list_archives(project):
    return sorted(project.results.parent.glob("_earlier/*"))


def test_an_unchanged_run_moves_writes_and_draws_nothing(project):
    mtimes = {path: path.stat().st_mtime_ns for path in project.results.iterdir()}
    script = """
import sys, loky
from kedro.framework.cli import main
del loky.get_reusable_executor
try:
    main()
finally:
    print("Heavy:", sorted({"matplotlib", "tensorflow"} & set(sys.modules)))
"""
    (project.directory / "kedro_run.py").write_text(script)
    assert "Heavy: []" in project.run_kedro("run", module="kedro_run")
    assert {path: path.stat().st_mtime_ns for path in project.results.iterdir()} == mtimes
    assert not list_archives(project)


@pytest.mark.parametrize(
    ("selection", "written", "outdated"),
    [
        ({"pipeline": "evaluation"}, "accuracy.csv", "table_4.csv"),
        ({"to_outputs": ["table_4"]}, "table_4.csv", "accuracy.csv"),
    ],
)
def test_partial_run_archives_the_results_that_it_outdates(project, selection, written, outdated):
    (project.results / "table_4.txt").write_text("mine")
    before = read_files(project.results)
    project.run_in_process(params=WEAK_SVM, **selection)
    (archive,), after = map(read_files, list_archives(project)), read_files(project.results)
    assert after[written] != archive[written] == before[written]
    assert {outdated, "report.html"} <= archive.keys() - after.keys()
    assert {"table_4.txt", "figure_1.png"} <= after.keys() - archive.keys()
    assert after | archive == before | {name: after[name] for name in after.keys() - before.keys()}


@pytest.mark.parametrize(
    ("params", "change"),
    [
        (WEAK_SVM, "models.svm.values.C (10, now 0.001)"),
        ({"seed": 1}, "seed (0, now 1)"),
        ({"evaluation": {"repeats": 3}}, "evaluation.repeats (2, now 3)"),
        ({"data_engineering": {"rate_khz": 5}}, "data_engineering.rate_khz (10.0, now 5.0)"),
        (None, "raw_waveforms"),
    ],
)
def test_rejected_slice_names_the_changed_dependency(project, params, change):
    if params is None:
        project.configure(raw_waveforms=make_synthetic_entry(seed=1))
    before = read_files(project.results)
    with pytest.raises(InputError, match=re.escape(f"changed: {change}. ")):
        project.run_in_process(params=params, from_inputs=["gr_predictions"])
    assert read_files(project.results) == before


def test_every_unchanged_slice_runs_and_changes_nothing(project):
    before = read_files(project.results)
    for name in {node.namespace for node in register_pipelines()["__default__"].nodes}:
        project.run_in_process(namespaces=[name])
    assert read_files(project.results) == before


def test_failed_run_leaves_the_results_unchanged(project):
    before = read_files(project.results)
    with pytest.raises(InputError, match="folds"):
        project.run_in_process(params={"seed": 1, "tuning": {"folds": 15}})
    assert read_files(project.results) == before
    with pytest.raises(InputError, match="This slice"):
        project.run_in_process(from_inputs=["gr_predictions"])


def test_user_model_edit_outdates_its_results(project, monkeypatch):
    monkeypatch.syspath_prepend(project.directory)
    params = {"models": {"own": {"estimator": "own_nb.NB"}}, "evaluation": {"models": ["own"]}}
    code = "from sklearn.naive_bayes import GaussianNB\nclass NB(GaussianNB): edition = {}"
    (project.directory / "own_nb.py").write_text(code.format(1))
    project.run_in_process(params=params, to_outputs=["table_4"])
    (project.directory / "own_nb.py").write_text(code.format(22))
    project.run_in_process(params=params, to_outputs=["hyperparameters", "tuned_models"])
    assert not (project.results / "table_4.csv").exists()


def test_pages_link_to_each_other_and_state_only_their_own_parameters(project):
    project.run_in_process("robustness")
    report, robustness = (project.results / f"{name}.html" for name in ("report", "robustness"))
    assert 'href="robustness.html"' in report.read_text("utf-8")
    assert 'href="report.html"' in robustness.read_text("utf-8")
    assert "tukey_alphas" in report.read_text("utf-8")
    assert "tukey_alphas" not in robustness.read_text("utf-8")

    project.run_in_process()
    assert not list_archives(project)
    project.run_in_process(
        params={"appendix_sweeps": {"rates_khz": [2]}}, to_outputs=["sweep_rate_table"]
    )
    assert not report.exists()
    assert 'href="report.html"' not in robustness.read_text("utf-8")


def test_retraining_archives_the_classifiers_and_their_predictions(project):
    directory, params = (
        project.directory / "data/06_models/classifiers",
        {"train": {"models": "svm"}},
    )
    project.run_in_process("train", params)
    project.run_in_process("predict", {"seed": 5})
    project.run_in_process("train", params)
    assert not list_archives(project)
    first = (directory / "local.zip").read_bytes()

    project.run_in_process("train", params | WEAK_SVM)
    assert [path.read_bytes() for path in directory.glob("_earlier/*/local.zip")] == [first]
    assert (
        "predictions.csv"
        in read_files(*list_archives(project)).keys() - read_files(project.results).keys()
    )


def test_previews_reflect_the_published_files(project):
    with KedroSession.create(project.directory) as session:
        catalog = session.load_context().catalog
    assert catalog["table_3"].preview().count("<tr>") == 1 + len(
        catalog.load("table_3").displayed_cells
    )
    assert "has no cnn" in catalog["table_1"].preview()
    png = (project.results / "figure_1.png").read_bytes()
    assert b64encode(png).decode() in catalog["figure_1"].preview()

    (project.results / "table_4.csv").unlink()
    assert "outdated" in catalog["table_4"].preview()
    shutil.rmtree(project.directory / "data/02_intermediate")
    assert "<td>svm" in catalog["accuracy_table"].preview()


def test_methods_draft_is_updated_and_an_edited_draft_is_archived(project):
    draft = project.results / "methods.tex"
    first = draft.read_text("utf-8")
    project.run_in_process("robustness")
    assert draft.read_text("utf-8") != first
    assert not list_archives(project)
    draft.write_text("mine")
    project.run_in_process(to_outputs=["figure_1"])
    assert read_files(*list_archives(project))["methods.tex"] == b"mine"
    assert draft.read_text("utf-8") != "mine"


def test_artifact_outside_the_study_directory_is_archived_when_outdated(project):
    entry = {"type": "ccsn_eos_kedro.datasets.exhibits.TableDataset", "filepath": "data/t.pkl"}
    project.configure(raw_waveforms=make_synthetic_entry(), table_4=entry | {"path": "paper/main"})
    project.run_in_process(to_outputs=["table_4"])
    table = (project.directory / "paper/main.tex").read_bytes()
    project.run_in_process(params=WEAK_SVM, to_outputs=["tuned_models"])
    assert [path.read_bytes() for path in project.directory.glob("paper/**/*.tex")] == [table]
    assert not (project.directory / "paper/main.tex").exists()


def test_study_publishes_and_archives_in_a_bucket(project, bucket):  # noqa: F811
    local = project.directory / "conf/local"
    (local / "credentials.yml").write_text(json.dumps({"store": bucket.credentials}))
    (local / "globals.yml").write_text(f"results: {bucket.url}/out\nresults_credentials: store")
    for _ in range(2):
        project.run_in_process(to_outputs=["table_4", "figure_1"])
    for name in ("table_4.csv", "figure_1.png"):
        assert (bucket.path / "out/local" / name).read_bytes() == read_files(project.results)[name]
    assert not (bucket.path / "out/_earlier").exists()

    project.run_in_process(params=WEAK_SVM, to_outputs=["tuned_models"])
    assert not (bucket.path / "out/local/table_4.csv").exists()
    (moved,) = bucket.path.glob("out/_earlier/*/table_4.csv")
    assert moved.read_bytes() == read_files(project.results)["table_4.csv"]
    assert not list(project.directory.glob("s3*"))


@pytest.mark.parametrize("calls", [1, 3, 6, 10, 14])
def test_bucket_timeout_raises_input_error(bucket, monkeypatch, calls):  # noqa: F811
    from botocore.exceptions import ReadTimeoutError
    from s3fs import S3FileSystem

    results, call, call_numbers = Results(bucket.path / "study"), S3FileSystem._call_s3, count()

    def publish(seed):
        lineage = Lineage({"params:seed": seed})
        lineage.add_dataset("table", str(seed), ["params:seed"])
        results.publish({"table": {results.directory / "table.csv": bytes([seed])}}, lineage, {})

    async def call_or_time_out(*arguments, **options):
        if next(call_numbers) >= calls:
            raise ReadTimeoutError(endpoint_url=bucket.credentials["endpoint_url"])
        return await call(*arguments, **options)

    publish(0)
    monkeypatch.setattr(S3FileSystem, "_call_s3", call_or_time_out)
    with pytest.raises(InputError, match=r"s3://bucket.* cannot be .*: Read timeout"):
        publish(1)


def test_datasets_stage_their_files_and_nothing_is_published_before_the_run_ends(
    project, monkeypatch
):
    staging = project.directory / "data/02_intermediate/local/.staging"
    before, publish, staged = read_files(project.results), Results.publish, {}

    def inspect_and_publish(*arguments):
        staged.update((path.name, path.read_bytes()) for path in staging.glob("*/*"))
        assert read_files(project.results) == before
        publish(*arguments)

    monkeypatch.setattr(Results, "publish", inspect_and_publish)
    project.run_in_process(params=WEAK_SVM)
    assert {"table_4.tex", "figure_4.png", "figure_4.data.csv", "report.html"} <= staged.keys()
    assert staged["table_4.csv"] != before["table_4.csv"]
    assert staged.items() <= read_files(project.results).items()
    assert not staging.exists()


@pytest.mark.parametrize(
    ("change", "expected_calls"),
    [
        ("none", []),
        ("unrelated parameter", []),
        ("parameter", ["prepare", "align"]),
        ("source", ["prepare", "align"]),
        ("code", ["prepare", "align"]),
        ("modified file", ["align"]),
        ("missing file", ["prepare"]),
    ],
)
def test_waveform_preparation_is_reused_only_if_nothing_has_changed(
    project, monkeypatch, change, expected_calls
):
    calls, params = [], None
    for name in ("prepare", "align"):
        function = getattr(data_nodes, name)
        monkeypatch.setattr(data_nodes, name, partial(record_call, calls, function))
    intermediate = project.directory / "data/02_intermediate/local"
    match change:
        case "unrelated parameter":
            params = WEAK_SVM
        case "parameter":
            params = {"data_engineering": {"window_ms": [-2, 5]}}
        case "source":
            project.configure(raw_waveforms=make_synthetic_entry(seed=1))
        case "code":
            monkeypatch.setattr("ccsn_eos_kedro.compute.code.hash_running_package", lambda _: "")
        case "modified file":
            shutil.copy(intermediate / "waveforms.pkl", intermediate / "aligned_waveforms.pkl")
        case "missing file":
            (intermediate / "gr_references.pkl").unlink()
    project.run_in_process(params=params, to_outputs=["features"])
    assert calls == expected_calls


def record_call(calls, function, *arguments):
    calls.append(function.__name__)
    return function(*arguments)


def test_figures_are_drawn_by_the_process_pool_of_the_fits(project, monkeypatch):
    get_executor, executors = loky.get_reusable_executor, []

    def record_executor(*arguments, **options):
        executors.append(get_executor(*arguments, **options))
        return executors[-1]

    before = read_files(project.results)
    monkeypatch.setattr(loky, "get_reusable_executor", record_executor)
    project.run_in_process("evaluation", WEAK_SVM | {"figures": {"column_width_in": 3.3}})
    after = read_files(project.results)
    assert all(after[name] != before[name] for name in ("accuracy.csv", "figure_1.png"))
    assert len(set(executors)) == 1


def test_failed_drawing_fails_the_run_and_publishes_nothing(project, monkeypatch):
    def raise_error(*_):
        raise ZeroDivisionError

    before = read_files(project.results)
    monkeypatch.setattr(Plot, "render_files", raise_error)
    with pytest.raises(ZeroDivisionError):
        project.run_in_process("evaluation", WEAK_SVM)
    assert read_files(project.results) == before


def test_next_run_removes_the_files_of_a_killed_run(project):
    data = project.directory / "data"
    directories = [
        project.results,
        data / "08_reporting/_earlier/local_1",
        data / "06_models/fits/ab",
        data / "02_intermediate/local",
        data / "02_intermediate/local/figures/ab",
        data / "02_intermediate/local/.staging/table_4",
    ]
    script = """
import os, sys
from pathlib import Path
from ccsn_eos_kedro.io.atomic import write_transaction
with write_transaction({Path(directory, "file"): b"" for directory in sys.argv[1:]}):
    os._exit(0)
"""
    (project.directory / "killed.py").write_text(script)
    project.run_kedro(*map(str, directories), module="killed")
    assert len(list(data.rglob(".*.partial"))) == len(directories)
    project.run_in_process(to_outputs=["catalogue_table"])
    assert list(data.rglob(".*.partial")) == []


def test_the_cache_of_fits_refuses_a_url(project):
    dataset_type = "ccsn_eos_kedro.datasets.workers.WorkersDataset"
    project.configure(
        workers={"type": dataset_type, "path": "memory://fits", "n_jobs": 1, "scheduler": None}
    )
    with pytest.raises(Exception, match="The path of workers must be a local path"):
        project.run_in_process()
