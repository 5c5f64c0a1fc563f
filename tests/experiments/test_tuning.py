from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.definitions import ModelDefinition
from ccsn_eos_kedro.experiments.predictions import make_fit
from ccsn_eos_kedro.experiments.tuning import (
    GridSearch,
    Tuning,
    apply_search_results,
    list_candidate_cells,
    run_searches,
    search_splits,
    shuffle_cells,
)
from ccsn_eos_kedro.pipelines.tuning.reporting import tabulate_grids
from ccsn_eos_kedro.waveforms.catalogue import Source
from ccsn_eos_kedro.waveforms.features import Features

SMALL_GRIDS = {
    "svm": None,
    "knn": None,
    "nb": None,
    "rf": {"n_estimators": [12, 3, 6], "max_depth": [1, None]},
    "xgb": {"n_estimators": [2, 8, 4], "max_depth": [1, 3], "subsample": [0.8, 1.0]},
}


def run_search(model, definition, values, labels, *, workers, **options):
    features = Features(pd.DataFrame({"eos": labels}), np.arange(values.shape[1]), values)
    rows = np.arange(len(labels))
    search = GridSearch(model, list_candidate_cells(definition), features, rows, **options)
    return run_searches([search], workers)[0]


@pytest.fixture(scope="module")
def gr_data(small_features):
    rows = small_features.get_rows("GR")[3:]  # so that the folds differ in size
    return small_features.values[rows], small_features.labels[rows]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", SMALL_GRIDS)
def test_best_cell_and_scores_match_exhaustive_search(
    name, seed, definitions, gr_data, shared_workers
):
    definition = definitions[name]
    if grid := SMALL_GRIDS[name]:
        values = definition.values | {key: choices[0] for key, choices in grid.items()}
        definition = definition.model_copy(update={"grid": grid, "values": values})
    model = definition.build(name)
    result = run_search(
        model, definition, *gr_data, folds=5, max_cells=None, seed=seed, workers=shared_workers
    )

    cells = shuffle_cells(list_candidate_cells(definition), seed)
    results = (
        GridSearchCV(
            model.seeded(seed),
            [{key: [value] for key, value in cell.items()} for cell in cells],
            cv=StratifiedKFold(5, shuffle=True, random_state=seed),
            return_train_score=True,
            refit=False,
        )
        .fit(*gr_data)
        .cv_results_
    )
    best = np.argmax(results["mean_test_score"].round(12))
    assert result.parameters == cells[best]
    assert result.validation_accuracy == pytest.approx(100 * results["mean_test_score"][best])
    assert result.training_accuracy == pytest.approx(100 * results["mean_train_score"][best])
    assert result.cells_tried == result.cells_in_grid == len(cells)


def test_single_cell_is_the_published_one(definitions, gr_data, shared_workers):
    svm = definitions["svm"]
    result = run_search(
        svm.build("svm"), svm, *gr_data, folds=5, max_cells=1, seed=0, workers=shared_workers
    )
    assert (result.parameters, result.cells_tried) == (svm.values, 1)


def test_paper_grids_have_each_distinct_valid_cell_once(definitions):
    counts = {
        name: len(definition.list_cells())
        for name, definition in definitions.items()
        if definition.grid
    }
    svm, lr = 3 * (1 + 2 + 2 * 3), 3 * (2 * 5 + 3 * 5 + 2)
    assert counts == {"rf": 180, "svm": svm, "nb": 5, "lr": lr, "knn": 5 * 2 * 2, "xgb": 3**8}
    for name in counts:
        published = {key: definitions[name].values[key] for key in definitions[name].grid}
        assert published in definitions[name].list_cells()


@pytest.mark.filterwarnings("error")
def test_every_logistic_penalty_and_solver_fits_without_warnings(definitions, gr_data):
    model = definitions["lr"].build("lr")
    kinds = {(cell["penalty"], cell["solver"]) for cell in definitions["lr"].list_cells()}
    for penalty, solver in kinds:
        fitted = (
            model.with_values(penalty=penalty, solver=solver, max_iter=20).seeded(0).fit(*gr_data)
        )
        assert fitted.score(*gr_data) > 0.3


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"estimator": "sklearn.svm.Nope"}, "cannot make sklearn.svm.Nope"),
        ({"estimator": "sklearn.svm.SVC", "values": {"c": 1}}, "argument 'c'"),
        ({"estimator": "sklearn.svm.SVC", "grid": {"c": [1]}}, "no parameter 'c'"),
        (
            {"estimator": "sklearn.svm.SVC", "grid": {"C": [1]}, "skip": [{"c": [1]}]},
            "skip: .* no parameter 'c'",
        ),
        (
            {"estimator": "xgboost.XGBClassifier", "values": {"max_dept": 1}},
            "no parameter 'max_dept'",
        ),
    ],
)
def test_misspelt_model_is_rejected_by_name(entry, message):
    with pytest.raises(InputError, match=f"models.custom.*{message}"):
        ModelDefinition(**entry).build("custom")


