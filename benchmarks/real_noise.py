"""Measure inference on real waveforms in real strain, with each progenitor held out in turn.

The directory contains dimmelmeier2008/, post_bounce/ and detectors/. docs/results.md lists the
files. The tables clock_errors and at_the_limits run only if they are named, because their bounds
need several times as many trials as all other tables together.
"""

import argparse
import sys
from collections.abc import Callable
from functools import cache
from math import inf
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import kstest

from benchmarks.targets import MIN_COVERAGE, Target, report_targets

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from real_data import RealData, compute_percentages
from real_scores import score_cases
from real_simulations import DESIGN, HELD_OUT
from real_trials import TABLES, Sampler, list_networks

DEFAULT_TABLES = [name for name in TABLES if name not in ("clock_errors", "at_the_limits")]
_NOISE_SCORES = ["no_signal", "supernova", "eos"]
_BOUNCE_SCORES = ["found", "supernova", "ambiguous", "no_bounce", "eos", "right", "covered"]
#: For each table, the labels of its printed rows, and the scores that are its columns.
LAYOUTS = {
    "noise_alone": (["error_s", "network"], _NOISE_SCORES),
    "level_changes": (["detectors", "louder_count", "shape"], [*_NOISE_SCORES, "named"]),
    "glitches": (["detectors", "kind", "error_s"], _NOISE_SCORES),
    "bounces": (["detectors", "low_passed", "snr"], [*_BOUNCE_SCORES, "timed", "lost_intact"]),
    "fast_rotators": (["detectors"], [*_BOUNCE_SCORES, "lost_intact"]),
    "rotators": (["detectors", "case"], [*_BOUNCE_SCORES, "lost_intact"]),
    "without_bounce": (
        ["within_s", "snr", "network"],
        ["found", "supernova", "bounce_excluded", "eos", "lost_intact"],
    ),
    "faults": (["fault"], ["named", "lost_intact", "supernova", "no_bounce", "eos", "covered"]),
    "false_alarms": (["detectors", "error_s"], ["ranked", "below_0.1", "below_0.5", "below_0.9"]),
    "significance": (["kind"], ["supernova", "ranked"]),
    "clock_errors": (["detectors", "analysis", "snr", "error"], ["eos", "right", "covered"]),
    "at_the_limits": (["detectors", "quantity"], ["found"]),
}

load_cached_data = cache(RealData)


class Statistic(NamedTuple):
    """A function of a series of scores, and its name in a target."""

    name: str
    compute: Callable


PERCENTAGE = Statistic("%", lambda scores: 100 * scores.mean())
MAXIMUM = Statistic("maximum", lambda scores: scores.max(skipna=False))
UNIFORMITY = Statistic("KS p-value", lambda scores: kstest(scores.dropna(), "uniform").pvalue)


class Requirement(NamedTuple):
    """Bounds on a `statistic` of the `column` of a table's trials.

    They apply to the trials that match `query`, in each partition and each group of `by`.
    """

    table: str
    query: str
    column: str
    minimum: float = -inf
    maximum: float = inf
    by: tuple[str, ...] = ("detectors",)
    statistic: Statistic = PERCENTAGE


_AT_SNR_50, _AT_SNR_25 = "snr == 50 and low_passed == False", "snr == 25 and within_s == 0.01"
REQUIREMENTS = (
    Requirement("noise_alone", "", "supernova", maximum=1, by=("network", "error_s")),
    Requirement("noise_alone", "", "no_signal", 95, by=("network", "error_s")),
    Requirement("level_changes", "", "supernova", maximum=2, by=("detectors", "louder_count")),
    Requirement("glitches", "", "supernova", maximum=3),
    Requirement("glitches", "", "eos", maximum=0),
    Requirement("bounces", "", "no_bounce", maximum=2, by=("detectors", "low_passed")),
    Requirement("bounces", _AT_SNR_50, "eos", 90),
    Requirement("bounces", _AT_SNR_50, "right", 80),
    Requirement("bounces", _AT_SNR_50, "covered", MIN_COVERAGE),
    Requirement("bounces", f"{_AT_SNR_50} and detectors > 1", "lost_intact", maximum=1),
    Requirement("fast_rotators", "", "supernova", 80),
    Requirement("rotators", "case == 'SNR 50, with later emission'", "eos", 90),
    Requirement("rotators", "case == 'SNR 20, time to 1 s'", "found", 90),
    Requirement(
        "rotators",
        "case.str.endswith('miscalibrated')",
        "covered",
        MIN_COVERAGE,
        by=("detectors", "case"),
    ),
    Requirement("without_bounce", f"{_AT_SNR_25} and network in ['H1', 'L1']", "supernova", 85),
    Requirement("without_bounce", f"{_AT_SNR_25} and detectors > 1", "supernova", 95),
    Requirement("without_bounce", f"{_AT_SNR_25} and network != 'V1'", "bounce_excluded", 75),
    Requirement("without_bounce", "", "eos", maximum=1, by=("detectors", "within_s")),
    Requirement("faults", "fault in ['sign', 'clock', 'position']", "named", 90, by=("fault",)),
    Requirement("faults", "fault == 'glitch'", "named", 70),
    Requirement("false_alarms", "", "p_value", 0.01, statistic=UNIFORMITY),
    Requirement("significance", "", "false_alarm", maximum=1e-4, by=("kind",), statistic=MAXIMUM),
    Requirement(
        "clock_errors",
        "analysis == 'default'",
        "covered",
        MIN_COVERAGE,
        by=("detectors", "snr", "error"),
    ),
    Requirement(
        "clock_errors",
        "analysis == 'default' and snr == 50",
        "right",
        80,
        by=("detectors", "error"),
    ),
    Requirement("at_the_limits", "", "found", 87, 93, by=("detectors", "quantity")),
)


