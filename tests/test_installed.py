"""A wheel, installed outside this repository, in an empty directory."""

import os
import subprocess
import sys

import pytest
import yaml
from projects import ROOT

from ccsn_eos_kedro import __version__
from ccsn_eos_kedro.__main__ import set_up_project


@pytest.mark.slow
def test_wheel_sets_up_an_empty_directory_for_kedro(tmp_path):
    def run_process(*command, **options):
        process = subprocess.run(command, capture_output=True, text=True, **options)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    site, directory = tmp_path / "site", tmp_path / "empty"
    run_process(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    pip_options = ["--no-deps", "--no-index", "--target", site]
    run_process(sys.executable, "-m", "pip", "install", *pip_options, *tmp_path.glob("*.whl"))
    directory.mkdir()
    process_options = {"cwd": directory, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run_process(
        sys.executable, "-c", "import ccsn_eos_kedro as p; print(p)", **process_options
    )

    command = site / "bin/ccsn-eos-kedro"
    assert __version__ in run_process(command, "--version", **process_options)
    assert not list(directory.iterdir())
    packaged_files = {path.relative_to(site / "ccsn_eos_kedro") for path in site.rglob("*.yml")}
    source_files = {path.relative_to(ROOT) for path in ROOT.glob("conf/**/*.yml")}
    assert packaged_files == {path for path in source_files if "local" not in path.parts}
    assert (site / "ccsn_eos_kedro/migrations/conf_0.1.0.yaml").is_file()

    parameters = {"evaluation": {"models": "nb", "repeats": 2}, "compute": {"n_jobs": 1}}
    options = {"to_outputs": "table_4", "params": parameters}
    (directory / "run.yml").write_text(yaml.safe_dump({"run": options}))
    assert "over 2 " in run_process(command, "--config", "run.yml", **process_options)
    assert [path.name for path in directory.glob("conf/**/*.yml")] == ["logging.yml"]
    arguments = ["run", "--to-outputs=catalogue_table", "--params=study=b"]
    run_process(sys.executable, "-m", "kedro", *arguments, **process_options)
    assert (directory / "data/08_reporting/b/catalogue.csv").is_file()


def test_existing_files_are_not_overwritten(tmp_path):
    set_up_project(tmp_path)
    logging_path = tmp_path / "conf/logging.yml"
    logging_path.write_text("version: 1")
    set_up_project(tmp_path)
    assert logging_path.read_text() == "version: 1"


def test_directory_of_another_project_is_not_modified(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[project]\nname = 'other'")
    with pytest.raises(SystemExit, match="belongs to another project"):
        set_up_project(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["pyproject.toml"]
