"""Time an alert and the forecasts, at HEAD and in the reference release.

The alert has three files of 32 s at 16 kHz, and a time that is known to ±1 s. Its speedups are all
relative to a cold ``kedro run --pipeline inference`` of the release.
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
from scipy.signal import resample

from benchmarks.measure import measure_command
from benchmarks.releases import RELEASE, open_checkouts, print_comparison
from benchmarks.targets import Target, report_targets
from ccsn_eos_kedro.detector.examples import example_event

RATE_HZ = 16384
#: The rows, of which ``repeat`` needs the cache of ``pipeline`` and so runs that too.
ROWS = ("pipeline", "python", "repeat", "forecast")
#: One of the five splits of the default ``detector_noise``, and a quarter of its detection trials.
FORECAST_SAMPLE = {
    "evaluation": {"repeats": 1},
    "detector_noise": {"test_injections": 180, "detection_injections": 6},
}
#: Analyse the event in argv[1], with the project's catalogue and the cache directory in argv[2].
PYTHON_SCRIPT = """
import json, sys, yaml
from ccsn_eos_kedro import analyse_event, load_catalogue

catalogue = load_catalogue(**yaml.safe_load(open("conf/base/catalog.yml"))["raw_waveforms"])
answer = analyse_event(catalogue=catalogue, cache_directory=sys.argv[2], **json.loads(sys.argv[1]))
assert answer.set_90, answer
"""
FITS_DIRECTORY = "data/06_models/fits"


def write_event(directory, seed):
    """Write each detector's strain to `directory`, and return the event's catalog options."""
    event, files = example_event(30, seed), {}
    for site, strain in event.strains.items():
        sample_count = round(len(strain.values) * RATE_HZ / strain.rate_hz)
        values = resample(strain.values, sample_count)
        files[site] = str(directory / f"{site}_{seed}.hdf5")
        with h5py.File(files[site], "w") as file:
            series = file.create_dataset(f"{site}:STRAIN", data=values)
            series.attrs.update(x0=strain.start_s, dx=1 / RATE_HZ)
    return {
        "name": "alert",
        "bounce_s": event.bounce_s,
        "time_error_s": 1,
        "ra_deg": event.ra_deg,
        "dec_deg": event.dec_deg,
        # The upsampled strain has no power above 2048 Hz, which would be detected as a filter.
        "strain": {site: {"file": file, "filter": "none"} for site, file in files.items()},
    }


def measure_pipeline(checkout, event):
    """Return the `Usage` of ``inference`` on `event`."""
    dataset_type = "ccsn_eos_kedro.datasets.detector.ObservationsDataset"
    entry = {"type": dataset_type, "path": ".", "events": [event]}
    checkout.write_conf("catalog", {"observed_signals": entry})
    return checkout.measure_kedro("run", "--pipeline", "inference")


def measure_python(checkout, event, cache_directory):
    """Return the `Usage` of a fresh process that loads the catalogue and analyses `event`."""
    command = [sys.executable, "-c", PYTHON_SCRIPT, json.dumps(event), cache_directory]
    return measure_command(command, cwd=checkout.directory, env=checkout.environment)


def count_cache_entries(checkout):
    """Return the number of results in the cache of fits."""
    return len(list((checkout.directory / FITS_DIRECTORY).rglob("*.pkl")))


def compare_usage(label, release_usage, head_usage, minimum):
    """Print both times, and return the target for the speedup."""
    ratio = print_comparison(f"{label}, s", release_usage.seconds, head_usage.seconds)
    print_comparison(f"{label}, CPU s", release_usage.cpu_seconds, head_usage.cpu_seconds)
    return Target(f"{label}: speedup over {RELEASE}", 1 / ratio, minimum=minimum)


def iter_alert_targets(release, head, rows, directory):
    """Yield the targets of the `rows` that analyse an alert."""
    event = write_event(directory, 2024)
    baseline = measure_pipeline(release, event)
    if {"pipeline", "repeat"} & rows:
        usage = measure_pipeline(head, event)
        yield compare_usage("Pipeline, cold", baseline, usage, 2)
        print_comparison("Pipeline, cold, MB", baseline.total_mb, usage.total_mb)
        yield Target("Pipeline, cold: MB in all processes", usage.total_mb, maximum=2000)
    if "python" in rows:
        usage = measure_python(head, event, directory / "empty_cache")
        yield compare_usage("analyse_event, cold", baseline, usage, 3)
    if "repeat" not in rows:
        return
    moved = event | {"bounce_s": event["bounce_s"] + 0.4, "ra_deg": event["ra_deg"] + 0.1}
    repeats = {"another time and position": moved, "a new event": write_event(directory, 2025)}
    for label, other in repeats.items():
        entry_count = count_cache_entries(head)
        usage = measure_python(head, other, FITS_DIRECTORY)
        yield compare_usage(f"analyse_event, {label}", baseline, usage, 6)
        yield compare_usage(f"Pipeline, {label}", baseline, measure_pipeline(head, other), 6)
        # The one new entry is the event's own background.
        new_count = count_cache_entries(head) - entry_count - 1
        yield Target(f"New fits and checks for {label}", new_count, maximum=0)


def iter_targets(rows, is_full):
    """Yield the targets of `rows`."""
    if rows - {"forecast"}:
        with TemporaryDirectory() as directory, open_checkouts() as checkouts:
            yield from iter_alert_targets(*checkouts, rows, Path(directory))
    if "forecast" in rows:
        with open_checkouts() as checkouts:
            usages = []
            for checkout in checkouts:
                checkout.write_conf("parameters", {} if is_full else FORECAST_SAMPLE)
                usages.append(checkout.measure_kedro("run", "--pipeline", "detector_noise"))
        yield compare_usage(f"detector_noise{'' if is_full else ', one split'}", *usages, 2)


def main():
    """Print both checkouts' costs, and check the targets."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.alert", description=__doc__)
    parser.add_argument("rows", nargs="*", choices=ROWS, help="by default all")
    parser.add_argument("--full", action="store_true", help="forecast with all five splits")
    arguments = parser.parse_args()
    report_targets(iter_targets(set(arguments.rows or ROWS), arguments.full))


if __name__ == "__main__":
    main()
