"""The ``grep_transfer`` pipeline."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.grep_transfer import nodes
from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.pipelines.sections import create_section_node
from ccsn_eos_kedro.pipelines.training import create_training_node
from ccsn_eos_kedro.reporting.accuracy import get_model_labels
from ccsn_eos_kedro.waveforms.catalogue import GREP


def create_pipeline() -> Pipeline:
    """Create the pipeline that builds Table 4, the diagnosis of the transfer, and the remedies."""
    models, options = "tuned_models", "params:grep_transfer"
    scores, confusion = "transfer_scores_table", "transfer_confusion_table"
    leads = ["paired_differences_table", "grep_findings"]
    matrices = [
        "transfer_matrices_figure",
        "normalised_transfer_matrices_figure",
        "confusion_findings",
    ]
    ratios = ["frequency_ratio_table", "frequency_findings"]
    projections = ["figure_4", "figure_5"]
    remedies = ["grep_remedies_table", "grep_remedies_by_ratio_table", "remedy_findings"]
    steps = [
        create_training_node(GREP, "normalised_grep_predictions", normalised=True),
        make_node(
            nodes.score_transfer,
            ["predictions", "normalised_grep_predictions", models, "features"],
            [scores, confusion],
        ),
        make_node(
            nodes.report_transfer,
            [
                *(scores, models, "splits", "normalised_features"),
                "params:data_engineering.normalised_window_cycles",
            ],
            ["table_4", *leads],
        ),
        make_node(nodes.draw_transfer_matrices, [confusion, models, "features"], matrices),
        make_node(
            nodes.compare_frequencies,
            ["features", "params:grep_correction.map.frequency_ratio"],
            ratios,
        ),
        make_node(
            nodes.project_slow_rotators, ["features", "normalised_features", options], projections
        ),
        make_node(
            nodes.score_remedies,
            [
                *("features", "normalised_features", "splits", models, "params:models"),
                *(options, "params:grep_correction.map", "workers"),
            ],
            remedies,
        ),
        make_node(get_model_labels, models, "model_labels"),
        create_section_node(
            "grep_section",
            *(scores, *leads, *matrices, *ratios, *projections, *remedies, "model_labels"),
        ),
    ]
    return group_nodes("grep_transfer", steps)
