"""The parameters under ``grep_correction``."""

from typing import Annotated

from pydantic import Field

from ccsn_eos_kedro.experiments.correction.catalogues import MapOptions
from ccsn_eos_kedro.experiments.correction.checks import StressCheck
from ccsn_eos_kedro.experiments.subsets import ModelSelection


class GrepCorrectionOptions(ModelSelection):
    """The map, the campaign's sizes, and the stress checks; a check that is null is skipped."""

    average_without: list[str]
    map: MapOptions
    gr_runs_per_eos: list[Annotated[int, Field(ge=2)]]
    checks: dict[str, StressCheck | None] | None
