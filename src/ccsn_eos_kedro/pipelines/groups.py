"""Nodes and groups with the names that kedro-viz shows."""

from collections.abc import Callable, Iterable
from typing import Any

from kedro.pipeline import Node, Pipeline

type Datasets = str | list[str] | dict[str, str]


def make_node(function: Callable[..., Any], inputs: Datasets, outputs: Datasets) -> Node:
    """Make a node that is named after its function."""
    return Node(function, inputs, outputs, name=function.__name__)


def group_nodes(name: str, nodes: Iterable[Node | Pipeline]) -> Pipeline:
    """Return a pipeline with `name` as its namespace and tag. Dataset names are not prefixed."""
    return Pipeline(nodes, namespace=name, tags=name, prefix_datasets_with_namespace=False)
