"""Accuracy against one quantity, with a panel for each model."""

from collections.abc import Mapping

import pandas as pd

from ccsn_eos_kedro.reporting.figures import (
    Figure,
    Plot,
    add_legend,
    get_legend_entries,
    make_panel_grid,
)
from ccsn_eos_kedro.reporting.palette import assign_series_styles
from ccsn_eos_kedro.reporting.tables import Table


def plot_accuracy_curves(
    table: Table,
    x: str,
    x_label: str,
    labels: Mapping[str, str],
    lines: pd.Series | None = None,
    logarithmic: bool = False,
) -> Plot:
    """Plot a table's ``mean`` ± ``std`` against its column `x`. `lines` names each row's line."""
    data = table.data[[x, "mean", "std"]].assign(model=table.data["model"].map(labels))
    if lines is not None:
        data = data.assign(line=lines)
    options = {"x": x, "x_label": x_label, "logarithmic": logarithmic}
    return Plot(table.title, table.caption, table.source, data, _draw_curves, options)


def _draw_curves(
    figure: Figure, data: pd.DataFrame, x: str, x_label: str, logarithmic: bool
) -> None:
    lines = data.get("line", pd.Series("", data.index))
    by_model = data.groupby("model", sort=False)
    grid = make_panel_grid(figure, len(by_model), 3, 1.7, x_label, "Accuracy (%)")
    for axes, (model, curves) in zip(grid, by_model, strict=True):
        for name, line_style in assign_series_styles(lines).items():
            line = curves[lines[curves.index] == name].sort_values(x, kind="stable")
            axes.errorbar(line[x], line["mean"], line["std"], label=name, **line_style)
        axes.set(title=model, ylim=(0, 102))
        if logarithmic:
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter("{x:g}")
    if "line" in data:
        add_legend(figure, get_legend_entries(grid[0]))
