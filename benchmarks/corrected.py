"""Score a saved local_lda, or inference, that is trained on corrected GREP and tested on GR.

The model of the correction's residual error was designed on the synthetic seeds 1, 5, 6, 11 and
12. The default seed, and the real waveforms with their four distortions, were held out.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.fft import irfft, rfft, rfftfreq
from scipy.signal.windows import tukey

from benchmarks.inputs import PAPER_COUNTS, build_search
from benchmarks.local_lda import DEFAULT_CLOCK_ERROR, load_real_waveforms
from benchmarks.targets import MIN_COVERAGE, Target, report_targets
from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.examples import observe
from ccsn_eos_kedro.experiments.calibration import compute_credible_sets
from ccsn_eos_kedro.experiments.classifiers import train
from ccsn_eos_kedro.experiments.correction.training import concatenate_catalogues, training_set
from ccsn_eos_kedro.experiments.inference import Identifier
from ccsn_eos_kedro.waveforms.catalogue import Record
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

TIMES_MS = np.arange(-400, 401) / 20
NO_GR, LABELLED_GR = "corrected, no GR", "corrected, 4 GR runs of each EOS"
UNLABELLED_GR = "corrected, GR with no EOS"


def with_columns(catalogue, **columns):
    """Return `catalogue` with `columns` assigned in its table."""
    return replace(catalogue, table=catalogue.table.assign(**columns))


def select_references(gr):
    """Return the first four runs of each EOS."""
    return gr.select(gr.table.groupby("eos").cumcount() < 4)


def score_local_lda(waveforms, gravity, test, clock_error=DEFAULT_CLOCK_ERROR):
    """Train, and return whether each `test` waveform's EOS is predicted and is in its 90% set."""
    parameters = {
        "train": {"gravity": gravity},
        "simulation_error": {"clock": clock_error},
        "evaluation": {"repeats": 1},
        "compute": {"n_jobs": 1},
    }
    classifiers = train(waveforms, models=["local_lda"], parameters=parameters)
    probabilities = classifiers.predict(test)[[f"probability_{eos}" for eos in classifiers.eos]]
    is_true = test.table[["eos"]].to_numpy() == classifiers.eos
    is_predicted = probabilities.to_numpy() == probabilities.max(axis=1).to_numpy()[:, None]
    is_in_set = compute_credible_sets(probabilities.to_numpy())
    return pd.DataFrame(
        {"correct": (is_predicted & is_true).any(1), "covered": (is_in_set & is_true).any(1)}
    )


def build_training_sets(grep, gr):
    """Return each training catalogue and its ``train.gravity``, by name."""
    return {
        "GREP as it is": (grep, "GREP"),
        NO_GR: (grep, "corrected"),
        LABELLED_GR: (concatenate_catalogues(grep, select_references(gr)), "corrected"),
        UNLABELLED_GR: (concatenate_catalogues(grep, with_columns(gr, eos="")), "corrected"),
    }


def score_synthetic(seed):
    """Yield the scores of local_lda on new synthetic GR waveforms."""
    grep, gr = (synthetic_catalogue(seed, {gravity: PAPER_COUNTS}) for gravity in ("GREP", "GR"))
    test = synthetic_catalogue(seed + 100, {"GR": PAPER_COUNTS})
    for clock_error in (DEFAULT_CLOCK_ERROR, 0):
        for name, training in (build_training_sets(grep, gr) | {"GR": (gr, "GR")}).items():
            scores = score_local_lda(*training, test, clock_error)
            yield scores.assign(case=f"clock {clock_error}", training=name)
    references = with_columns(gr.select(np.arange(0, len(gr), 30)), eos="")
    yield score_local_lda(concatenate_catalogues(grep, references), "corrected", test).assign(
        case=f"clock {DEFAULT_CLOCK_ERROR}",
        training=f"corrected, {len(references)} GR runs with no EOS",
    )
    for ratio in (1.10, 1.12, 1.18, 1.20):
        records = tuple(Record(time * 1.15 / ratio, strain) for time, strain in grep.records)
        scores = score_local_lda(replace(grep, records=records), "corrected", test)
        yield scores.assign(case=f"true ratio {ratio:.2f}", training=NO_GR)


