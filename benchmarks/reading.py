"""Time the readers on files of the paper's size, as ratios to ``pandas.read_csv``."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import pandas as pd

from benchmarks.targets import NOISE_MARGIN, Target, report_targets
from ccsn_eos_kedro.datasets import WaveformTableDataset
from ccsn_eos_kedro.readers.limits import MAX_WAVEFORMS
from tests import layouts


def measure_call(function, *arguments):
    """Return the wall time and the CPU time of a call, in seconds."""
    wall_start, cpu_start = perf_counter(), process_time()
    function(*arguments)
    return perf_counter() - wall_start, process_time() - cpu_start


def main():
    """Print the ratio for each layout, and then the time for `MAX_WAVEFORMS` waveforms."""
    argparse.ArgumentParser(prog="python -m benchmarks.reading", description=__doc__).parse_args()
    catalogue, ratios = layouts.make_random_catalogue(864, layouts.PAPER_TIMES_MS), {}
    with TemporaryDirectory() as directory:
        for layout, write in (("wide", layouts.write_wide), ("long", layouts.write_long)):
            path = write(catalogue, Path(directory) / "GR_vs_GREP.csv")
            wall_s, cpu_s = measure_call(WaveformTableDataset(filepath=path).load)
            pandas_wall_s, pandas_cpu_s = measure_call(pd.read_csv, path)
            ratios[layout] = wall_s / pandas_wall_s
            print(
                f"{layout}, {path.stat().st_size / 1e6:.0f} MB: {wall_s:.1f} s, which is "
                f"{ratios[layout]:.2f} of pandas' wall time and {cpu_s / pandas_cpu_s:.2f} of its "
                "CPU time"
            )
        largest = layouts.make_random_catalogue(MAX_WAVEFORMS)
        path = layouts.write_wide(largest, path, largest.records[0].time_ms)
        wall_s, _ = measure_call(WaveformTableDataset(filepath=path).load)
        print(f"{len(largest):,} waveforms, {path.stat().st_size / 1e6:.0f} MB: {wall_s:.1f} s")
    report_targets([Target("wide: wall time / pandas'", ratios["wide"], maximum=1 + NOISE_MARGIN)])


if __name__ == "__main__":
    main()
