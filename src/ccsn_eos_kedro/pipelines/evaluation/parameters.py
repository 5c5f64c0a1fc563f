"""The parameters under ``evaluation``."""

from typing import Annotated

from pydantic import Field

from ccsn_eos_kedro.experiments.paper.eos_times import EosTimes
from ccsn_eos_kedro.options import Names, Options


class Evaluation(Options):
    """The models and the number of splits, for every pipeline."""

    repeats: Annotated[int, Field(ge=1, le=10_000)]
    models: Names
    eos_times: EosTimes
