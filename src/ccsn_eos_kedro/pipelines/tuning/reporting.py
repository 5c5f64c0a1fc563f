"""The table of ``tuning``: Table 3."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import pandas as pd

from ccsn_eos_kedro.experiments.definitions import ModelDefinition
from ccsn_eos_kedro.experiments.tuning import GridSearchResult
from ccsn_eos_kedro.io.typed_json import encode_typed
from ccsn_eos_kedro.reporting.artifacts import Artifact, SkippedArtifact
from ccsn_eos_kedro.reporting.cells import Bold
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Source


def tabulate_grids(
    results_by_model: Mapping[str, Sequence[GridSearchResult]],
    definitions: Mapping[str, ModelDefinition],
    search_description: str,
    repeat_count: int,
    source: Source,
) -> Artifact:
    """Return Table 3: each grid, with the best values of the first split in bold."""
    if not results_by_model:
        return SkippedArtifact("Table 3", "none of the chosen models has a grid", source)
    rows = []
    for model_name, results in results_by_model.items():
        first_result, definition = results[0], definitions[model_name]
        label = definition.label or model_name
        summary = [
            f"{first_result.validation_accuracy:.1f}",
            f"{first_result.training_accuracy:.1f}",
            f"{first_result.cells_tried} of {first_result.cells_in_grid}",
        ]
        for parameter, grid_values in definition.grid.items():
            best_values = [result.parameters[parameter] for result in results]
            rows.append([label, parameter, _format_grid_values(grid_values, best_values), *summary])
            label, summary = "", [""] * len(summary)  # Shown only in a model's first row.
    header = ["Model", "Parameter", "Values", "Validation (%)", "Training (%)", "Cells tried"]
    caption = (
        f"The grids of hyperparameters. The values in bold won a {search_description}, and the "
        "accuracies are their means over the folds. Invalid and repeated cells are not counted."
    )
    first_results = [results[0] for results in results_by_model.values()]
    if any(len(results) > 1 for results in results_by_model.values()):
        caption += (
            f" Each of the {repeat_count} splits is tuned without its own test waveforms; brackets "
            "say how many chose a value."
        )
    elif repeat_count > 1 and any(result.cells_tried > 1 for result in first_results):
        caption += " This choice serves every split, so it saw waveforms that later ones test on."
    data = pd.DataFrame(map(asdict, first_results))
    data = data.assign(
        parameters=data["parameters"].map(_format_json),
        source=source.label,
        parameters_by_repeat=[
            _format_json([result.parameters for result in results])
            for results in results_by_model.values()
        ],
    )
    return Table("Table 3", caption, source, data, pd.DataFrame(rows, columns=header))


def _format_grid_values(grid_values: list[object], best_values: list[object]) -> tuple[object, ...]:
    """List `grid_values` with the number of splits that chose each, and the first's in bold."""
    # Compared by repr, because 1 == 1.0 == True, which an estimator may interpret differently.
    counts, grid_reprs = Counter(map(repr, best_values)), set(map(repr, grid_values))
    off_grid_values = [value for value in best_values if repr(value) not in grid_reprs]
    fragments: list[object] = []
    for value in [*grid_values, *off_grid_values[:1]]:  # Only the untuned value can be off-grid.
        count = counts[repr(value)]
        text = Bold(str(value)) if repr(value) == repr(best_values[0]) else str(value)
        fragments += [", ", text, f" ({count})" if count and len(best_values) > 1 else ""]
    return tuple(fragments[1:])


def _format_json(value: object) -> str:
    return json.dumps(encode_typed(value), default=repr)
