"""The parameters under ``compare``."""

from typing import Annotated

from pydantic import BeforeValidator

from ccsn_eos_kedro.options import Names, Options


def _format_integers(names: object) -> object:
    """Convert integers to strings, because YAML parses a study name such as ``2024`` as one."""
    if isinstance(names, list):
        return list(map(_format_integers, names))
    return str(names) if type(names) is int else names


class Compare(Options):
    """The `studies` to compare, by name or directory. The first is the reference."""

    studies: Annotated[Names | None, BeforeValidator(_format_integers)]
