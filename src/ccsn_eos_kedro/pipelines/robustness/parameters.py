"""The parameters under ``robustness``."""

from typing import Annotated

from pydantic import Field

from ccsn_eos_kedro.experiments.subsets import ModelSelection
from ccsn_eos_kedro.options import Names, Numbers

Count = Annotated[int, Field(ge=2, le=100)]


class Robustness(ModelSelection):
    """What to hold out, and the points of the curves."""

    rotation: str
    columns: Names | None
    max_values: Count
    blocks: Count
    rotation_bins: Count
    sizes_per_eos: list[Annotated[int, Field(ge=2)]]
    clock_errors: Numbers[Annotated[float, Field(ge=-0.2, le=0.2)]]
