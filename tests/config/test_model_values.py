"""A model's values reach its estimator with the types that the user wrote."""

import json
from math import inf

import numpy as np
import pytest
from kedro.io import AbstractDataset
from sklearn.svm import SVC

from ccsn_eos_kedro.cli import run
from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.config.loader import ValidatingConfigLoader
from ccsn_eos_kedro.defaults import merge_parameters
from ccsn_eos_kedro.experiments.definitions import Definitions, ModelDefinition
from ccsn_eos_kedro.experiments.predictions import make_fit
from ccsn_eos_kedro.experiments.tuning import Tuning
from ccsn_eos_kedro.io.hashing import compute_digest
from ccsn_eos_kedro.pipelines.tuning.nodes import build_models, search_grids
from ccsn_eos_kedro.settings import CONFIG_LOADER_ARGS

TYPED_VALUES = [
    ("{0: 5, 1: 1}", {0: 5, 1: 1}),
    ("{'0': 5}", {"0": 5}),
    ("{true: 1, null: 2, 1.5: 3, 'null': 4}", {True: 1, None: 2, 1.5: 3, "null": 4}),
    (".inf", inf),
    ("[-.inf, null, 1, 1.0, '1', name, 2]", [-inf, None, 1, 1.0, "1", "name", 2]),
]


@pytest.fixture
def load_config(tmp_path):
    """Load conf/local/parameters.yml with the given text, and the given --params."""

    def load_config(text="{}", params=""):
        (tmp_path / "local").mkdir(exist_ok=True)
        (tmp_path / "local/parameters.yml").write_text(text)
        runtime_params = run.make_context("run", ["--params", params]).params["params"]
        return ValidatingConfigLoader(tmp_path, None, runtime_params, **CONFIG_LOADER_ARGS)

    return load_config


def get_definition(config, name="svm"):
    return ModelDefinition(**config["parameters"]["models"][name])


@pytest.mark.parametrize(("text", "expected"), TYPED_VALUES)
def test_yaml_values_keep_their_types_at_every_depth(load_config, text, expected):
    config = load_config(f"""
    models:
      nested:
        estimator: sklearn.ensemble.BaggingClassifier
        steps:
          - name: step
            estimator: sklearn.preprocessing.FunctionTransformer
            values: {{kw_args: {text}}}
        values:
          max_samples: {text}
          estimator: {{estimator: sklearn.svm.SVC, values: {{class_weight: {text}}}}}
        grid: {{max_features: [{text}]}}
    """)
    definition = get_definition(config, "nested")
    step, bagging = definition.build("nested").with_values(**definition.list_cells()[0]).estimator
    actual = step.kw_args, bagging.max_samples, bagging.estimator.class_weight, bagging.max_features
    assert list(map(repr, actual)) == [repr(expected)] * 4


@pytest.mark.parametrize(("text", "expected"), TYPED_VALUES)
def test_command_line_values_keep_their_types(load_config, text, expected):
    config = load_config(params=f"seed=3,models.svm.values.class_weight={text},tuning.folds=2")
    assert repr(get_definition(config).build("svm").estimator.class_weight) == repr(expected)
    assert (config["parameters"]["seed"], config["parameters"]["tuning"]["folds"]) == (3, 2)


def test_dotted_key_overrides_an_integer_key(load_config):
    config = load_config(
        "models: {svm: {values: {class_weight: {0: 5, 1: 1}}}}",
        "models.svm.values.class_weight.0=7,models.svm.values.class_weight.2=3",
    )
    assert get_definition(config).values["class_weight"] == {0: 7, 1: 1, 2: 3}


def test_tuned_values_keep_their_types(
    load_config, small_features, small_splits, shared_workers, tmp_path, monkeypatch
):
    config = load_config("""
    models:
      weighted:
        estimator: sklearn.svm.SVC
        values: {class_weight: {0: 1.0e-9, 1: 1.0e-9}, C: 100}
        grid: {class_weight: [{0: 2, 1: 1}]}
      unpenalised:
        estimator: sklearn.svm.SVC
        values: {C: 1.0e-9}
        grid: {C: [.inf]}
    """)
    definitions = Definitions(config["parameters"]["models"])
    models = build_models(definitions, ["weighted", "unpenalised"])
    options = Tuning(max_cells=None, folds=2, each_repeat=False)
    tuned, hyperparameters, table = search_grids(
        small_features, small_splits, models, definitions, options, shared_workers
    )
    assert tuned["weighted"].estimator.class_weight == {0: 2, 1: 1}
    assert inf == tuned["unpenalised"].estimator.C
    assert list(map(json.loads, table.data["parameters"])) == [
        {"class_weight": {"$items": [[0, 2], [1, 1]]}},
        {"C": {"$float": "inf"}},
    ]
    assert r"\textbf{inf}" in table.render_latex()

    monkeypatch.chdir(tmp_path)
    dataset = AbstractDataset.from_config("hyperparameters", config["catalog"]["hyperparameters"])
    hyperparameters["other"] = {"keys": {0: 1, "0": 2, None: 3, "null": 4, 1.5: 5, '"0"': 6}}
    dataset.save(hyperparameters)
    assert repr(dataset.load()) == repr(hyperparameters)


def test_grid_distinguishes_integer_from_float(small_features, small_splits, shared_workers):
    """`max_features=1` is one feature, and 1.0 is all of them."""
    entry = {
        "estimator": "sklearn.tree.DecisionTreeClassifier",
        "values": {"max_features": 1.0},
        "grid": {"max_features": [1, 1.0]},
    }
    definitions = Definitions({"tree": entry})
    models = build_models(definitions, ["tree"])
    options = Tuning(max_cells=None, folds=2, each_repeat=False)
    *_, table = search_grids(
        small_features, small_splits, models, definitions, options, shared_workers
    )
    assert list(table.data["cells_tried"]) == [2]
    assert table.render_latex().count(r"\textbf{1") == 1


def test_hashes_distinguish_types_of_keys_and_values():
    scalars = [0, "0", 0.0, False, "false", None, "null", inf, "Infinity"]
    mappings = [{key: 1} for key in scalars] + [{"key": value} for value in scalars]
    assert len(set(map(compute_digest, mappings))) == len(mappings)
    assert len({compute_fingerprint(SVC(class_weight=mapping)) for mapping in mappings}) == len(
        mappings
    )


@pytest.mark.parametrize("name", ["svm", "knn", "lr"])
def test_unset_grid_gives_the_untuned_model(
    load_config, definitions, small_features, small_splits, name
):
    from_file = load_config(f"models: {{{name}: {{grid: <unset>}}}}")["parameters"]
    config = load_config(params=f"models.{name}.grid=<unset>")
    assert config["parameters"] == from_file
    definition = get_definition(config, name)
    model = definition.build(name)
    assert (definition.grid, model.key) == ({}, definitions[name].build(name).key)
    assert len(set(make_fit(small_features, "GR", model, small_splits[0]).run().predicted)) > 1


def test_unset_grid_parameter_disables_only_the_skip_rules_that_name_it(load_config):
    config = load_config("models: {svm: {values: {degree: 3}, grid: {degree: <unset>}}}")
    definition = get_definition(config)
    assert definition.build("svm").estimator.degree == 3
    assert len(definition.list_cells()) == 3 * (1 + 2 + 2)  # The linear kernel still has one gamma.


def test_merge_accepts_array_values():
    priors = np.array([0.5, 0.5])
    assert merge_parameters({"priors": None}, {"priors": priors})["priors"] is priors
