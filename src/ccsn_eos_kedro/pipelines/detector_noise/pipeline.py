"""The definition of the ``detector_noise`` pipeline."""

from kedro.pipeline import Node, Pipeline

from ccsn_eos_kedro.pipelines.detector_noise import nodes
from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.pipelines.sections import create_section_node

_OPTIONS, _ERROR = "params:detector_noise", "params:simulation_error"


def create_pipeline() -> Pipeline:
    """Connect the waveforms and the noise to ``detector_noise.html``."""
    split_datasets = ["noise_waveforms", "noise_splits"]
    injection_inputs = [*split_datasets, "noise_curves", "noise_strain", _OPTIONS]
    injection_inputs += ["params:data_engineering.window_ms"]
    predictions, estimates = "noise_predictions", "noise_estimate_predictions"
    scoring_inputs = [predictions, "noise_splits", _OPTIONS, "waveforms"]

    splitting = _create_stage(
        "splitting",
        make_node(nodes.select_splits, ["waveforms", "splits", _OPTIONS], split_datasets),
    )
    detection = _create_reporting_stage(
        "detection",
        make_node(
            nodes.forecast_detection,
            [*injection_inputs, "forecast_simulations", "workers"],
            nodes.DETECTION_DATASETS,
        ),
    )
    classification = _create_stage(
        "classification",
        make_node(
            nodes.inject_and_classify,
            [*injection_inputs, "params:inference.estimate", _ERROR, "eos_properties", "workers"],
            [predictions, estimates],
        ),
    )
    score_stages = [
        _create_reporting_stage(
            "snr", make_node(nodes.score_against_snr, scoring_inputs, nodes.SNR_DATASETS)
        ),
        _create_reporting_stage(
            "distance",
            make_node(nodes.score_against_distance, scoring_inputs, nodes.DISTANCE_DATASETS),
        ),
        _create_reporting_stage(
            "networks",
            make_node(nodes.score_networks, scoring_inputs, nodes.NETWORK_DATASETS),
            make_node(nodes.score_estimates, [estimates, "waveforms"], nodes.ESTIMATES_DATASET),
        ),
    ]
    sections = sorted(Pipeline([detection, *score_stages]).outputs())
    page = make_node(
        nodes.write_noise_page, [_OPTIONS, _ERROR, "provenance", *sections], "detector_noise_page"
    )
    summary = _create_stage("summary", *score_stages, page)
    return group_nodes("detector_noise", [splitting, detection, classification, summary])


def _create_stage(name: str, *members: Node | Pipeline) -> Pipeline:
    """Nest `members` in a namespace, which kedro-viz draws as a box. Datasets keep their names."""
    return Pipeline(members, namespace=name, prefix_datasets_with_namespace=False)


def _create_reporting_stage(name: str, *members: Node) -> Pipeline:
    """Create a stage whose tables and figures leave its box as ``noise_<name>_section``."""
    datasets = [dataset for node in members for dataset in node.outputs]
    return _create_stage(name, *members, create_section_node(f"noise_{name}_section", *datasets))
