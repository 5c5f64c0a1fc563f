"""The parameters under ``data_engineering``."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from ccsn_eos_kedro.experiments.groups import Grouping
from ccsn_eos_kedro.options import Span
from ccsn_eos_kedro.waveforms.features import Amplitude
from ccsn_eos_kedro.waveforms.screening import Selection

Fraction = Annotated[float, Field(gt=0, lt=1)]


class DataEngineering(Selection, Grouping):
    """Which waveforms to use, how to sample them and how to split them."""

    rate_khz: Annotated[float, Field(gt=0, le=100)]
    align_on: Literal["spike", "source"]
    amplitude: Amplitude
    normalised_window_cycles: Span
    normalised_points: Annotated[int, Field(ge=2, le=10_000)]
    test_fraction: Fraction
    validation_fraction: Fraction
    example_t_over_w: PositiveFloat
