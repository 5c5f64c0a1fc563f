"""Run one stage in the baseline script or in the project, and save its timings and results.

The inputs come from the ``data_engineering`` nodes, with the parameters of ``conf/paper``.

With --short, one repeat must give a stable ratio. So every neural network runs all its epochs on
both sides, which removes the variance of early stopping, and the fast stages are averaged over
several repeats.
"""

import argparse
import pickle
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import psutil

from benchmarks.inputs import CLASSICAL_MODELS, PAPER_OVERRIDES, read_catalogue_entry
from benchmarks.measure import get_cpu_seconds, list_process_tree
from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.defaults import default_parameters, merge_parameters
from ccsn_eos_kedro.experiments.definitions import ModelDefinition
from ccsn_eos_kedro.experiments.metrics import accuracy
from ccsn_eos_kedro.experiments.paper.sweeps import iter_sliding_windows
from ccsn_eos_kedro.experiments.predictions import make_fit
from ccsn_eos_kedro.experiments.tuning import (
    GridSearch,
    list_candidate_cells,
    run_searches,
    select_tuning_rows,
)
from ccsn_eos_kedro.pipelines.data_engineering import nodes
from ccsn_eos_kedro.pipelines.data_engineering.parameters import DataEngineering
from ccsn_eos_kedro.waveforms.features import plain_features
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

PARAMETERS = merge_parameters(default_parameters(), PAPER_OVERRIDES)
DATA_OPTIONS = DataEngineering(**PARAMETERS["data_engineering"])
#: Fixing these at their published values reduces XGB's grid from 6561 cells to 243.
FIXED_XGB_AXES = ("colsample_bytree", "reg_alpha", "reg_lambda")
FAST_STAGE_REPEATS = 4
WARM_UP_FIT_COUNT = 6


def generate_catalogue():
    """Return the built-in synthetic catalogue."""
    entry = read_catalogue_entry()
    return synthetic_catalogue(entry["seed"], entry["counts"])


@cache
def prepare_catalogue():
    """Return the built-in catalogue, screened, grouped and aligned by the paper's protocol."""
    waveforms, *_ = nodes.prepare_waveforms(generate_catalogue(), DATA_OPTIONS)
    return nodes.align_waveforms(waveforms, DATA_OPTIONS)


def build_features():
    """Return the features of the paper's window."""
    return nodes.sample_window(prepare_catalogue(), DATA_OPTIONS)


def build_splits(repeats):
    """Return the first `repeats` splits of the paper's protocol."""
    return nodes.split_waveforms(prepare_catalogue(), DATA_OPTIONS, repeats, PARAMETERS["seed"])


def build_definition(name, short=False):
    """Return a model's definition. `short` keeps two values on each of RF's and XGB's axes."""
    entry = PARAMETERS["models"][name]
    if name not in ("rf", "xgb"):
        return ModelDefinition(**entry)
    grid = {key: values for key, values in entry["grid"].items() if key not in FIXED_XGB_AXES}
    if short:
        for key, values in grid.items():
            published = entry["values"][key]
            grid[key] = [published, next(value for value in values if value != published)]
    return ModelDefinition(**entry | {"grid": grid})


def build_table_training_sets():
    """Return the four training sets of Tables 4 and 5, as pairs of features and gravity."""
    feature_sets = build_features(), nodes.normalise_time(prepare_catalogue(), DATA_OPTIONS)
    return [(features, gravity) for features in feature_sets for gravity in ("GR", "GREP")]


def build_sweep_training_sets():
    """Return the 49 training sets of Figures 6 to 8, as pairs of features and gravity."""
    features, window_ms = build_features(), DATA_OPTIONS.window_ms
    points = [features.crop(*window) for window in iter_sliding_windows(window_ms, 2, 1)]
    points += [features.taper(tenths / 10) for tenths in range(11)]
    points += [
        plain_features(prepare_catalogue(), window_ms, rate_khz, DATA_OPTIONS.amplitude)
        for rate_khz in range(1, 11)
    ]
    return [(point, "GR") for point in points]


