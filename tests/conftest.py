import os

import pytest
from hypothesis import HealthCheck, settings
from omegaconf import OmegaConf
from projects import ROOT, Project

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.definitions import ModelDefinition
from ccsn_eos_kedro.experiments.splits import make_splits
from ccsn_eos_kedro.waveforms.features import plain_features
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

# The tests' own imports of GWpy must not restyle the figures of other tests.
os.environ["GWPY_RCPARAMS"] = "0"

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The directory of real simulation data, which may not be redistributed."""
    directory = ROOT.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the real simulation data is not in ../shared/data")
    return directory


@pytest.fixture
def workers(tmp_path):
    """One worker process and an empty cache."""
    return Workers(tmp_path / "fits", n_jobs=1)


@pytest.fixture(scope="session")
def shared_workers(tmp_path_factory):
    """One worker process, and a cache that tests share."""
    return Workers(tmp_path_factory.mktemp("fits"), n_jobs=1)


@pytest.fixture(scope="session")
def definitions():
    """The models of conf/base."""
    models = OmegaConf.to_container(OmegaConf.load(ROOT / "conf/base/parameters_models.yml"))
    return {name: ModelDefinition(**entry) for name, entry in models["models"].items()}


@pytest.fixture(scope="session")
def small_catalogue():
    """25 synthetic waveforms of each of four EOS, in GR and in GREP."""
    counts = dict.fromkeys(["SFHo", "LS220", "HSDD2", "GShenFSU2.1"], 25)
    return synthetic_catalogue(1, {"GR": counts, "GREP": counts})


@pytest.fixture(scope="session")
def small_features(small_catalogue):
    return plain_features(small_catalogue, (-2, 6), 10)


@pytest.fixture(scope="session")
def small_splits(small_catalogue):
    return make_splits(small_catalogue.table, 3, 0, 0.2, 0.2)


@pytest.fixture
def project(tmp_path):
    """A fresh project directory with this repository's configuration."""
    return Project(tmp_path / "project")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    """List the tests that were skipped because the real data is absent."""
    result = yield
    skipped = terminalreporter.stats.get("skipped", [])
    test_ids = {
        report.nodeid.partition("[")[0] for report in skipped if "../shared" in str(report.longrepr)
    }
    if test_ids:
        terminalreporter.section("NOT CHECKED, because ../shared is absent", yellow=True)
        for test_id in sorted(test_ids):
            file, _, name = test_id.partition("::test_")
            terminalreporter.line(f"{name.replace('_', ' ')} ({file})")
    return result
