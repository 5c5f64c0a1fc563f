"""``kedro run``, which reports invalid input as a message instead of a traceback."""

import errno
import gc
import re
from copy import copy
from pathlib import Path
from typing import Any, cast

import click
from kedro.config import MissingConfigException
from kedro.framework.cli.project import run as kedro_run
from kedro.framework.project import pipelines as registered_pipelines
from kedro.io import DatasetError
from kedro.pipeline import Pipeline
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from ccsn_eos_kedro.defaults import quote_ambiguous_scalars
from ccsn_eos_kedro.errors import InputError, format_names

_CONFIGURATION_ERRORS = (DatasetError, MissingConfigException, OmegaConfBaseException, YAMLError)
_DISK_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR)
_SLICE_OPTIONS = ("tags", "from_nodes", "to_nodes", "node_names", "from_inputs", "to_outputs")


def _read_config_file(context: click.Context, _: click.Parameter, path: str | None) -> None:
    """Use the options under ``run:`` in the ``--config`` file as the command's defaults."""
    if not path:
        return
    try:
        content = OmegaConf.create(quote_ambiguous_scalars(Path(path).read_text("utf-8-sig"), path))
        context.default_map = cast(dict[str, Any], OmegaConf.to_container(content.run))
        unknown_names = context.default_map.keys() - _OPTIONS.keys()
    except (KeyError, AttributeError, ValueError, YAMLError, OmegaConfBaseException) as error:
        raise click.BadParameter(f"{path} must be YAML, with the options under `run:`.") from error
    if unknown_names:
        raise click.BadParameter(f"There is no option {format_names(unknown_names)}.")


def _parse_params(_: click.Context, __: click.Parameter, params: str | dict[str, Any]) -> Any:
    """Parse ``--params`` as Kedro does, but with each value typed as it is in a YAML file.

    ``study=1.10`` stays a string, a comma inside brackets belongs to its value, and
    ``models.svm.values.class_weight.0=5`` has the integer key 0.
    """
    if isinstance(params, dict):  # From the file of --config.
        return params
    parsed: dict[str, Any] = {}
    for assignment in _split_assignments(params):
        name, equals, text = (field.strip() for field in assignment.partition("="))
        if not (name and equals):
            raise click.BadParameter(
                f"Expected key=value, got {assignment!r}. Write a list as key=[a, b]."
            )
        keys = name.split(".")
        if text.startswith(("[", "{")) or re.fullmatch(r"[\w.:+-]*\w", text):
            prefix = "name: " if keys[-1] in ("study", "name") else "value: "
            text = quote_ambiguous_scalars(prefix + text, f"--params {name}").removeprefix(prefix)
        value = _parse_value(text)
        for depth, key in reversed(list(enumerate(keys))):
            # Below models.<model>.values.<parameter>, keys are the estimator's and have any type.
            value = {_parse_value(key) if keys[0] == "models" and depth > 3 else key: value}
        parsed = _merge_assignment(parsed, value)
    return parsed


def _split_assignments(params: str) -> list[str]:
    """Split `params` at the commas that are outside brackets and braces."""
    assignments: list[str] = []
    depth = 0
    for fragment in params.split(","):
        assignments.append(f"{assignments.pop()},{fragment}" if depth > 0 else fragment)
        depth = max(depth + sum(map(fragment.count, "[{")) - sum(map(fragment.count, "]}")), 0)
    return [assignment for assignment in assignments if assignment.strip()]


def _parse_value(text: str) -> Any:
    try:
        config = OmegaConf.from_dotlist([f"value={text}"])
    except (YAMLError, OmegaConfBaseException) as error:
        raise click.BadParameter(f"{text!r} is not a valid YAML value: {error}") from error
    return cast(dict[str, Any], OmegaConf.to_container(config))["value"]


def _merge_assignment(parsed: Any, value: Any) -> Any:
    """Merge nested dicts. Unlike `merge_parameters`, keep ``<unset>`` for the loader to apply."""
    if not (isinstance(parsed, dict) and isinstance(value, dict)):
        return value
    return parsed | {key: _merge_assignment(parsed.get(key), item) for key, item in value.items()}


_OPTIONS = {option.name: copy(option) for option in kedro_run.params}
_OPTIONS["config"].callback, _OPTIONS["params"].callback = _read_config_file, _parse_params


@click.group(name="ccsn_eos_kedro")
def cli() -> None:
    """Group the commands that override Kedro's."""


@cli.command(params=list(_OPTIONS.values()), help=kedro_run.help)
@click.pass_context
def run(
    context: click.Context, /, pipeline: str | None, pipelines: list[str], **options: Any
) -> None:
    """Run pipelines, accepting both ``--pipeline`` and ``--pipelines``."""
    names = ([*pipelines, pipeline] if pipeline else pipelines) or _find_pipelines_for_slice(
        options
    )
    _validate_selection(names, options)
    # Imported modules are never freed, so exclude them from garbage collection, at exit too.
    gc.freeze()
    try:
        context.invoke(kedro_run, pipeline=None, pipelines=names, **options)
    except KeyboardInterrupt:
        click.echo("\nStopped. The same command resumes the run.", err=True)
        context.exit(130)
    except Exception as error:
        if (cause := _find_user_error(error)) is None:
            raise
        raise click.ClickException(str(cause)) from None


def _find_pipelines_for_slice(options: dict[str, Any]) -> list[str]:
    """Return the pipelines that contain a slice's targets, since kedro-viz's commands name none.

    A node, tag or dataset is taken from the default pipeline, else the smallest that has it.
    """
    node_counts = {name: len(registered_pipelines[name].nodes) for name in registered_pipelines} | {
        "__default__": 0
    }

    def find_pipeline(key: str, target: str) -> str:
        for name in sorted(node_counts, key=node_counts.__getitem__):
            for node in registered_pipelines[name].nodes:
                datasets = node.outputs if key == "to_outputs" else node.inputs
                if target in (node.name, *node.tags, *datasets):
                    return name
        return "__default__"

    keys = (*_SLICE_OPTIONS, "namespaces")
    return sorted({find_pipeline(key, target) for key in keys for target in options[key] or ()})


def _validate_selection(names: list[str], options: dict[str, Any]) -> None:
    """Reject an unknown pipeline or tag, and a slice that has an unknown target or no nodes."""
    if unknown_names := [name for name in names if name not in registered_pipelines]:
        choices = ", ".join(registered_pipelines)
        raise click.UsageError(f"No pipeline {unknown_names[0]!r}. Choose from {choices}.")
    selection = sum((registered_pipelines[name] for name in names or ["__default__"]), Pipeline([]))
    tags = sorted({tag for node in selection.nodes for tag in node.tags})
    if unknown_names := [tag for tag in options["tags"] if tag not in tags]:
        raise click.UsageError(f"No tag {unknown_names[0]!r}. Choose from {', '.join(tags)}.")
    try:
        selection.filter(
            node_namespaces=options["namespaces"], **{key: options[key] for key in _SLICE_OPTIONS}
        )
    except ValueError as error:
        raise click.UsageError(str(error)) from None


def _find_user_error(error: BaseException) -> BaseException | None:
    """Return the input or disk error, which Kedro may have wrapped, or None for a bug."""
    cause: BaseException | None = error
    while cause is not None:
        is_disk_error = isinstance(cause, OSError) and cause.errno in _DISK_ERRNOS
        if is_disk_error or isinstance(cause, InputError):
            return cause
        cause = cause.__cause__
    return error if isinstance(error, _CONFIGURATION_ERRORS) else None
