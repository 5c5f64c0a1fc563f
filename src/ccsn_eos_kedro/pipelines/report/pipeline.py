"""The pipelines that write the report and the page of ``grep_transfer``."""

from kedro.pipeline import Pipeline

from ccsn_eos_kedro.pipelines.groups import group_nodes, make_node
from ccsn_eos_kedro.pipelines.report.nodes import (
    CONTENTS,
    compare_with_paper,
    write_report,
    write_transfer_page,
)
from ccsn_eos_kedro.pipelines.sections import to_keyword_inputs


def create_pipeline() -> Pipeline:
    """Connect Table 4 and the pipelines' sections to ``report.html``."""
    main_inputs = ["table_3", "table_4", "accuracy_section", "effective_potential_figure"]
    comparison_inputs = ["waveforms_section", "grep_section", "sweep_section"]
    comparison_outputs = [*CONTENTS["Against the paper"], "paper_findings"]
    report_inputs = to_keyword_inputs(*main_inputs, *comparison_inputs, *comparison_outputs)
    steps = [
        make_node(
            compare_with_paper,
            ["params:published", *comparison_inputs],
            comparison_outputs,
        ),
        make_node(write_report, report_inputs, "report_page"),
    ]
    return group_nodes("report", steps)


def create_transfer_page_pipeline() -> Pipeline:
    """Connect Table 4 and two sections to ``grep_transfer.html``, an excerpt of the report."""
    inputs = to_keyword_inputs("table_4", "waveforms_section", "grep_section")
    return group_nodes("report", [make_node(write_transfer_page, inputs, "grep_transfer_page")])
