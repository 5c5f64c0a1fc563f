"""The definition of the ``evaluation`` pipeline."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.evaluation import eos_times, networks, nodes, reporting
from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.pipelines.sections import create_section_node
from ccsn_eos_kedro.pipelines.training import create_training_node
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP


def create_pipeline() -> Pipeline:
    """Create the nodes that train the tuned models, and score and report their predictions."""
    models, scores = "tuned_models", ["scores_table", "accuracy_table", "confusion_table"]
    rates, matrices = "precision_recall_table", "confusion_matrices_figure"
    eos_times_outputs = ["eos_times_figure", "eos_times_findings"]
    paper_artifacts = ["table_1", "table_2", "figure_2"]
    pipeline_nodes = [
        create_training_node(GR, "gr_predictions", "gr_losses"),
        create_training_node(GREP, "grep_predictions", "grep_losses"),
        make_node(nodes.assign_scenarios, ["gr_predictions", "grep_predictions"], "predictions"),
        make_node(nodes.score_predictions, ["predictions", models, "splits", "features"], scores),
        make_node(nodes.tabulate_precision_and_recall, ["confusion_table", models], rates),
        make_node(nodes.draw_confusion_matrices, ["confusion_table", models], matrices),
        make_node(reporting.summarise_accuracy, [*scores, models, "splits"], "accuracy_findings"),
        make_node(
            eos_times.plot_accuracy_by_time,
            ["features", "splits", models, "params:evaluation.eos_times", "workers"],
            eos_times_outputs,
        ),
        make_node(
            networks.tabulate_layers,
            [models, "features", "splits", "workers"],
            ["table_1", "table_2"],
        ),
        make_node(
            networks.draw_losses, ["gr_losses", "grep_losses", models, "features"], "figure_2"
        ),
        create_section_node(
            "accuracy_section",
            "accuracy_findings",
            rates,
            matrices,
            *eos_times_outputs,
            *paper_artifacts,
        ),
    ]
    return group_nodes("evaluation", pipeline_nodes)
