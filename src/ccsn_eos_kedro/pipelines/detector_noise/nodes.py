"""Nodes that inject the catalogue into noise and compare the methods."""

from dataclasses import replace

import pandas as pd

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.observations import Simulation, Strain, Unreadable
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels, subsample_catalogue
from ccsn_eos_kedro.experiments.noise.comparisons import (
    Outcomes,
    build_comparison_jobs,
    build_injector,
    run_comparisons,
)
from ccsn_eos_kedro.experiments.noise.detection import DetectionRangeJob, collect_sources
from ccsn_eos_kedro.experiments.noise.networks import NoiseSources
from ccsn_eos_kedro.experiments.noise.scores import (
    bin_confidences,
    compute_accuracy_leads,
    compute_reaches,
)
from ccsn_eos_kedro.experiments.splits import Split, compute_overlap, make_reference_splits
from ccsn_eos_kedro.options import SimulationError
from ccsn_eos_kedro.pipelines.detector_noise import reporting
from ccsn_eos_kedro.pipelines.detector_noise.parameters import DetectorNoise
from ccsn_eos_kedro.reporting.artifacts import Artifact, DisabledArtifact, SkippedArtifact
from ccsn_eos_kedro.reporting.catalogue import get_gravity_notes
from ccsn_eos_kedro.reporting.pages import Page, Provenance
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Source

DETECTION_DATASETS = ["noise_detection_table", "noise_detection_against_distance_figure"]
SNR_DATASETS = [
    "noise_against_snr_figure",
    "noise_accuracy_table",
    "noise_differences_table",
    "noise_reliability_figure",
]
DISTANCE_DATASETS = [
    "noise_reach_table",
    "noise_against_distance_figure",
    "noise_distance_table",
]
NETWORK_DATASETS = [
    "network_reach_table",
    "network_against_distance_figure",
    "network_distance_table",
    "network_accuracy_table",
]
ESTIMATES_DATASET = "network_estimates_table"
#: The datasets under each heading of the page.
_PAGE_SECTIONS = {
    "Detection": DETECTION_DATASETS,
    "One detector, against SNR": SNR_DATASETS,
    "One detector, against distance": DISTANCE_DATASETS,
    "Networks": NETWORK_DATASETS,
    "Physical parameters": [ESTIMATES_DATASET],
}


def select_splits(
    waveforms: Catalogue, splits: list[Split], options: DetectorNoise
) -> tuple[Catalogue, list[Split]]:
    """Subsample a large catalogue, and split it at random or by the column ``options.hold_out``."""
    waveforms, splits = subsample_catalogue(waveforms, splits)
    parameter_name = "detector_noise.hold_out"
    return waveforms, make_reference_splits(
        waveforms.table, splits, options.hold_out, parameter_name
    )


def inject_and_classify(
    waveforms: Catalogue,
    splits: list[Split],
    custom_curves: dict[str, NoiseCurve],
    custom_strain: dict[str, dict[str, Strain]],
    options: DetectorNoise,
    window_ms: tuple[float, float],
    quantity_names: list[str] | None,
    error: SimulationError,
    eos_properties: pd.DataFrame,
    workers: Workers,
) -> Outcomes:
    """Run every sweep, and return each method's predictions and estimates for each injection.

    A row has either an ``snr``, or an ``orientation`` and a ``distance_kpc``.
    """
    labels = Labels.from_catalogue(waveforms, quantity_names or [], eos_properties)
    labels = labels._replace(quantities=labels.quantities.dropna(axis="columns", how="all"))
    noise_sources = NoiseSources(custom_curves, custom_strain, options.band_hz)
    jobs = []
    for network, jitter_ms, points in options.iter_sweeps(noise_sources):
        jobs += build_comparison_jobs(
            waveforms, labels, splits, network, window_ms, jitter_ms, points, options, error.clock
        )
    return run_comparisons(jobs, workers)


def forecast_detection(
    waveforms: Catalogue,
    splits: list[Split],
    custom_curves: dict[str, NoiseCurve],
    custom_strain: dict[str, dict[str, Strain]],
    options: DetectorNoise,
    window_ms: tuple[float, float],
    simulations: list[Simulation | Unreadable],
    workers: Workers,
) -> list[Artifact]:
    """Tabulate and plot the detection efficiency of each of ``networks`` and ``detectors``."""
    noise_sources = NoiseSources(custom_curves, custom_strain, options.band_hz)
    networks = [noise_sources.build_network(entry.name, entry.curves) for entry in options.networks]
    networks += [noise_sources.build_detector(entry.noise_curve) for entry in options.detectors]
    if not (networks and options.detection_injections):
        return [DisabledArtifact(waveforms.source)] * len(DETECTION_DATASETS)
    labels, signals = (
        Labels.from_catalogue(waveforms),
        collect_sources(waveforms, splits[0], simulations),
    )
    jobs = [
        DetectionRangeJob(
            build_injector(waveforms, network, window_ms, options.distance_jitter_ms, options),
            labels,
            splits[0],
            options.bayes,
            signals,
            options.detection_injections,
        )
        for network in networks
    ]
    efficiency = pd.concat(workers.run(jobs, "Finding the reach of detection"), ignore_index=True)
    return [
        reporting.tabulate_detection(efficiency, options, waveforms.source),
        reporting.plot_detection(efficiency, waveforms.source),
    ]


