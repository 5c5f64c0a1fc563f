"""Tables of accuracy: Tables 4 and 5, and the scores behind them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments import metrics
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.paper import summaries
from ccsn_eos_kedro.experiments.paper.scenarios import TRANSFER
from ccsn_eos_kedro.experiments.splits import Split, describe_splits
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.tables import Table, format_accuracy_grid, format_mean_std
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, Source


def get_model_labels(models: Mapping[str, Model]) -> dict[str, str]:
    """Return each model's label by its name."""
    return {name: model.label for name, model in models.items()}


def make_scores_table(
    title: str, scenarios: Mapping[str, tuple[pd.DataFrame, str]], source: Source
) -> Table:
    """Score each fit in the `scenarios`, which have predictions and the gravity to test on."""
    scores = metrics.score_fits(metrics.in_scenarios(scenarios))
    return Table(title, "Accuracy in per cent on each split.", source, scores)


def summarise_accuracy(
    title: str,
    subject: str,
    scores: Table,
    scenarios: Sequence[str],
    models: Mapping[str, Model],
    splits: Sequence[Split],
    *,
    headline: bool = False,
) -> Table:
    """Summarise the result of `make_scores_table`, with a note of any `scenarios` it lacks."""
    summary, source = summaries.summarise_cells(scores.data, scenarios), scores.source
    summary.insert(summary.columns.get_loc("balanced_mean"), "source", source.label)
    scenarios_run = list(summary["scenario"].unique())
    baselines = summaries.compute_baselines(scores.data)
    baseline_texts = [
        f"{baselines[name]:.1f} on {name}" for name in scenarios_run if "->" not in name
    ]
    caption = (
        f"{subject}, in per cent, {describe_averaging(splits)}"
        f"{', with the best of each row in bold' if len(models) > 1 else ''}. "
        f"Always naming the commonest EOS gives {join_with_and(baseline_texts)}. "
    )
    if TRANSFER in scenarios_run:
        caption += "GREP→GR is trained on GREP and tested on GR. "
    if any("*" in name for name in scenarios_run):
        caption += "A star marks time normalised by the true f_peak, which no observer has. "
    caption += describe_model_labels(models)
    notes: tuple[str, ...] = ()
    if missing_scenarios := [name for name in scenarios if name not in scenarios_run]:
        missing_gravity = GREP if missing_scenarios[0].startswith(GREP) else GR
        names = join_with_and(missing_scenarios).replace("->", "→")
        notes = (
            f"There are no {missing_gravity} waveforms to train and test on, "
            f"which leaves out {names}.",
        )
    display = format_accuracy_grid(summary, "scenario", "Dataset", get_model_labels(models))
    return Table(title, caption.strip(), source, summary, display, headline, notes=notes)


def describe_averaging(splits: Sequence[Split]) -> str:
    """Return the caption's phrase for the `splits` that a mean and its ± are taken over."""
    preposition = "on" if len(splits) == 1 else "as mean ± standard deviation over"
    return f"{preposition} {describe_splits(splits)}"


def describe_model_labels(models: Mapping[str, Model]) -> str:
    """Return sentences that expand the models' labels, and name those that the paper lacks."""
    names = [f"{model.label}: {model.full_name}" for model in models.values() if model.full_name]
    sentences = ["; ".join(names) + "."] if names else []
    if added_labels := [model.label for model in models.values() if model.ours]:
        sentences.append(f"Abylkairov et al. 2024 did not use {join_with_and(added_labels)}.")
    return " ".join(sentences)


def describe_averaged_models(models: Mapping[str, Model]) -> str:
    """Return the phrase for the models that `summaries.average_over_models` includes."""
    included_names = summaries.select_averaged_models(models)
    excluded = [model.label for name, model in models.items() if name not in included_names]
    return f"the models other than {join_with_and(excluded)}" if excluded else "the models"


def format_percentage(cell: pd.Series) -> str:
    """Format a row's ``mean`` and ``std`` for a sentence."""
    return f"{format_mean_std(cell['mean'], cell['std'])}%"


def format_with_interval(value: float, low: float, high: float, decimals: int = 1) -> str:
    """Format a value with its interval, which one split cannot give.

    >>> format_with_interval(2, -0.012, 4.01), format_with_interval(2, -np.inf, np.inf)
    ('2.0 (-0.01 to 4.0)', '2.0')
    """
    text = f"{value:z.{decimals}f}"
    return f"{text} ({format_interval(low, high, decimals)})" if np.isfinite(low) else text


def format_interval(low: float, high: float, decimals: int = 1) -> str:
    """Format an interval. A bound that would round to 0 keeps its sign and one significant digit.

    >>> format_interval(-0.012, 3.26), format_interval(0.0004, 1), format_interval(-1, -1e-15)
    ('-0.01 to 3.3', '0.0004 to 1.0', '-1.0 to 0.0')
    """

    def format_bound(bound: float) -> str:
        text = f"{bound:z.{decimals}f}"
        if float(text) == 0 and round(bound, metrics.TIE_DECIMALS) != 0:
            return np.format_float_positional(bound, precision=1, fractional=False)
        return text

    return f"{format_bound(low)} to {format_bound(high)}"


def get_normalised_range_notes(
    cycles: np.ndarray, requested_cycles: tuple[float, float]
) -> tuple[str, ...]:
    """Return a note if the records were too short for `cycles` to span `requested_cycles`."""
    if np.allclose(cycles[[0, -1]], requested_cycles):
        return ()
    return (
        f"The starred rows span {cycles[0]:.2f} to {cycles[-1]:.2f} cycles of f_peak, not "
        f"{requested_cycles[0]:g} to {requested_cycles[1]:g}, as that is what every record covers.",
    )
