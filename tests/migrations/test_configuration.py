"""Project directories that releases 0.1.0 to 0.3.0 set up and ran in. See ``releases/make.py``."""

import re
import shutil
import tarfile
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from kedro.framework.project import configure_project
from kedro.framework.session import KedroSession
from kedro.io import AbstractDataset, DataCatalog

from ccsn_eos_kedro.cli import cli
from ccsn_eos_kedro.config.loader import ValidatingConfigLoader
from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.migrations.configuration import upgrade_configuration
from ccsn_eos_kedro.settings import CONFIG_LOADER_ARGS

pytestmark = pytest.mark.slow

VERSIONS = ["0.1.0", "0.2.0", "0.3.0"]


def extract_project(version, directory):
    with tarfile.open(Path(__file__).with_name("releases") / version / "project.tar.xz") as archive:
        archive.extractall(directory / version)
    return directory / version


@pytest.fixture
def legacy_project(tmp_path):
    """A project of release 0.1.0, with its ``conf/`` as it was installed."""
    directory = extract_project("0.1.0", tmp_path)
    shutil.copytree(directory / "defaults/base", directory / "conf/base", dirs_exist_ok=True)
    for path in directory.glob("conf/local/*.yml"):
        path.unlink()
    return directory


def replace_text(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def create_loader(directory, env=None):
    return ValidatingConfigLoader(directory / "conf", env, **CONFIG_LOADER_ARGS)


def read_files(directory):
    paths = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def load_environments(directory):
    keys = ("parameters", "catalog")
    return [create_loader(directory, env)[key] for env in ("local", "paper") for key in keys]


def upgrade_and_load(directory):
    upgrade_configuration(directory / "conf")
    return create_loader(directory)


def test_unedited_project_gets_current_defaults(legacy_project, tmp_path):
    upgrade_configuration(legacy_project / "conf")
    assert load_environments(legacy_project) == load_environments(tmp_path)
    assert [path.name for path in legacy_project.glob("conf/**/*.yml")] == ["logging.yml"]


def test_upgrade_retains_only_user_edits(legacy_project):
    conf = legacy_project / "conf"
    base = conf / "base"
    replace_text(base / "parameters.yml", "seed: 0", "seed: ${tuning.folds}")
    replace_text(base / "parameters_models.yml", "n_estimators: 100", "n_estimators: 7")
    replace_text(base / "parameters_models.yml", "      max_depth: [null, 10, 15, 20]\n", "")
    replace_text(base / "catalog.yml", "seed: 0", "seed: 3")
    replace_text(base / "catalog.yml", "_results: data/08_reporting", "_results: out")
    replace_text(conf / "paper/parameters.yml", "repeats: 100", "repeats: 30")
    replace_text(conf / "paper/parameters.yml", "max_cells: 1", "folds: 5")
    checks = base / "parameters_grep_correction.yml"
    checks.write_text(re.sub(r".*echo:.*\n", "", checks.read_text("utf-8")), "utf-8")
    (base / "parameters_mine.yml").write_text("models: {own: {estimator: sklearn.svm.NuSVC}}")
    (conf / "local/parameters.yml").write_text("study: mine  # as typed")
    original_files = read_files(base)

    for _ in range(2):
        loader = upgrade_and_load(legacy_project)
        parameters, catalog = loader["parameters"], loader["catalog"]
        forest, default = parameters["models"]["rf"], default_parameters()["models"]["rf"]
        assert forest["estimator"] == default["estimator"]
        assert forest["values"] == default["values"] | {"n_estimators": 7}
        assert set(forest["grid"]) == set(default["grid"]) - {"max_depth"}
        assert (parameters["seed"], parameters["study"]) == (5, "mine")
        assert {"own", "local_lda"} <= set(parameters["models"])
        assert catalog["raw_waveforms"]["seed"] == 3
        assert catalog["{name}_page"]["path"] == "out/mine/{name}"
        assert catalog["study"]["path"] == "out/mine"
        assert set(parameters["grep_correction"]["checks"]) & {"echo", "blur"} == {"blur"}
    paper_parameters = create_loader(legacy_project, "paper")["parameters"]
    assert paper_parameters["evaluation"]["repeats"] == 30
    assert paper_parameters["tuning"]["max_cells"] == 10
    edited_groups = set(yaml.safe_load((base / "parameters.yml").read_text()))
    assert edited_groups == {"seed", "tuning", "models", "grep_correction"}
    assert read_files(legacy_project / "conf_0.1.0/base") == original_files
    assert (conf / "local/parameters.yml").read_text() == "study: mine  # as typed"


def test_upgrade_retains_custom_results_directory(legacy_project):
    replace_text(
        legacy_project / "conf/base/catalog.yml",
        "_results: data/08_reporting/${globals:study}",
        "_results: out",
    )
    catalog = upgrade_and_load(legacy_project)["catalog"]
    assert (catalog["study"]["path"], catalog["{name}_page"]["path"]) == ("out", "out/{name}")


def test_upgrade_does_not_overwrite_existing_backup(legacy_project):
    backup = read_files(shutil.copytree(legacy_project / "conf", legacy_project / "conf_0.1.0"))
    replace_text(legacy_project / "conf/base/parameters.yml", "seed: 0", "seed: 7")
    edited_files = read_files(legacy_project / "conf/base")
    assert upgrade_and_load(legacy_project)["parameters"]["seed"] == 7
    assert read_files(legacy_project / "conf_0.1.0") == backup
    assert read_files(legacy_project / "conf_0.1.0_2/base") == edited_files


def test_project_partly_upgraded_by_0_2_0_retains_every_model(legacy_project):
    for path in legacy_project.glob("conf/base/parameters*"):
        path.unlink()
    (legacy_project / "conf/base/parameters.yml").write_text("models: {svm: {values: {C: 3}}}")
    models = upgrade_and_load(legacy_project)["parameters"]["models"]
    assert (models["svm"]["values"]["C"], list(models)) == (3, list(default_parameters()["models"]))


@pytest.mark.parametrize("failing_rename", range(5))
def test_interrupted_upgrade_resumes(legacy_project, monkeypatch, failing_rename):
    replace_text(legacy_project / "conf/base/parameters.yml", "seed: 0", "seed: 7")
    original_files = read_files(legacy_project / "conf/base")
    rename, rename_indices = Path.rename, iter(range(9))

    def rename_or_interrupt(path, target):
        if next(rename_indices) == failing_rename:
            raise KeyboardInterrupt
        rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename_or_interrupt)
        with pytest.raises(KeyboardInterrupt):
            upgrade_configuration(legacy_project / "conf")
    assert upgrade_and_load(legacy_project)["parameters"]["seed"] == 7
    assert list(map(read_files, legacy_project.glob("conf_0.1.0*/base"))) == [original_files]


