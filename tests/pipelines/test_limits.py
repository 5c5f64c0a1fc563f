"""A run that exceeds a limit is refused before any node starts."""

import pandas as pd
import pytest
from kedro.framework.hooks import hook_impl
from kedro.framework.project import configure_project
from kedro.framework.session import KedroSession
from kedro.io import MemoryDataset

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.catalogue import EMPTY_RECORD, Catalogue, Source

MANY_REPEATS = {"evaluation": {"repeats": 5000}}
MANY_WINDOWS = {"evaluation": {"repeats": 500}, "appendix_sweeps": {"window_step_ms": 0.1}}
HIGH_RATE = {"data_engineering": {"rate_khz": 100}}
LONG_WINDOW = {"data_engineering": {"rate_khz": 100, "window_ms": [-10, 15]}}
MANY_POINTS = {"data_engineering": {"normalised_points": 10_000}}


class WorkStartedError(Exception):
    """The run reached the node that prepares the waveforms."""


class RunSpy:
    """Supplies a catalogue with empty records, and stops the run before they are prepared."""

    def __init__(self, waveform_count, eos_count):
        eos = [f"eos{index % eos_count}" for index in range(waveform_count)]
        table = pd.DataFrame({"id": range(waveform_count), "eos": eos})
        self.catalogue = Catalogue.build(table, [EMPTY_RECORD] * waveform_count, Source("test"))
        self.loaded_datasets = []

    @hook_impl
    def after_catalog_created(self, catalog):
        catalog["raw_waveforms"] = MemoryDataset(self.catalogue, copy_mode="assign")

    @hook_impl
    def before_dataset_loaded(self, dataset_name):
        self.loaded_datasets.append(dataset_name)

    @hook_impl
    def before_node_run(self, inputs):
        if "raw_waveforms" in inputs:
            raise WorkStartedError


@pytest.fixture
def run_pipeline(project):
    def run_session(name, parameters, spy):
        configure_project("ccsn_eos_kedro")
        with KedroSession.create(project.directory, runtime_params=parameters) as session:
            session._hook_manager.register(spy)
            session.run(pipeline_names=[name])

    return run_session


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("__default__", MANY_WINDOWS, "947,500 fits in the sweeps.*window_step_ms"),
        ("robustness", LONG_WINDOW, "robustness takes up to 2,000 .* waveforms of 2,501"),
        ("grep_correction", LONG_WINDOW, "grep_correction takes up to 2,000"),
    ],
)
def test_parameter_limits_are_checked_before_any_dataset_loads(
    run_pipeline, name, parameters, message
):
    spy = RunSpy(100, 4)
    with pytest.raises(InputError, match=message):
        run_pipeline(name, parameters, spy)
    assert spy.loaded_datasets == []


@pytest.mark.parametrize(
    ("name", "parameters", "counts", "message"),
    [
        ("__default__", MANY_REPEATS, (8640, 4), "43,200,000 waveforms in all splits"),
        ("train", MANY_REPEATS, (8640, 4), "43,200,000 waveforms in all splits"),
        ("data_engineering", {}, (500, 50), "50 EOS, and the limit is 40"),
        ("data_engineering", LONG_WINDOW, (20_000, 4), "50,020,000 samples in all"),
        ("train", LONG_WINDOW, (20_000, 4), "50,020,000 samples in all"),
        ("data_engineering", MANY_POINTS, (8640, 4), "86,400,000 samples in all"),
        ("robustness", HIGH_RATE, (20_000, 4), "20,000 waveforms of 801"),
    ],
)
def test_catalogue_limits_are_checked_before_any_waveform_is_prepared(
    run_pipeline, name, parameters, counts, message
):
    with pytest.raises(InputError, match=message):
        run_pipeline(name, parameters, RunSpy(*counts))


@pytest.mark.parametrize(
    ("name", "parameters", "counts"),
    [
        ("evaluation", MANY_WINDOWS, (100, 4)),
        ("evaluation", LONG_WINDOW, (100, 4)),
        ("robustness", MANY_POINTS, (8640, 4)),
        ("evaluation", MANY_REPEATS, (2000, 4)),
        ("evaluation", MANY_REPEATS | {"data_engineering": {"eos": ["EOS0", "eos1"]}}, (8640, 50)),
    ],
)
def test_limits_ignore_other_stages_and_unselected_waveforms(
    run_pipeline, name, parameters, counts
):
    with pytest.raises(WorkStartedError):
        run_pipeline(name, parameters, RunSpy(*counts))
