"""The claims of conf/paper, evaluated on synthetic scores."""

import numpy as np
import pandas as pd
import pytest
import yaml
from projects import ROOT

from ccsn_eos_kedro.experiments.paper.claims import Published, check_claims
from ccsn_eos_kedro.experiments.paper.sweeps import iter_sliding_windows
from ccsn_eos_kedro.pipelines.report.nodes import compare_with_paper
from ccsn_eos_kedro.reporting.artifacts import SkippedArtifact
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Source

PUBLISHED = Published(
    **yaml.safe_load((ROOT / "conf/paper/parameters_published.yml").read_text("utf-8"))["published"]
)

#: For each claim, a query on the scores, and the shift that moves them to its range's boundary.
BOUNDARY_SHIFTS = {
    "All models but NB are above 90%": ("scenario == 'GR' and model == 'knn'", -3.8),
    "SVM is best": ("scenario == 'GR' and model == 'rnn'", 1.8),
    "GREP→GR is near 35%": ("scenario == 'GREP->GR'", 4.84),
    "Time normalisation helps, but stays under 70%": (
        "scenario == 'GREP*->GR*' and model == 'svm'",
        2,
    ),
    "Time normalisation costs about 6 points": ("scenario in ['GR*', 'GREP*']", -1.875),
    "The taper does not matter": ("alpha == 0.7", -1.5),
    "Accuracy is flat above 6 kHz": ("rate_khz == 7", -1.5),
    "1 to 3 ms is the best short window": ("start_ms == 0 and end_ms == 2", 1),
}


@pytest.fixture(scope="module")
def scores():
    """100 repeats with exactly the paper's means, and about its spreads."""
    series = [
        ({"scenario": scenario, "model": model}, *cell)
        for scenario, cells in PUBLISHED.accuracies.items()
        for model, cell in cells.items()
    ]
    series += [({"model": "rf", "alpha": tenths / 10}, 96.8, 2.4) for tenths in range(11)]
    series += [({"model": "rf", "rate_khz": rate}, 96.8, 2.4) for rate in range(1, 11)]
    series += [
        ({"model": "rf", "start_ms": a, "end_ms": b, "length_ms": b - a}, 94 if a == 1 else 93, 2.4)
        for a, b in iter_sliding_windows((-2, 6), 2, 1)
    ]
    noise = np.random.default_rng(0).normal(size=(len(series), 100))
    noise -= noise.mean(axis=1, keepdims=True)
    frames = [
        pd.DataFrame({**tags, "repeat": range(100), "accuracy": mean + std * draws})
        for (tags, mean, std), draws in zip(series, noise, strict=True)
    ]
    return pd.concat(frames, ignore_index=True)


def evaluate_claim(claim, scores):
    return check_claims(scores, {claim: PUBLISHED.claims[claim]})["overall"][0]


@pytest.mark.parametrize("claim", PUBLISHED.claims)
def test_each_claim_can_have_each_outcome(claim, scores):
    query, shift = BOUNDARY_SHIFTS[claim]
    is_selected = scores.eval(query)
    shifted = [
        scores.assign(accuracy=scores["accuracy"] + n * shift * is_selected) for n in (0, 1, 3)
    ]
    outcomes = [evaluate_claim(claim, variant) for variant in [*shifted, scores[~is_selected]]]
    assert outcomes == ["borne out", "inconclusive", "not borne out", "inconclusive"]


def compare_scores(scores, used, source):
    def make_table(data):
        return Table("", "", source, data)

    has_scenario = scores["scenario"].notna()
    transfer = {"transfer_scores_table": make_table(scores[has_scenario]), "model_labels": {}}
    appendix = {"normalised_scores_table": make_table(scores[has_scenario])}
    appendix["sweep_scores_table"] = make_table(scores[~has_scenario])
    return compare_with_paper(
        PUBLISHED, {"catalogue_table": make_table(used.assign(used=True))}, transfer, appendix
    )


def test_all_48_cells_and_class_counts_are_compared(scores, small_catalogue):
    *tables, findings = compare_scores(scores, small_catalogue.table, Source("GR_vs_GREP.csv"))
    _, cells, counts = [table.data for table in tables]
    assert len(cells) == 48
    np.testing.assert_allclose(cells["difference"], 0, atol=1e-9)
    assert (counts["published"].sum(), counts["used"].sum()) == (864, 200)
    sentences = " ".join(findings)
    assert "differs from the paper's in 8 of 8" in sentences
    assert "8 borne out" in sentences


def test_synthetic_waveforms_are_not_compared_with_paper(scores, small_catalogue):
    *tables, _ = compare_scores(scores, small_catalogue.table, small_catalogue.source)
    assert [type(table) for table in tables] == [SkippedArtifact] * 3


def test_additional_model_changes_no_claim(scores):
    additional = scores.query("model == 'svm'").assign(model="local_lda", accuracy=100.0)
    extended = pd.concat([scores, additional]).assign(baseline=lambda table: np.arange(len(table)))
    assert check_claims(extended, PUBLISHED.claims).equals(check_claims(scores, PUBLISHED.claims))
