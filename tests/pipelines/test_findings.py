from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ccsn_eos_kedro.experiments import metrics
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.paper.scenarios import TABLE_4
from ccsn_eos_kedro.experiments.paper.summaries import (
    Ranking,
    rank_scenarios,
    summarise_sweep,
)
from ccsn_eos_kedro.experiments.splits import make_splits
from ccsn_eos_kedro.pipelines.appendix_sweeps.reporting import describe_sweeps, make_table_5
from ccsn_eos_kedro.pipelines.evaluation import nodes, reporting
from ccsn_eos_kedro.pipelines.grep_transfer.nodes import report_transfer
from ccsn_eos_kedro.pipelines.grep_transfer.reporting import (
    describe_normalised_transfer,
    describe_transfer,
)
from ccsn_eos_kedro.reporting.accuracy import get_normalised_range_notes, summarise_accuracy
from ccsn_eos_kedro.reporting.cells import Bold
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Source

MODELS = {
    "svm": Model("svm", "SVM", None),
    "rf": Model("rf", "RF", None, "random forest"),
    "local": Model("local", "Local", None, ours=True),
}
WAVEFORMS = pd.DataFrame({"gravity": "GR", "eos": ["a", "b"] * 20})
SPLITS = make_splits(WAVEFORMS, 3, 0, 0.2, 0.2)


def make_scores(scenario="GR", **accuracies):
    rows = [(model, *pair) for model, values in accuracies.items() for pair in enumerate(values)]
    scores = pd.DataFrame(rows, columns=["model", "repeat", "accuracy"])
    return scores.assign(
        scenario=scenario, balanced_accuracy=scores["accuracy"], baseline=26.0, tested=120
    )


def make_table_4(scores, splits=SPLITS):
    models = {name: MODELS[name] for name in scores["model"]}
    return summarise_accuracy(
        "Table 4", "Accuracy", Table("", "", Source("s"), scores), TABLE_4, models, splits
    )


def describe_ranking(scores, classes=4):
    ranking = Ranking.from_scores(scores, "GR", 0.3)
    best = reporting.describe_best_model(make_table_4(scores).data, ranking, MODELS, classes)
    return " ".join([*best, *reporting.describe_leads(ranking, MODELS)])


@pytest.mark.parametrize(
    ("rf", "sentence"),
    [
        ([70, 73, 74], "The lead of SVM is significant over every other;"),
        ([95, 80, 92], "The lead of SVM is not significant over any other;"),
    ],
)
def test_lead_is_reported_as_significant_only_if_interval_excludes_zero(rf, sentence):
    text = describe_ranking(make_scores(rf=rf, svm=[90, 92, 94]))
    assert "SVM is best at telling 4 EOS apart, with 92.0 ± 1.6%" in text
    assert "commonest EOS gives 26.0% (Table 4). The weakest is RF (random forest)" in text
    assert sentence in text


def test_tie_is_reported_without_lead():
    text = describe_ranking(make_scores(svm=[90.1, 92.2, 94.3], rf=[94.3, 92.2, 90.1]))
    assert "SVM and RF (random forest) tie" in text
    assert "lead" not in text
    assert "weakest" not in text


def test_single_split_reports_no_lead():
    assert "One split cannot show" in describe_ranking(make_scores(svm=[90], rf=[50]))


@pytest.mark.parametrize("repeats", [1, 3])
def test_majority_class_predictor_is_reported_as_baseline(repeats):
    tested = pd.DataFrame({"eos": ["SFHo"] * 60 + ["LS220"] * 2, "predicted": "SFHo"})
    fits = [tested.assign(scenario="GR", model="svm", repeat=n) for n in range(repeats)]
    scores = metrics.score_fits(pd.concat(fits))
    text = describe_ranking(scores, classes=2)
    assert "no model is shown to be better than always naming the commonest EOS" in text
    assert "the accuracy of SVM is 50.0%, where any guess gives 50.0%" in text
    assert list(make_table_4(scores).data["balanced_mean"]) == [50]
    assert "commonest EOS gives 96.8 on GR" in make_table_4(scores).caption


def test_lead_sentence_separates_significant_and_insignificant_leads():
    scores = make_scores(rf=[95, 80, 92], svm=[90, 92, 94], local=[95, 97.5, 98.5])
    (sentence,) = reporting.describe_leads(Ranking.from_scores(scores, "GR", 0.3), MODELS)
    assert "Local is significant over SVM, but not over RF" in sentence
    assert "over the runner-up, SVM, it is 5.0 points, with a 95% interval from 3.3" in sentence


def test_added_model_is_named_in_the_caption_and_unmarked_in_the_heading():
    table = make_table_4(make_scores(svm=[90, 92], local=[95, 97]))
    assert list(table.displayed_cells) == ["Dataset", "SVM", "Local"]
    assert "Abylkairov et al. 2024 did not use Local." in table.caption


