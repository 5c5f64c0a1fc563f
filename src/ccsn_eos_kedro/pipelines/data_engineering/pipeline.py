"""The ``data_engineering`` pipeline."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.data_engineering import nodes
from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.pipelines.sections import create_section_node
from ccsn_eos_kedro.reporting.provenance import describe_run

_OPTIONS = "params:data_engineering"


def create_pipeline() -> Pipeline:
    """Connect ``raw_waveforms`` to the features, the splits, and their table and figures."""
    steps = [
        make_node(
            nodes.prepare_waveforms,
            ["raw_waveforms", _OPTIONS],
            ["waveforms", "catalogue_table", "source", "gr_references"],
        ),
        make_node(describe_run, "waveforms", "provenance"),
        make_node(nodes.align_waveforms, ["waveforms", _OPTIONS], "aligned_waveforms"),
        make_node(nodes.sample_window, ["aligned_waveforms", _OPTIONS], "features"),
        make_node(nodes.normalise_time, ["aligned_waveforms", _OPTIONS], "normalised_features"),
        make_node(
            nodes.split_waveforms,
            ["waveforms", _OPTIONS, "params:evaluation.repeats", "params:seed"],
            "splits",
        ),
        make_node(nodes.draw_waveforms, ["waveforms", _OPTIONS], ["figure_1", "figure_3"]),
        create_section_node(
            "waveforms_section", "figure_1", "figure_3", "catalogue_table", "source", "provenance"
        ),
    ]
    return group_nodes("data_engineering", steps)
