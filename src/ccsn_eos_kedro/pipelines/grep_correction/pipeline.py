"""The ``grep_correction`` pipeline."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.grep_correction import nodes
from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node

_OPTIONS = "params:grep_correction"


def create_pipeline() -> Pipeline:
    """Create the pipeline from the features to ``grep_correction_page``."""
    models, curve_models = "correction_models", "correction_curve_models"
    data, context = ["features", "splits"], [_OPTIONS, "workers", "source"]
    methods, waveforms = "grep_correction_table", "grep_correction_waveforms_figure"
    campaign, checks = "grep_correction_campaign_figure", "grep_correction_checks_table"
    corrected = "grep_correction_catalogue_table"
    return group_nodes(
        "grep_correction",
        [
            make_node(
                nodes.build_correction_models,
                ["params:models", "params:evaluation.models", _OPTIONS, "features"],
                [models, curve_models],
            ),
            make_node(
                nodes.compare_methods, ["normalised_features", *data, models, *context], methods
            ),
            make_node(
                nodes.build_corrected_catalogue, ["waveforms", "gr_references", _OPTIONS], corrected
            ),
            make_node(nodes.plot_correction, [*data, _OPTIONS, "source"], waveforms),
            make_node(
                nodes.plan_campaign,
                [*data, curve_models, *context],
                ["grep_correction_runs_table", campaign],
            ),
            make_node(nodes.run_correction_checks, [*data, curve_models, *context], checks),
            make_node(
                nodes.build_correction_page,
                [methods, waveforms, campaign, checks, corrected, models, _OPTIONS, "provenance"],
                "grep_correction_page",
            ),
        ],
    )
