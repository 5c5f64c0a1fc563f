"""The pipelines that ``kedro run --pipeline`` takes. Each includes its dependencies."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines import (
    appendix_sweeps,
    compare,
    data_engineering,
    detector_noise,
    evaluation,
    grep_correction,
    grep_transfer,
    inference,
    predict,
    report,
    robustness,
    train,
    tuning,
)
from ccsn_eos_kedro.pipelines.groups import group_nodes
from ccsn_eos_kedro.pipelines.sections import create_sink_node

#: The outputs of ``data_engineering`` that every pipeline writes, whether or not it reads them.
_DATA_BY_PRODUCTS = ["catalogue_table", "figure_1", "figure_3", "gr_references", "source"]


def register_pipelines() -> dict[str, Pipeline]:
    """Return each pipeline with the earlier ones whose results it builds on."""
    data = data_engineering.create_pipeline()
    tuned = data + tuning.create_pipeline()
    evaluated = tuned + evaluation.create_pipeline()
    transfer = evaluated + grep_transfer.create_pipeline()
    appendix = evaluated + appendix_sweeps.create_pipeline()
    trained, predicted = _prepend_data(data, train.create_pipeline()), predict.create_pipeline()
    return {
        "__default__": transfer + appendix + report.create_pipeline(),
        "data_engineering": data,
        "tuning": tuned,
        "evaluation": evaluated,
        "grep_transfer": transfer + report.create_transfer_page_pipeline(),
        "appendix_sweeps": appendix,
        "detector_noise": _prepend_data(data, detector_noise.create_pipeline()),
        "inference": _prepend_data(data, inference.create_pipeline()),
        "grep_correction": _prepend_data(data, grep_correction.create_pipeline()),
        "robustness": _prepend_data(data, robustness.create_pipeline()),
        "train": trained,
        "predict": predicted,
        "train_and_predict": data + trained + predicted,
        "compare": compare.create_pipeline(),
    }


def _prepend_data(data: Pipeline, pipeline: Pipeline) -> Pipeline:
    """Add the nodes of `data` that `pipeline` needs, and those that report on the catalogue.

    A sink reads the by-products, so that kedro-viz draws only those that `pipeline` uses beside it.
    """
    sink = create_sink_node(*_DATA_BY_PRODUCTS)
    required = (data + pipeline).to_outputs(*_DATA_BY_PRODUCTS, *pipeline.outputs())
    return required + group_nodes("data_engineering", [sink])
