"""The package's imports follow its layers, wherever in a file they are."""

import ast
import subprocess
import sys
import tomllib
from graphlib import CycleError, TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from itertools import chain
from pkgutil import resolve_name as resolve_object

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from projects import ROOT

import ccsn_eos_kedro

PACKAGE = "ccsn_eos_kedro"
#: Every top-level module and package. Each may import only those before it, and `__version__`.
LIBRARY_LAYERS = [
    *("errors", "options", "defaults", "io", "migrations", "waveforms", "gravity", "detector"),
    *("readers", "models", "compute", "experiments", "reporting", "study", "__init__"),
]
KEDRO_LAYERS = [
    *("datasets", "pipelines", "config", "pipeline_registry", "hooks", "settings", "cli"),
    "__main__",
]
LAYERS = LIBRARY_LAYERS + KEDRO_LAYERS


def parse_imports(path, source):
    """Return the dotted names that the file at `path` imports, under TYPE_CHECKING too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = ".".join([PACKAGE, *path.split("/")[:-1]])
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return names


def collect_imports(directory):
    files = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*.py")}
    return {name: parse_imports(name, path.read_bytes()) for name, path in files.items()}


@pytest.fixture(scope="module")
def imports():
    return collect_imports(ROOT / "src" / PACKAGE)


def get_layer(path):
    return path.partition("/")[0].removesuffix(".py")


def find_layer_violations(path, names):
    layer, subpackages = get_layer(path), path.split("/")[1:-1]

    def is_allowed(distribution, target="", subpackage="", *_):
        if distribution != PACKAGE:
            return not distribution.startswith("kedro") or layer in KEDRO_LAYERS
        if (
            target == layer == "pipelines"
            and (ROOT / "src" / PACKAGE / layer / subpackage).is_dir()
        ):
            return [subpackage] == subpackages[:1]
        return target in ["__version__", *LAYERS[: LAYERS.index(layer) + 1]]

    return [name for name in names if not is_allowed(*name.split("."))]


def assert_acyclic(imports):
    def to_module_name(path):
        return f"{PACKAGE}/{path}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    modules = set(map(to_module_name, imports))
    graph = {
        to_module_name(path): {
            name if name in modules else name.rpartition(".")[0]
            for name in names
            if name != f"{PACKAGE}.__version__"  # The package imports its API only on first use.
        }
        for path, names in imports.items()
    }
    TopologicalSorter(graph).prepare()


def test_imports_follow_the_layers_and_the_library_does_not_import_kedro(imports):
    assert set(map(get_layer, imports)) == set(LAYERS)
    violations = {path: find_layer_violations(path, names) for path, names in imports.items()}
    assert {path: names for path, names in violations.items() if names} == {}


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("models/a.py", "import kedro"),
        ("models/a.py", "def f():\n  import kedro.io as io"),
        ("reporting/a.py", "from kedro_datasets import pandas"),
        ("models/a.py", "from ccsn_eos_kedro import compute"),
        ("compute/a.py", "from ..experiments import fits"),
        ("experiments/a.py", "import ccsn_eos_kedro.config"),
        ("pipelines/tuning/a.py", "from ccsn_eos_kedro.pipelines.report import nodes"),
        ("pipelines/tuning/a.py", "from .. import report"),
        ("pipelines/a.py", "import ccsn_eos_kedro.pipelines.report.nodes"),
        ("defaults.py", "import kedro"),
        ("errors.py", "from ccsn_eos_kedro.readers import text"),
        ("__init__.py", "from .datasets import RichersDataset"),
        ("experiments/a.py", "from ccsn_eos_kedro import train"),
        ("hooks.py", "from ccsn_eos_kedro import cli"),
    ],
)
def test_each_kind_of_layer_violation_is_detected(path, line):
    assert find_layer_violations(path, parse_imports(path, line))


def test_third_party_imports_are_declared(imports):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    requirements = chain(
        project["dependencies"], *(extras[name] for name in extras.keys() - {"dev"})
    )
    declared = {canonicalize_name(Requirement(requirement).name) for requirement in requirements}
    modules = {name.partition(".")[0] for names in imports.values() for name in names}
    distributions = packages_distributions()
    undeclared = {
        module
        for module in modules - sys.stdlib_module_names - {PACKAGE}
        if declared.isdisjoint(map(canonicalize_name, distributions.get(module, [module])))
    }
    assert undeclared == set()


def test_imports_are_acyclic(imports):
    assert_acyclic(imports)


@pytest.mark.parametrize(
    "line", ["if TYPE_CHECKING:\n  from .a import A", "def f():\n  from . import a"]
)
def test_cycle_through_a_deferred_import_is_detected(line):
    sources = {"models/a.py": "from .b import B", "models/b.py": line}
    with pytest.raises(CycleError):
        assert_acyclic({path: parse_imports(path, source) for path, source in sources.items()})


def list_imported_modules(code):
    """Return the modules outside the standard library that `code` imports in a fresh process."""
    script = f"import sys\nold = set(sys.modules)\n{code}\nprint(*set(sys.modules) - old)"
    names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    return {name for name in names if name.partition(".")[0] not in sys.stdlib_module_names}


def test_importing_and_listing_the_package_loads_nothing_else():
    assert list_imported_modules(f"import {PACKAGE}; dir({PACKAGE})") == {PACKAGE}


@pytest.mark.slow
def test_top_level_api_does_not_import_kedro():
    modules = list_imported_modules(f"from {PACKAGE} import *")
    assert f"{PACKAGE}.readers.catalogue" in modules
    assert not [name for name in modules if name.startswith("kedro")]


def test_type_checkers_and_dir_see_the_top_level_api(imports):
    declared = [name for name in imports["__init__.py"] if name.startswith(PACKAGE)]
    assert {name.rpartition(".")[2]: resolve_object(name) for name in declared} == {
        name: getattr(ccsn_eos_kedro, name) for name in ccsn_eos_kedro.__all__
    }
    assert set(ccsn_eos_kedro.__all__) <= set(dir(ccsn_eos_kedro))
    assert not hasattr(ccsn_eos_kedro, "no_such_name")


def test_tests_do_not_import_the_benchmarks():
    importers = [
        path
        for path, names in collect_imports(ROOT / "tests").items()
        if any(name.partition(".")[0] == "benchmarks" for name in names)
    ]
    assert importers == []