def iter_targets(table, rows):
    """Yield the targets of `table`, from the data frame of its trials."""
    for requirement in REQUIREMENTS:
        if requirement.table != table:
            continue
        _, query, column, minimum, maximum, by, statistic = requirement
        name, keys = f"{table} [{query}]" if query else table, ["partition", *by]
        matches = rows.query(query) if query else rows
        if matches.empty:
            yield Target(f"{name}: trials", 0, minimum=1)
        for values, group in matches.groupby(keys):
            label = ", ".join(f"{key}={value}" for key, value in zip(keys, values, strict=True))
            scores = group[column].astype(float)
            label += f", {scores.count()} trials: {column}, {statistic.name}"
            yield Target(f"{name}, {label}", statistic.compute(scores), minimum, maximum)


def summarise_table(table, rows):
    """Return the scores of `table` in per cent, for each partition and each row of its layout."""
    p_values = rows["p_value"]
    rows = rows.assign(
        ranked=rows["false_alarm"].notna(),
        **{
            f"below_{level}": (p_values < level).where(p_values.notna())
            for level in (0.1, 0.5, 0.9)
        },
    )
    labels, scores = LAYOUTS[table]
    keys = ["partition", *labels]
    return compute_percentages(rows[keys].join(rows[scores].astype(float)), keys).sort_index()


def run_trials(directory, tables, merger, sites, scale):
    """Return the rows of each of `tables` in one network's strain, whose fits they share."""
    sampler, rows = Sampler(load_cached_data(directory), merger, sites, scale), {}
    for name in tables:
        table = TABLES[name]
        rows[name] = list(score_cases(table.iter_cases(sampler), background=table.background))
        print(f"{merger} {'+'.join(sites)}, {name}: {len(rows[name])} trials", file=sys.stderr)
    return rows


def parse_arguments():
    """Parse the command line."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real_noise", description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("tables", nargs="*", default=DEFAULT_TABLES, choices=TABLES)
    partitions = parser.add_mutually_exclusive_group()
    for option, partition in (("--design", DESIGN), ("--held-out", HELD_OUT)):
        partitions.add_argument(
            option,
            action="store_const",
            dest="partitions",
            const=[partition],
            default=[DESIGN, HELD_OUT],
            help=f"only the partition {partition!r}",
        )
    parser.add_argument("--scale", type=float, default=1, help="a factor on the number of trials")
    parser.add_argument("--output", type=Path, help="a CSV file for the rows of all trials")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    if not 0 < arguments.scale < inf:
        parser.error(f"--scale must be positive and finite, not {arguments.scale:g}")
    if arguments.output and not arguments.output.parent.is_dir():
        parser.error(f"--output: the directory {arguments.output.parent} does not exist")
    return arguments


def main():
    """Print the tables in per cent, and check their targets."""
    from benchmarks.real_noise import run_trials  # Workers cannot import it from `__main__`.

    arguments, targets = parse_arguments(), []
    batches = Parallel(arguments.jobs)(
        delayed(run_trials)(arguments.directory, arguments.tables, *network, arguments.scale)
        for partition in arguments.partitions
        for network in list_networks(partition)
    )
    frames = {
        table: pd.DataFrame(row for batch in batches for row in batch[table])
        for table in arguments.tables
    }
    if arguments.output:
        pd.concat(frames, names=["table", "row"]).to_csv(arguments.output)
    for table, rows in frames.items():
        print(table, summarise_table(table, rows).round(1).to_string(), "", sep="\n")
        targets += iter_targets(table, rows)
    report_targets(targets)


if __name__ == "__main__":
    main()
