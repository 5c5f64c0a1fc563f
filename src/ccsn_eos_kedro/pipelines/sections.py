"""Nodes that bundle a pipeline's findings, tables and figures for the report."""

from typing import Any

from kedro.pipeline import Node


def to_keyword_inputs(*datasets: str) -> dict[str, str]:
    """Return node inputs that pass each dataset as a keyword argument of the same name."""
    return dict(zip(datasets, datasets, strict=True))


def create_section_node(section: str, *datasets: str) -> Node:
    """Create the node that bundles `datasets` into the dataset `section`, a dict by name.

    kedro-viz then hides them inside their collapsed namespace, so its first view stays readable.
    """
    inputs = to_keyword_inputs(*datasets)
    return Node(_bundle_datasets, inputs, section, name="gather_for_the_report")


def _bundle_datasets(**datasets: Any) -> dict[str, Any]:
    return datasets


def create_sink_node(*datasets: str) -> Node:
    """Create a node with no outputs that reads `datasets`, which no other node may need.

    kedro-viz draws a dataset that no node reads outside its namespace's box.
    """
    return Node(_ignore_inputs, list(datasets), None, name="collect_by_products")


def _ignore_inputs(*_: object) -> None:
    """Do nothing. This node only keeps unused datasets inside their namespace's box."""
