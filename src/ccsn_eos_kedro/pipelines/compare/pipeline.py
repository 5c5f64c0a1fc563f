"""The ``compare`` pipeline."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.compare import nodes
from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.study.comparison import COMPARED_STUDIES


def create_pipeline() -> Pipeline:
    """Create the pipeline from ``stored_studies`` to the comparison. It fits nothing."""
    # No catalog entry keeps this dataset, so no slice can start from an outdated copy of a study.
    studies, options = COMPARED_STUDIES, "params:compare"
    accuracies = ["comparison_table", "comparison_figure"]
    differences = "study_differences_table"
    steps = [
        make_node(nodes.read_studies, ["stored_studies", options], studies),
        make_node(nodes.compare_accuracies, studies, accuracies),
        make_node(nodes.list_differences, studies, differences),
        make_node(
            nodes.write_comparison, [studies, *accuracies, differences, options], "comparison_page"
        ),
    ]
    return group_nodes("compare", steps)
