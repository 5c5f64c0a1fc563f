"""Time the Bayesian analysis: its fit at multiples of the paper's size, and one identification."""

import argparse
import resource
import time
from functools import partial
from timeit import repeat

from benchmarks.inputs import PAPER_COUNTS
from benchmarks.targets import Target, report_targets
from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.examples import example_event
from ccsn_eos_kedro.experiments.inference import Identifier
from ccsn_eos_kedro.experiments.inference.examples import make_example_observations
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue
from tests.real_data import DATA_OPTIONS, SEARCH_OPTIONS


def measure_fits(factors):
    """Print each fit's time and peak memory and the slowest of three calls; yield the targets."""
    curve, fit_seconds = design_curve(SEARCH_OPTIONS.noise_curve), []
    for factor in factors:
        counts = {eos: factor * count for eos, count in PAPER_COUNTS.items()}
        waveforms = synthetic_catalogue(0, {"GR": counts})
        start = time.perf_counter()
        identifier = Identifier.fit(
            waveforms, curve, DATA_OPTIONS.window_ms, SEARCH_OPTIONS, seed=0
        )
        fit_seconds.append(time.perf_counter() - start)
        label, ratio = f"{len(waveforms)} waveforms", fit_seconds[-1] / fit_seconds[0]
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{label}: {fit_seconds[-1]:.1f} s, {ratio:.1f}×, {peak_gb:.2f} GB")
        yield Target(f"{label}: peak memory, GB", peak_gb, maximum=4)
        if factor > factors[0]:  # The time grows at most linearly.
            yield Target(f"{label}: time / the first fit's", ratio, maximum=factor / factors[0])
        for signal in (make_example_observations(curve, 20, 2024)[1], example_event(30, 2024)):
            identify = partial(identifier.identify, signal, background=False)
            seconds = max(repeat(identify, number=1, repeat=3))
            print(f"  {signal.name}: {seconds:.3f} s")
            if factor == 1:
                yield Target(f"{label}: {signal.name}, s", seconds, maximum=0.2)


def main():
    """Measure the selected sizes."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bayes", description=__doc__)
    parser.add_argument("factors", nargs="*", type=int, default=[1, 10, 100])
    report_targets(measure_fits(sorted(parser.parse_args().factors)))


if __name__ == "__main__":
    main()
