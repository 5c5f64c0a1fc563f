"""The schema of all parameters, which are validated before any node runs."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.definitions import Definitions
from ccsn_eos_kedro.experiments.paper.claims import Published
from ccsn_eos_kedro.experiments.tuning import Tuning
from ccsn_eos_kedro.options import Options, SimulationError, format_validation_errors
from ccsn_eos_kedro.pipelines.appendix_sweeps.parameters import AppendixSweeps
from ccsn_eos_kedro.pipelines.compare.parameters import Compare
from ccsn_eos_kedro.pipelines.data_engineering.parameters import DataEngineering
from ccsn_eos_kedro.pipelines.detector_noise.parameters import DetectorNoise
from ccsn_eos_kedro.pipelines.evaluation.parameters import Evaluation
from ccsn_eos_kedro.pipelines.grep_correction.parameters import GrepCorrectionOptions
from ccsn_eos_kedro.pipelines.grep_transfer.parameters import GrepTransferOptions
from ccsn_eos_kedro.pipelines.inference.parameters import Inference
from ccsn_eos_kedro.pipelines.predict.parameters import Predict
from ccsn_eos_kedro.pipelines.robustness.parameters import Robustness
from ccsn_eos_kedro.pipelines.train.parameters import Train
from ccsn_eos_kedro.reporting.style import FigureStyle


def _validate_n_jobs(n_jobs: int) -> int:
    if n_jobs < 1 and n_jobs != -1:
        raise ValueError("use a positive number, or -1 for all cores")
    return n_jobs


class Compute(Options):
    """Where fits run: `n_jobs` local processes, or the workers of a Dask `scheduler`."""

    n_jobs: Annotated[int, AfterValidator(_validate_n_jobs)]
    scheduler: str | None


class Parameters(Options):
    """Every key that ``conf/*/parameters*.yml`` may contain."""

    study: Annotated[
        str,
        Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=80),
        BeforeValidator(lambda name: str(name) if type(name) is int else name),
    ]
    seed: Annotated[int, Field(ge=0)]
    compute: Compute
    simulation_error: SimulationError
    models: Definitions
    data_engineering: DataEngineering
    tuning: Tuning
    evaluation: Evaluation
    grep_transfer: GrepTransferOptions
    appendix_sweeps: AppendixSweeps
    detector_noise: DetectorNoise
    inference: Inference
    grep_correction: GrepCorrectionOptions
    robustness: Robustness
    train: Train
    predict: Predict
    compare: Compare
    figures: FigureStyle
    published: Published | None

    @model_validator(mode="after")
    def _validate_model_names(self) -> Self:
        selected_models = {
            "evaluation.models": self.evaluation.models,
            "appendix_sweeps.model": [self.appendix_sweeps.model],
        }
        for key, names in selected_models.items():
            if undefined_names := [name for name in names if name not in self.models.root]:
                raise ValueError(
                    f"{key}: {undefined_names[0]!r} is not under models, which has "
                    f"{', '.join(self.models.root)}"
                )
        return self


def validate_parameters(raw_parameters: Mapping[str, Any]) -> Parameters:
    """Validate the parameters. Raise an `InputError` that names each invalid one."""
    try:
        return Parameters.model_validate(raw_parameters)
    except ValidationError as error:
        lines = [
            "Correct these parameters, in conf/ or in --params:",
            *format_validation_errors(error, "parameter"),
        ]
        raise InputError("\n  ".join(lines)) from None
