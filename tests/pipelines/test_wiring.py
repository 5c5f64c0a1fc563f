import pytest
from kedro.io import DataCatalog, MemoryDataset
from kedro.runner import SequentialRunner
from projects import ROOT

from ccsn_eos_kedro.config.loader import ValidatingConfigLoader
from ccsn_eos_kedro.config.schema import validate_parameters
from ccsn_eos_kedro.pipeline_registry import register_pipelines
from ccsn_eos_kedro.settings import CONFIG_LOADER_ARGS

CONFIG = ValidatingConfigLoader(ROOT / "conf", "base", **CONFIG_LOADER_ARGS)


@pytest.mark.parametrize("name", register_pipelines())
def test_pipeline_inputs_are_catalog_sources(name):
    pipelines = register_pipelines()
    inputs = {dataset for dataset in pipelines[name].inputs() if not dataset.startswith("params:")}
    outputs = sum(pipelines.values()).all_outputs()
    assert inputs <= set(CONFIG["catalog"])
    assert inputs & outputs == ({"classifiers"} if name == "predict" else set())
    assert ("raw_waveforms" in inputs) == (name not in ("predict", "compare"))


@pytest.mark.parametrize(
    "name", ["detector_noise", "inference", "grep_correction", "robustness", "train"]
)
def test_catalogue_reports_are_written_but_are_not_free_outputs(name):
    pipeline = register_pipelines()[name]
    assert {"catalogue_table", "figure_1", "figure_3"} <= pipeline.all_outputs()
    data_outputs = pipeline.only_nodes_with_tags("data_engineering").all_outputs()
    assert pipeline.outputs() & data_outputs == set()


def test_detector_noise_namespace_and_tag_select_all_its_stages():
    pipeline = register_pipelines()["detector_noise"]
    expected = (pipeline - pipeline.only_nodes_with_tags("data_engineering")).nodes
    assert pipeline.only_nodes_with_namespaces(["detector_noise"]).nodes == expected
    assert pipeline.only_nodes_with_tags("detector_noise").nodes == expected


def test_config_loaders_keep_separate_studies():
    loaders = {
        study: ValidatingConfigLoader(ROOT / "conf", "base", {"study": study}, **CONFIG_LOADER_ARGS)
        for study in ("first", "second")
    }
    for study in ("first", "second", "first"):
        assert f"/{study}/" in loaders[study]["catalog"]["{name}_page"]["path"]


def test_data_engineering_runs_on_an_in_memory_catalog(small_catalogue):
    parameters = validate_parameters(CONFIG["parameters"])
    catalog = DataCatalog({"raw_waveforms": MemoryDataset(small_catalogue)})
    catalog["params:data_engineering"] = parameters.data_engineering
    catalog["params:seed"], catalog["params:evaluation.repeats"] = 0, 2
    outputs = SequentialRunner().run(register_pipelines()["data_engineering"], catalog)
    features, normalised = (outputs[name].load() for name in ("features", "normalised_features"))
    assert features.values.shape == normalised.values.shape == (200, 81)
    assert (features.axis[0], features.axis[-1]) == (-2, 6)
    assert [len(split.test) for split in outputs["splits"].load()] == [40, 40]
