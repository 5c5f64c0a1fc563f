"""Compare the CPU time of one epoch of each neural network with that of Keras's ``fit``."""

import argparse
import time

import numpy as np

from benchmarks import baseline
from benchmarks.inputs import NETWORKS
from benchmarks.stages import build_definition, build_features, build_splits
from ccsn_eos_kedro.experiments.predictions import make_fit


def main():
    """Print each side's time for an epoch with its validation pass, once its step is traced."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.epoch", description=__doc__)
    parser.add_argument("--short", action="store_true", help="10 baseline epochs instead of 40")
    max_epochs = 10 if parser.parse_args().short else 40
    features, (split,) = build_features(), build_splits(1)
    for name in NETWORKS:
        model = build_definition(name).build(name).with_values(patience=5)
        fit = make_fit(features, "GR", model, split)
        fit.run()
        start = time.process_time()
        epoch_count = len(fit.run().history["loss"])
        project_s = (time.process_time() - start) / epoch_count
        end_times, rows = [], (fit.train, fit.validation, fit.test)
        baseline.fit_network(
            name, fit.values, fit.labels, *rows, fit.seed, max_epochs, epoch_end_times=end_times
        )
        baseline_s = np.median(np.diff(end_times))
        print(
            f"{name}: {1e3 * project_s:.0f} ms. Keras's fit takes {1e3 * baseline_s:.0f} ms, "
            f"{baseline_s / project_s:.1f}× as long."
        )


if __name__ == "__main__":
    main()
