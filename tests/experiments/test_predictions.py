from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.fits import Fit
from ccsn_eos_kedro.experiments.predictions import make_fit, predict_repeats, run_tagged_jobs
from ccsn_eos_kedro.experiments.splits import make_splits

REFERENCE_ESTIMATORS = {
    "rf": lambda seed: RandomForestClassifier(min_samples_split=5, random_state=seed),
    "svm": lambda seed: SVC(C=10, kernel="poly", degree=4),
    "nb": lambda seed: GaussianNB(),
    "lr": lambda seed: LogisticRegression(
        alpha=0.01, l1_ratio=1, solver="saga", max_iter=300, random_state=seed
    ),
    "knn": lambda seed: KNeighborsClassifier(3, weights="distance"),
    "xgb": lambda seed: XGBClassifier(
        n_estimators=100,
        max_depth=5,
        learning_rate=0.2,
        subsample=0.8,
        colsample_bytree=0.8,
        reg_alpha=0.01,
        reg_lambda=0.01,
        random_state=seed,
        n_jobs=1,
    ),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", REFERENCE_ESTIMATORS)
def test_predictions_match_direct_library_fit(
    name, definitions, small_features, small_splits, shared_workers
):
    model = definitions[name].build(name)
    predictions, _ = predict_repeats(small_features, "GREP", [model], small_splits, shared_workers)
    names, labels = np.unique(small_features.table["eos"], return_inverse=True)
    for split in small_splits:
        train = [row for row in split.train if small_features.table["gravity"][row] == "GREP"]
        reference = REFERENCE_ESTIMATORS[name](split.seed).fit(
            small_features.values[train], labels[train]
        )
        actual = predictions[predictions["repeat"] == split.repeat]
        assert list(actual["predicted"]) == list(
            names[reference.predict(small_features.values[split.test])]
        )
        assert list(actual["eos"]) == list(names[labels[split.test]])


def test_shuffled_labels_score_chance_and_true_labels_do_not(
    definitions, small_features, shared_workers
):
    models = [definitions[name].build(name) for name in ("svm", "knn")]
    models.append(definitions["rf"].build("rf").with_values(n_estimators=20))

    def score_table(table, seed):
        splits = make_splits(table, 1, seed, 0.2, 0.2)
        predictions, _ = predict_repeats(
            replace(small_features, table=table), "GR", models, splits, shared_workers
        )
        predictions = predictions[predictions["gravity"] == "GR"]
        return (predictions["eos"] == predictions["predicted"]).mean()

    table = small_features.table
    shuffle = table.groupby("gravity")["eos"].transform
    shuffled = [
        score_table(table.assign(eos=shuffle(np.random.default_rng(seed).permutation)), seed)
        for seed in range(20)
    ]
    assert np.mean(shuffled) == pytest.approx(0.25, abs=0.06)
    assert np.mean([score_table(table, seed) for seed in range(3)]) > 0.45


def test_results_are_independent_of_worker_count(
    definitions, small_features, small_splits, tmp_path
):
    overrides = {
        "cnn": {"max_epochs": 2},
        "rnn": {"max_epochs": 2},
        "xgb": {"n_estimators": 10},
        "lr": {},
    }
    models = [
        definitions[name].build(name).with_values(**values) for name, values in overrides.items()
    ]
    serial, parallel = (
        predict_repeats(small_features, "GR", models, small_splits, Workers(tmp_path / str(n), n))
        for n in (1, 2)
    )
    assert serial[0].equals(parallel[0])
    assert serial[1].equals(parallel[1])
    assert set(serial[1]["model"]) == {"cnn", "rnn"}


def test_fit_key_depends_on_inputs_but_not_test_labels(definitions, small_features, small_splits):
    split = small_splits[0]
    fit = make_fit(small_features, "GR", definitions["cnn"].build("cnn"), split)

    def perturb_row(field, row):
        array = getattr(fit, field).copy()
        array[row] += 1
        return replace(fit, **{field: array})

    variants = [replace(fit, seed=1), replace(fit, model=fit.model.with_values(patience=1))]
    variants += [perturb_row("values", rows[0]) for rows in (fit.train, fit.validation, fit.test)]
    variants += [perturb_row("labels", rows[0]) for rows in (fit.train, fit.validation)]
    assert len({variant.key() for variant in [fit, *variants]}) == len(variants) + 1
    assert perturb_row("labels", split.test).key() == fit.key()


def test_xgboost_handles_class_without_training_rows(definitions):
    labels = np.repeat([0, 1, 2], 10)
    rows = np.flatnonzero(labels != 1)
    fit = Fit(definitions["xgb"].build("xgb"), labels[:, None] * 1.0, labels, rows, rows, seed=0)
    np.testing.assert_array_equal(fit.run().predicted, labels[rows])


def test_invalid_hyperparameter_error_names_model_and_parameter(
    definitions, small_features, small_splits
):
    model = definitions["svm"].build("svm").with_values(C=-1)
    with pytest.raises(InputError, match=r"Cannot fit svm.*'C' parameter"):
        make_fit(small_features, "GR", model, small_splits[0]).run()


def test_tagged_results_stack_in_job_order():
    workers = SimpleNamespace(run=lambda jobs, _: [pd.DataFrame({"index": range(n)}) for n in jobs])
    tagged_jobs = [({"name": name}, len(name)) for name in ("ab", "", "c")]
    results = run_tagged_jobs(tagged_jobs, workers, "Counting")
    assert results.to_frame().to_dict("list") == {"name": ["ab", "ab", "c"], "index": [0, 1, 0]}
    sizes = results.to_frame(lambda job, table: {"size": [job + len(table)]})
    assert sizes.to_dict("list") == {"name": ["ab", "", "c"], "size": [4, 0, 2]}
    assert run_tagged_jobs([], workers, "Counting").to_frame().empty
