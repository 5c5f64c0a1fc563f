"""The hooks that check a run's size limits before any work.

A node that checked them would depend on the parameters of later stages, and a change to one of
those would outdate every result. The nodes repeat their own checks, for runs without hooks and for
slices that start from stored datasets.
"""

from collections.abc import Generator
from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from ccsn_eos_kedro.experiments import limits
from ccsn_eos_kedro.experiments.paper.sweeps import count_sliding_windows
from ccsn_eos_kedro.waveforms.screening import Selection

#: The stages that `check_feature_shape` limits, by a dataset that each one outputs.
_MANY_FIT_STAGES = {"robustness_models": "robustness", "correction_models": "grep_correction"}


class LimitHooks:
    """Checks the limits of the stages that a run includes, each as soon as its counts are known."""

    # A wrapper runs before every other hook, so a refused run never acquires the study lock.
    @hook_impl(wrapper=True)
    def before_pipeline_run(self, pipeline: Pipeline, catalog: DataCatalog) -> Generator[None, Any]:
        """Check the limits that depend only on the parameters."""
        self._outputs, self._catalog = pipeline.all_outputs(), catalog
        if "sweep_scores_table" in self._outputs:
            limits.SWEEP_LIMIT.check(self._count_sweep_fits())
        self._check_feature_shapes(waveform_count=None)
        return (yield)

    @hook_impl
    def after_dataset_loaded(self, dataset_name: str, data: Any) -> None:
        """Check the limits that depend on the size of ``raw_waveforms``."""
        if dataset_name != "raw_waveforms" or "waveforms" not in self._outputs:
            return
        selection = Selection(
            **{name: self._load(f"data_engineering.{name}") for name in Selection.model_fields}
        )
        waveform_count, eos_count = limits.count_selected(data.table, selection)
        limits.EOS_LIMIT.check(eos_count)
        # The node that outputs the classifiers samples and splits the waveforms itself.
        if self._outputs & {"features", "classifiers"}:
            limits.SAMPLE_LIMIT.check(waveform_count * self._count_window_samples())
        if "normalised_features" in self._outputs:
            point_count = self._load("data_engineering.normalised_points")
            limits.SAMPLE_LIMIT.check(waveform_count * point_count)
        if self._outputs & {"splits", "classifiers"}:
            limits.SPLIT_LIMIT.check(waveform_count * self._load("evaluation.repeats"))
        self._check_feature_shapes(waveform_count)

    def _check_feature_shapes(self, waveform_count: int | None) -> None:
        for dataset_name, stage in _MANY_FIT_STAGES.items():
            if dataset_name in self._outputs:
                limits.check_feature_shape(waveform_count, self._count_window_samples(), stage)

    def _count_window_samples(self) -> int:
        start_ms, end_ms = self._load("data_engineering.window_ms")
        return limits.count_grid_points(end_ms - start_ms, self._load("data_engineering.rate_khz"))

    def _count_sweep_fits(self) -> int:
        point_count = count_sliding_windows(
            self._load("data_engineering.window_ms"),
            self._load("appendix_sweeps.shortest_window_ms"),
            self._load("appendix_sweeps.window_step_ms"),
        )
        point_count += len(self._load("appendix_sweeps.tukey_alphas"))
        point_count += len(self._load("appendix_sweeps.rates_khz"))
        return point_count * self._load("evaluation.repeats")

    def _load(self, parameter: str) -> Any:
        return self._catalog.load(f"params:{parameter}")
