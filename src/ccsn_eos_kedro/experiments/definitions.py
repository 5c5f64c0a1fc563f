"""The models that ``conf/`` defines, and the construction of their estimators."""

from annotationlib import Format
from dataclasses import dataclass, replace
from inspect import Parameter, signature
from itertools import product
from pkgutil import resolve_name
from typing import Annotated, Any, Self

from pydantic import Field, RootModel, model_validator
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ccsn_eos_kedro.compute.annotations import stringify_estimator_annotations
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.models.chain import make_chain
from ccsn_eos_kedro.options import Options

#: One value for each of some hyperparameters, such as one point of a grid.
type Cell = dict[str, Any]
type Grid = dict[str, Annotated[list[Any], Field(min_length=1)]]

_CLASSIFIER_STEP = "classifier"


class StepDefinition(Options):
    """A transformer before the classifier. A grid names its parameters ``<name>__<parameter>``."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9]+(_[A-Za-z0-9]+)*$")]
    estimator: str
    values: Cell = Field(default_factory=dict)


class ModelDefinition(Options):
    """A classifier's class, its values, and the grid to tune it on.

    Attributes
    ----------
    estimator
        The dotted path of a scikit-learn classifier, or of a function that returns one.
    label, full_name
        Its name in tables and figures, if that is not its key, and the unabbreviated name.
    ours
        Whether this project adds the model to the paper's. Captions name such a model.
    steps
        The transformers that are applied to the waveforms first, in order.
    values, grid
        A value that is itself an estimator is written as ``{estimator: ..., values: ...}``.
    skip
        Rules for the cells of the grid that are invalid or duplicates. A rule matches the cells
        in which every parameter that it names has one of the values that it lists. A rule that
        names a parameter outside the grid matches no cell.
    """

    estimator: str
    label: str | None = None
    full_name: str = ""
    ours: bool = False
    steps: list[StepDefinition] = Field(default_factory=list)
    values: Cell = Field(default_factory=dict)
    grid: Grid = Field(default_factory=dict)
    skip: list[Grid] = Field(default_factory=list)

    @model_validator(mode="after")
    def _validate_step_names(self) -> Self:
        names = [step.name for step in self.steps]
        if len({_CLASSIFIER_STEP, *names}) <= len(names):
            raise ValueError(
                f"each step needs a unique name other than {_CLASSIFIER_STEP!r}, got {names}"
            )
        return self

    def build(self, name: str) -> Model:
        """Build the model with its `values`. Raise `InputError` for an unknown parameter."""
        estimator, parameters = self._build_estimator(name, self.values)
        if not hasattr(estimator, "predict"):
            raise InputError(
                f"models.{name}: {self.estimator} is not a classifier. A transformer goes under "
                "steps, and a function must return the estimator."
            )
        # The default skip rules remain when a user removes the grid, and then have no effect.
        skip_keys = [key for rule in self.skip for key in rule] if self.grid else []
        for location, keys in ((name, self.grid), (f"{name}.skip", skip_keys)):
            if unknown_keys := [key for key in keys if key not in parameters]:
                raise InputError(
                    f"models.{location}: {self.estimator} has no parameter {unknown_keys[0]!r}"
                )
        for step in self.steps:
            for choice in self.grid.get(step.name, []):
                self._build_estimator(name, self.values | {step.name: choice})
        return _ConfiguredModel(
            name,
            self.label or name,
            estimator,
            self.full_name,
            self.ours,
            definition=self,
            built_estimator=estimator,
        )

    def get_untuned_cell(self) -> Cell:
        """Return the values that the grid's parameters have before tuning."""
        _, parameters = self._build_estimator(self.label or self.estimator, self.values)
        return {key: parameters[key] for key in self.grid}

    def list_cells(self) -> list[Cell]:
        """Return the distinct cells of the grid that no `skip` rule matches."""
        combinations = {repr(values): values for values in product(*self.grid.values())}.values()
        cells = (dict(zip(self.grid, values, strict=True)) for values in combinations)
        rules = [rule for rule in self.skip if rule.keys() <= self.grid.keys()]
        return [
            cell
            for cell in cells
            if not any(all(cell[key] in rule[key] for key in rule) for rule in rules)
        ]

    def _build_estimator(self, name: str, values: Cell) -> tuple[Any, Cell]:
        """Return the estimator, and the value of every parameter that a grid may set in it."""
        remaining_values, steps = dict(values), []
        parameters: Cell = {}
        try:
            for step in self.steps:
                step_values = _pop_prefixed(remaining_values, f"{step.name}__")
                entry = remaining_values.pop(
                    step.name, step.model_dump(exclude={"name"}, exclude_defaults=True)
                )
                transformer, step_parameters = _build_entry(entry, step_values)
                is_passthrough = transformer in (None, "passthrough")
                if not is_passthrough and not hasattr(transformer, "transform"):
                    raise InputError(
                        f"the step {step.name!r} is not a transformer, but {transformer!r}"
                    )
                steps.append((step.name, transformer))
                parameters |= {step.name: entry} | _prefix_keys(step.name, step_parameters)
            overrides = _pop_prefixed(remaining_values, f"{_CLASSIFIER_STEP}__") if steps else {}
            classifier, classifier_parameters = _call_factory(
                self.estimator, remaining_values | overrides
            )
        except InputError as error:
            raise InputError(f"models.{name}: {error}") from error
        if not steps:
            return classifier, classifier_parameters
        parameters |= classifier_parameters | _prefix_keys(_CLASSIFIER_STEP, classifier_parameters)
        return make_chain([*steps, (_CLASSIFIER_STEP, classifier)]), parameters


