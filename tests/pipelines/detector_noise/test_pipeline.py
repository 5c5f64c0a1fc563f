import numpy as np
import pytest
from browser import check_pages
from projects import make_synthetic_entry
from pydantic import ValidationError
from strains import write_strain
from yaml import safe_load

from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.examples import example_event
from ccsn_eos_kedro.experiments.inference.injections.emission import simulate_supernova
from ccsn_eos_kedro.pipelines.detector_noise.parameters import DetectorNoise

SMALL_PARAMETERS = {"compute": {"n_jobs": 1}, "evaluation": {"repeats": 2}}
BAYES_OPTIONS = {"calibration_injections": 500}
TWO_EOS = ["SFHo", "GShenFSU2.1"]


@pytest.mark.slow
def test_detector_noise_runs_on_custom_curves_and_strain(project):
    for site, strain in example_event(np.inf, 0).strains.items():
        write_strain(project.directory / f"data/01_raw/{site}.hdf5", strain.values, strain.start_s)
    curve = design_curve("ET")
    np.savetxt(project.directory / "data/01_raw/asd.txt", np.c_[curve.frequency_hz, curve.asd])
    emission = simulate_supernova(1)
    columns = emission.time_ms + 200, emission.plus_cm, emission.cross_cm
    np.savetxt(project.directory / "data/01_raw/run.dat", np.column_stack(columns))
    options = {
        "snrs": [10, 20],
        "detectors": [{"noise_curve": "$mine$", "distances_kpc": [10, 10_000]}],
        "networks": [
            {"name": "mine", "curves": {"H1": "$mine$", "L1": "A+"}, "distances_kpc": [5, 5000]},
            {"name": "real", "snrs": [20], "anywhere": True},
        ],
        "source_dec_deg": -29,
        "test_injections": 100,
        "boosted_trees": 20,
        "detection_injections": 3,
        "bayes": BAYES_OPTIONS,
    }
    project.configure(
        SMALL_PARAMETERS | {"detector_noise": options},
        raw_waveforms=make_synthetic_entry(25, gravities=["GREP"], eos=TWO_EOS),
        noise_strain={
            "type": "ccsn_eos_kedro.datasets.detector.NoiseStrainDataset",
            "path": "data/01_raw",
            "stretches": {"real": {"strain": {"H1": "H1.hdf5", "V1": "V1.hdf5"}}},
        },
        forecast_simulations={
            "type": "ccsn_eos_kedro.datasets.detector.SimulationsDataset",
            "path": "data/01_raw",
            "waveforms": [{"file": "run.dat", "bounce_ms": 200}],
        },
        noise_curves={
            "type": "ccsn_eos_kedro.datasets.detector.NoiseCurvesDataset",
            "path": "data/01_raw",
            "files": {"$mine$": "asd.txt"},
        },
    )
    assert "the catalogue has no GR" in project.run("detector_noise")
    table = project.read_table("noise_accuracy")
    columns = ["method", "jitter_ms", "snr", "mean", "std", "calibration_error", "coverage_90"]
    assert list(table.columns[:7]) == columns
    assert len(table) == 4 * 2 * 2
    assert table["coverage_90"].notna().equals(table["method"].str.startswith("bayes"))
    reach = project.read_table("noise_reach").query("method == 'bayes'").set_index("orientation")
    assert 10 < reach["reach_kpc"]["best"] < 10_000
    assert reach.loc["best", ["low_kpc", "reach_kpc", "high_kpc"]].is_monotonic_increasing
    methods = ["svm_published", "svm_augmented", "bayes", "bayes_robust", "bayes_anywhere"]
    assert list(project.read_table("network_accuracy")["method"]) == methods
    assert set(project.read_table("network_reach")["noise_curve"]) == {"mine"}
    r2 = project.read_table("network_estimates").set_index(["quantity", "method"])["r2"]
    assert r2["t_over_w", "bayes"] > r2["t_over_w", "boosted"] > 0
    assert len(project.read_table("noise_distance")) == 4 * 2 * 2
    detection = project.read_table("noise_detection").set_index(
        ["noise_curve", "orientation", "signal"]
    )
    assert len(detection) == 4 * 2
    bounces = "the catalogue's bounces"
    distances_kpc = detection.sort_index().loc["$mine$", "distance_50_kpc"]
    assert distances_kpc["best", bounces] > reach["reach_kpc"]["best"]
    assert distances_kpc["best", bounces] > distances_kpc["best", "run.dat"]
    assert distances_kpc["best", "run.dat"] > distances_kpc["random", "run.dat"]
    page = (project.results / "detector_noise.html").read_text()
    assert page.count("<img") == len(list(project.results.glob("n*.png"))) == 5
    for name in ("catalogue.csv", "figure_1.png", "figure_3.png"):
        assert (project.results / name).exists()
    check_pages(project.results)


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ("detectors", r"detectors has 2 entries with noise_curve='A\+'; each may appear only once"),
        ("networks", "networks has 2 entries with name='HLV'"),
    ],
)
def test_duplicate_entry_is_rejected(project, parameter, message):
    text = (project.directory / "conf/base/parameters_detector_noise.yml").read_text()
    options = safe_load(text)["detector_noise"]
    with pytest.raises(ValidationError, match=message):
        DetectorNoise(**options | {parameter: options[parameter] * 2})
