import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from layouts import write_directory, write_wide
from projects import make_dimmelmeier_entry
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.classifiers import train
from ccsn_eos_kedro.experiments.classifiers.distance import TrainingDistance
from ccsn_eos_kedro.experiments.classifiers.inputs import as_catalogue
from ccsn_eos_kedro.waveforms.catalogue import Record
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

pytestmark = pytest.mark.slow


def get_probabilities(predictions):
    return predictions.filter(like="probability_").to_numpy()


def test_accuracy_on_new_waveforms_matches_held_out_accuracy(classifiers, new_waveforms):
    predictions = classifiers.predict(new_waveforms)
    names = [f"probability_{eos}" for eos in ("HSDD2", "LS220", "SFHo")]
    assert list(predictions)[:6] == ["id", "model", "eos", *names]
    np.testing.assert_allclose(get_probabilities(predictions).sum(axis=1), 1)
    assert (predictions[names].idxmax(axis=1) == "probability_" + predictions["eos"]).all()
    for model in classifiers.models:
        rows = predictions[predictions["model"] == model.name]
        accuracy = np.mean(rows["eos"].to_numpy() == new_waveforms.table["eos"].to_numpy())
        assert 100 * accuracy > model.mean - 5  # The final fit has more rows, so it may do better.
        if model.name != "xgb":  # The others' probabilities are calibrated.
            assert get_probabilities(rows).max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


def test_prediction_is_invariant_to_time_offset_sampling_and_scale(classifiers, new_waveforms):
    rng, arrays = np.random.default_rng(0), []
    for record in new_waveforms.records:
        time_ms = np.arange(rng.uniform(-9.9, -8), 14, rng.uniform(0.02, 0.09))
        arrays.append((time_ms + rng.uniform(100, 400), 3 * record.at(time_ms)))
    expected, predictions = (
        classifiers.predict(inputs, ["local_lda"]) for inputs in (new_waveforms, arrays)
    )
    assert (predictions["eos"] == expected["eos"]).all()
    assert abs(get_probabilities(predictions) - get_probabilities(expected)).mean() < 0.005
    assert np.quantile(abs(predictions["distance"] / expected["distance"] - 1), 0.95) < 0.1


def test_unlabelled_files_and_arrays_give_equal_predictions(classifiers, new_waveforms, tmp_path):
    subset = new_waveforms.select([0, 40, 80])
    write_directory(subset, tmp_path / "runs", time_unit="s", at_10_kpc=True)
    (tmp_path / "runs/index.csv").unlink()
    write_wide(subset, tmp_path / "runs.csv", subset.records[0].time_ms)
    expected = classifiers.predict(subset.records, ["svm"])
    directory_predictions = classifiers.predict(
        tmp_path / "runs", ["svm"], time_unit="s", distance_kpc=10
    )
    table_predictions = classifiers.predict(tmp_path / "runs.csv", ["svm"])
    for predictions in directory_predictions, table_predictions:
        np.testing.assert_allclose(
            get_probabilities(predictions.sort_values("eos")),
            get_probabilities(expected.sort_values("eos")),
            atol=1e-4,
        )


def test_unlabelled_grep_is_flagged_as_outlier(classifiers):
    grep = synthetic_catalogue(6, {"GREP": {"SFHo": 20, "LS220": 20, "HSDD2": 20}})
    assert classifiers.predict(grep.records, ["svm"])["unlike_training"].mean() > 0.9
    assert classifiers.predict(grep, ["svm"])["unlike_training"].all()


def test_invalid_waveform_affects_only_its_row(classifiers, new_waveforms):
    time_ms, strain_cm = valid_record = new_waveforms.records[0]
    invalid_records = {
        "flat": (time_ms, 0 * strain_cm),
        "opposite sign": (time_ms, -strain_cm),
        "covers": (time_ms[:140], strain_cm[:140]),
        "NaN": (time_ms, np.where(abs(time_ms - 4) < 0.15, np.nan, strain_cm)),
        "cannot be used": (time_ms, strain_cm[1:]),
        "finite": (time_ms * np.nan, strain_cm),
    }
    predictions = classifiers.predict([*invalid_records.values(), valid_record], ["svm"])
    for cause, reason in zip(invalid_records, predictions["reason"], strict=False):
        assert cause in reason
    assert predictions["eos"].tolist() == [""] * len(invalid_records) + ["SFHo"]
    np.testing.assert_allclose(
        get_probabilities(predictions)[-1:],
        get_probabilities(classifiers.predict([valid_record], ["svm"])),
    )
    assert np.isnan(get_probabilities(classifiers.predict(invalid_records.values()))).all()


def test_final_model_is_fitted_to_all_waveforms(new_waveforms, quick_parameters):
    trained = train(new_waveforms.records, new_waveforms.table["eos"], ["nb"], quick_parameters)
    rows = trained.preparation.apply(new_waveforms)[1].values
    expected = GaussianNB().fit(rows, new_waveforms.table["eos"]).predict_proba(rows)
    uncalibrated = trained.model_copy(update={"calibration": None})
    np.testing.assert_allclose(
        get_probabilities(uncalibrated.predict(new_waveforms)), expected, atol=1e-6
    )


