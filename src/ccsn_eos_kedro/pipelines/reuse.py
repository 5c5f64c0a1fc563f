"""Nodes whose stored outputs a run may load, instead of computing them again."""

from collections.abc import Callable, Sequence

from kedro.pipeline import Node

_reusable_functions: set[Callable[..., object]] = set()


def mark_reusable[Function: Callable[..., object]](function: Function) -> Function:
    """Let a run skip a node function while its inputs and the code are unchanged.

    This is for slow functions that do not use the cache of fits. The function must have no side
    effect, and must read nothing but its positional arguments.
    """
    _reusable_functions.add(function)
    return function


def is_reusable(function: Callable[..., object]) -> bool:
    """Return whether `mark_reusable` has marked `function`."""
    return function in _reusable_functions


def skip_next_call(node: Node, outputs: Sequence[object]) -> None:
    """Make the next call of `node` return `outputs`, and restore its function."""
    function = node.func

    def return_outputs(*_: object) -> object:
        node.func = function
        return outputs if len(outputs) > 1 else outputs[0]

    node.func = return_outputs
