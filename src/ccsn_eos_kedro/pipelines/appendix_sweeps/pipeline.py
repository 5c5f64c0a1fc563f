"""The ``appendix_sweeps`` pipeline."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.appendix_sweeps import nodes, potential
from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.pipelines.sections import create_section_node
from ccsn_eos_kedro.pipelines.training import create_training_node
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP


def create_pipeline() -> Pipeline:
    """Connect the sweeps and Table 5 (Appendix A), and the effective potential (Appendix B)."""
    sweep_tables = [f"sweep_{name}_table" for name in ("scores", "window", "tukey", "rate")]
    normalised = ["normalised_gr_predictions", "starred_grep_predictions"]
    potential_table, potential_figure = "effective_potential_table", "effective_potential_figure"
    scores = "normalised_scores_table"
    report_items = ["table_5", "figure_6", "figure_7", "figure_8", "appendix_findings"]
    steps = [
        create_training_node(GR, normalised[0], normalised=True),
        # The cache shares these fits with grep_transfer, so neither pipeline needs the other.
        create_training_node(GREP, normalised[1], normalised=True),
        make_node(
            nodes.score_normalised,
            ["predictions", *normalised, "features"],
            scores,
        ),
        make_node(
            nodes.run_sweeps,
            [
                *("aligned_waveforms", "features", "splits", "tuned_models", "workers"),
                *("params:models", "params:data_engineering.window_ms"),
                *("params:data_engineering.amplitude", "params:appendix_sweeps"),
            ],
            sweep_tables,
        ),
        make_node(
            nodes.report_appendices,
            [
                *(scores, "tuned_models", "splits", "normalised_features"),
                *("params:data_engineering.normalised_window_cycles", *sweep_tables),
            ],
            report_items,
        ),
        create_section_node("sweep_section", *report_items, scores, "sweep_scores_table"),
    ]
    potential_steps = [
        make_node(potential.solve_effective_potential, "radial_profile", potential_table),
        make_node(
            potential.draw_effective_potential, [potential_table, "waveforms"], potential_figure
        ),
    ]
    # Appendix B uses no model, so kedro-viz draws it as a separate box.
    appendix_b = group_nodes("appendix_potential", potential_steps).tag("appendix_sweeps")
    return group_nodes("appendix_sweeps", steps) + appendix_b