@pytest.mark.parametrize("version", VERSIONS)
def test_released_parameters_and_catalog_entries_load_as_overrides(version, tmp_path, monkeypatch):
    directory = extract_project(version, tmp_path)
    upgrade_configuration(directory / "conf")
    monkeypatch.chdir(directory)
    for path in directory.glob("defaults/base/*.yml"):
        shutil.copy(path, directory / "conf/local")
    loader = create_loader(directory)
    assert loader["parameters"]["evaluation"]["repeats"] == 5
    catalog = DataCatalog.from_config(loader["catalog"])
    patterns = ["table_1", "figure_1", "accuracy_table", "reach_figure", "report_page"]
    for name in [*catalog.keys(), *patterns]:
        assert catalog.get(name) is not None, name


@pytest.mark.parametrize("version", VERSIONS)
def test_legacy_project_migrates_and_archives_results(version, tmp_path, monkeypatch):
    """Its results are previewed and archived, its edits apply, and no cached fit is reused."""
    directory = extract_project(version, tmp_path)
    results = directory / "data/08_reporting/local"
    original_files = read_files(results)
    assert {"accuracy.csv", "scores.tex", "figure_3.pdf"} <= {path.name for path in original_files}
    (results / "accuracy.txt").write_text("mine")
    old_fits = set(directory.glob("data/06_models/fits/**/*.pkl"))
    assert old_fits

    configure_project("ccsn_eos_kedro")
    with KedroSession.create(directory) as session:
        assert "GREP" in str(session.load_context().catalog["accuracy_table"].preview())
    monkeypatch.chdir(directory)
    result = CliRunner().invoke(cli, ["run", "--to-outputs=accuracy_table"])
    assert result.exit_code == 0, result.output
    assert not (directory / "conf/base/parameters_models.yml").exists()
    assert create_loader(directory)["parameters"]["evaluation"]["repeats"] == 2
    (archived_files,) = map(read_files, results.parent.glob("_earlier/*"))
    assert archived_files.items() <= original_files.items()
    rewritten_files = {Path("methods.tex"), Path("references.bib")}
    assert original_files.keys() - archived_files.keys() <= rewritten_files
    assert (results / "accuracy.txt").read_text() == "mine"
    assert pd.read_csv(results / "accuracy.csv")["model"].tolist() == ["nb", "nb"]
    assert len(set(directory.glob("data/06_models/fits/**/*.pkl")) - old_fits) >= 4


@pytest.mark.parametrize(
    "class_name",
    [
        "CombinedCatalogueDataset",
        "RichersDataset",
        "SyntheticCatalogueDataset",
        "WaveformFolderDataset",
        "WaveformTableDataset",
        "classifiers.ClassifiersDataset",
        "detector.ExampleObservationsDataset",
        "detector.NoiseCurvesDataset",
        "detector.NoiseStrainDataset",
        "detector.ObservationsDataset",
        "detector.SimulationsDataset",
        "eos.EosPropertiesDataset",
        "exhibits.ExhibitDataset",
        "exhibits.FigureDataset",
        "exhibits.TableDataset",
        "previews.FactsDataset",
        "profile.PolytropeDataset",
        "profile.ProfileTableDataset",
        "workers.StudyDataset",
        "workers.WorkersDataset",
    ],
)
def test_dataset_class_of_a_released_catalog_is_importable(class_name):
    assert issubclass(resolve_name(f"ccsn_eos_kedro.datasets.{class_name}"), AbstractDataset)
