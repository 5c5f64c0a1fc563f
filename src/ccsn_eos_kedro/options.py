"""The base class of every group of parameters, and shared field types."""

from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError


class Options(BaseModel):
    """Validated, read-only values. An unknown key is refused, and defaults live in ``conf/``."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def format_validation_errors(error: ValidationError, kind: str) -> list[str]:
    """Return one line for each invalid value. `kind` is its noun, such as ``parameter``."""
    lines = []
    for details in error.errors():
        name = ".".join(str(key) for key in details["loc"] if key != "[key]")
        cause = details["msg"].removeprefix("Value error, ")
        if details["type"] == "extra_forbidden":
            cause = f"no such {kind}"
        elif not isinstance(details["input"], dict):
            cause += f" (got {details['input']!r})"
        lines.append(f"{name}: {cause}" if name else cause)
    return lines


def _validate_increasing(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError("the first value must be below the second")
    return span


Span = Annotated[tuple[float, float], AfterValidator(_validate_increasing)]


def _split_names(names: object) -> object:
    return names.split() if isinstance(names, str) else names


#: One or more unique names, as a list or as a string that separates them by spaces.
Names = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(_split_names),
    AfterValidator(lambda names: list(dict.fromkeys(names))),
]

Positive = Annotated[float, Field(gt=0, le=1e6)]
Number = TypeVar("Number")

#: One or more numbers, in increasing order. Spaces may separate these too.
Numbers = Annotated[
    list[Number],
    Field(min_length=1),
    BeforeValidator(lambda value: value if isinstance(value, list) else str(value).split()),
    AfterValidator(lambda values: sorted(set(values))),
]


class SimulationError(Options):
    """How far the simulations may be from nature.

    Attributes
    ----------
    clock
        The relative standard error of the simulations' frequencies. 0 takes them as exact.
    """

    clock: Annotated[float, Field(ge=0, le=0.2)]
