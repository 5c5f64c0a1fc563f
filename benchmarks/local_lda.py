"""Compare local_lda with the tuned models, and measure it as a saved classifier under errors.

rivals     The nine models on the real waveforms, tuned in each split, with runs grouped by star
clock      Saved classifiers under clock errors, and under other distortions
cost       The time of a fit, with and without augmentation for the clock error
predict    The time of `kedro run --pipeline predict` on 1,000 files

The model and its augmentation were designed on the same real waveforms and on the synthetic seeds
101 to 104. The other distortions and the synthetic seeds here were held out of the design.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.inputs import PAPER_COUNTS, PAPER_OVERRIDES, read_conf
from benchmarks.measure import measure_command
from benchmarks.targets import MIN_STRESS_COVERAGE, Target, report_targets
from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.datasets import WaveformFolderDataset
from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.experiments import metrics
from ccsn_eos_kedro.experiments.classifiers import train
from ccsn_eos_kedro.experiments.clocks import ClockAugmenter
from ccsn_eos_kedro.experiments.correction.distortions import DISTORTIONS, distort
from ccsn_eos_kedro.experiments.definitions import Definitions
from ccsn_eos_kedro.experiments.groups import ensure_groups
from ccsn_eos_kedro.experiments.predictions import make_fit, predict_repeats
from ccsn_eos_kedro.experiments.splits import compute_overlap, describe_splits, make_splits
from ccsn_eos_kedro.experiments.tuning import Tuning, apply_search_results, search_splits
from ccsn_eos_kedro.waveforms.alignment import align
from ccsn_eos_kedro.waveforms.features import plain_features
from ccsn_eos_kedro.waveforms.screening import Selection, prepare
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue
from tests.layouts import write_directory
from tests.projects import Project

PARAMETERS = default_parameters()
DATA_PARAMETERS = PARAMETERS["data_engineering"]
SAMPLING = DATA_PARAMETERS["window_ms"], DATA_PARAMETERS["rate_khz"]
DEFINITIONS = Definitions(PARAMETERS["models"]).root
MODELS = {name: definition.build(name) for name, definition in DEFINITIONS.items()}
LOCAL_LDA = "local_lda"
DEFAULT_CLOCK_ERROR = PARAMETERS["simulation_error"]["clock"]
CLOCK_ERRORS = (0, -0.04, 0.04, -0.08, 0.08)


def load_real_waveforms(path):
    """Read the waveforms of Dimmelmeier et al. 2008 as `--env dimmelmeier` does."""
    entry = read_conf("dimmelmeier/catalog.yml")["raw_waveforms"]
    del entry["type"]
    selection = Selection(**{name: DATA_PARAMETERS[name] for name in Selection.model_fields})
    return prepare(WaveformFolderDataset(**entry | {"path": path}).load(), selection).used()


def prepare_inputs(waveforms, repeats):
    """Return a catalogue's clock augmenter and splits, with the default parameters."""
    aligned = align(ensure_groups(waveforms, DATA_PARAMETERS["window_ms"]), *SAMPLING)
    augmenter = ClockAugmenter(
        aligned, plain_features(aligned, *SAMPLING), DATA_PARAMETERS["amplitude"]
    )
    fractions = DATA_PARAMETERS["test_fraction"], DATA_PARAMETERS["validation_fraction"]
    return augmenter, make_splits(aligned.table, repeats, PARAMETERS["seed"], *fractions)


def compare_tuned_models(waveforms, repeats, max_cells, workers):
    """Print each model's accuracy, and the lead of local_lda over it with its 95% interval."""
    augmenter, splits = prepare_inputs(waveforms, repeats)
    tuning = Tuning(**PARAMETERS["tuning"] | {"max_cells": max_cells})
    results = search_splits(MODELS, DEFINITIONS, augmenter.features, splits, tuning, workers)
    models = [apply_search_results(model, results.get(name, [])) for name, model in MODELS.items()]
    predictions, _ = predict_repeats(augmenter.features, "GR", models, splits, workers)
    accuracies = metrics.by_repeat(metrics.accuracies(predictions, ["model", "repeat"]))
    leads = [
        metrics.mean_interval(accuracies[LOCAL_LDA] - accuracies[name], compute_overlap(splits))
        for name in accuracies
    ]
    table = pd.DataFrame(leads, index=accuracies.columns).rename(columns={"mean": "lead"})
    table.insert(0, "accuracy", accuracies.mean())
    print(
        f"{len(waveforms)} waveforms, {describe_splits(splits)}, up to {max_cells} cells of a grid"
    )
    print(table.round(1))
    if repeats >= PAPER_OVERRIDES["evaluation"]["repeats"]:  # The target is for that many splits.
        lead = table["lead"].drop(LOCAL_LDA).min()
        yield Target("Lead over the best other model, points", lead, minimum=4)