def score_inference(seed):
    """Yield the scores of `inference` for new synthetic GR waveforms at 15 kpc in A+ noise."""
    grep, gr = (synthetic_catalogue(seed, {gravity: PAPER_COUNTS}) for gravity in ("GREP", "GR"))
    test = synthetic_catalogue(seed + 100, {"GR": dict.fromkeys(PAPER_COUNTS, 25)})
    curve, search = design_curve("A+"), build_search()
    for name, training in {
        NO_GR: training_set(grep, "corrected"),
        LABELLED_GR: training_set(grep, "corrected", references=select_references(gr)),
        UNLABELLED_GR: training_set(grep, None, references=with_columns(gr, eos="")),
        "GR": training_set(gr, "GR"),
    }.items():
        identifier, rows = Identifier.fit(training, curve, (-2, 6), search, seed), []
        for index, (record, eos) in enumerate(zip(test.records, test.table["eos"], strict=True)):
            strain = observe("", record, 15, curve, np.random.default_rng(index))
            eos_set = list(identifier.identify(strain, background=False).set_90)
            rows.append((eos_set[0] == eos, eos in eos_set) if eos_set else (np.nan, np.nan))
        scores = pd.DataFrame(rows, columns=["correct", "covered"], dtype=float)
        yield scores.assign(answered=scores["correct"].notna(), case="inference", training=name)


def simulate_grep(gr, distortion):
    """Return real waveforms as a proxy for GREP: 15% higher in frequency, with `distortion`."""
    strain_cm, ratios = gr.sample(TIMES_MS), np.full(len(gr), 1.15)
    match distortion:
        case "damping":  # The ring-down decays faster.
            strain_cm *= np.exp(-np.maximum(TIMES_MS - 1, 0) / 15)
        case "dispersion":  # The group delay grows with frequency, to 0.1 ms at 1 kHz.
            tapered = strain_cm * tukey(len(TIMES_MS), 0.3)
            phase = 0.1 * np.pi * rfftfreq(len(TIMES_MS), 0.05) ** 2
            strain_cm = irfft(rfft(tapered) * np.exp(-1j * phase), len(TIMES_MS))
        case "rebound":  # The first rebound is 20% higher.
            strain_cm *= 1 + 0.2 * np.exp(-0.5 * ((TIMES_MS - 0.8) / 0.3) ** 2)
        case "by_amplitude":  # The ratio grows from 1.12 to 1.18 with the rank of D·Δh.
            ratios = 1.12 + 0.06 * gr.table["delta_h_cm"].rank(pct=True).to_numpy()
    records = tuple(map(Record, TIMES_MS / ratios[:, None], strain_cm, strict=True))
    unmeasured = {"bounce_ms": 0.0, "delta_h_cm": np.nan, "f_peak_hz": np.nan}
    return with_columns(replace(gr, records=records), gravity="GREP", **unmeasured)


def score_real(path):
    """Hold out each mass. Every second training star is distorted, and the others stay GR."""
    waveforms = load_real_waveforms(path)
    masses, stars = waveforms.table["Mprog"], waveforms.table["id"].str.rsplit("_", n=1).str[0]
    is_odd = stars.rank(method="dense") % 2 == 1
    for test_mass in masses.unique():
        test = waveforms.select(masses == test_mass)
        source, gr = (waveforms.select((masses != test_mass) & mask) for mask in (is_odd, ~is_odd))
        undistorted_scores = score_local_lda(source, "GR", test)
        for distortion in ("damping", "dispersion", "rebound", "by_amplitude"):
            grep = simulate_grep(source, distortion)
            for name, training in build_training_sets(grep, gr).items():
                yield score_local_lda(*training, test).assign(case=distortion, training=name)
            yield undistorted_scores.assign(case=distortion, training="GR")


def iter_targets(table):
    """Yield the targets of each case that has a model trained on GR to compare with."""
    for case, accuracy in table.xs("GR", level="training")["correct"].items():
        scores = table.loc[case]
        loss = accuracy - scores.loc[UNLABELLED_GR, "correct"]
        yield Target(f"{case}: GR minus '{UNLABELLED_GR}', points", loss, maximum=5)
        coverage = scores["covered"].filter(like="corrected").min()
        yield Target(f"{case}: lowest coverage when corrected, %", coverage, MIN_COVERAGE)


def main():
    """Print the mean scores in per cent, and check their targets."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corrected", description=__doc__)
    parser.add_argument("--real", help="use the waveforms of Dimmelmeier et al. 2008 at this path")
    parser.add_argument("--inference", action="store_true", help="score inference, not local_lda")
    parser.add_argument("--seed", type=int, default=13)
    arguments = parser.parse_args()
    if arguments.real:
        scores = score_real(arguments.real)
    else:
        scores = (score_inference if arguments.inference else score_synthetic)(arguments.seed)
    table = 100 * pd.concat(scores).groupby(["case", "training"], sort=False).mean()
    print(table.round(1).to_string())
    report_targets(iter_targets(table))


if __name__ == "__main__":
    main()
