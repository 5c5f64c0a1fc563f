"""Confusion counts as tables and as matrices, with precision and recall in the margins."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.metrics import confusion, in_scenarios, precision_and_recall
from ccsn_eos_kedro.reporting.cells import wrap_text
from ccsn_eos_kedro.reporting.figures import Figure, Plot, make_panel_grid
from ccsn_eos_kedro.reporting.palette import sort_eos
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Source

POOLING_CAPTION = "over the test parts of all splits"

#: With more EOS than this, a cell has no room for its count.
_MAX_ANNOTATED_CLASSES = 6
#: The side of a cell in inches, with a count in it and without.
_ANNOTATED_CELL_IN, _SHADED_CELL_IN = 0.3, 0.105
#: The width in inches that is available to a row of matrices.
_ROW_WIDTH_IN = 6.0
_CHARACTERS_PER_IN = 15


def make_confusion_table(
    title: str,
    scenarios: Mapping[str, tuple[pd.DataFrame, str]],
    labels: Mapping[str, str],
    source: Source,
) -> Table:
    """Count ``scenario, model, eos, predicted``. `scenarios` are as for `in_scenarios`."""
    counts = confusion(in_scenarios(scenarios), ["scenario", "model"])
    pairs = pivot_by_model(counts, "count", labels, eos="True EOS", predicted="Predicted EOS")
    nonzero_pairs = pairs[pairs.any(axis="columns")].reset_index()
    caption = f"True and predicted EOS, {POOLING_CAPTION}."
    return Table(title, caption, source, counts, nonzero_pairs)


def pivot_by_model(
    data: pd.DataFrame, values: str, labels: Mapping[str, str], **headings: str
) -> pd.DataFrame:
    """Pivot `values` to one column per model, indexed by the scenario and the `headings`."""
    wide = data.pivot(index=["scenario", *headings], columns="model", values=values)[list(labels)]
    wide = wide.rename(index=lambda name: name.replace("->", "→"), level="scenario")
    return wide.rename(columns=labels).rename_axis(["Dataset", *headings.values()])


def plot_model_matrices(
    title: str, subject: str, table: Table, scenario: str, labels: Mapping[str, str]
) -> Plot:
    """Plot each model's matrix for one `scenario` of a `table` from `make_confusion_table`."""
    by_model = table.data[table.data["scenario"] == scenario].groupby("model", sort=False)
    panels = {labels[name]: counts for name, counts in by_model}
    caption = f"{subject}, {POOLING_CAPTION}, with the accuracy in each title."
    return plot_confusion_matrices(title, caption, panels, table.source, margins=False)


def plot_confusion_matrices(
    title: str, caption: str, panels: Mapping[str, pd.DataFrame], source: Source, *, margins: bool
) -> Plot:
    """Plot a matrix for each panel's ``eos, predicted, count``, shaded by row fraction."""
    frames = [counts.assign(panel=name) for name, counts in panels.items()]
    data = pd.concat(frames, ignore_index=True)[["panel", "eos", "predicted", "count"]]
    return Plot(title, caption, source, data, _draw_matrices, {"margins": margins})


def _draw_matrices(figure: Figure, data: pd.DataFrame, margins: bool) -> None:
    classes = sort_eos([*data["eos"].unique(), *data["predicted"].unique()])
    is_annotated, ticks = len(classes) <= _MAX_ANNOTATED_CLASSES, range(len(classes))
    by_panel = data.groupby("panel", sort=False)
    fitting_count = int(
        _ROW_WIDTH_IN / (len(classes) * (_ANNOTATED_CELL_IN if is_annotated else _SHADED_CELL_IN))
    )
    max_columns = max(min(fitting_count, 2 if margins else 5, len(by_panel)), 1)
    row_count = -(-len(by_panel) // max_columns)
    side_in = _ROW_WIDTH_IN / max(-(-len(by_panel) // row_count), 2.4 if is_annotated else 2)
    height = side_in + (0.7 if margins else 0.25)
    grid = make_panel_grid(figure, len(by_panel), max_columns, height, "Predicted EOS", "True EOS")
    slanted_labels = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    for axes, (name, counts) in zip(grid, by_panel, strict=True):
        matrix = counts.pivot(index="eos", columns="predicted", values="count")
        matrix = matrix.reindex(index=classes, columns=classes).fillna(0).to_numpy(int)
        image = _draw_matrix(axes, matrix, is_annotated)
        title = f"{name}: {100 * matrix.trace() / matrix.sum():.1f}%"
        axes.set_title(wrap_text(title, int(_CHARACTERS_PER_IN * side_in)))
        axes.set_xticks(
            ticks, classes, size="small", **(slanted_labels if is_annotated else {"rotation": 90})
        )
        axes.set_yticks(ticks, classes, size="small")
        if margins:
            _draw_margins(axes, precision_and_recall(counts, []).set_index("eos").reindex(classes))
    if not is_annotated:
        figure.colorbar(
            image, ax=grid, label="Share of the true EOS", shrink=0.6 / row_count, pad=0.02
        )


def _draw_matrix(axes: Any, matrix: np.ndarray, is_annotated: bool) -> Any:
    row_fractions = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    axes.tick_params(which="both", length=0)
    axes.grid(False)
    if is_annotated:
        for (row, column), count in np.ndenumerate(matrix):
            colour = "white" if row_fractions[row, column] > 0.6 else "black"
            text_style = {"ha": "center", "va": "center", "size": "small", "in_layout": False}
            axes.text(column, row, count, color=colour, **text_style)
    image_options = {"origin": "upper", "aspect": "auto", "interpolation": "none"}
    return axes.imshow(row_fractions, cmap="Blues", vmin=0, vmax=1, **image_options)


def _draw_margins(axes: Any, rates: pd.DataFrame) -> None:
    for name, side in (("precision", "top"), ("recall", "right")):
        labels = [f"{rate / 100:.2f}" if pd.notna(rate) else "undefined" for rate in rates[name]]
        on_top = side == "top"
        margin = axes.secondary_xaxis(side) if on_top else axes.secondary_yaxis(side)
        margin.set_ticks(range(len(rates)), labels, size="small")
        margin.tick_params(length=0, labelrotation=90 if on_top and len(rates) > 4 else 0)
        (margin.set_xlabel if on_top else margin.set_ylabel)(name.capitalize(), size="small")
