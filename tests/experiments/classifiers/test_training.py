"""Saved classifiers allow for the simulations' error, and agree with Table 4 where they do not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from projects import FOUR_EOS, make_dimmelmeier_entry

from ccsn_eos_kedro.experiments.classifiers import Classifiers, train, training
from ccsn_eos_kedro.experiments.classifiers.inputs import as_catalogue
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def clock_error_parameters(quick_parameters):
    return {key: value for key, value in quick_parameters.items() if key != "simulation_error"}


def scale_frequencies(waveforms, factor):
    return [(time_ms / factor, strain_cm) for time_ms, strain_cm in waveforms.records]


def score_predictions(predictions, eos):
    """Return per row: is the EOS correct, is it in the 90% set, is the perfect variant correct."""
    eos = np.asarray(eos)
    pairs = zip(eos, predictions["set_90"], strict=True)
    is_covered = [name in credible_set.split(", ") for name, credible_set in pairs]
    return np.array(
        [predictions["eos"] == eos, is_covered, predictions.get("perfect_eos", "") == eos]
    )


def test_predictions_are_robust_to_clock_error(
    new_waveforms, clock_error_parameters, quick_parameters, tmp_path
):
    waveforms = synthetic_catalogue(5, {"GR": {"SFHo": 60, "LS220": 60, "HSDD2": 60}})
    train(waveforms, None, ["local_lda", "nb", "knn"], clock_error_parameters).save(
        tmp_path / "a.zip"
    )
    classifiers = Classifiers.load(tmp_path / "a.zip")
    assert classifiers.clock_error == 0.04
    for factor in (0.96, 1, 1.04):
        predictions = dict(
            list(classifiers.predict(scale_frequencies(new_waveforms, factor)).groupby("model"))
        )
        rates = {
            name: score_predictions(rows, new_waveforms.table["eos"]).mean(axis=1)
            for name, rows in predictions.items()
        }
        assert min(coverage for _, coverage, _ in rates.values()) >= 0.87
        accuracy, _, perfect_accuracy = rates["local_lda"]
        assert accuracy > 0.9
        assert (perfect_accuracy > 0.9) == (factor == 1)
        assert predictions["local_lda"]["unlike_training"].mean() < 0.1

    exact_clock_classifiers = train(waveforms, None, ["local_lda"], quick_parameters)
    exact_clock_predictions, default_predictions = (
        exact_clock_classifiers.predict(new_waveforms),
        classifiers.predict(new_waveforms, ["local_lda"]),
    )
    assert "perfect_eos" not in exact_clock_predictions
    np.testing.assert_allclose(
        exact_clock_predictions.filter(like="probability_").max(axis=1),
        default_predictions["perfect_probability"],
    )
    assert (
        exact_clock_classifiers.accuracy()["mean"][0] == classifiers.accuracy()["perfect_mean"][0]
    )


def test_real_held_out_mass_is_classified_at_every_clock_error(shared_data, clock_error_parameters):
    entry = make_dimmelmeier_entry(shared_data)
    del entry["type"]
    real, scores, true_probabilities = as_catalogue(entry.pop("path"), **entry), [], []
    for mass in set(real.table["Mprog"]):
        held_out = real.select(real.table["Mprog"] == mass)
        trained = train(
            real.select(real.table["Mprog"] != mass), None, ["local_lda"], clock_error_parameters
        )
        predictions = [
            trained.predict(scale_frequencies(held_out, factor))
            for factor in (0.92, 0.96, 1, 1.04, 1.08)
        ]
        scores.append([score_predictions(rows, held_out.table["eos"]) for rows in predictions])
        true_probabilities += [
            row[f"probability_{eos}"]
            for eos, (_, row) in zip(held_out.table["eos"], predictions[2].iterrows(), strict=True)
        ]
    assert -np.log(true_probabilities).mean() <= 0.3
    accuracy, coverage, perfect_accuracy = np.concatenate(scores, axis=2).mean(axis=2).T
    assert accuracy.min() >= 0.88
    assert coverage.min() >= 0.9
    assert perfect_accuracy[[0, -1]].max() < 0.7


def test_corrected_grep_classifies_gr_without_gr_labels(clock_error_parameters):
    counts = dict.fromkeys(FOUR_EOS, 100)
    catalogue = synthetic_catalogue(3, {"GR": counts, "GREP": counts})
    new_waveforms = synthetic_catalogue(4, {"GR": dict.fromkeys(FOUR_EOS, 50)})
    eos = catalogue.table["eos"].mask(catalogue.table["gravity"] == "GR", "")
    corrected = train(
        replace(catalogue, table=catalogue.table.assign(eos=eos)),
        None,
        ["local_lda"],
        clock_error_parameters,
    )
    on_gr = train(catalogue, None, ["local_lda"], clock_error_parameters)
    corrected_scores, gr_scores = (
        score_predictions(trained.predict(new_waveforms), new_waveforms.table["eos"]).mean(axis=1)
        for trained in (corrected, on_gr)
    )
    assert corrected.gravity == "corrected"
    assert "not on GR" in corrected.tested_on
    assert corrected_scores[0] >= gr_scores[0] - 0.05
    assert corrected_scores[1] >= 0.87


def test_correction_excludes_gr_test_waveforms(small_catalogue, quick_parameters, monkeypatch):
    correction_ids, test_tables = [], []
    make_training_set, make_held_out_fit = training.training_set, training.make_held_out_fit

    def record_correction(waveforms, *arguments):
        correction_ids.append(set(waveforms.table["id"][waveforms.table["gravity"] == "GR"]))
        return make_training_set(waveforms, *arguments)

    def record_test_rows(clocks, fit, error):
        test_tables.append(clocks.features.table.iloc[fit.test])
        return make_held_out_fit(clocks, fit, error)

    monkeypatch.setattr(training, "training_set", record_correction)
    monkeypatch.setattr(training, "make_held_out_fit", record_test_rows)
    train(small_catalogue, None, ["nb"], quick_parameters | {"train": {"gravity": "corrected"}})
    for training_ids, rows in zip(correction_ids[1:], test_tables, strict=True):
        assert training_ids | set(rows["id"]) == correction_ids[0]
        assert not training_ids & set(rows["id"])
    assert pd.concat(test_tables)["id"].str.endswith("corrected").sum() == 0