@pytest.fixture
def tune_models(definitions, small_features, small_splits, shared_workers):
    def run(features=small_features, splits=small_splits, folds=3, each_repeat=True):
        models = {name: definitions[name].build(name) for name in ("knn", "svm", "cnn")}
        options = Tuning(max_cells=8, folds=folds, each_repeat=each_repeat)
        return search_splits(models, definitions, features, splits, options, shared_workers)

    return run


@pytest.mark.parametrize("name", ["knn", "svm"])
def test_each_repeat_fits_the_best_cell_of_its_tuning_rows(
    name, tune_models, definitions, small_features, small_splits
):
    model = definitions[name].build(name)
    tuned = apply_search_results(model, tune_models()[name])
    for split in small_splits:
        rows = np.setdiff1d(small_features.get_rows("GR"), split.test)
        cells = shuffle_cells(list_candidate_cells(definitions[name]), split.seed)[:8]
        reference = GridSearchCV(
            model.estimator,
            [{key: [value] for key, value in cell.items()} for cell in cells],
            cv=StratifiedKFold(3, shuffle=True, random_state=split.seed),
            refit=lambda results: np.argmax(results["mean_test_score"].round(12)),
        ).fit(small_features.values[rows], small_features.labels[rows])
        fitted = make_fit(small_features, "GREP", tuned, split).model
        assert fitted.estimator.get_params() == reference.best_estimator_.get_params()
    assert tuned.with_values(**cells[-1]).for_repeat(2).key == model.with_values(**cells[-1]).key
    with pytest.raises(InputError, match="tuned for 3 splits"):
        tuned.for_repeat(3)


def test_test_rows_affect_only_the_papers_single_tuning(tune_models, small_features, small_splits):
    values = small_features.values.copy()
    values[small_splits[1].test] *= -1
    modified_features = replace(small_features, values=values)
    assert tune_models(modified_features)["svm"][1] == tune_models()["svm"][1]
    (shared,) = tune_models(each_repeat=False)["svm"]
    assert (
        shared
        == tune_models()["svm"][0]
        != tune_models(modified_features, each_repeat=False)["svm"][0]
    )


def test_table_3_describes_how_splits_were_tuned(tune_models, definitions):
    per_repeat, shared = (
        tabulate_grids(tune_models(each_repeat=each_repeat), definitions, "search", 3, Source("s"))
        for each_repeat in (True, False)
    )
    assert "without its own test waveforms" in per_repeat.caption
    assert r"\textbf{1} (3), 2" in per_repeat.render_latex()
    assert "saw waveforms that later ones test on" in shared.caption
    assert list(per_repeat.data["parameters"]) == list(shared.data["parameters"])


def test_no_fold_divides_a_group(definitions, shared_workers):
    """With each row's duplicate in another fold, n_neighbors=1 would score 100% and win."""
    rng = np.random.default_rng(1)
    labels = np.repeat(["a", "b"], 60)
    values = rng.normal(size=(120, 2)) + 1.2 * (labels == "b")[:, None]
    table = pd.DataFrame({"eos": np.tile(labels, 2)})
    knn, cells = definitions["knn"].build("knn"), [{"n_neighbors": 1}, {"n_neighbors": 31}]

    def tune_n_neighbors(table):
        features = Features(table, np.arange(2), np.tile(values, (2, 1)))
        search = GridSearch(knn, cells, features, np.arange(240), folds=5, max_cells=None, seed=0)
        return run_searches([search], shared_workers)[0].parameters["n_neighbors"]

    assert (
        tune_n_neighbors(table),
        tune_n_neighbors(table.assign(split_group=np.arange(240) % 120)),
    ) == (1, 31)


def test_more_folds_than_waveforms_are_rejected(tune_models):
    with pytest.raises(InputError, match=r"tuning\.folds is 21.*only 20"):
        tune_models(folds=21)
