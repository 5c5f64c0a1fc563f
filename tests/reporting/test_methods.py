import re
import shutil
import subprocess

import pandas as pd
import pytest
from omegaconf import OmegaConf
from pydantic_core import to_jsonable_python

from ccsn_eos_kedro.config.schema import validate_parameters
from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.pipeline_registry import register_pipelines
from ccsn_eos_kedro.reporting.methods import render_methods_files
from ccsn_eos_kedro.reporting.tables import to_csv
from ccsn_eos_kedro.study.lineage import Lineage
from ccsn_eos_kedro.waveforms.catalogue import Source
from ccsn_eos_kedro.waveforms.screening import REFERENCE_PREFIX

PIPELINES = register_pipelines()
ALL_NODES = sum(PIPELINES.values())
WAVEFORMS = pd.DataFrame(
    {
        "eos": ["BHBΛφ", "BHBΛφ", "a_b&%", "a_b&%", "BHBΛφ"],
        "gravity": ["GR", "GR", "GR", "GREP", "GR"],
        "t_over_w": 0.1,
        "used": [True] * 4 + [False],
        "near_copy_of": ["", "first", "", "", ""],
        "split_group": [0, 0, 2, 3, 4],
    }
)
CATALOGUE_CSV = to_csv(WAVEFORMS, Source(r"Richers \cite{x}")).encode()


def make_parameters(**changes):
    merged = OmegaConf.merge(default_parameters(), changes)
    return to_jsonable_python(validate_parameters(OmegaConf.to_container(merged)))


DEFAULTS = make_parameters()


def render_files(pipeline, catalogue=CATALOGUE_CSV, **changes):
    """Return the files of a study that has run only `pipeline`, and has only its parameters."""
    parameters = make_parameters(**changes) if changes else DEFAULTS
    names = [name for name in pipeline.inputs() if name.startswith("params:")]
    facts = {name: get_nested_value(parameters, name.removeprefix("params:")) for name in names}
    datasets = pipeline.all_outputs()
    catalogue = catalogue if "catalogue_table" in datasets else None
    files = render_methods_files(Lineage(facts).get_parameters(names), datasets, catalogue)
    return {name: content.decode("ascii") for name, content in files.items()}


def get_nested_value(values, name):
    for key in name.split("."):
        values = values[key]
    return values


def render_text(*arguments, **changes):
    return " ".join(render_files(*arguments, **changes)["methods.tex"].split())


@pytest.mark.parametrize("name", PIPELINES)
def test_each_pipeline_is_described_and_only_its_citations_are_listed(name):
    files = render_files(PIPELINES[name])
    cited_keys = ",".join(re.findall(r"\\cite\{(.*?)\}", files["methods.tex"])).split(",")
    assert set(re.findall(r"^@\w+\{(.*),", files["references.bib"], re.MULTILINE)) == set(
        cited_keys
    )
    tagged_nodes = PIPELINES[name].only_nodes_with_tags(name)
    if tagged_nodes.nodes and name != "compare":  # A comparison is of studies, and has no methods.
        assert render_text(PIPELINES[name]) != render_text(PIPELINES[name] - tagged_nodes)


@pytest.mark.slow
def test_partial_run_has_the_parameters_that_its_methods_need():
    for dataset in ALL_NODES.all_outputs():
        if dataset.startswith("table_") or dataset.endswith("_table"):
            assert "ccsn" in render_text(ALL_NODES.to_outputs(dataset))


