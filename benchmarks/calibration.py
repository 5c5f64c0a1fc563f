"""Measure saved classifiers on waveforms of a new kind, without and with local calibration.

mass       Dimmelmeier et al. 2008, with each progenitor mass held out
profile    The same, with each profile of rotation held out
synthetic  New synthetic waveforms, from the same distribution as the training set

The calibration was designed on `mass` with local_lda, and on the masses 11, 15 and 20. The other
cases and models were held out of the design. No model is tuned. `before` is the same trained
classifiers without the limit, as release 0.3.0 saved them.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.inputs import PAPER_COUNTS, read_conf
from benchmarks.targets import MIN_COVERAGE, Target, report_targets
from ccsn_eos_kedro import load_catalogue, train
from ccsn_eos_kedro.experiments.calibration import compute_credible_sets
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

MAX_LOG_LOSS = 0.3
CONFIDENT_PROBABILITY = 0.95


def list_catalogue_pairs(case, path):
    """Return the training and test waveforms of each fold of a `case`."""
    if case == "synthetic":
        test = synthetic_catalogue(1001, {"GR": dict.fromkeys(PAPER_COUNTS, 50)})
        return [(synthetic_catalogue(1, {"GR": PAPER_COUNTS}), test)]
    waveforms = load_catalogue(
        **read_conf("dimmelmeier/catalog.yml")["raw_waveforms"] | {"path": path}
    )
    table = waveforms.table
    # The e models bring their own rotation, so they form a fourth profile.
    values = table["Mprog"] if case == "mass" else table["rotation"].fillna("").str[:2]
    return [
        (waveforms.select(values != value), waveforms.select(values == value))
        for value in values.unique()
    ]


def iter_predictions(pairs, models, n_jobs):
    """Yield each fold's predictions, ``before`` and ``after`` local calibration."""
    parameters = {"compute": {"n_jobs": n_jobs}, "tuning": {"max_cells": 1}}
    for training, test in pairs:
        classifiers = train(training, models=models, parameters=parameters)
        uncalibrated = classifiers.model_copy(update={"calibration": None})
        yield uncalibrated.predict(test).assign(stage="before")
        yield classifiers.predict(test).assign(stage="after")


def score_predictions(predictions):
    """Return the log loss, the accuracy, the 90% sets' coverage and size, and confident errors."""
    columns = predictions.filter(regex="^probability_")
    probabilities, eos_names = columns.to_numpy(), columns.columns.str.removeprefix("probability_")
    is_true = predictions[["true_eos"]].to_numpy() == np.array(eos_names)
    is_correct = predictions["eos"] == predictions["true_eos"]
    is_confident = probabilities.max(axis=1) > CONFIDENT_PROBABILITY
    credible_sets = compute_credible_sets(probabilities)
    scores = {
        "log_loss": log_loss(is_true, probabilities),
        "accuracy": 100 * is_correct.mean(),
        "coverage": 100 * credible_sets[is_true].mean(),
        "set_size": credible_sets.sum(axis=1).mean(),
        "confident": is_confident.sum(),
        "confident_errors": (is_confident & ~is_correct).sum(),
    }
    return pd.Series(scores)


def iter_targets(case, table):
    """Yield the targets of one `case`, from its scores by model and stage."""
    for model, scores in table.unstack().iterrows():
        change = scores["accuracy", "after"] - scores["accuracy", "before"]
        yield Target(f"{case}, {model}: change of accuracy, points", change, minimum=0)
        yield Target(f"{case}, {model}: coverage, %", scores["coverage", "after"], MIN_COVERAGE)
        if (case, model) == ("mass", "local_lda"):
            loss = scores["log_loss", "after"]
            yield Target(f"{case}, {model}: log loss", loss, maximum=MAX_LOG_LOSS)


def main():
    """Print the scores of the selected cases."""
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.calibration",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="+", choices=["mass", "profile", "synthetic"])
    parser.add_argument("--dimmelmeier", default="data/01_raw/signal_data.tar.gz")
    parser.add_argument("--models", nargs="+", default=["local_lda", "rf", "svm", "knn", "nb"])
    parser.add_argument("--jobs", type=int, default=-1)
    arguments, targets = parser.parse_args(), []
    for case in arguments.cases:
        pairs = list_catalogue_pairs(case, arguments.dimmelmeier)
        predictions = pd.concat(iter_predictions(pairs, arguments.models, arguments.jobs))
        table = predictions.groupby(["model", "stage"], sort=False).apply(score_predictions)
        print(f"\n{case}: {pairs[0][0].source.label}, {len(pairs)} folds")
        print(table.loc[arguments.models].round(3).to_string())
        targets += iter_targets(case, table)
    report_targets(targets)


if __name__ == "__main__":
    main()
