"""Kedro hooks that lock a run's study, record its lineage, and promote its staged results."""

from contextlib import ExitStack
from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.io import DataCatalog, DatasetError
from kedro.pipeline import Node, Pipeline

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.datasets.exhibits import ExhibitDataset
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.atomic import remove_partial_files
from ccsn_eos_kedro.pipelines.reuse import is_reusable, skip_next_call
from ccsn_eos_kedro.reporting.artifacts import Artifact
from ccsn_eos_kedro.reporting.style import FigureStyle
from ccsn_eos_kedro.study.comparison import archive_outdated_comparison
from ccsn_eos_kedro.study.rendering import Renderer
from ccsn_eos_kedro.study.run import Study
from ccsn_eos_kedro.study.summary import print_summary, raise_failures

#: The pipeline that publishes to ``comparison_study`` instead of ``study``.
_COMPARE = "compare"


class StudyHooks:
    """Makes a Kedro run a transaction on its study: a failed run changes no published result."""

    def __init__(self) -> None:
        self._resources = ExitStack()

    @hook_impl(tryfirst=True)
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog
    ) -> None:
        """Acquire the study lock, and point the reporting datasets at the staging directory."""
        _validate_run_options(run_params)
        self._resources.close()  # A run that Ctrl-C ended in a notebook has called no hook.
        pipeline_names = run_params["pipeline_names"] or ["__default__"]
        is_comparison = _COMPARE in pipeline_names
        self._study: Study = catalog.load("comparison_study" if is_comparison else "study")
        self._artifacts: dict[str, Artifact] = {}
        datasets = _find_reporting_datasets(catalog, is_comparison)
        self._stems = {name: dataset.path for name, dataset in datasets.items()}
        unsliced = [pipelines[name] for name in pipeline_names]
        outputs = set[str]().union(*(item.all_outputs() for item in unsliced))

        def load_if_present(name: str) -> Any:
            try:
                return catalog.load(name)
            except DatasetError:
                if name not in outputs and any(name in item.inputs() for item in unsliced):
                    raise
                return None

        self._load = load_if_present
        with ExitStack() as resources:
            self._run = resources.enter_context(self._study.start_run())
            self._run.reuse_cached_inputs(pipeline.inputs(), outputs, load_if_present)
            workers = catalog.load("workers")
            remove_partial_files(workers.cache_directory, "*/")
            self._study.results.remove_partial_files(self._stems.values())
            renderer = self._create_renderer(workers, catalog.load("params:figures"))
            for name in pipeline.all_outputs() & datasets.keys():
                resources.enter_context(datasets[name].use_staging(name, self._run, renderer))
            self._resources = resources.pop_all()

    @hook_impl
    def before_node_run(self, node: Node, inputs: dict[str, Any]) -> None:
        """Record the node's inputs in the lineage, and skip a reusable node if none has changed."""
        self._run.record_inputs(inputs)
        if is_reusable(node.func) and (
            outputs := self._run.load_unchanged_outputs(node.outputs, inputs, self._load)
        ):
            skip_next_call(node, outputs)

    @hook_impl
    def after_node_run(self, node: Node, outputs: dict[str, Any]) -> None:
        """Record the node's outputs in the lineage, and keep its artifacts for the summary."""
        self._run.record_outputs(outputs, node.inputs)
        self._artifacts |= {
            name: output for name, output in outputs.items() if isinstance(output, Artifact)
        }

    @hook_impl
    def after_pipeline_run(self, catalog: DataCatalog) -> None:
        """Promote the staged files, release the study lock, and print the summary."""
        with self._resources:
            self._run.validate_cached_inputs()
            outputs = self._run.staging.read()
            self._study.results.publish(outputs, self._run.lineage, self._stems)
        archive_outdated_comparison(
            catalog.load("comparison_study"), catalog.load("stored_studies"), self._study
        )
        artifacts = [self._artifacts[name] for name in sorted(self._artifacts)]
        print_summary(artifacts, [path for files in outputs.values() for path in files])
        raise_failures(artifacts)

    @hook_impl
    def on_pipeline_error(self) -> None:
        """Discard the staged files, and release the study lock."""
        self._resources.close()

    def _create_renderer(self, workers: Workers, style: object) -> Renderer:
        # With a cluster, this process may be on a login node, which gets one drawing process.
        n_jobs = 1 if workers.scheduler else workers.n_jobs
        local_workers = Workers(self._study.intermediate_directory / "figures", n_jobs)
        return Renderer(FigureStyle.model_validate(style), local_workers)


def _validate_run_options(run_params: dict[str, Any]) -> None:
    """Reject the options of ``kedro run`` that could deadlock or keep outdated results."""
    if any(name in run_params["runner"] for name in ("ParallelRunner", "ThreadRunner")):
        raise InputError(
            "Leave out --runner: the fits already use every core. To change where they run, "
            "set compute.n_jobs or compute.scheduler."
        )
    if run_params["only_missing_outputs"]:
        raise InputError(
            "Leave out --only-missing-outputs: it would keep results from other data or "
            "parameters. Finished fits are cached, so a whole run does only what is new."
        )
    if set(run_params["pipeline_names"] or ()) > {_COMPARE}:
        raise InputError(
            "Run compare by itself, after the other pipelines: it reads only the results that "
            "earlier runs have published."
        )


def _find_reporting_datasets(
    catalog: DataCatalog, is_comparison: bool
) -> dict[str, ExhibitDataset]:
    """Return the reporting datasets of all the study's pipelines, since a run may outdate any."""
    selected = [pipelines[name] for name in pipelines if (name == _COMPARE) == is_comparison]
    names = {name for pipeline in selected for name in pipeline.all_outputs()}
    datasets = {name: catalog.get(name) for name in names if name in catalog}
    return {name: item for name, item in datasets.items() if isinstance(item, ExhibitDataset)}