class Definitions(RootModel[dict[str, ModelDefinition]]):
    """Every model that can be selected, by name."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _ConfiguredModel(Model):
    """A model that is rebuilt for new values, since ``set_params`` cannot set a factory's."""

    definition: ModelDefinition
    built_estimator: Any

    def with_values(self, **values: Any) -> Self:
        if self.estimator is not self.built_estimator:  # Replaced, so the definition is obsolete.
            return super().with_values(**values)
        definition = self.definition.model_copy(update={"values": self.definition.values | values})
        estimator, _ = definition._build_estimator(self.name, definition.values)
        return replace(self, estimator=estimator, built_estimator=estimator, definition=definition)


def _call_factory(path: str, values: Cell) -> tuple[Any, Cell]:
    """Call the class or function `path` with the `values` that it accepts, and set the others.

    Return the estimator, and the value of each parameter of the estimator and of the factory.
    """
    try:
        factory = resolve_name(path)
        parameters = signature(factory, annotation_format=Format.STRING).parameters
        accepts_any_keyword = isinstance(factory, type) or any(
            parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values()
        )
        remaining_values = {key: _build_nested_estimators(value) for key, value in values.items()}
        arguments = {
            key: remaining_values.pop(key)
            for key in values
            if key in parameters or ("__" not in key and accepts_any_keyword)
        }
        estimator = factory(**arguments)
        _validate_pipeline_steps(estimator)
        stringify_estimator_annotations(estimator)
        # XGBoost accepts any keyword, so only a default instance lists the valid parameters.
        stores_kwargs = isinstance(factory, type) and hasattr(estimator, "kwargs")
        valid_keys = set((factory() if stores_kwargs else estimator).get_params())
        if unknown_keys := sorted(set(values if stores_kwargs else remaining_values) - valid_keys):
            raise InputError(f"it has no parameter {unknown_keys[0]!r}")
        estimator = clone(estimator).set_params(**remaining_values)
    except (ImportError, AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot make {path}: {error}") from error
    defaults = {
        key: parameter.default
        for key, parameter in parameters.items()
        if parameter.default is not Parameter.empty
    }
    return estimator, estimator.get_params() | defaults | values


def _build_entry(entry: Any, overrides: Cell) -> tuple[Any, Cell]:
    """Build ``{estimator: ..., values: ...}``. Return another value, such as ``passthrough``."""
    if not _is_estimator_entry(entry):
        return entry, {}
    return _call_factory(entry["estimator"], (entry.get("values") or {}) | overrides)


def _build_nested_estimators(value: Any) -> Any:
    """Build the estimators inside `value`. scikit-learn requires a named one to be a tuple."""
    if not isinstance(value, list):
        return _build_entry(value, {})[0]
    items = [_build_nested_estimators(item) for item in value]
    is_named_estimator = value and isinstance(value[0], str) and _is_estimator_entry(value[-1])
    return tuple(items) if is_named_estimator else items


def _is_estimator_entry(value: Any) -> bool:
    return isinstance(value, dict) and {"estimator"} <= set(value) <= {"estimator", "values"}


def _validate_pipeline_steps(estimator: Any) -> None:
    if isinstance(estimator, Pipeline) and not all(
        isinstance(step, tuple) and len(step) == 2 for step in estimator.steps
    ):
        raise InputError(
            "name the classifier under estimator, and list the transformers under the model's "
            "own steps, each with a name, an estimator and its values. See docs/models.md"
        )


def _pop_prefixed(values: Cell, prefix: str) -> Cell:
    keys = [key for key in values if key.startswith(prefix)]
    return {key.removeprefix(prefix): values.pop(key) for key in keys}


def _prefix_keys(step_name: str, values: Cell) -> Cell:
    return {f"{step_name}__{key}": value for key, value in values.items()}
