"""Measure the search for a supernova with no bounce signal, on real simulations in real strain.

The directory contains post_bounce/ with five groups' simulations, and detectors/ with GWOSC's
strain around seven mergers.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from gwpy.signal.qtransform import QTiling
from gwpy.timeseries import TimeSeries
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.targets import Target, report_targets
from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.experiments.inference.event_data import Alert, EventData
from ccsn_eos_kedro.experiments.inference.injections.emission import (
    add_whitened_signals,
    compute_network_snr,
)
from ccsn_eos_kedro.experiments.inference.model_selection.comparison import ModelSelector
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import CELL_S, EMISSION_S
from tests.real_data import DESIGN_MERGERS, MERGERS, RealData, key_by_site
from tests.real_simulations import DESIGN, SIMULATIONS, load_emissions

KINDS = ("LIGO", "Virgo", "HLV")
#: The background has a span at this stride in columns, which is 1 s.
BACKGROUND_STRIDE = 32
#: The half-width of the span of bounce times.
ERROR_S = 0.5
SNRS = np.array([8, 12, 17, 25, 40])
#: The SNR ratio at which the search covers twice the Q-scan's volume.
MAX_SNR_RATIO = 0.79


class Partition:
    """The simulations and strain that were in the design, or those that were held out."""

    def __init__(self, data, name):
        self.data, self.name, self.rng = data, name, np.random.default_rng(0)
        self.emissions = load_emissions(data.directory, name)
        self.strain = {
            merger: data.load_strain(merger)
            for merger in MERGERS
            if (merger in DESIGN_MERGERS) == (name == DESIGN)
        }

    def list_noises(self, kind):
        """List the merger and the sites of each LIGO detector, of Virgo, or of all three."""
        if kind == "HLV":
            return [(name, list(sites)) for name, sites in self.strain.items() if len(sites) == 3]
        return [
            (name, [site])
            for name, sites in self.strain.items()
            for site in sites
            if (site == "V1") == (kind == "Virgo")
        ]

    def build_search(self, merger, sites, strain):
        """Return the statistic for a random position, which is known exactly."""
        position = self.rng.uniform(0, 360), np.degrees(np.arcsin(self.rng.uniform(-1, 1)))
        alert = Alert(strain[0].end_s + 10, ERROR_S, None, *(position if len(sites) > 1 else ()))
        return RankingStatistic(
            self.data.get_identifier(merger, tuple(sites)), alert, strain, sites
        )

    def draw_time_slide(self, merger, sites):
        """Return whitened strain without its merger, with a random time slide in each detector."""
        strain = []
        for site in sites:
            series = self.strain[merger][site]
            after_s = series.start_s + np.arange(len(series.values)) / RATE_HZ - MERGERS[merger][0]
            is_noise = series.usable & ((after_s < -1) | (after_s > 0.25))
            values = np.roll(series.values[is_noise], self.rng.integers(is_noise.sum()))[
                : 30 * RATE_HZ
            ]
            strain.append(replace(series, values=values, usable=np.ones(len(values), bool)))
        return strain


class RankingStatistic:
    """The log odds of a supernova for `alert`, in noise that is calibrated on all of `strain`."""

    def __init__(self, identifier, alert, strain, sites):
        event_data = EventData.from_strains("trial", alert, key_by_site(sites, strain))
        self.sky, self.span_s = event_data.sky, alert.span_s
        self.selector = ModelSelector.from_event_data(identifier.analysis, event_data)

    def __call__(self, strain, start_s):
        """Return the statistic of the span of `strain` that starts at `start_s`."""
        shift_s = self.span_s[0] - start_s
        shifted = [replace(series, start_s=series.start_s + shift_s) for series in strain]
        return self.selector.compare_models(shifted).posterior.ranking_statistic


class QScan:
    """GWpy's Q-transform of one detector, with each row scaled by the median of its noise."""

    def __init__(self, noise):
        self.medians = [np.median(row) for row in self._compute_rows(noise)]

    def __call__(self, strain):
        """Return the maximum tile energy in the span after each column of the search's grid."""
        columns = round(len(strain.values) / RATE_HZ / CELL_S)
        max_energies = np.zeros(columns)
        for row, median in zip(self._compute_rows(strain), self.medians, strict=True):
            row = row.repeat(-(-columns // len(row))) / median
            peaks = np.maximum.reduceat(row, np.arange(columns) * len(row) // columns)
            max_energies = np.maximum(max_energies, peaks)
        span = round((2 * ERROR_S + EMISSION_S) / CELL_S)
        return sliding_window_view(max_energies, span).max(axis=1)

    @staticmethod
    def _compute_rows(strain):
        spectrum = TimeSeries(strain.values, sample_rate=RATE_HZ).fft().value
        tiling = QTiling(len(strain.values) / RATE_HZ, RATE_HZ, (4, 64), (30, 1290))
        planes = (plane.transform(spectrum, norm=False, epoch=0) for plane in tiling)
        return [row.value for plane in planes for row in plane.energies]


def compute_q_statistics(scans, strain):
    """Return the maximum, the sum and the median over the detectors of the peak tile energy."""
    energies = np.array([scan(series) for scan, series in zip(scans, strain, strict=True)])
    return np.column_stack(
        [energies.max(axis=0), energies.sum(axis=0), np.median(energies, axis=0)]
    )


def measure_detection_snrs(partition, kind, trial_count):
    """Return the SNR at which each injection exceeds each statistic's 1% false-alarm threshold."""
    noises, names = partition.list_noises(kind), list(partition.emissions)
    search_background, q_background, statistics, injected = [], [], [], []
    for trial in range(trial_count):
        merger, sites = noises[trial % len(noises)]
        strain = partition.draw_time_slide(merger, sites)
        search, scans = partition.build_search(merger, sites, strain), list(map(QScan, strain))
        # Both statistics see the same spans of noise.
        start_s, q_noise = strain[0].start_s, compute_q_statistics(scans, strain)
        for column in range(trial % BACKGROUND_STRIDE, len(q_noise), BACKGROUND_STRIDE):
            search_background.append(search(strain, start_s + CELL_S * column))
            q_background.append(q_noise[column])

        # The Q-scan processes ten signals in one pass. Their spans do not overlap.
        start_columns = 8 + 94 * np.arange(10)
        starts_s, signals = start_s + CELL_S * start_columns, []
        for span_start_s in starts_s:
            injected.append(names[len(injected) % len(names)])
            bounce_s = span_start_s + partition.rng.uniform(0, 2 * ERROR_S)
            angle = partition.rng.uniform(0, np.pi)
            signal = partition.emissions[injected[-1]].whiten(strain, search.sky, bounce_s, angle)
            signals.append(np.array(signal) / compute_network_snr(signal))
        by_snr = []
        for snr in SNRS:
            ln_odds = [
                search(add_whitened_signals(strain, signal, snr), span_start_s)
                for signal, span_start_s in zip(signals, starts_s, strict=True)
            ]
            tiles = compute_q_statistics(scans, add_whitened_signals(strain, sum(signals), snr))
            by_snr.append(np.column_stack([ln_odds, tiles[start_columns]]))
        statistics.extend(np.transpose(by_snr, (1, 2, 0)))

    thresholds = [np.quantile(search_background, 0.99), *np.quantile(q_background, 0.99, axis=0)]
    detection_snrs = pd.DataFrame(
        [
            list(map(_interpolate_crossing, curves, thresholds, strict=True))
            for curves in statistics
        ],
        pd.Index(injected, name="simulation"),
        ["search", "q_max", "q_sum", "q_median"],
    )
    # The Q-scan is scored with whichever of its three statistics needs the lowest SNR.
    best_statistic = detection_snrs.iloc[:, 1:].quantile(0.9).idxmin()
    return detection_snrs[["search"]].assign(
        q_scan=detection_snrs[best_statistic], threshold=thresholds[0]
    )


def _interpolate_crossing(statistic, threshold):
    """Return the SNR at which `statistic` reaches `threshold`, or the maximum of `SNRS`."""
    return np.sqrt(np.interp(threshold, np.maximum.accumulate(statistic), SNRS**2))


def print_detection(partitions, kinds, trial_count):
    """Print the comparison with the Q-scan, and return its targets."""
    detection_snrs = pd.concat(
        {
            (partition.name, kind): measure_detection_snrs(partition, kind, trial_count)
            for partition in partitions
            for kind in kinds
        },
        names=["partition", "detectors"],
    )
    print(
        f"The SNR, up to {SNRS[-1]}, at which 90% are detected at a false-alarm probability of 1%"
    )
    groups = detection_snrs.groupby(["partition", "detectors"], sort=False)
    table, median_snrs = groups.quantile(0.9), groups.median()
    table["ratio"] = table["search"] / table["q_scan"]
    table["ratio_at_50%"] = median_snrs["search"] / median_snrs["q_scan"]
    print(table.round(2).to_string(), end="\n\n")
    print("The ratio of the median SNRs at which each simulation is detected")
    medians = detection_snrs.groupby(["simulation", "detectors"], sort=False).median()
    print((medians["search"] / medians["q_scan"]).unstack().round(2).to_string(), end="\n\n")
    return [
        Target(f"{', '.join(case)}: SNR / the Q-scan's", ratio, maximum=MAX_SNR_RATIO)
        for case, ratio in table["ratio"].items()
    ]


def main():
    """Print the tables, and check their targets."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.post_bounce", description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument(
        "--partitions", nargs="+", choices=list(SIMULATIONS), default=list(SIMULATIONS)
    )
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--trials", type=int, default=12, help="each has ten injections")
    arguments = parser.parse_args()
    data = RealData(arguments.directory)
    partitions = [Partition(data, name) for name in arguments.partitions]
    report_targets(print_detection(partitions, arguments.kinds, arguments.trials))


if __name__ == "__main__":
    main()
