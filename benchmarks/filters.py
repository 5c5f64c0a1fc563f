"""Count the high-SNR signals whose EOS is identified correctly after a filter.

The file is real strain at 4096 Hz, whose first 14 s are used. The signals are synthetic, and are
not among those that the analysis is fitted to.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
from gwpy.timeseries import TimeSeries
from scipy.signal import butter, sosfilt

from benchmarks.inputs import PAPER_COUNTS, build_search
from ccsn_eos_kedro.detector.examples import add_signal
from ccsn_eos_kedro.detector.signals import whiten_records
from ccsn_eos_kedro.experiments.inference import Identifier
from ccsn_eos_kedro.readers.strain import read_strain
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

SNR, WINDOW_MS = 200, (-2, 6)
SEARCH = build_search(bayes={"neighbours": 6, "calibration_injections": 1000})
CAUSAL_FILTER = "sosfilt(butter(4, 40, 'high', fs=4096, output='sos'), strain)"
FILTERS = {
    "bandpass(30, 1300)": lambda series: series.bandpass(30, 1300),
    "highpass(50)": lambda series: series.highpass(50),
    "highpass(15)": lambda series: series.highpass(15),
    "highpass(10)": lambda series: series.highpass(10),
    CAUSAL_FILTER: lambda series: sosfilt(
        butter(4, 40, "high", fs=4096, output="sos"), series.value
    ),
}


def apply_filter(strain, call):
    """Apply ``FILTERS[call]`` to `strain`, without declaring it in ``strain.filter``."""
    values = FILTERS[call](TimeSeries(strain.values, sample_rate=strain.rate_hz))
    return replace(strain, values=np.asarray(values))


def classify_answer(answer, eos):
    """Return whether the likeliest EOS of `answer` is `eos`, or its verdict if it has no EOS."""
    if not answer.probabilities.notna().any():
        return answer.verdict
    return "correct" if answer.probabilities.idxmax() == eos else "incorrect"


def main():
    """Print the counts of the outcomes for each filter, undeclared and declared."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.filters", description=__doc__)
    parser.add_argument("file")
    noise = read_strain(parser.parse_args().file)
    noise = replace(noise, values=noise.values[: 14 * 4096], bounce_s=noise.start_s + 7)
    curve = noise.estimate_curve()
    training = synthetic_catalogue(3, {"GR": dict.fromkeys(PAPER_COUNTS, 70)})
    signals = synthetic_catalogue(4, {"GR": dict.fromkeys(PAPER_COUNTS, 10)})
    snrs = whiten_records(signals.records, SEARCH.build_segment(WINDOW_MS), curve)[0].snr_at_1_kpc
    injections = [
        add_signal(noise, record, noise.bounce_s, snr / SNR)
        for record, snr in zip(signals.records, snrs, strict=True)
    ]

    def print_outcomes(label, strains, fitted_curve):
        identifier = Identifier.fit(training, fitted_curve, WINDOW_MS, SEARCH, seed=0)
        answers = [identifier.identify(strain, background=False) for strain in strains]
        outcomes = Counter(map(classify_answer, answers, signals.table["eos"], strict=True))
        print(f"{label}: {dict(outcomes)}", flush=True)

    print_outcomes("unfiltered", injections, curve)
    for call in FILTERS:
        strains = [apply_filter(strain, call) for strain in injections]
        print_outcomes(f"{call}, not declared", strains, curve)
        declared = [replace(strain, filter=call) for strain in strains]
        print_outcomes(f"{call}, declared", declared, declared[0].estimate_curve())


if __name__ == "__main__":
    main()