def test_text_depends_on_parameters_and_catalogue():
    default_text = render_text(PIPELINES["evaluation"])
    changed_text = render_text(
        PIPELINES["evaluation"],
        to_csv(WAVEFORMS.drop(columns="split_group"), Source("made up", True)).encode(),
        seed=7,
        data_engineering={"window_ms": [-1.5, 4], "test_fraction": 0.07, "amplitude": "none"},
        evaluation={"repeats": 12, "models": ["svm", "xgb"]},
        tuning={"max_cells": None, "each_repeat": False},
    )
    pairs = [
        ("5 random splits from the seed 0", "12 random splits from the seed 7"),
        ("$-2$ to 6~ms", "$-1.5$ to 4~ms"),
        (r"held out 20\%", r"held out 7\%"),
        ("divided by its amplitude", "left in cm"),
        ("Keras", "were support vector machine and extreme gradient boosting."),
        ("at most 10 of its cells", "all of its cells"),
        ("without its test part", "saw waveforms that later splits tested on"),
        ("They formed 3 groups", "No runs were grouped"),
        (r"''~\cite{richers2017}", "analytic, not simulated"),
    ]
    for before, after in pairs:
        assert (before in default_text, before in changed_text) == (True, False), before
        assert (after in default_text, after in changed_text) == (False, True), after
    assert "We used 4 of its 5 waveforms" in default_text
    assert r"(GR) were 2 with the EOS BHB$\Lambda$$\varphi$ and 1 with" in default_text


def test_correction_is_described_only_if_applied():
    gr_csv, grep_csv = (
        to_csv(WAVEFORMS.assign(gravity=gravity), Source("s")).encode()
        for gravity in ("GR", "GREP")
    )
    assert "To correct GREP" in render_text(PIPELINES["grep_transfer"])
    assert "GREP" not in render_text(ALL_NODES, gr_csv)
    assert "corrected to GR" in render_text(PIPELINES["inference"], grep_csv)
    assert "trained on the GREP waveforms" in render_text(PIPELINES["train"], grep_csv)
    with_references = WAVEFORMS.assign(gravity="GREP", reason=f"{REFERENCE_PREFIX}no EOS")
    for table in (with_references, WAVEFORMS.assign(gravity="GR", corrected_from="s")):
        assert "corrected to GR" in render_text(
            PIPELINES["train"], to_csv(table, Source("s")).encode()
        )
    assert "corrected to GR" in render_text(PIPELINES["train"], train={"gravity": "corrected"})


def test_eos_prior_and_clock_error_are_stated():
    text = render_text(PIPELINES["inference"], inference={"eos_prior": {"A": 2, "B": 1}})
    assert "proportional to 2 and 1 for A and B" in text
    assert r"log-normal error of 4\%" in text
    assert "taken to be exact" in render_text(PIPELINES["inference"], simulation_error={"clock": 0})


@pytest.mark.parametrize("catalogue", [None, b"\xff\xfe", CATALOGUE_CSV.replace(b",", b";")])
def test_missing_or_malformed_catalogue_is_not_described(catalogue):
    text = render_text(ALL_NODES, catalogue)
    assert "The catalogue was" not in text
    assert "grouped" not in text


@pytest.mark.slow
def test_methods_of_every_pipeline_compile_with_their_references(tmp_path):
    if not all(map(shutil.which, ["pdflatex", "bibtex", "pdftotext"])):
        pytest.skip("pdflatex, bibtex or pdftotext is not on PATH")
    for name, text in render_files(ALL_NODES).items():
        (tmp_path / name).write_text(text)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\begin{document}\input{methods}"
        r"\bibliographystyle{plain}\bibliography{references}\end{document}"
    )
    latex = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    commands = [latex, ["bibtex", "paper"], latex, latex, ["pdftotext", "paper.pdf", "-"]]
    _, bibtex, _, log, text = (
        subprocess.check_output(command, cwd=tmp_path) for command in commands
    )
    assert b"Warning" not in bibtex + log
    assert all(phrase in text.decode() for phrase in ("BHBΛ", "arXiv:2409.14508", "Nadeau"))


def test_formula_escapes_in_the_catalogue_are_removed_from_latex():
    catalogue_csv = to_csv(WAVEFORMS.replace("BHBΛφ", "=1+1"), Source("@source")).encode()
    assert b"'=1+1" in catalogue_csv
    text = render_text(PIPELINES["data_engineering"], catalogue_csv)
    assert re.search(r"[ (]=1\+1", text)
    assert "``@source''" in text
