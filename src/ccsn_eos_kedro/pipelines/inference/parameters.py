"""The parameters under ``inference``."""

from typing import Annotated

from pydantic import Field

from ccsn_eos_kedro.experiments.inference.options import AnswerOptions
from ccsn_eos_kedro.options import Numbers, Positive


class Inference(AnswerOptions):
    """The options of the answers, and of their checks."""

    hold_out: str | None
    check_snrs: Numbers[Positive]
    check_injections: Annotated[int, Field(ge=10, le=100_000)]
