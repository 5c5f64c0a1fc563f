"""The ``predict`` pipeline."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.pipelines.predict import nodes


def create_pipeline() -> Pipeline:
    """Create the pipeline from ``classifiers`` and ``new_waveforms`` to the predictions."""
    inputs = ["classifiers", "new_waveforms", "params:predict"]
    return group_nodes(
        "predict", [make_node(nodes.classify, inputs, ["predictions_table", "predict_page"])]
    )
