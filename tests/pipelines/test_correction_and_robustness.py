"""The two pipelines that use the untuned models, from the features onwards."""

from dataclasses import replace

import numpy as np
import pytest
from kedro.io import DataCatalog, MemoryDataset
from kedro.runner import SequentialRunner
from omegaconf import OmegaConf
from projects import FOUR_EOS, ROOT

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.definitions import Definitions
from ccsn_eos_kedro.experiments.splits import make_splits
from ccsn_eos_kedro.options import SimulationError
from ccsn_eos_kedro.pipelines import grep_correction, robustness
from ccsn_eos_kedro.pipelines.grep_correction.parameters import GrepCorrectionOptions
from ccsn_eos_kedro.pipelines.robustness.parameters import Robustness
from ccsn_eos_kedro.reporting.artifacts import SkippedArtifact
from ccsn_eos_kedro.reporting.pages import Provenance
from ccsn_eos_kedro.waveforms.features import plain_features, sample_time_normalised_features
from ccsn_eos_kedro.waveforms.screening import select_gr_references
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

pytestmark = pytest.mark.slow

PIPELINES = {
    "grep_correction": (grep_correction, GrepCorrectionOptions),
    "robustness": (robustness, Robustness),
}
FAST_OVERRIDES = {"map": {"iterations": 1}, "gr_runs_per_eos": [2, 999]}
DISABLED_CHECKS = dict.fromkeys(
    ["stretch", "chirp", "delay", "by_eos", "echo", "blur", "saturation", "extra_mode"]
)


@pytest.fixture
def run_pipeline(definitions, shared_workers):
    def run_with_overrides(name, catalogue, **overrides):
        module, options = PIPELINES[name]
        values = OmegaConf.load(ROOT / f"conf/base/parameters_{name}.yml")[name]
        inputs = {
            "features": plain_features(catalogue, (-2, 6), 10),
            "normalised_features": sample_time_normalised_features(catalogue, (-1.4, 4.2), 81),
            "waveforms": catalogue,
            "aligned_waveforms": catalogue,
            "gr_references": select_gr_references(catalogue),
            "splits": make_splits(catalogue.table, 1, 0, 0.2, 0.2),
            "params:evaluation.models": ["nb"],
            "params:data_engineering.amplitude": "delta_h",
            "params:simulation_error": SimulationError(clock=0.04),
            "params:models": Definitions(definitions),
            f"params:{name}": options(
                **OmegaConf.to_container(OmegaConf.merge(values, {"models": ["svm"]}, overrides))
            ),
            "workers": shared_workers,
            "source": catalogue.source,
            "provenance": Provenance({}, ""),
        }
        catalog = DataCatalog({key: MemoryDataset(value) for key, value in inputs.items()})
        outputs = SequentialRunner().run(module.create_pipeline(), catalog)
        page = outputs[f"{name}_page"].load()
        blocks = [block for section in page.sections.values() for block in section]
        return page, [block for block in blocks if not isinstance(block, str)]

    return run_with_overrides


@pytest.fixture(scope="module")
def minimal_catalogue(small_catalogue):
    """Two EOS in GR, with no T/|W| and no extra columns."""
    table = small_catalogue.table.drop(columns="A_km").assign(t_over_w=np.nan)
    rows = (table["gravity"] == "GR") & table["eos"].isin(["SFHo", "HSDD2"])
    return replace(small_catalogue, table=table).select(rows)


def test_correction_reports_every_method(run_pipeline, small_catalogue):
    page, artifacts = run_pipeline(
        "grep_correction", small_catalogue, **FAST_OVERRIDES, checks=DISABLED_CHECKS
    )
    methods, *_, checks = artifacts
    assert not any(artifact.notes for artifact in artifacts)
    mean = methods.data.set_index("method")["mean"]
    assert list(mean.index) == ["none", "f_peak", "stretch", "mapped", "corrected", "trained_on_gr"]
    baseline = max(mean["none"], mean["f_peak"])
    closed = (mean - baseline) / (mean["trained_on_gr"] - baseline)
    assert list(methods.displayed_cells["SVM"][-2:]) == [
        f"{closed[method]:.0%}" for method in ("stretch", "mapped")
    ]
    reported = methods.data.set_index("method")["gap_closed"].dropna()
    assert dict(reported) == pytest.approx(dict(100 * closed[["stretch", "mapped", "corrected"]]))
    assert f"closes {closed['mapped']:.0%} of the gap" in page.findings[0]
    assert f"stretch alone {closed['stretch']:.0%}" in page.findings[0]
    assert "own invention" in page.findings[1]
    assert list(checks.displayed_cells["Check"]) == [
        "no_distortion",
        "unequal_eos_shares",
        "unequal_rotation",
    ]
    assert b"Synthetic data" in page.render_files()[".html"]


