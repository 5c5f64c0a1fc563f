"""The definition of the ``inference`` pipeline."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.pipelines.inference import checks, nodes
from ccsn_eos_kedro.pipelines.inference.page import create_report_pipeline

_OPTIONS, _WINDOW = "params:inference", "params:data_engineering.window_ms"


def create_pipeline() -> Pipeline:
    """Connect ``observed_signals`` and the waveforms to ``inference.html``."""
    catalogue = ["waveforms", "gr_references"]
    training = ["inference_training", "labelled_catalogue"]
    training_options = [_OPTIONS, "params:simulation_error", "params:grep_correction.map"]
    steps = [
        make_node(
            nodes.prepare_training,
            [
                *(*catalogue, "eos_properties", "noise_curves", _WINDOW, *training_options),
                *("params:seed", "workers"),
            ],
            training,
        ),
        make_node(
            nodes.condition_strain,
            ["observed_signals", "noise_curves", _WINDOW, _OPTIONS, "workers"],
            "whitened_signals",
        ),
        make_node(
            nodes.search_signals,
            ["whitened_signals", "labelled_catalogue", "workers"],
            "candidates",
        ),
        make_node(nodes.select_models, "candidates", "selected_candidates"),
        make_node(nodes.estimate_eos, "selected_candidates", "on_source_answers"),
        make_node(
            nodes.estimate_significance,
            ["candidates", "on_source_answers", "workers"],
            "ranked_answers",
        ),
        make_node(
            nodes.set_upper_limits, ["selected_candidates", "ranked_answers", "workers"], "answers"
        ),
        make_node(
            checks.hold_out_waveforms,
            [*catalogue, "splits", *training, "eos_properties", *training_options],
            "check_folds",
        ),
        make_node(
            checks.check_verdicts,
            ["check_folds", "whitened_signals", "answers", "eos_properties", _OPTIONS, "workers"],
            ["inference_checks_table", "inference_eos_properties_table"],
        ),
    ]
    return group_nodes("inference", [*steps, create_report_pipeline()])
