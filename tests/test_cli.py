import errno
import json
import os
import signal
from contextlib import ExitStack
from functools import partial
from math import inf

import psutil
import pytest
from click.testing import CliRunner
from jobs import read_lines, wait_until
from kedro.framework.project import configure_project
from projects import FAST_PARAMETERS, Project

from ccsn_eos_kedro.cli import cli
from ccsn_eos_kedro.io.typed_json import decode_typed

pytestmark = pytest.mark.slow
BLOCKING_PARAMETERS = FAST_PARAMETERS | {
    "models": {"slow": {"estimator": "jobs.BlockingNB"}},
    "evaluation": {"repeats": 4, "models": ["slow"]},
}


@pytest.fixture
def run_command(project, monkeypatch):
    """Call the command in this process."""
    monkeypatch.chdir(project.directory)
    configure_project("ccsn_eos_kedro")
    return lambda *arguments, **options: CliRunner(**options).invoke(cli, ["run", *arguments])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--runner", "ParallelRunner"], "Leave out --runner"),
        (["--env", "papr"], "conf/papr"),
        (["--runner", "ThreadRunner"], "Leave out --runner"),
        (["--only-missing-outputs"], "Leave out --only-missing-outputs"),
        (["--params", "tuning.max_cell=1"], "tuning.max_cell: no such parameter"),
        (["--from-inputs", "splits"], "which no run has made"),
    ],
)
def test_invalid_input_prints_a_message_before_any_work(project, run_command, arguments, message):
    result = run_command(*arguments)
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: ")
    assert message in result.stderr
    assert not project.results.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pipeline", "grep_transfers"], "Choose from __default__, data_engineering"),
        (["--params", "evaluation.models=rf,svm"], "Expected key=value, got 'svm'"),
        (["--params", "data_engineering.window_ms=[-2, 3"], "not a valid YAML value"),
        (["--tags", "evalution"], "evalution"),
        (["--namespaces", "evalution"], "evalution"),
        (["--from-nodes", "nothing"], "nothing"),
        (["--to-outputs", "table_9"], "table_9"),
        (["--config", "conf/base/parameters.yml"], "under `run:`"),
    ],
)
def test_invalid_option_is_named(run_command, arguments, message):
    result = run_command(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("name", ["1.10", "010", "1e3"])
def test_numeric_study_name_is_preserved(project, run_command, name):
    (project.directory / "run.yml").write_text(f"run:\n  params:\n    study: {name}")
    for arguments in (
        ["--params", f"seed=1, study={name},tuning.folds=3"],
        ["--config", "run.yml"],
    ):
        result = run_command("--to-outputs", "catalogue_table", *arguments)
        assert result.exit_code == 0, result.output
        assert {path.name for path in project.results.parent.iterdir()} <= {name, "_earlier"}


def test_directory_name_with_brackets_loads_local_catalog(tmp_path):
    project = Project(tmp_path / "sn [v2] #1")
    project.run_in_process(to_outputs=["catalogue_table"])
    assert len(project.read_table("catalogue")) == 120


def test_pipelines_that_share_nodes_run_together(project, run_command):
    result = run_command("--pipelines", "tuning,train", "--to-outputs", "catalogue_table")
    assert result.exit_code == 0, result.exception
    assert len(project.read_table("catalogue")) == 120


@pytest.mark.parametrize("error_number", [errno.EROFS, errno.EACCES])
def test_read_only_data_directory_prints_a_message(project, run_command, monkeypatch, error_number):
    def raise_os_error(path, *args, **kwargs):  # File permissions do not apply to root.
        raise OSError(error_number, os.strerror(error_number), str(path))

    monkeypatch.setattr(os, "mkdir", raise_os_error)
    result = run_command()
    assert result.exit_code == 1
    assert os.strerror(error_number) in result.stderr
    assert str(project.directory / "data") in result.stderr


def test_integer_keys_and_infinity_reach_the_report(project, run_command):
    model = {
        "estimator": "sklearn.svm.SVC",
        "values": {"C": inf, "max_iter": 10_000},
        "grid": {"class_weight": [{0: 5, 1: 1}]},
    }
    project.configure(FAST_PARAMETERS | {"models": {"weighted": model}})
    params = "evaluation.models=weighted,models.weighted.values.class_weight={0: 2, 1: 1}"
    result = run_command("--pipeline", "evaluation", "--params", params)
    assert result.exit_code == 0, result.exception
    (parameters,) = project.read_table("table_3")["parameters"]
    assert json.loads(parameters, object_hook=decode_typed) == {"class_weight": {0: 2, 1: 1}}
    # A slice that starts from the stored datasets finds them unchanged.
    result = run_command(
        "--pipeline", "tuning", "--from-inputs", "hyperparameters", "--params", params
    )
    assert result.exit_code == 0, result.output


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_interrupted_run_terminates_its_workers_and_resumes(project):
    project.configure(BLOCKING_PARAMETERS)
    log_path, stall_path = project.directory / "fits.log", project.directory / "stall"
    stall_path.touch()

    def stop_at_fit(fit_count, send_signal):
        # A child inherits SIG_IGN for SIGINT if pytest runs in the background.
        restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        options = {"start_new_session": True, "preexec_fn": restore_sigint}
        with (
            project.start("run", "--to-outputs", "scores_table", **options) as run,
            ExitStack() as cleanup,
        ):
            cleanup.callback(run.kill)
            wait_until(lambda: len(read_lines(log_path)) == fit_count)
            wait_until(
                lambda: len(list(project.directory.glob("data/06_models/fits/*/*.pkl"))) == 3
            )
            children = psutil.Process(run.pid).children(recursive=True)
            send_signal(run.pid)
            output = run.communicate(timeout=60)[0]
        wait_until(lambda: all(map(has_exited, children)))
        return run.returncode, output

    status, output = stop_at_fit(4, lambda pid: os.killpg(pid, signal.SIGINT))
    assert status == 130
    assert "Traceback" not in output
    stop_at_fit(5, lambda pid: os.kill(pid, signal.SIGKILL))

    stall_path.unlink()
    project.run_kedro("run", "--to-outputs", "scores_table")
    assert len(read_lines(log_path)) == 8 + 2  # Only the two fits that were interrupted ran again.
    resumed_scores = project.read_table("scores")

    # Two concurrent, uninterrupted runs on an empty cache give the same scores.
    (project.directory / "data/06_models").rename(project.directory / "data/old")
    runs = [
        project.start("run", "--to-outputs", "scores_table", f"--params=study={study}")
        for study in "ab"
    ]
    for study, run in zip("ab", runs, strict=True):
        output = run.communicate(timeout=300)[0]
        assert run.returncode == 0, output
        project.results = project.results.with_name(study)
        assert project.read_table("scores").equals(resumed_scores)
