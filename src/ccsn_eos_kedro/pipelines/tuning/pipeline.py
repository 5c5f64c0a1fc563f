"""The nodes and datasets of ``tuning``."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.pipelines.sections import create_sink_node
from ccsn_eos_kedro.pipelines.tuning import nodes


def create_pipeline() -> Pipeline:
    """Create the pipeline that outputs ``tuned_models``, ``hyperparameters`` and Table 3."""
    steps = [
        make_node(
            nodes.build_models, ["params:models", "params:evaluation.models"], "published_models"
        ),
        make_node(
            nodes.search_grids,
            [
                *("features", "splits", "published_models"),
                *("params:models", "params:tuning", "workers"),
            ],
            ["tuned_models", "hyperparameters", "table_3"],
        ),
        create_sink_node("hyperparameters"),
    ]
    return group_nodes("tuning", steps)
