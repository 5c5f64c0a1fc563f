import numpy as np
import pytest
from real_data import DATA_OPTIONS, FORECAST_OPTIONS, SEARCH_OPTIONS

from ccsn_eos_kedro.detector.examples import gaussian_strains
from ccsn_eos_kedro.detector.injections import GPS_S
from ccsn_eos_kedro.detector.observations import Simulation, Unreadable
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.inference import Identifier
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels
from ccsn_eos_kedro.experiments.noise.comparisons import build_injector
from ccsn_eos_kedro.experiments.noise.detection import (
    CATALOGUE,
    SYNTHETIC,
    DetectionRangeJob,
    collect_sources,
)
from ccsn_eos_kedro.experiments.noise.networks import NoiseSources
from ccsn_eos_kedro.experiments.splits import make_reference_splits, make_splits

EVENT_COUNT = 12


@pytest.fixture(scope="module")
def split(small_catalogue):
    table = small_catalogue.table
    return make_reference_splits(table, make_splits(table, 1, 0, 0.2, 0.2), None, "")[0]


@pytest.mark.slow
def test_inference_detects_about_half_at_the_forecast_median_range(small_catalogue, split):
    network = NoiseSources({}, {}, SEARCH_OPTIONS.band_hz).build_network("HL", {})
    labels = Labels.from_catalogue(small_catalogue)
    injector = build_injector(
        small_catalogue, network, DATA_OPTIONS.window_ms, 20, FORECAST_OPTIONS
    )
    sources = collect_sources(small_catalogue, split, [])
    ranges = DetectionRangeJob(injector, labels, split, FORECAST_OPTIONS.bayes, sources, 8).run()
    median_range_kpc = ranges.query("chance == 50").set_index("signal")["distance_kpc"]

    identifier = Identifier(
        small_catalogue, labels, network.curve, DATA_OPTIONS.window_ms, SEARCH_OPTIONS, 0, 0
    )
    rng, detections = np.random.default_rng(0), {CATALOGUE: [], SYNTHETIC: []}
    for name in [*detections] * EVENT_COUNT:
        emission = sources[name][rng.integers(len(sources[name]))]
        position = rng.uniform(0, 360), np.degrees(np.arcsin(rng.uniform(-1, 1)))
        kpc = median_range_kpc[name] / (1 - (name == CATALOGUE) * rng.uniform(-1, 1) ** 2)
        noise = gaussian_strains("HL", GPS_S - 2, 6, rng)
        event = emission.inject(noise, GPS_S, *position, kpc, rng.uniform(0, np.pi))
        detections[name].append(identifier.identify(event, background=False).verdict != "no signal")
    efficiencies = {name: np.mean(flags) for name, flags in detections.items()}
    assert all(0.2 < efficiency < 0.8 for efficiency in efficiencies.values()), efficiencies


def test_listed_simulations_replace_the_synthetic_one(small_catalogue, split):
    simulation = Simulation("mine.dat", small_catalogue.records[0], 0)
    assert list(collect_sources(small_catalogue, split, [simulation])) == [CATALOGUE, "mine.dat"]
    with pytest.raises(InputError, match=r"two files with the name mine\.dat"):
        collect_sources(small_catalogue, split, [simulation, simulation])
    with pytest.raises(InputError, match=r"forecast_simulations: lost\.dat is missing"):
        collect_sources(small_catalogue, split, [Unreadable("lost.dat", "lost.dat is missing")])
