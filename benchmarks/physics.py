"""Measure the physical estimates of a supernova, on real simulations in real strain.

The directory contains post_bounce/, dimmelmeier2008/ and detectors/. Each source has a random
position and polarisation. A quarter of the networks' alerts have no position, and a third of all
alerts have a time error of 1 s. A single detector is analysed with no site.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from real_data import HLV, NOISE_MERGERS, SEGMENT, RealData
from real_emission import FREQUENCY_TOLERANCE, Source, measure_strengths, score_track
from real_simulations import DESIGN, HELD_OUT
from real_trials import Sampler

from benchmarks.targets import MIN_COVERAGE, MIN_STRESS_COVERAGE, Target, report_targets
from ccsn_eos_kedro.detector.signals import shift_to_bounce
from ccsn_eos_kedro.experiments.inference.injections.upper_limits import compute_hrss_and_energy

NETWORKS = (HLV, ("L1",))
TRACK_SNR = 40
#: The range of the SNR of a bounce that is added to the emission, at which it may go unnoticed.
HIDDEN_BOUNCE_SNRS = (4, 14)


def iter_trials(sampler, condition, count, population):
    """Yield an element of `population`, a trial in noise, and a source that its alert allows."""
    for index, element, rng in sampler.iter_draws(condition, count, population):
        trial = sampler.draw_noise(rng, 0.01 if index % 3 else 1)
        source = Source.draw(trial)
        yield element, trial if index % 4 else trial.with_alert(ra_deg=None, dec_deg=None), source


def analyse_trial(identifier, trial, distance_kpc):
    """Return the answer for `trial`, whose alert gets `distance_kpc` if it has a network."""
    trial = trial.with_alert(distance_kpc=distance_kpc) if len(trial.sites) > 1 else trial
    return identifier.identify_whitened(trial.build_event_data(), background=False)


def score_estimates(answer, true_values):
    """Return, for each estimate, whether it covers the truth, and its ends' and its own ratio."""
    scores = {}
    for name, (estimate, low, high) in answer.estimates.dropna().iterrows():
        if name in true_values:
            scores[f"{name} covered"] = 100.0 * (low <= true_values[name] <= high)
            scores[f"{name} ln bias"] = np.log(estimate / true_values[name])
            scores[f"{name} ln width"] = np.log(high / low) if low else np.nan
    return scores


def measure_emission(sampler):
    """Yield the scores of each supernova with no bounce that is recognised as one."""
    for snr in (20, TRACK_SNR, 100):
        emissions = list(sampler.emissions.values())
        for emission, trial, source in iter_trials(sampler, f"emission {snr}", 20, emissions):
            trial, distance_kpc, signals = source.inject(trial, emission, snr)
            answer = analyse_trial(sampler.get_identifier(), trial, distance_kpc)
            if answer.post_bounce:
                scores = score_estimates(answer, measure_strengths(emission, distance_kpc))
                yield {
                    "snr": snr,
                    **scores,
                    **score_track(answer.post_bounce.track, trial, source, signals),
                }


def measure_limits(sampler):
    """Yield whether the limit on h_rss is above that of a bounce that the emission follows."""
    data, emissions = sampler.data, list(sampler.emissions.values())
    hrss = compute_hrss_and_energy(shift_to_bounce(data.waveforms), SEGMENT)[0]
    for snr in (0, 25, 150):
        for (row, _), trial, source in iter_trials(
            sampler, f"limit {snr}", 20, sampler.list_bounces()
        ):
            bounce_snr = trial.rng.uniform(*HIDDEN_BOUNCE_SNRS)
            trial, distance_kpc, _ = source.inject(trial, data.bounces[row], bounce_snr)
            trial = source.inject(trial, trial.rng.choice(emissions), snr)[0] if snr else trial
            answer = analyse_trial(sampler.get_identifier(), trial, None)
            if answer.post_bounce:
                ratio = answer.bounce_limits["hrss"] * distance_kpc / hrss[row]
                yield {"snr": snr, "limit covered": 100.0 * (ratio >= 1), "ln ratio": np.log(ratio)}


def measure_bounces(sampler):
    """Yield the scores of held-out bounces, whose inclination is isotropic."""
    data = sampler.data
    for snr in (25, 80) * sampler.is_network:
        bounces = sampler.list_bounces()
        for (row, fold_index), trial, source in iter_trials(sampler, f"bounce {snr}", 30, bounces):
            trial, distance_kpc, _ = source.inject(trial, data.bounces[row], snr)
            distance_kpc *= 1 - trial.rng.uniform(-1, 1) ** 2
            answer = analyse_trial(sampler.get_identifier(fold_index), trial, distance_kpc)
            if answer.set_90:
                yield {"snr": snr, **score_estimates(answer, data.waveforms.table.iloc[row])}


TABLES = {"emission": measure_emission, "limits": measure_limits, "bounces": measure_bounces}


def check_table(name, rows):
    """Print the means of `rows`, and yield their targets."""
    groups = rows.groupby(["detectors", "snr"])
    print(name, groups.mean().assign(trials=groups.size()).T.round(2).to_string(), sep="\n")
    minimum = MIN_COVERAGE if name == "limits" else MIN_STRESS_COVERAGE
    for detector_count, group in rows.groupby("detectors"):
        label = f"{name}, {detector_count} detectors"
        for column, coverage in group.filter(like="covered").mean().dropna().items():
            yield Target(f"{label}: {column}, per cent", coverage, minimum)
        if name == "emission":
            error = group.loc[group["snr"] == TRACK_SNR, "track error"].mean()
            yield Target(
                f"{label}: track error at SNR {TRACK_SNR}", error, maximum=FREQUENCY_TOLERANCE
            )


def main():
    """Print the tables, and check their targets."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.physics", description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--partition", choices=[DESIGN, HELD_OUT], default=HELD_OUT)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of trials")
    arguments = parser.parse_args()
    data, targets = RealData(arguments.directory), []
    samplers = [
        sampler
        for merger, sites in product(NOISE_MERGERS, NETWORKS)
        if (sampler := Sampler(data, merger, sites, arguments.scale)).partition
        == arguments.partition
    ]
    for name in arguments.tables:
        rows = [
            {"detectors": len(sampler.sites), **row}
            for sampler in samplers
            for row in TABLES[name](sampler)
        ]
        targets += check_table(name, pd.DataFrame(rows))
    report_targets(targets)


if __name__ == "__main__":
    main()
