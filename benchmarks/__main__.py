"""Run stages in the baseline script and in the project, and compare time, memory and results.

The neural networks must be 3× and the protocol 2× as fast as the baseline in wall time, with the
same results. Classical predictions must be identical. A network's training is stochastic, so its
accuracies must pass a two-sided paired t-test over all fits, at a significance level of 5% for the
two networks together (Bonferroni). With few repeats, this detects only a large difference.
"""

import argparse
import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats

from benchmarks.inputs import NETWORKS, PAPER_OVERRIDES, ROOT
from benchmarks.measure import measure_command
from benchmarks.stages import GRID_STAGES, PROTOCOL_STAGES, STAGES, generate_catalogue
from benchmarks.targets import NOISE_MARGIN, Target, report_targets
from tests.layouts import write_wide

SIDES = ("baseline", "project")
STAGE_GROUPS = {"networks": NETWORKS, "protocol": PROTOCOL_STAGES, "grids": GRID_STAGES}
#: The minimum ratio of the baseline's wall time to the project's, by stage or group.
MIN_SPEEDUPS = {
    "networks": 3,
    "protocol": 2,
    "grids": 3,
    "classical": 1 / (1 + NOISE_MARGIN),
    "sweeps": 1 / (1 + NOISE_MARGIN),
}
MAX_CSV_SECONDS, MAX_CSV_MB = 1, 500
SIGNIFICANCE_LEVEL = 0.05 / len(NETWORKS)
PAPER_REPEATS = PAPER_OVERRIDES["evaluation"]["repeats"]
ROW_FORMAT = "{:<10} {:>15} {:>6} {:>9} {:>15} {:>6} {:>11} {:>20}  {}"
HEADINGS = "stage", "seconds", "ratio", "per epoch", "CPU seconds", "ratio", "MB", "accuracy, %"


def run_stage(stage, side, directory, repeats, short):
    """Run one side of a stage in a fresh process, and return its result with its peak memory."""
    command = [sys.executable, "-m", "benchmarks.stages", stage, side, directory, str(repeats)]
    usage = measure_command([*command, "--short"] if short else command, cwd=ROOT)
    return pickle.loads(Path(directory, "result.pkl").read_bytes()) | {"mb": usage.largest_mb}


def compare_results(stage, baseline, project):
    """Yield the targets on a stage's results, other than its speedup."""
    if stage in NETWORKS:
        differences = np.subtract(project["accuracies"], baseline["accuracies"])
        limit = stats.sem(differences) * stats.t.isf(SIGNIFICANCE_LEVEL / 2, len(differences) - 1)
        name = f"{stage}: mean accuracy minus the baseline's, paired t-test of {len(differences)}"
        yield Target(f"{name} fits, points", differences.mean(), -limit, limit)
    else:
        matches = list(map(np.array_equal, baseline["outputs"], project["outputs"], strict=True))
        name = f"{stage}: outputs that differ from the baseline's, of {len(matches)}"
        yield Target(name, matches.count(False), maximum=0)
    if stage == "csv":
        yield Target("csv: seconds", project["seconds"], maximum=MAX_CSV_SECONDS)
        yield Target("csv: peak memory, MB", project["mb"], maximum=MAX_CSV_MB)


def collect_times(baseline, project):
    """Return the wall time, the scaled wall time and the scaled CPU time, each for both sides.

    Scaling converts the project's time to the baseline's number of epochs. So a ratio of scaled
    times is a ratio of times per epoch, which early stopping does not affect.
    """
    scale = baseline["epochs"] / project["epochs"] if project.get("epochs") else 1
    return np.array(
        [
            [baseline["seconds"], project["seconds"]],
            [baseline["seconds"], project["seconds"] * scale],
            [baseline["cpu_seconds"], project["cpu_seconds"] * scale],
        ]
    )


def format_details(stage, baseline, project):
    """Return a stage's cells for the memory, the accuracy and the number of epochs."""
    memory, accuracy, epochs = f"{baseline['mb']:.0f} / {project['mb']:.0f}", "", ""
    if "accuracies" in project:
        accuracy = f"{np.mean(baseline['accuracies']):.1f} / {np.mean(project['accuracies']):.1f}"
    if stage in NETWORKS:
        differences = np.subtract(project["accuracies"], baseline["accuracies"])
        accuracy += f" (± {stats.sem(differences):.1f})"
        epochs = f"{baseline['epochs']} / {project['epochs']}"
    return memory, accuracy, epochs


def print_row(name, times, details=("", "", "")):
    """Print the row of a stage or group. `times` has the layout that `collect_times` returns."""
    wall, _, cpu = (f"{baseline:.1f} / {project:.1f}" for baseline, project in times)
    ratio, epoch_ratio, cpu_ratio = (f"{baseline / project:.2f}×" for baseline, project in times)
    if name not in (*NETWORKS, "networks"):
        epoch_ratio = ""
    print(ROW_FORMAT.format(name, wall, ratio, epoch_ratio, cpu, cpu_ratio, *details), flush=True)


def compare_stages(stages, repeats, short):
    """Print a row for each stage and each complete group, and yield their targets."""
    print(ROW_FORMAT.format(*HEADINGS, "epochs"))
    times = {}
    with TemporaryDirectory() as directory:
        if "csv" in stages:
            write_wide(generate_catalogue(), Path(directory, "wide.csv"))
        for stage in stages:
            results = [run_stage(stage, side, directory, repeats, short) for side in SIDES]
            times[stage] = collect_times(*results)
            print_row(stage, times[stage], format_details(stage, *results))
            yield from compare_results(stage, *results)
    for name, members in STAGE_GROUPS.items():
        if set(members) <= set(stages):
            times[name] = sum(times[stage] for stage in members)
            print_row(name, times[name])
    for name, minimum in MIN_SPEEDUPS.items():
        if name in times and not (short and name == "grids"):  # That target is for full grids.
            baseline_seconds, project_seconds = times[name][0]
            yield Target(f"{name}: speedup", baseline_seconds / project_seconds, minimum)


def main():
    """Compare the selected stages."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("stages", nargs="*", default=list(STAGES), choices=[*STAGE_GROUPS, *STAGES])
    parser.add_argument("--repeats", type=int, default=2, help=f"of the paper's {PAPER_REPEATS}")
    parser.add_argument("--short", action="store_true", help="one repeat, and smaller grids")
    arguments = parser.parse_args()
    stages = [stage for name in arguments.stages for stage in STAGE_GROUPS.get(name, [name])]
    repeats = 1 if arguments.short else arguments.repeats
    grids = "two values on each axis for RF and XGB" if arguments.short else "full grids"
    print(
        f"Synthetic catalogue; {repeats} of {PAPER_REPEATS} repeats; {grids}; three of XGB's axes "
        "fixed.\n"
        "Pairs and ratios are baseline / project. 'per epoch' is the ratio of wall times per epoch."
        "\nThe project's CPU time is scaled to the baseline's number of epochs.\n"
        "Memory is the largest process's peak; ± is the standard error of the difference.\n"
    )
    report_targets(compare_stages(list(dict.fromkeys(stages)), repeats, arguments.short))


if __name__ == "__main__":
    main()
