import importlib
import shutil
import sys

import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from ccsn_eos_kedro.compute import code
from ccsn_eos_kedro.experiments.fits import Fit
from ccsn_eos_kedro.pipelines.data_engineering.parameters import DataEngineering
from ccsn_eos_kedro.reporting.figures import Plot


def hash_referenced_code(value):
    return code.hash_user_modules(code.ModuleCollector(value).modules)


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    def write_module(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text)
        importlib.invalidate_caches()

    for directory in (tmp_path, tmp_path / "site-packages"):
        directory.mkdir(exist_ok=True)
        monkeypatch.syspath_prepend(directory)
    yield write_module
    sys.modules.pop("user_model", None)


@pytest.mark.parametrize(
    ("helper_path", "import_statement"),
    [
        ("user_helper.py", "import math, user_helper"),
        ("user_helpers/scale.py", "from user_helpers.scale import SCALE"),
        ("site-packages/installed_models/deep/scale.py", "import installed_models"),
    ],
)
def test_user_code_hash_covers_its_imports_and_no_other_files(
    write_module, helper_path, import_statement
):
    write_module("user_model.py", f"def transform(x):\n    {import_statement}\n")
    model = make_pipeline(
        FunctionTransformer(importlib.import_module("user_model").transform), SVC()
    )
    write_module(helper_path, "SCALE = 1")
    initial_hashes = hash_referenced_code(model)
    write_module("plots.py", "CAPTION = 'another'")
    assert (
        hash_referenced_code(model)
        == hash_referenced_code({"network": "user_model.transform"})
        == initial_hashes
    )
    write_module(helper_path, "SCALE = 2")
    assert hash_referenced_code(model) != initial_hashes


def test_code_named_by_dotted_path_is_not_imported(write_module):
    write_module("user_model.py", "raise SystemExit")
    assert list(hash_referenced_code(["user_model:network", "sklearn.svm.SVC", "GShenFSU2.1"])) == [
        "user_model"
    ]


@pytest.mark.parametrize(
    ("file", "invalidates_fits"),
    [
        ("reporting/tables.py", False),
        ("reporting/house.mplstyle", False),
        ("pipelines/evaluation/nodes.py", False),
        ("pipelines/evaluation/parameters.py", True),
        ("waveforms/features.py", True),
        ("models/local_lda.py", True),
    ],
)
def test_only_library_edits_invalidate_fits(tmp_path, monkeypatch, file, invalidates_fits):
    ignore = shutil.ignore_patterns("__pycache__")
    root = shutil.copytree(code._PACKAGE_DIRECTORY, tmp_path / code.PACKAGE, ignore=ignore)
    monkeypatch.setattr(code, "_PACKAGE_DIRECTORY", root)
    jobs = [(Fit, DataEngineering), Plot]
    scopes = [code.select_package_scope(code.ModuleCollector(job).modules) for job in jobs]
    fit_hash, plot_hash = map(code.hash_source_files, scopes)
    (root / file).write_text("edited")
    assert (code.hash_source_files(scopes[0]) != fit_hash) == invalidates_fits
    assert code.hash_source_files(scopes[1]) != plot_hash
