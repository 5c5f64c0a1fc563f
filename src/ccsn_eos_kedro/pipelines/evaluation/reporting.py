"""The findings of ``evaluation``. Each names the table or figure that shows it."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.paper import summaries
from ccsn_eos_kedro.experiments.paper.summaries import Ranking
from ccsn_eos_kedro.experiments.splits import Split, compute_overlap
from ccsn_eos_kedro.reporting.accuracy import format_interval, format_percentage
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.tables import Table

#: The balanced accuracy is reported if it is more percentage points than this from the accuracy.
_MAX_BALANCED_DIFFERENCE = 1.0
#: A count of fewer errors than this is uncertain by a third or more.
_MIN_ERROR_COUNT = 10


def summarise_accuracy(
    scores: Table, accuracy: Table, confusion: Table, models: dict[str, Model], splits: list[Split]
) -> list[str]:
    """Describe the results on GR in sentences, or those on GREP if there is no GR."""
    scenario = accuracy.data["scenario"].iloc[0]
    ranking = Ranking.from_scores(scores.data, scenario, compute_overlap(splits))
    row, counts = (
        table.data[table.data["scenario"] == scenario] for table in (accuracy, confusion)
    )
    best = ranking.models[0]
    findings = list(describe_best_model(row, ranking, models, counts["eos"].nunique()))
    if ranking.is_at_chance:
        return findings
    return [
        *findings,
        *describe_leads(ranking, models),
        *describe_confusion(counts[counts["model"] == best], models[best]),
    ]


def describe_best_model(
    row: pd.DataFrame, ranking: Ranking, models: Mapping[str, Model], class_count: int
) -> Iterator[str]:
    """Compare the best model in one `row` of Table 4 with the majority-class baseline."""
    cells, (best, *tied), worst = row.set_index("model"), ranking.best_models, ranking.models[-1]
    prefix = f"Trained and tested on {row['scenario'].iloc[0]},"
    score, baseline = format_percentage(cells.loc[best]), f"{ranking.baseline.mean():.1f}%"
    if ranking.is_at_chance:
        yield (
            f"{prefix} no model is shown to be better than always naming the commonest EOS, "
            f"which gives {baseline}. The highest accuracy is {score} (Table 4)."
        )
    else:
        names = join_with_and([models[name].long_label for name in ranking.best_models])
        best_clause = f"{names} tie" if tied else f"{names} is best"
        worst_sentence = (
            f" The weakest is {models[worst].long_label}, with "
            f"{format_percentage(cells.loc[worst])}."
        )
        yield (
            f"{prefix} {best_clause} at telling {class_count} EOS apart, with {score}, where "
            f"always naming the commonest EOS gives {baseline} (Table 4)."
        ) + ("" if worst in ranking.best_models else worst_sentence)
    balanced = cells["balanced_mean"][best]
    if abs(balanced - cells["mean"][best]) > _MAX_BALANCED_DIFFERENCE:
        yield (
            f"With every EOS given the same weight, the accuracy of {models[best].label} is "
            f"{balanced:.1f}%, where any guess gives {100 / class_count:.1f}% (Confusion matrices)."
        )


def describe_leads(ranking: Ranking, models: Mapping[str, Model]) -> Iterator[str]:
    """Say in one sentence over which models the best one's lead is significant."""
    best, others = ranking.models[0], ranking.models[len(ranking.best_models) :]
    if others and len(ranking.baseline) == 1:
        yield "One split cannot show which model is better: raise evaluation.repeats."
    elif others:
        significant = [
            models[name].label for name in others if ranking.compute_lead(best, name).low > 0
        ]
        insignificant = [
            models[name].label for name in others if models[name].label not in significant
        ]
        verdict = (
            f"significant over {join_with_and(significant)}, but not over "
            f"{join_with_and(insignificant)}"
        )
        if not (significant and insignificant):
            verdict = (
                "significant over every other" if significant else "not significant over any other"
            )
        mean, low, high = ranking.compute_lead(best, others[0])
        yield (
            f"The lead of {join_with_and([models[name].label for name in ranking.best_models])} "
            f"is {verdict}; "
            f"over the runner-up, {models[others[0]].label}, it is {mean:.1f} points, with a "
            f"95% interval from {format_interval(low, high)} (Paired differences)."
        )


def describe_confusion(counts: pd.DataFrame, model: Model) -> Iterator[str]:
    """Name the pair of EOS that `model` confuses most often, if there is more than one pair."""
    if counts["eos"].nunique() > 2 and (pair := summaries.find_most_confused_pair(counts)):
        first_eos, second_eos, percentage = pair
        error_count = counts.query("eos != predicted")["count"].sum()
        pair_error_count = round(percentage * error_count / 100)
        caveat = ""
        if pair_error_count < _MIN_ERROR_COUNT:
            caveat = ", which is too few to tell a hard pair from chance"
        yield (
            f"{model.label} confuses {first_eos} and {second_eos} most. That rests on "
            f"{pair_error_count} of its {error_count} {'error' if error_count == 1 else 'errors'}"
            f"{caveat} (Confusion matrices)."
        )
