"""Run the comparison of ``detector_noise`` on real waveforms in real strain.

Each of Dimmelmeier's progenitor masses is held out in turn, and injected into strain that was held
out of the design. The directory is that of ``benchmarks.real_noise``.
"""

import argparse
from pathlib import Path

from benchmarks.targets import MIN_COVERAGE, Target, report_targets
from ccsn_eos_kedro.detector.injections import AtSnr
from ccsn_eos_kedro.experiments.noise.comparisons import (
    AUGMENTED,
    ROBUST,
    Outcomes,
    SweepPoint,
    build_comparison_jobs,
)
from ccsn_eos_kedro.experiments.noise.scores import (
    compute_classification_scores,
    compute_regression_scores,
)
from tests.real_data import (
    DATA_OPTIONS,
    DEFAULTS,
    DESIGN_MERGERS,
    FORECAST_OPTIONS,
    HLV,
    NOISE_MERGERS,
    SEARCH_OPTIONS,
    RealData,
)

SNRS, JITTER_MS, INJECTION_COUNT = (50, 200), 20, 300


def compare_methods(data, sites):
    """Compare the methods in the detectors at `sites`, with the options of ``inference``."""
    options = FORECAST_OPTIONS.model_copy(
        update={"test_injections": INJECTION_COUNT, "bayes": SEARCH_OPTIONS.bayes}
    )
    is_network, clock_error = len(sites) > 1, DEFAULTS["simulation_error"]["clock"]
    points = [SweepPoint(AtSnr(snr), all_sky=is_network, estimate=is_network) for snr in SNRS]
    inputs = data.waveforms, data.labels, data.folds
    settings = DATA_OPTIONS.window_ms, JITTER_MS, points, options, clock_error
    networks = [
        data.build_network(merger, sites)
        for merger in NOISE_MERGERS
        if merger not in DESIGN_MERGERS
    ]
    jobs = [
        job for network in networks for job in build_comparison_jobs(*inputs, network, *settings)
    ]
    return Outcomes.concatenate([job.run() for job in jobs], detectors="+".join(sites))


def iter_targets(classification, regression):
    """Yield the targets of ``bayes_robust``, and those of the Bayesian estimates' intervals."""
    for (detectors, snr), row in classification.xs(ROBUST, level="method").iterrows():
        label = f"{detectors}, SNR {snr:g}"
        yield Target(f"{label}: calibration error", row["calibration_error"], maximum=0.05)
        if detectors == "L1":
            lead = row["mean"] - classification.loc[(detectors, snr, AUGMENTED), "mean"]
            yield Target(f"{label}: lead over {AUGMENTED}, points", lead, minimum=5)
            yield Target(f"{label}: timed to 0.5 ms, %", 100 * row["timed"], minimum=90)
    for row in regression[regression["method"].str.startswith("bayes")].itertuples():
        label = f"{row.quantity}, SNR {row.snr:g}, {row.method}"
        yield Target(f"{label}: coverage, %", 100 * row.coverage_90, MIN_COVERAGE, 95)


def main():
    """Print the accuracy and calibration of each method, and the quality of its estimates."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forecasts", description=__doc__)
    parser.add_argument("directory", type=Path)
    data = RealData(parser.parse_args().directory)
    predictions, estimates = Outcomes.concatenate(
        [compare_methods(data, sites) for sites in (("L1",), HLV)]
    )
    by = ["detectors", "snr", "method"]
    classification = compute_classification_scores(predictions, by).set_index(by).sort_index()
    regression = compute_regression_scores(estimates, ["quantity", "snr", "method"])
    print(classification.round(3).to_string(), end="\n\n")
    print(regression.round(3).to_string(index=False))
    report_targets(iter_targets(classification, regression))


if __name__ == "__main__":
    main()
