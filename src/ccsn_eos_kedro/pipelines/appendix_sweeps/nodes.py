"""Nodes for the paper's appendices."""

from dataclasses import replace

import pandas as pd

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.definitions import Definitions
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.limits import SWEEP_LIMIT
from ccsn_eos_kedro.experiments.paper.scenarios import GR_STAR, GREP_STAR, select_scenarios
from ccsn_eos_kedro.experiments.paper.sweeps import (
    SWEEP_COLUMNS,
    count_sliding_windows,
    iter_sliding_windows,
    run_sweep,
)
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.pipelines.appendix_sweeps.parameters import AppendixSweeps
from ccsn_eos_kedro.pipelines.appendix_sweeps.reporting import (
    describe_normalisation,
    describe_sweeps,
    make_sweep_figure,
    make_sweep_table,
    make_table_5,
)
from ccsn_eos_kedro.reporting.accuracy import get_normalised_range_notes, make_scores_table
from ccsn_eos_kedro.reporting.artifacts import Artifact
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.alignment import find_shared_window
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, Catalogue
from ccsn_eos_kedro.waveforms.features import Amplitude, Features, sample_features_at_rates


def run_sweeps(
    waveforms: Catalogue,
    features: Features,
    splits: list[Split],
    tuned_models: dict[str, Model],
    workers: Workers,
    definitions: Definitions,
    window_ms: tuple[float, float],
    amplitude: Amplitude,
    options: AppendixSweeps,
) -> list[Table]:
    """Score each window, taper and sampling rate on each split, and summarise each sweep.

    The model is the tuned one, or that of ``conf/`` if ``evaluation.models`` omits it.
    """
    model = tuned_models.get(options.model) or definitions.root[options.model].build(options.model)
    window_ms = find_shared_window(waveforms, window_ms, features.rate_khz)
    window_grid = window_ms, options.shortest_window_ms, options.window_step_ms
    alphas, rates_khz = options.tukey_alphas, options.rates_khz
    point_count = count_sliding_windows(*window_grid) + len(alphas) + len(rates_khz)
    SWEEP_LIMIT.check(point_count * len(splits))
    resampled = sample_features_at_rates(waveforms, window_ms, rates_khz, amplitude)
    points = {
        "window": (
            (
                {"start_ms": start, "end_ms": end, "length_ms": round(end - start, 9)},
                features.crop(start, end),
            )
            for start, end in iter_sliding_windows(*window_grid)
        ),
        "tukey": (({"alpha": alpha}, features.taper(alpha)) for alpha in alphas),
        "rate": zip(({"rate_khz": rate_khz} for rate_khz in rates_khz), resampled, strict=True),
    }
    scores = pd.concat(
        [run_sweep(points[name], model, splits, workers, name) for name in SWEEP_COLUMNS],
        ignore_index=True,
    )
    source = waveforms.source
    return [
        Table("Scores of the sweeps", "Accuracy in per cent on each split.", source, scores),
        *(make_sweep_table(name, scores, model, splits, source) for name in SWEEP_COLUMNS),
    ]


def score_normalised(
    predictions: pd.DataFrame,
    normalised_gr: pd.DataFrame,
    normalised_grep: pd.DataFrame,
    features: Features,
) -> Table:
    """Score each split of Table 5, and of the unnormalised rows that its drops refer to."""
    scenarios = {
        **select_scenarios(predictions, GR, GREP),
        GR_STAR: (normalised_gr, GR),
        GREP_STAR: (normalised_grep, GREP),
    }
    return make_scores_table("Scores of Table 5", scenarios, features.source)


def report_appendices(
    scores: Table,
    models: dict[str, Model],
    splits: list[Split],
    normalised_features: Features,
    window_cycles: tuple[float, float],
    sweep_scores: Table,
    *sweep_tables: Table,
) -> list[Artifact | list[str]]:
    """Make Table 5, Figures 6 to 8 from the three `sweep_tables`, and the findings."""
    table_5 = make_table_5(scores, models, splits)
    range_notes = get_normalised_range_notes(normalised_features.axis, window_cycles)
    table_5 = replace(table_5, notes=table_5.notes + range_notes)
    figures = [
        make_sweep_figure(f"Figure {number}", table) for number, table in enumerate(sweep_tables, 6)
    ]
    model_label = sweep_scores.data["label"].iloc[0]
    findings = [
        describe_normalisation(table_5.data, models),
        *describe_sweeps(model_label, [table.data for table in sweep_tables]),
    ]
    return [table_5, *figures, findings]
