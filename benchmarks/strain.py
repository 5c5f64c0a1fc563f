"""Whiten files of real strain, both unmodified and with gaps, gates and filters.

With no file, measure how time and memory grow with the duration of three files of Gaussian noise.
"""

import argparse
import tracemalloc
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from timeit import repeat

import h5py
import numpy as np
from scipy.signal import butter, resample, sosfilt, sosfiltfilt

from ccsn_eos_kedro.datasets.detector import ObservationsDataset
from ccsn_eos_kedro.detector.examples import gaussian_strains
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.readers.strain import read_strain

BAND_HZ = (20, 1600)
VARIANCE = (BAND_HZ[1] - BAND_HZ[0]) / 2048
OFFSETS_MS = np.arange(-128, 128) / 4.096
#: Offsets into a file of 32 s that avoid the merger and the spans that `corrupt_strain` changes.
COMPARISON_OFFSETS_S = np.arange(6.0, 11)
ROW_FORMAT = "{:<42} {:>7} {:>12} {:>6} {:>8} {:>6} {:>11} {:>7} {:>12} {:>8}"
HEADINGS = "file", "usable", "level 5-95%", "gap", "padding", "gate"
HEADINGS += "zero-phase", "causal", "2 s rejected", "seconds"


def corrupt_strain(strain):
    """Yield the strain with a gap, padding, a tapered gate, and two declared high-passes."""
    values, time_s = strain.values, np.arange(len(strain.values)) / strain.rate_hz
    yield replace(strain, values=np.where(np.abs(time_s - 3) < 0.5, np.nan, values))
    yield replace(strain, values=np.where(time_s > 22, 0, values))
    gate = np.sin(np.pi * (np.abs(time_s - 13) - 1).clip(0, 0.5)) ** 2
    yield replace(strain, values=values * gate)
    high_pass = butter(4, 40, "high", fs=strain.rate_hz, output="sos")
    for apply_sos in (sosfiltfilt, sosfilt):
        design = f"butter(4, 40, 'high', fs={strain.rate_hz}, output='sos')"
        call = f"{apply_sos.__name__}({design}, strain)"
        yield replace(strain, values=apply_sos(high_pass, values), filter=call)


def compute_mismatch(strain, corrupted):
    """Return the whitened RMS difference in the band of `corrupted`, relative to the noise."""
    whitened = corrupted.whitened(BAND_HZ)
    actual, expected = (
        series.extract_segments(strain.start_s + COMPARISON_OFFSETS_S, OFFSETS_MS)
        for series in (whitened, strain.whitened(whitened.band_hz))
    )
    return np.std(actual - expected) / np.std(expected)


def compute_rejection_rate(strain):
    """Return the fraction of 2 s segments that are rejected with the full file's noise curve."""
    curve, size = strain.estimate_curve(), round(2 * strain.rate_hz)
    segments = strain.values[: len(strain.values) // size * size].reshape(-1, size)
    rejected_count = 0
    for values in segments:
        try:
            replace(strain, values=values, start_s=0, bounce_s=1, flags=()).whitened(BAND_HZ, curve)
        except InputError:
            rejected_count += 1
    return rejected_count / len(segments)


def measure_event(directory, rate_hz, duration_s):
    """Return the CPU seconds to read and to whiten three detectors' files, and the peak bytes."""
    strains = gaussian_strains("HLV", 0, 256, np.random.default_rng(0))
    for site, strain in strains.items():
        with h5py.File(Path(directory, f"{site}.hdf5"), "w") as file:
            file["data"] = np.tile(resample(strain.values, 256 * rate_hz), duration_s // 256)
            file["data"].attrs.update(start_time=0, delta_t=1 / rate_hz)
    # Upsampled noise would be rejected as low-passed.
    files = {site: {"file": f"{site}.hdf5", "filter": "none"} for site in strains}
    entry = {"name": "event", "bounce_s": duration_s - 100, "strain": files}
    tracemalloc.start()
    start_s = process_time()
    [event] = ObservationsDataset(path=directory, events=[entry]).load()
    read_s = process_time()
    whitened = [strain.whitened(BAND_HZ) for strain in event.strains.values()]
    end_s, peak_bytes = process_time(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all(strain.usable.sum() > (duration_s - 2) * 4096 for strain in whitened)
    return read_s - start_s, end_s - read_s, peak_bytes


def print_scaling():
    """Print the cost of an event for each sample rate and duration."""
    for rate_hz in (4096, 16384):
        for duration_s in (256, 1024, 4096):
            with TemporaryDirectory() as directory:
                read_s, whiten_s, peak_bytes = measure_event(directory, rate_hz, duration_s)
            print(
                f"{rate_hz:>5} Hz, {duration_s:>4} s: read in {read_s:.1f} s, whitened in "
                f"{whiten_s:.1f} s, {peak_bytes / 1e9:.2f} GB",
                flush=True,
            )


def main():
    """Print a row for each file. The level is the whitened noise's amplitude over 0.25 s."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.strain", description=__doc__)
    parser.add_argument("files", nargs="*")
    if not (files := parser.parse_args().files):
        print_scaling()
        return
    print(ROW_FORMAT.format(*HEADINGS))
    for strain in map(read_strain, files):
        whitened = strain.whitened(BAND_HZ)
        times_s = np.arange(whitened.start_s, whitened.end_s, 0.25)
        times_s = times_s[whitened.is_usable(times_s, 0.125, 0.125)]
        segments = whitened.extract_segments(times_s, np.arange(-512, 512) / 4.096)
        level = np.quantile(np.std(segments, axis=1) / np.sqrt(VARIANCE), [0.05, 0.95])
        seconds = min(repeat(partial(strain.whitened, BAND_HZ), number=1, repeat=2))
        cells = [f"{whitened.usable.mean():.1%}", "{:.2f}-{:.2f}".format(*level)]
        cells += [
            f"{compute_mismatch(strain, corrupted):.1%}" for corrupted in corrupt_strain(strain)
        ]
        print(
            ROW_FORMAT.format(
                strain.name, *cells, f"{compute_rejection_rate(strain):.0%}", f"{seconds:.3f}"
            )
        )


if __name__ == "__main__":
    main()