def test_interval_bound_just_below_zero_keeps_its_sign():
    ranking = Ranking.from_scores(make_scores(svm=[90, 92, 94], rf=[86, 87, 88]), "GR", 0.3)
    shift = ranking.compute_lead("svm", "rf").low + 0.012
    scores = make_scores(svm=[90, 92, 94], rf=np.array([86, 87, 88]) + shift)
    (sentence,) = reporting.describe_leads(Ranking.from_scores(scores, "GR", 0.3), MODELS)
    assert "not significant" in sentence
    assert "interval from -0.01 to" in sentence


@pytest.mark.parametrize("repeats", [1, 5])
def test_best_of_nine_guessing_models_is_rarely_above_chance(repeats):
    rng, false_positives = np.random.default_rng(0), []
    for _ in range(300):
        # Each model's guesses are fixed for the catalogue, and the splits resample its waveforms.
        is_correct = rng.random((450, 9)) < 0.25
        accuracies = [100 * is_correct[rng.permutation(450)[:90]].mean(0) for _ in range(repeats)]
        ranking = Ranking(pd.DataFrame(accuracies), pd.Series([25.0]), 20 / 64, 100 / 90)
        false_positives.append(not ranking.is_at_chance)
    assert np.mean(false_positives) < 0.05
    assert not replace(ranking, accuracies=ranking.accuracies + 18).is_at_chance


def test_findings_at_chance_name_no_model():
    scores = make_scores(svm=[30, 31, 30], rf=[20, 21, 20])
    counts = pd.DataFrame({"scenario": "GR", "model": "svm", "eos": [*"abc"], "predicted": "a"})
    confusion, scores_table = (Table("", "", Source("s"), data) for data in (counts, scores))
    (finding,) = reporting.summarise_accuracy(
        scores_table, make_table_4(scores), confusion, MODELS, SPLITS
    )
    assert "no model is shown to be better" in finding
    assert "SVM" not in finding


def report_rows(*row_means):
    """Report a Table 4 with these means for SVM, in which RF is 2 points lower."""
    scores = pd.concat(
        make_scores(row, svm=[mean - 1, mean, mean + 1], rf=[mean - 2] * 3)
        for row, mean in zip(TABLE_4, row_means, strict=True)
    )
    models = {name: MODELS[name] for name in ("svm", "rf")}
    normalised = SimpleNamespace(axis=np.array([-1.4, 4.2]))
    return report_transfer(
        Table("", "", Source("s"), scores), models, SPLITS, normalised, (-1.4, 4.2)
    )


@pytest.mark.parametrize(
    ("gr_mean", "transfer_mean", "verdict", "detail"),
    [
        (90, 28, "GREP does not transfer to GR.", "commonest EOS, which gives 26.0%"),
        (
            90,
            60,
            "GREP transfers to GR only in part.",
            "loss of 30.0 (28.3 to 31.7) points, which is sig",
        ),
        (90, 89, "GREP transfers to GR at least in part.", "which is not significant"),
        (30, 28, "This catalogue cannot show whether GREP transfers", "against 29.0%"),
    ],
)
def test_verdict_on_the_transfer_follows_the_scores(gr_mean, transfer_mean, verdict, detail):
    *_, (finding, _) = report_rows(gr_mean, 90, transfer_mean, 50)
    assert finding.startswith(verdict)
    assert detail in finding


def test_transfer_row_at_chance_has_no_best_model_but_table_4_keeps_its_bold():
    table_4, differences, findings = report_rows(90, 90, 28, 29)
    assert "SVM" not in " ".join(findings)
    assert list(differences.displayed_cells["GREP*→GR*"]) == ["at chance"] * 2
    assert differences.displayed_cells["GR"][0] == "best"
    assert list(differences.data["at_chance"]) == [False, False, True, True]
    assert all(isinstance(cell, Bold) for cell in table_4.displayed_cells["SVM"])
    assert "The highest is 50.0 ± 0.8%, by SVM" in report_rows(90, 90, 28, 50)[2][1]


def test_caption_explains_only_features_present_in_table():
    minimal_caption = make_table_4(make_scores(svm=[90, 92])).caption
    full_caption = make_table_4(
        pd.concat(make_scores(row, svm=[9, 8], rf=[5, 6]) for row in TABLE_4)
    ).caption
    for phrase in ("GREP", "star", "bold", "RF: random forest"):
        assert phrase in full_caption
        assert phrase not in minimal_caption