def test_correction_without_grep_or_rotation_runs_the_other_checks(run_pipeline, minimal_catalogue):
    _, (*others, checks) = run_pipeline(
        "grep_correction", minimal_catalogue, **FAST_OVERRIDES, checks=DISABLED_CHECKS
    )
    assert {other.notes for other in others} == {
        ("Left out because the catalogue has no GREP waveforms.",)
    }
    assert list(checks.displayed_cells["Check"]) == ["no_distortion", "unequal_eos_shares"]
    assert "“unequal_rotation” is left out" in checks.notes[0]


def test_correction_skips_artifacts_that_need_more_gr_runs(run_pipeline, small_catalogue):
    subset = small_catalogue.select(
        small_catalogue.table.groupby(["gravity", "eos"]).cumcount() < 10
    )
    _, (*_, campaign, checks) = run_pipeline(
        "grep_correction", subset, **FAST_OVERRIDES | {"gr_runs_per_eos": [8]}
    )
    assert "no size up to 6" in campaign.notes[0]
    assert "fewer than 8 GR training waveforms" in checks.notes[0]


def test_both_pipelines_accept_eighteen_eos(run_pipeline):
    counts = dict.fromkeys(FOUR_EOS, 45)
    catalogue = synthetic_catalogue(0, {"GR": counts, "GREP": counts})
    names = [f"EOS {row % 180 // 10}" for row in range(360)]
    catalogue = replace(catalogue, table=catalogue.table.assign(eos=names))
    _, (methods, *_) = run_pipeline("grep_correction", catalogue, **FAST_OVERRIDES, checks=None)
    _, (splits, *_) = run_pipeline("robustness", catalogue, columns="t_over_w")
    trained_on_gr = methods.data.set_index("method")["mean"]["trained_on_gr"]
    assert splits.data["mean"][0] == pytest.approx(trained_on_gr)


def test_robustness_holds_out_rotation_and_the_sources_columns(run_pipeline, small_catalogue):
    page, (splits, groups, rotation, _, clock) = run_pipeline("robustness", small_catalogue)
    assert list(splits.data["split"]) == ["random", "t_over_w", "A_km"]
    assert list(splits.data["tested_on"]) == [20, 100, 100]
    blocks = groups.data[groups.data["split"] == "t_over_w"]
    assert blocks["mean"].mean() == pytest.approx(splits.data["mean"][1])
    assert f"T/|W| held out, SVM scores {splits.data['mean'][1]:.1f}%" in page.findings[1]
    assert rotation.figure().axes
    assert clock.figure().axes
    assert f"SVM goes from {splits.data['mean'][0]:.1f}% to" in page.findings[-1]


def test_robustness_reports_missing_columns(run_pipeline, minimal_catalogue):
    _, (splits, groups, rotation, size, _) = run_pipeline("robustness", minimal_catalogue)
    assert list(splits.data["split"]) == ["random"]
    assert splits.notes[0].startswith("T/|W| is not held out because")
    assert [isinstance(artifact, SkippedArtifact) for artifact in (groups, rotation, size)] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"columns": "mass"}, "robustness.columns: the catalogue has no column 'mass'"),
        ({"rotation": "beta"}, "robustness.rotation: the catalogue has no column 'beta'"),
        ({"rotation": "id"}, "the column 'id' is not numeric"),
    ],
)
def test_robustness_rejects_an_unusable_column(run_pipeline, minimal_catalogue, overrides, message):
    with pytest.raises(InputError, match=message):
        run_pipeline("robustness", minimal_catalogue, **overrides)


def test_correction_of_grep_alone_still_gives_the_catalogue(run_pipeline, small_catalogue):
    grep = small_catalogue.select(small_catalogue.table["gravity"] == "GREP")
    page, artifacts = run_pipeline("grep_correction", grep, **FAST_OVERRIDES)
    assert all(isinstance(artifact, SkippedArtifact) for artifact in artifacts)
    assert "slowed by a factor of 1.15" in page.findings[0]
    assert "holds the 100 corrected waveforms" in page.sections["Using it"][0]
