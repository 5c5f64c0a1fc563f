"""The stress checks on the waveforms of Dimmelmeier et al. 2008."""

import pytest
import yaml

from ccsn_eos_kedro.datasets import WaveformFolderDataset
from ccsn_eos_kedro.defaults import CONF_DIRECTORY, default_parameters
from ccsn_eos_kedro.experiments.correction.checks import run_stress_checks
from ccsn_eos_kedro.experiments.correction.transfer import pivot_methods
from ccsn_eos_kedro.experiments.definitions import Definitions
from ccsn_eos_kedro.pipelines.data_engineering import nodes
from ccsn_eos_kedro.pipelines.data_engineering.parameters import DataEngineering
from ccsn_eos_kedro.pipelines.grep_correction.parameters import GrepCorrectionOptions

pytestmark = pytest.mark.slow

PARAMETERS = default_parameters()
OPTIONS = GrepCorrectionOptions(**PARAMETERS["grep_correction"])
#: The files' names give no T/|W|.
CHECKS = {name: check for name, check in OPTIONS.checks.items() if check.unequal != "rotation"}
EXPECTED_FAILURES = {
    "by_eos": "without GR labels, a distortion that differs by EOS is confounded with the EOS",
    "blur": "the map has no term for a blur",
    "echo": "the map has no term for an echo",
}


class InProcessWorkers:
    def run(self, jobs, description):
        return [job.run() for job in jobs]


@pytest.fixture(scope="module")
def means(shared_data):
    entry = yaml.safe_load((CONF_DIRECTORY / "dimmelmeier/catalog.yml").read_text())[
        "raw_waveforms"
    ]
    del entry["type"]
    raw = WaveformFolderDataset(**entry | {"path": str(shared_data / "dimmelmeier2008")}).load()
    options = DataEngineering(**PARAMETERS["data_engineering"])
    waveforms = nodes.prepare_waveforms(raw, options)[0]
    features = nodes.sample_window(nodes.align_waveforms(waveforms, options), options)
    splits = nodes.split_waveforms(waveforms, options, 20, 0)
    _, models = OPTIONS.build(Definitions(PARAMETERS["models"]), [], features, "grep_correction")
    summary = run_stress_checks(
        features, splits, [*models.values()], OPTIONS.map.build(), CHECKS, InProcessWorkers()
    )
    return pivot_methods(summary, "check")


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(
            name,
            marks=pytest.mark.xfail(
                reason=EXPECTED_FAILURES[name], raises=AssertionError, strict=True
            ),
        )
        if name in EXPECTED_FAILURES
        else name
        for name in CHECKS
        if name != "no_distortion"
    ],
)
def test_the_map_closes_three_quarters_of_the_gap(means, check):
    gains = means.loc[check] - means.loc[check, "none"]
    assert gains["mapped"] >= 0.75 * gains["trained_on_gr"]


def test_every_distortion_opens_a_gap_and_the_map_never_lowers_accuracy(means):
    assert (means["trained_on_gr"] > means["none"] + 3).drop("no_distortion").all()
    assert (means["mapped"] >= means["none"]).all()
