"""The ``train`` pipeline."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.pipelines.train import nodes


def create_pipeline() -> Pipeline:
    """Create the pipeline from the waveforms to ``classifiers``, their table and their page."""
    parameters = ["models", "train", "data_engineering", "tuning", "simulation_error"]
    parameters += ["grep_correction.map", "evaluation.models", "evaluation.repeats", "seed"]
    inputs = ["waveforms", "gr_references", *(f"params:{name}" for name in parameters), "workers"]
    training = group_nodes("train", [make_node(nodes.train_classifiers, inputs, "classifiers")])
    # This node is outside the group, so that kedro-viz shows the file that ``predict`` reads.
    outputs = ["classifiers_table", "train_page"]
    reporting = make_node(nodes.describe_classifiers, ["classifiers", "provenance"], outputs)
    return training + Pipeline([reporting], tags="train")