def train_local_lda(waveforms, n_jobs, clock_error):
    """Train local_lda as `train` does, with `clock_error` as ``simulation_error.clock``."""
    parameters = {"compute": {"n_jobs": n_jobs}, "simulation_error": {"clock": clock_error}}
    return train(waveforms, models=[LOCAL_LDA], parameters=parameters)


def score_classifiers(classifiers, waveforms, true_eos):
    """Return each waveform's scores, as 0 or 100. An unusable waveform counts as incorrect."""
    predictions = classifiers.predict(waveforms)
    credible_eos = [names.split(", ") for names in predictions["set_90"]]
    scores = {
        "correct": predictions["eos"] == np.asarray(true_eos),
        "covered": [eos in names for eos, names in zip(true_eos, credible_eos, strict=True)],
        "flagged": predictions["unlike_training"],
    }
    return 100.0 * pd.DataFrame(scores)


def apply_errors(waveforms):
    """Return the waveforms as pairs of arrays under each error, keyed by the error's name.

    The distortions of `grep_correction` also resample them; the "stretch" rows show that effect.
    """
    cases = {
        f"clock {size:+.0%}": [
            (time_ms / (1 + size), strain_cm) for time_ms, strain_cm in waveforms.records
        ]
        for size in CLOCK_ERRORS
    }
    features = plain_features(align(waveforms, *SAMPLING), (-9, 14), 20)
    distortions = [("stretch", size) for size in CLOCK_ERRORS]
    distortions += [(name, size) for size in (0.04, 0.08) for name in DISTORTIONS[2:]]
    for name, size in distortions:
        distorted = distort(features, np.arange(len(waveforms)), name, size)
        cases[f"{name} {size:+.0%}"] = [(distorted.axis, 100 * row) for row in distorted.values]
    return cases


def tabulate_errors(title, pairs, n_jobs):
    """Print mean scores over `pairs` of training and test waveforms; return the default model's.

    The model "perfect" assumes no clock error.
    """
    scores = []
    for training, test in pairs:
        models = {
            "default": train_local_lda(training, n_jobs, DEFAULT_CLOCK_ERROR),
            "perfect": train_local_lda(training, n_jobs, 0),
        }
        scores += [
            score_classifiers(model, arrays, test.table["eos"]).assign(model=name, error=error)
            for error, arrays in apply_errors(test).items()
            for name, model in models.items()
        ]
    table = pd.concat(scores).pivot_table(index="error", columns="model", sort=False)
    print(f"\n{title}, in per cent\n{table.round(1).to_string()}")
    return table.xs("default", axis="columns", level="model")


def measure_errors(waveforms, seed, n_jobs):
    """Print the scores under each error, on the real `waveforms` and on synthetic data."""
    masses = waveforms.table["Mprog"]
    pairs = [
        (waveforms.select(masses != mass), waveforms.select(masses == mass)) for mass in set(masses)
    ]
    real = tabulate_errors("Dimmelmeier et al. 2008, each mass held out", pairs, n_jobs)
    training = synthetic_catalogue(seed, {"GR": PAPER_COUNTS})
    test = synthetic_catalogue(seed + 1000, {"GR": dict.fromkeys(PAPER_COUNTS, 50)})
    synthetic = tabulate_errors("Synthetic, new waveforms", [(training, test)], n_jobs)
    for error, accuracy in real["correct"].filter(like="clock").items():
        yield Target(f"Real, {error}: accuracy, %", accuracy, minimum=88)
    for name, table in {"Real": real, "Synthetic": synthetic}.items():
        yield Target(f"{name}: lowest coverage, %", table["covered"].min(), MIN_STRESS_COVERAGE)