def test_estimator_objects_are_trained_like_named_models(new_waveforms, quick_parameters):
    forest = RandomForestClassifier(n_estimators=3)
    models = ["nb", GaussianNB(), SVC(), make_pipeline(StandardScaler(), SVC())]
    trained = train(new_waveforms, models=models, parameters=quick_parameters)
    assert [model.name for model in trained.models] == ["nb", "GaussianNB", "SVC", "SVC_2"]
    by_name, by_instance = (trained.predict(new_waveforms, [name]) for name in ("nb", "GaussianNB"))
    np.testing.assert_array_equal(get_probabilities(by_name), get_probabilities(by_instance))
    (model,) = train(new_waveforms, models=forest, parameters=quick_parameters).models
    assert (model.name, model.needs_trust) == ("RandomForestClassifier", [])
    assert not hasattr(forest, "estimators_")


def test_true_eos_has_the_spelling_of_the_training_set(classifiers, new_waveforms):
    subset = new_waveforms.select([0, 1, 2])
    labelled = replace(subset, table=subset.table.assign(eos=["sfho", "", "BHBL"]))
    assert classifiers.predict(labelled, ["svm"])["true_eos"].tolist() == ["SFHo", "", "BHBL"]
    assert "true_eos" not in classifiers.predict(subset.records, ["svm"])


def test_unset_removes_a_default_parameter(new_waveforms, quick_parameters):
    models = {"svm": {"grid": "<unset>", "skip": "<unset>", "values": {"degree": "<unset>"}}}
    parameters = quick_parameters | {"models": models, "tuning": {"max_cells": 10}}
    (model,) = train(new_waveforms, models=["svm"], parameters=parameters).models
    assert json.loads(model.settings) == {"C": 10, "kernel": "poly", "gamma": "scale"}


def test_shuffled_labels_give_chance_accuracy(new_waveforms, quick_parameters):
    eos = np.random.default_rng(0).permutation(new_waveforms.table["eos"])
    assert train(new_waveforms.records, eos, ["knn"], quick_parameters).accuracy()["mean"][0] < 55


def test_short_records_shorten_the_window(new_waveforms, quick_parameters):
    truncated = replace(
        new_waveforms,
        records=tuple(
            Record(time_ms[:161], strain_cm[:161]) for time_ms, strain_cm in new_waveforms.records
        ),
    )
    trained = train(truncated, models=["local_lda"], parameters=quick_parameters)
    assert trained.preparation.window_ms == pytest.approx((-2, 5.5), abs=0.3)
    assert (trained.predict(truncated)["eos"] == new_waveforms.table["eos"]).all()


def test_accuracy_and_outlier_rates_on_real_waveforms(classifiers, shared_data, quick_parameters):
    entry = make_dimmelmeier_entry(shared_data)
    del entry["type"]
    real = as_catalogue(entry.pop("path"), **entry)
    is_held_out = real.table["Mprog"] == 15
    trained = train(real.select(~is_held_out), models=["local_lda"], parameters=quick_parameters)
    predictions = trained.predict(real.select(is_held_out).records)
    assert (predictions["eos"] == real.select(is_held_out).table["eos"]).mean() > 0.7
    assert predictions["unlike_training"].mean() < 0.2
    assert classifiers.predict(real, ["svm"])["unlike_training"].all()

    rescaled = as_catalogue([(time_ms / 1.15, strain_cm) for time_ms, strain_cm in real.records])
    original, shifted = (trained.preparation.apply(inputs)[1] for inputs in (real, rescaled))
    flags = []
    for mass in set(real.table["Mprog"]):
        is_training = (real.table["Mprog"] != mass).to_numpy()
        distance = TrainingDistance.from_rows(
            original.values[is_training],
            original.labels[is_training],
            original.groups[is_training],
            0.03,
        )
        distances = [distance(features.values[~is_training]) for features in (original, shifted)]
        flags += list(np.hstack(distances) > 1)
    false_positive_rate, true_positive_rate = np.mean(flags, axis=0)
    assert false_positive_rate < 0.08 < 0.5 < true_positive_rate


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"eos": ["SFHo"]}, "90 waveforms, but eos has 1"),
        ({"models": ["svn"]}, "models: 'svn' is not under models"),
        ({"models": [SVC]}, "SVC.* is neither a name from conf/ nor an instance"),
        ({"models": [SVR()]}, r"SVR\(\) is neither"),
        ({"parameters": {"tuning": {"max_cell": 1}}}, "tuning.max_cell"),
        ({"parameters": {"train": {"gravity": "GREP"}}}, "has no GREP"),
        ({"parameters": {"seed": "<unset>"}}, "'seed' is required"),
        ({"parameters": {"tuning": 3}}, "tuning must be a mapping, not 3"),
        ({"parameters": {"evaluation": {"repeats": 10**6}}}, "Lower evaluation.repeats"),
        ({"time_unit": "s"}, "only for reading a path"),
    ],
)
def test_train_rejects_invalid_arguments(new_waveforms, arguments, message):
    with pytest.raises(InputError, match=message):
        train(new_waveforms, **arguments)


def test_predict_rejects_invalid_arguments(classifiers, new_waveforms):
    with pytest.raises(InputError, match="no 'rf', only 'local_lda', 'svm', 'xgb'"):
        classifiers.predict(new_waveforms, ["rf"])
    for invalid_input in new_waveforms.records[0], pd.DataFrame(np.ones((3, 81))), np.ones((3, 81)):
        with pytest.raises(InputError, match="list of pairs"):
            classifiers.predict(invalid_input)