def test_caption_states_whether_splits_are_grouped():
    grouped = make_splits(WAVEFORMS.assign(split_group=WAVEFORMS.index // 2), 2, 0, 0.2, 0.2)
    assert "over 3 plain random splits" in make_table_4(make_scores(svm=[90, 92, 94])).caption
    assert (
        "2 random splits that keep related"
        in make_table_4(make_scores(svm=[90, 92]), grouped).caption
    )


def test_model_average_excludes_additional_models():
    scores = pd.concat(make_scores(row, svm=[30], rf=[40], local=[99]) for row in TABLE_4)
    for describe in (describe_transfer, describe_normalised_transfer):
        finding = describe(make_table_4(scores).data, rank_scenarios(scores, 0.3), MODELS)
        assert "the models other than Local average 35.0%" in finding


@pytest.mark.parametrize(("copies", "has_few_errors"), [(1, True), (10, False)])
def test_most_confused_pair_counts_both_directions_and_flags_few_errors(copies, has_few_errors):
    pairs = pd.DataFrame(
        map(list, ["ab", "ab", "ab", "bc", "bc", "cb", "cb", "aa"]), columns=["eos", "predicted"]
    )
    counts = metrics.confusion(pd.concat([pairs] * copies).assign(model="svm"), ["model"])
    (sentence,) = reporting.describe_confusion(counts, MODELS["svm"])
    assert f"b and c most. That rests on {4 * copies} of its {7 * copies} errors" in sentence
    assert ("too few" in sentence) == has_few_errors


def test_sweep_findings_skip_inapplicable_points():
    rows = [
        {"start_ms": 0, "end_ms": 2, "accuracy": np.nan},
        {"start_ms": 0, "end_ms": 3, "accuracy": 70},
        {"start_ms": 1, "end_ms": 4, "accuracy": 80},
        {"start_ms": 0, "end_ms": 4, "accuracy": 90},
        {"alpha": 0, "accuracy": 90},
        {"alpha": 1, "accuracy": 88},
        *(
            {"rate_khz": rate, "accuracy": accuracy}
            for rate, accuracy in {1: 90, 2: 60, 6: 89.5, 10: 90}.items()
        ),
    ]
    sweeps = ["window"] * 4 + ["tukey"] * 2 + ["rate"] * 4
    scores = pd.DataFrame(rows).assign(model="cnn", sweep=sweeps)
    window, tukey, rate = describe_sweeps(
        "CNN", [summarise_sweep(scores, name) for name in ("window", "tukey", "rate")]
    )
    assert "best 3 ms window runs from 1 to 4 ms" in window
    assert "between 88.0 and 90.0%" in tukey
    assert "at most 1 point lower down to 6 kHz" in rate


def test_more_accurate_rate_does_not_end_the_range_of_sufficient_rates():
    means = {1: 70, 2: 85, 3: 89.5, 7: 92, 8: 90, 10: 90}
    rates = pd.DataFrame({"rate_khz": list(means), "mean": list(means.values())})
    (finding,) = describe_sweeps("RF", [rates[:0], rates[:0], rates])
    assert "at most 1 point lower down to 3 kHz (Figure 8). At 1 kHz it is 70.0%." in finding


def test_table_5_lists_drops_and_missing_rows():
    scores = pd.concat([make_scores("GR", svm=[90, 94]), make_scores("GR*", svm=[80, 85])])
    table = make_table_5(Table("", "", Source("s"), scores), {"svm": MODELS["svm"]}, SPLITS)
    assert list(table.data["drop"]) == [9.5]
    assert list(table.displayed_cells.iloc[-1]) == ["GR* drop", "9.5"]
    assert table.notes == (
        "There are no GREP waveforms to train and test on, which leaves out GREP*.",
    )


def test_reduced_cycle_range_is_noted():
    assert get_normalised_range_notes(np.array([-1.4, 4.2]), (-1.4, 4.2)) == ()
    assert "span -1.20 to 3.60" in get_normalised_range_notes(np.array([-1.2, 3.6]), (-1.4, 4.2))[0]


def test_class_tables_have_row_per_eos_and_column_per_model():
    tested = pd.DataFrame({"gravity": "GR", "repeat": 0, "eos": [f"eos{n:02}" for n in range(18)]})
    correct = tested.assign(model="svm", predicted=tested["eos"])
    constant = tested.assign(model="rf", predicted="eos00")
    models = {name: MODELS[name] for name in ("svm", "rf")}
    predictions = nodes.assign_scenarios(pd.concat([correct, constant]), correct[:0])
    features = SimpleNamespace(source=Source("s"))
    *_, counts = nodes.score_predictions(predictions, models, SPLITS, features)
    rates = nodes.tabulate_precision_and_recall(counts, models).displayed_cells
    assert rates.shape == (18, 4)
    assert list(rates.iloc[1]) == ["GR", "eos01", "100.0 / 100.0", "undefined / 0.0"]
    assert counts.displayed_cells.shape == (18 + 17, 5)
