"""The ``robustness`` pipeline."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.pipelines.robustness import nodes

_OPTIONS = "params:robustness"


def create_pipeline() -> Pipeline:
    """Connect the features to ``robustness_page``."""
    models, curve_models = "robustness_models", "robustness_curve_models"
    predictions = "robustness_predictions"
    tables = ["robustness_table", "robustness_groups_table"]
    rotation, size = "robustness_rotation_figure", "robustness_size_figure"
    clock = ["robustness_by_clock_table", "robustness_clock_figure"]
    return group_nodes(
        "robustness",
        [
            make_node(
                nodes.build_robustness_models,
                ["params:models", "params:evaluation.models", _OPTIONS, "features"],
                [models, curve_models],
            ),
            make_node(
                nodes.score_held_out_groups,
                ["features", "splits", models, _OPTIONS, "workers", "source"],
                [predictions, *tables],
            ),
            make_node(
                nodes.score_against_rotation,
                [predictions, "features", models, _OPTIONS, "source"],
                ["robustness_by_rotation_table", rotation],
            ),
            make_node(
                nodes.score_against_size,
                ["features", "splits", curve_models, _OPTIONS, "workers", "source"],
                ["robustness_by_size_table", size],
            ),
            make_node(
                nodes.score_against_clock,
                [
                    *("aligned_waveforms", "features", "splits", models),
                    *("params:data_engineering.amplitude", "params:simulation_error"),
                    *(_OPTIONS, "workers"),
                ],
                clock,
            ),
            make_node(
                nodes.write_robustness_page,
                [*tables, rotation, size, *clock, models, "provenance"],
                "robustness_page",
            ),
        ],
    )
