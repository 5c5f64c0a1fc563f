"""Figures 4 and 5: the PCA experiment."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt, minimum_filter

from ccsn_eos_kedro.experiments.metrics import confusion
from ccsn_eos_kedro.experiments.paper.projection import Projection
from ccsn_eos_kedro.reporting.confusion import plot_confusion_matrices
from ccsn_eos_kedro.reporting.figures import PAGE, Figure, Plot, add_legend, panels
from ccsn_eos_kedro.reporting.palette import (
    GRAVITY_MARKERS,
    SERIES_MARKERS,
    assign_eos_colours,
    group_eos,
    make_eos_legend,
    make_gravity_legend,
)
from ccsn_eos_kedro.waveforms.catalogue import GREP, Source

_GRID_POINTS = 200
#: The height and width of one character of a region's label, in grid steps.
_CHARACTER_SIZE = (13, 6)


def plot_principal_components(
    projections: Mapping[str, Projection], criterion: str, source: Source
) -> Plot:
    """Return Figure 4: the points above, and the same over the SVM's regions below."""
    points = [projection.points.assign(panel=name) for name, projection in projections.items()]
    regions = {name: _classify_grid(projection) for name, projection in projections.items()}
    caption = (
        f"The waveforms with {criterion} in their first two principal components, "
        "before (left) and after (right) normalising time by the true f_peak. The PCA is fitted to "
        "GR and GREP together. The lower panels add the regions of a linear SVM trained on GREP."
    )
    data = pd.concat(points, ignore_index=True)
    return Plot("Figure 4", caption, source, data, _draw_components, {"regions": regions})


def _classify_grid(projection: Projection) -> dict[str, Any]:
    """Classify a grid around the points, as indices into the classes."""
    coordinates = projection.points[["pc1", "pc2"]].to_numpy()
    margin = 0.1 * np.ptp(coordinates, axis=0)
    x, y = np.linspace(coordinates.min(0) - margin, coordinates.max(0) + margin, _GRID_POINTS).T
    predicted = projection.classifier.predict(np.stack(np.meshgrid(x, y), -1).reshape(-1, 2))
    classes, indices = np.unique(predicted, return_inverse=True)
    return {"x": x, "y": y, "classes": classes.tolist(), "indices": indices.reshape(len(y), -1)}


def _draw_components(figure: Figure, data: pd.DataFrame, regions: Mapping[str, Any]) -> None:
    colours, groups = assign_eos_colours(data["eos"]), group_eos(data["eos"])
    shapes = {eos: shape for group, shape in zip(groups, cycle(SERIES_MARKERS)) for eos in group}
    has_many_eos, handles = len(groups) > 1, {}
    grid = panels(figure, PAGE, 6, 2, len(regions), sharex="col", sharey="col", squeeze=False)
    for (top, bottom), (name, points) in zip(
        grid.T, data.groupby("panel", sort=False), strict=True
    ):
        for axes in (top, bottom):
            for (gravity, eos), subset in points.groupby(["gravity", "eos"]):
                fill = "full" if has_many_eos and gravity == GREP else "none"
                style = {"color": colours[eos], "fillstyle": fill, "markeredgewidth": 0.8}
                marker = shapes[eos] if has_many_eos else GRAVITY_MARKERS[gravity]
                (handles[eos],) = axes.plot(subset["pc1"], subset["pc2"], marker, **style)
            axes.set_ylabel("Second principal component")
        top.set_title(name)
        bottom.set_xlabel("First principal component")
        _draw_regions(bottom, points, colours, **regions[name])
    if has_many_eos:
        fills = {"GR, open": "none", "GREP, filled": "full"}
        gravity_handles = {
            label: top.plot([], "o", c="0.4", fillstyle=fill)[0] for label, fill in fills.items()
        }
        add_legend(figure, {eos: handles[eos] for eos in colours} | gravity_handles)
    else:
        add_legend(
            figure, make_eos_legend(colours) | make_gravity_legend(GRAVITY_MARKERS, markers=True)
        )


def _draw_regions(
    axes: Any,
    points: pd.DataFrame,
    colours: Mapping[str, str],
    x: np.ndarray,
    y: np.ndarray,
    classes: list[str],
    indices: np.ndarray,
) -> None:
    """Tint each EOS's region, and label it where the label covers no point and no other region."""
    from matplotlib.colors import to_rgb

    tints = 0.85 + 0.15 * np.array([to_rgb(colours[eos]) for eos in classes])
    axes.imshow(tints[indices], extent=(*x[[0, -1]], *y[[0, -1]]), origin="lower", aspect="auto")
    is_empty = np.ones(indices.shape, dtype=bool)
    is_empty[np.searchsorted(y, points["pc2"]), np.searchsorted(x, points["pc1"])] = False
    for index, eos in enumerate(classes):
        in_region = indices == index
        if not in_region.all():
            axes.contour(x, y, in_region, [0.5], colors="0.6", linewidths=0.4, zorder=1)
        size = _CHARACTER_SIZE[0], _CHARACTER_SIZE[1] * (len(eos) + 1)
        if (label_fits := minimum_filter(in_region & is_empty, size, mode="constant")).any():
            clearance = distance_transform_edt(label_fits)
            row, column = np.unravel_index(clearance.argmax(), clearance.shape)
            axes.text(x[column], y[row], eos, ha="center", va="center", size="small")


def plot_projection_confusion(projections: Mapping[str, Projection], source: Source) -> Plot:
    """Return Figure 5: how the SVMs of Figure 4 classify the GR waveforms."""
    counts = {
        name: confusion(projection.test_points, ["gravity"])
        for name, projection in projections.items()
    }
    caption = (
        "Counts of GR waveforms as the GREP-trained SVMs of Figure 4 classify them, with the "
        "accuracy in each title. Precision is undefined for an EOS that is never predicted."
    )
    return plot_confusion_matrices("Figure 5", caption, counts, source, margins=True)