def run_fits(model_names, build_training_sets, side, directory, repeats, short):
    """Fit models on training sets. The set-up starts the workers and imports the libraries."""
    models = [build_definition(name).build(name) for name in model_names]
    is_neural = models[0].stops_early
    if short and is_neural:
        models = [model.with_values(patience=model.estimator.max_epochs) for model in models]
    round_count = FAST_STAGE_REPEATS if short and not is_neural else 1
    splits = build_splits(round_count * repeats)
    plan = [
        (gravity, features, make_fit(features, gravity, model, split))
        for features, gravity in build_training_sets()
        for split in splits
        for model in models
    ]
    fits = [fit for _, _, fit in plan]
    if side == "baseline":
        run_jobs = partial(_fit_in_baseline, stop_early=not short)
    else:
        run_jobs = partial(_fit_in_project, directory=directory)
    run_jobs(fits[:WARM_UP_FIT_COUNT], warm_up=True)
    yield
    predictions, epoch_counts = zip(*run_jobs(fits, warm_up=False), strict=True)
    accuracies = []
    for (gravity, features, fit), predicted in zip(plan, predictions, strict=True):
        is_scored = features.gravity[fit.test] == gravity
        accuracies.append(accuracy(fit.labels[fit.test][is_scored], predicted[is_scored]))
    yield {
        "accuracies": accuracies,
        "outputs": predictions,
        "epochs": sum(epoch_counts),
        "round_count": round_count,
    }


def _fit_in_baseline(fits, warm_up, stop_early):
    from benchmarks import baseline

    tasks = [
        (fit.model.name, fit.values, fit.labels, fit.train, fit.validation, fit.test, fit.seed)
        for fit in fits
    ]
    return baseline.fit_models(tasks, max_epochs=1 if warm_up else None, stop_early=stop_early)


def _fit_in_project(fits, warm_up, directory):
    if warm_up and fits[0].model.stops_early:
        fits = [replace(fit, model=fit.model.with_values(patience=0)) for fit in fits]
    results = Workers(Path(mkdtemp(dir=directory)), -1).run(fits, "Fitting")
    return [(result.predicted, len(result.history.get("loss", []))) for result in results]


def search_grid(name, side, directory, repeats, short):
    """Search one model's grid on the training and validation rows of GR."""
    next(run_fits([name], build_table_training_sets, side, directory, 1, short))  # The warm-up.
    features, (split,) = build_features(), build_splits(1)
    rows, definition = select_tuning_rows(features, split), build_definition(name, short)
    X, y, fold_count = features.values[rows], features.labels[rows], PARAMETERS["tuning"]["folds"]
    yield
    if side == "baseline":
        from benchmarks import baseline

        score = baseline.search_grid(name, definition.grid, X, y, fold_count, split.seed)
    else:
        model, cells = definition.build(name), list_candidate_cells(definition)
        search = GridSearch(
            model, cells, features, rows, folds=fold_count, max_cells=None, seed=split.seed
        )
        workers = Workers(Path(mkdtemp(dir=directory)), -1)
        score = run_searches([search], workers)[0].validation_accuracy
    yield {"accuracies": [score], "outputs": [round(score, 9)]}


def read_csv(side, directory, repeats, short):
    """Read the paper's wide layout at full size."""
    from benchmarks import baseline
    from ccsn_eos_kedro.datasets import WaveformTableDataset

    path = directory / "wide.csv"
    yield
    if side == "baseline":
        samples = baseline.read_wide(path)
    else:
        records = WaveformTableDataset(filepath=str(path)).load().records
        samples = np.array([strain[np.abs(time_ms - 2) < 4.01] for time_ms, strain in records])
    # pandas' default parser is not exact in the last digits of a float64.
    yield {"outputs": [samples.astype(np.float32)]}


#: The stages that add up to Tables 4 and 5 and the sweeps.
PROTOCOL_STAGES = {
    "cnn": partial(run_fits, ["cnn"], build_table_training_sets),
    "rnn": partial(run_fits, ["rnn"], build_table_training_sets),
    "classical": partial(run_fits, CLASSICAL_MODELS, build_table_training_sets),
    "sweeps": partial(run_fits, ["rf"], build_sweep_training_sets),
}
GRID_STAGES = {f"grid_{name}": partial(search_grid, name) for name in CLASSICAL_MODELS}
#: Each stage is a generator that yields once after its set-up, and then yields its results.
STAGES = PROTOCOL_STAGES | GRID_STAGES | {"csv": read_csv}


def read_timers():
    """Return the wall time, and the CPU time of this process and its workers."""
    cpu_seconds = sum(map(get_cpu_seconds, list_process_tree(psutil.Process())))
    return np.array([time.perf_counter(), cpu_seconds])


def main():
    """Time a stage without its set-up, and write ``result.pkl``."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stages", description=__doc__)
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("side", choices=["baseline", "project"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("repeats", type=int)
    parser.add_argument("--short", action="store_true")
    arguments = parser.parse_args()
    stage = STAGES[arguments.stage](
        arguments.side, arguments.directory, arguments.repeats, arguments.short
    )
    next(stage)
    start = read_timers()
    result = next(stage)
    elapsed = read_timers() - start
    result["seconds"], result["cpu_seconds"] = elapsed / result.get("round_count", 1)
    (arguments.directory / "result.pkl").write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    main()
