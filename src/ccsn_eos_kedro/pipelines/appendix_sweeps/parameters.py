"""The parameters under ``appendix_sweeps``."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from ccsn_eos_kedro.options import Numbers, Options


class AppendixSweeps(Options):
    """The swept model and values."""

    model: str
    shortest_window_ms: PositiveFloat
    window_step_ms: Annotated[float, Field(ge=0.1)]
    tukey_alphas: Numbers[Annotated[float, Field(ge=0, le=1)]]
    rates_khz: Numbers[Annotated[float, Field(gt=0, le=100)]]