def measure_fit_costs(seed, model_names):
    """Print the CPU time of a fit at the paper's size, excluding the augmentation itself."""
    augmenter, (split,) = prepare_inputs(synthetic_catalogue(seed, {"GR": PAPER_COUNTS}), 1)
    for name in model_names:
        model, seconds = MODELS[name], []
        if model.stops_early:  # Both fits run all their epochs, and trace their steps first.
            model = model.with_values(patience=model.estimator.max_epochs)
            make_fit(augmenter.features, "GR", model.with_values(patience=0), split).fit_estimator()
        for clock_error in (0, DEFAULT_CLOCK_ERROR):
            fit = augmenter.augment_fit(
                make_fit(augmenter.features, "GR", model, split), clock_error
            )
            start, round_count = time.process_time(), 1 if model.stops_early else 5
            for _ in range(round_count):
                fit.fit_estimator()
            seconds.append((time.process_time() - start) / round_count)
        ratio = seconds[1] / seconds[0]
        print(f"{name}: {seconds[0]:.3f} s, and {ratio:.1f}× with the clock error")
        yield Target(f"{name}: time with the clock error / without", ratio, maximum=2)
        if name == LOCAL_LDA:
            yield Target(f"{name}: one fit, s", seconds[0], maximum=1)


def measure_cold_prediction():
    """Print the time of `kedro run --pipeline predict` on 1,000 files with no index or bounce."""
    parameters = {
        "evaluation": {"repeats": 1},
        "tuning": {"max_cells": 1},
        "compute": {"n_jobs": 1},
    }
    classifiers = train(synthetic_catalogue(1, {"GR": PAPER_COUNTS}), parameters=parameters)
    test = synthetic_catalogue(2, {"GR": dict.fromkeys(PAPER_COUNTS, 250)})
    with TemporaryDirectory() as directory:
        project, input_directory = Project(Path(directory, "project")), Path(directory, "new")
        classifiers.save(project.directory / "data/06_models/classifiers/local.zip")
        write_directory(test, input_directory)
        (input_directory / "index.csv").unlink()
        dataset_type = "ccsn_eos_kedro.datasets.WaveformFolderDataset"
        project.configure(new_waveforms={"type": dataset_type, "path": str(input_directory)})
        command = [sys.executable, "-m", "kedro", "run", "--pipeline", "predict"]
        start = sum(os.times()[2:4])
        usage = measure_command(command, cwd=project.directory)
        cpu_s = sum(os.times()[2:4]) - start
        flagged_fraction = project.read_table("predictions")["unlike_training"].mean()
    grep = synthetic_catalogue(2, {"GREP": dict.fromkeys(PAPER_COUNTS, 50)})
    grep_distances = classifiers.predict(grep, ["nb"])["distance"]
    print(f"Nine models: {usage.seconds:.1f} s, {cpu_s:.1f} CPU s, {usage.largest_mb:.0f} MB")
    print(f"Flagged: {flagged_fraction:.1%} of GR, {(grep_distances > 1).mean():.1%} of GREP")


def main():
    """Run the selected cases."""
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.local_lda",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="+", choices=["rivals", "clock", "cost", "predict"])
    parser.add_argument("--dimmelmeier", default="data/01_raw/signal_data.tar.gz")
    parser.add_argument("--repeats", type=int, default=20, help="the splits of `rivals`")
    parser.add_argument("--max-cells", type=int, default=30, help="of each grid in `rivals`")
    parser.add_argument("--seed", type=int, default=1, help="of the synthetic catalogues")
    parser.add_argument("--models", nargs="+", default=list(MODELS), help="the models of `cost`")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments, targets = parser.parse_args(), []
    if "rivals" in arguments.cases:
        waveforms = load_real_waveforms(arguments.dimmelmeier)
        workers = Workers(Path("data/06_models/fits"), arguments.jobs)
        targets += compare_tuned_models(waveforms, arguments.repeats, arguments.max_cells, workers)
    if "clock" in arguments.cases:
        waveforms = load_real_waveforms(arguments.dimmelmeier)
        targets += measure_errors(waveforms, arguments.seed, arguments.jobs)
    if "cost" in arguments.cases:
        targets += measure_fit_costs(arguments.seed, arguments.models)
    if "predict" in arguments.cases:
        measure_cold_prediction()
    report_targets(targets)


if __name__ == "__main__":
    main()