def score_against_snr(
    predictions: pd.DataFrame, splits: list[Split], options: DetectorNoise, waveforms: Catalogue
) -> list[Artifact]:
    """Report one detector's accuracy, paired differences and calibration at each SNR."""
    source, by = waveforms.source, ["jitter_ms", "snr"]
    rows = predictions[~predictions["is_network"]].dropna(subset="snr")
    table = reporting.tabulate_accuracy("Accuracy at each SNR", rows, by, splits, source)
    return [
        reporting.plot_accuracy("Accuracy against SNR", table),
        replace(
            table,
            caption=f"{table.caption} The noise is {options.noise_curve}.",
            data=table.data.assign(noise_curve=options.noise_curve),
            headline=True,
            notes=get_gravity_notes(waveforms),
        ),
        reporting.tabulate_differences(
            compute_accuracy_leads(rows, compute_overlap(splits)), source
        ),
        reporting.plot_reliability(bin_confidences(rows, by), source),
    ]


def score_against_distance(
    predictions: pd.DataFrame, splits: list[Split], options: DetectorNoise, waveforms: Catalogue
) -> list[Artifact]:
    """Report each single detector's reach, and its accuracy at each distance."""
    titles = "Reach of one detector", "Accuracy against distance", "Accuracy at each distance"
    rows = predictions[~predictions["is_network"]]
    return _score_distances(titles, rows, splits, options, waveforms.source)


def score_networks(
    predictions: pd.DataFrame, splits: list[Split], options: DetectorNoise, waveforms: Catalogue
) -> list[Artifact]:
    """Report each network's reach, and its accuracy at each distance and network SNR."""
    titles = "Reach of networks", "Networks against distance", "Networks at each distance"
    rows, source = predictions[predictions["is_network"]], waveforms.source
    artifacts = _score_distances(titles, rows, splits, options, source)
    title, by = "Accuracy at each network SNR", ["noise_curve", "jitter_ms", "snr"]
    if (snr_rows := rows.dropna(subset="snr")).empty:
        return [*artifacts, SkippedArtifact(title, "no network has snrs", source)]
    return [*artifacts, reporting.tabulate_accuracy(title, snr_rows, by, splits, source)]


def score_estimates(estimates: pd.DataFrame, waveforms: Catalogue) -> Artifact:
    """Report how well each network estimates the physical parameters."""
    return reporting.tabulate_estimates(estimates, waveforms.source)


def _score_distances(
    titles: tuple[str, str, str],
    predictions: pd.DataFrame,
    splits: list[Split],
    options: DetectorNoise,
    source: Source,
) -> list[Artifact]:
    """Return the reach table, the accuracy plot and the accuracy table, with these `titles`."""
    if (rows := predictions[predictions["snr"].isna()]).empty:
        return [SkippedArtifact(title, "no distances are given for it", source) for title in titles]
    reach_title, plot_title, table_title = titles
    by = ["noise_curve", "jitter_ms", "orientation", "distance_kpc"]
    table = reporting.tabulate_accuracy(table_title, rows, by, splits, source)
    reach_data = compute_reaches(rows, options.reach_accuracy, compute_overlap(splits))
    return [
        reporting.tabulate_reach(reach_title, reach_data, options, source),
        reporting.plot_accuracy(plot_title, table, options.reach_accuracy),
        table,
    ]


def write_noise_page(
    options: DetectorNoise,
    error: SimulationError,
    provenance: Provenance,
    *stage_outputs: dict[str, Artifact],
) -> Page:
    """Assemble the page from the stages' tables and figures, which are keyed by dataset name."""
    artifacts = {name: artifact for output in stage_outputs for name, artifact in output.items()}
    tables = {name: table for name, table in artifacts.items() if isinstance(table, Table)}
    sections: dict[str, list[str | Artifact]] = {
        "The methods": [*reporting.describe_methods(options, error.clock)]
    }
    for heading, names in _PAGE_SECTIONS.items():
        sections[heading] = [artifacts[name] for name in names]
    return Page(
        "The equation of state in detector noise",
        "How far away a supernova can be detected, and how well the equation of state (EOS) can be "
        "told from its bounce. Every method has the same training waveforms and injections.",
        tables["noise_accuracy_table"].source,
        list(reporting.describe_results(tables, options.reach_accuracy)),
        sections,
        provenance,
    )
