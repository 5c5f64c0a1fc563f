import pydoc
import re
import shlex
import subprocess
import sys

import pytest
import yaml
from kedro.io import AbstractDataset
from projects import ROOT

from ccsn_eos_kedro.cli import run
from ccsn_eos_kedro.config.loader import ValidatingConfigLoader
from ccsn_eos_kedro.config.schema import validate_parameters
from ccsn_eos_kedro.defaults import default_parameters, merge_parameters
from ccsn_eos_kedro.experiments.definitions import ModelDefinition
from ccsn_eos_kedro.experiments.predictions import make_fit
from ccsn_eos_kedro.pipeline_registry import register_pipelines
from ccsn_eos_kedro.settings import CONFIG_LOADER_ARGS

DEFAULTS = default_parameters()
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def find_anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in find_anchors(target), f"{path}#{anchor}"


def find_code_blocks(page, language):
    return re.findall(f"```(?:{language})\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def parametrize_pages(language):
    pages = [page for page in PAGES if find_code_blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def find_commands(page):
    """Return the options of each `kedro run` on a page."""
    lines = "\n".join(find_code_blocks(page, "sh|bash"))
    matches = re.findall("^(?:kedro run|ccsn-eos-kedro)(.*)", lines, re.MULTILINE)
    return [shlex.split(options, comments=True) for options in matches]


@pytest.mark.slow
@parametrize_pages("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "examples.py"
    script.write_text("\n".join(find_code_blocks(page, "python")), "utf-8")
    process = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr


def list_yaml_examples():
    """Return every fenced YAML block, and every inline example that starts with ``models:``."""
    return [
        pytest.param(example, id=f"{page.name}-{index}")
        for page in PAGES
        for index, example in enumerate(
            find_code_blocks(page, "yaml") + re.findall("`(models: .+?)`", page.read_text("utf-8"))
        )
    ]


@pytest.mark.parametrize("example", list_yaml_examples())
def test_yaml_example_loads_and_its_models_fit(
    example, tmp_path, monkeypatch, small_features, small_splits
):
    monkeypatch.chdir(tmp_path)
    local = tmp_path / "conf/local"
    local.mkdir(parents=True)
    (local / "journal.mplstyle").write_text("font.size: 9")
    (local / "credentials.yml").write_text("my_store: {key: dummy, secret: dummy}")
    content = yaml.safe_load(example)
    if all(isinstance(entry, dict) and "type" in entry for entry in content.values()):
        config_key = "catalog"
    elif content.keys() <= yaml.safe_load((ROOT / "conf/base/globals.yml").read_text()).keys():
        config_key = "globals"
    else:
        config_key = "parameters"
    (local / f"{config_key}.yml").write_text(example, "utf-8")

    config = ValidatingConfigLoader(tmp_path / "conf", **CONFIG_LOADER_ARGS)
    catalog, parameters = config["catalog"], config["parameters"]
    assert content.keys() <= config[config_key].keys()
    for name in content.keys() & catalog.keys():
        AbstractDataset.from_config(name, catalog[name])
    for name in content.get("models", ()):
        definition = ModelDefinition(**parameters["models"][name])
        model = definition.build(name)
        # A grid that is inherited from conf/base has its own tests.
        for cell in [{}, *(definition.list_cells() if "grid" in content["models"][name] else ())]:
            epoch_limits = {
                key: 2 for key in model.estimator.get_params() if key.endswith("max_epochs")
            }
            fit = make_fit(
                small_features, "GR", model.with_values(**cell | epoch_limits), small_splits[0]
            )
            predicted = fit.run().predicted
            assert predicted.shape == fit.test.shape
            assert epoch_limits or len(set(predicted)) > 1


@parametrize_pages("sh|bash")
def test_commands_name_existing_pipelines_environments_and_parameters(page):
    for arguments in find_commands(page):
        options = dict(zip(arguments[::2], arguments[1::2], strict=True))
        assert options.pop("--pipeline", "__default__") in register_pipelines()
        assert (ROOT / "conf" / options.pop("--env", "base")).is_dir()
        context = run.make_context("run", ["--params", options.pop("--params", "")])
        validate_parameters(merge_parameters(DEFAULTS, context.params["params"]))
        assert not options


@pytest.mark.slow
def test_tutorial_commands_write_the_documented_files(project):
    tutorial = ROOT / "docs/tutorial.md"
    for arguments in find_commands(tutorial)[:2]:
        project.run_kedro("run", *arguments)
    for name in re.findall(r"`(\w+\.(?:csv|png))`", tutorial.read_text("utf-8")):
        assert (project.results / name).exists(), name


def test_public_names_exist_and_are_documented():
    rows = re.findall(
        r"^\| `(.+?)` \| (.+?) \|", (ROOT / "docs/python.md").read_text("utf-8"), re.M
    )
    assert len(rows) > 20
    for module, names in rows:
        for name in re.findall("`(.+?)`", names):
            public_object = pydoc.locate(f"ccsn_eos_kedro.{module}.{name}")
            assert public_object is not None, name
            assert public_object.__doc__, name


def test_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text("utf-8")
    assert [page.name for page in PAGES if f"({page.name})" not in index] == ["README.md"] * 2
