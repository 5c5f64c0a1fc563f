"""Groups of related waveforms, which stay on one side of every split.

A near-copy on the other side of a split leaks test data into training. The same star with another
EOS causes the opposite bias: it is the test waveform's nearest neighbour and has the wrong label.
No real signal has either kind of relative in a catalogue.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import false_discovery_control
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from ccsn_eos_kedro.experiments.splits import get_column
from ccsn_eos_kedro.options import Options, Span
from ccsn_eos_kedro.waveforms.catalogue import COLUMNS, Catalogue
from ccsn_eos_kedro.waveforms.features import SPLIT_GROUP, Features, plain_features

#: The column with the id of each near-copy's original. It is empty for the other waveforms.
NEAR_COPY_OF = "near_copy_of"

#: A column describes the initial star if over this fraction of runs share their value with a run
#: of another EOS.
_MIN_RECURRING_FRACTION = 0.8
#: Columns identify a star only if it has, on average, fewer runs than this for each EOS.
_MAX_RUNS_PER_STAR = 1.5

_SAMPLE_COUNT = 81
_NEIGHBOUR_COUNT = 8
#: Independent runs vary in about three dimensions: rotation, its profile, and everything else.
_INTRINSIC_DIMENSION = 3
_MIN_RADIUS, _MIN_P_VALUE = 1e-3, 1e-9
#: The false discovery rates for detecting that a catalogue has near-copies, and for selecting them.
_DETECTION_FDR, _SELECTION_FDR = 0.02, 0.05


class Grouping(Options):
    """Which waveforms count as related.

    Attributes
    ----------
    window_ms
        The span around bounce in which near-copies are compared.
    keep_near_copies_together
        Whether near-copies form a group, or are only counted.
    keep_stars_together
        Whether the runs of one initial star, with any EOS and gravity, form a group.
    group_by
        Waveforms with the same value in this column form a group too. Blank values form none.
    """

    window_ms: Span
    keep_near_copies_together: bool
    keep_stars_together: bool
    group_by: str | None


def mark_groups(waveforms: Catalogue, grouping: Grouping) -> Catalogue:
    """Add ``split_group`` to a prepared catalogue, and ``near_copy_of`` if there are near-copies.

    Groups that share a waveform are merged.
    """
    table = waveforms.table.drop(columns=[NEAR_COPY_OF, SPLIT_GROUP], errors="ignore")
    rows, window_ms = np.arange(len(table)), grouping.window_ms
    rate_khz = (_SAMPLE_COUNT - 1) / np.ptp(window_ms)
    originals = find_originals(plain_features(waveforms, window_ms, rate_khz, "unit_norm"))
    if (originals != rows).any():
        table[NEAR_COPY_OF] = np.where(originals != rows, table["id"].to_numpy()[originals], "")
    targets = [originals if grouping.keep_near_copies_together else rows]
    if grouping.keep_stars_together and (columns := find_star_columns(table)):
        targets.append(_find_first_occurrences(table.groupby(columns, dropna=False).ngroup()))
    if grouping.group_by is not None:
        values = get_column(waveforms.table, grouping.group_by, "data_engineering.group_by")
        targets.append(_find_first_occurrences(values))
    sources = np.tile(rows, len(targets))
    table[SPLIT_GROUP] = _label_components(sources, np.concatenate(targets), len(rows))
    return replace(waveforms, table=table)


def ensure_groups(waveforms: Catalogue, window_ms: tuple[float, float]) -> Catalogue:
    """Group stars and near-copies, unless the catalogue already has ``split_group``."""
    if SPLIT_GROUP in waveforms.table:
        return waveforms
    grouping = Grouping(
        window_ms=window_ms, keep_near_copies_together=True, keep_stars_together=True, group_by=None
    )
    return mark_groups(waveforms, grouping)


def get_source_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that the source adds to those of every catalogue."""
    return list(table.columns.drop([*COLUMNS, NEAR_COPY_OF, SPLIT_GROUP], errors="ignore"))


def find_star_columns(table: pd.DataFrame) -> list[str]:
    """Return the source's columns that identify the initial star, or none if they do not.

    An initial condition, such as the progenitor or its rotation, recurs from one EOS to another. A
    result of the simulation does not.
    """
    eos = table["eos"]
    columns = [
        name
        for name in get_source_columns(table)
        if (eos.groupby(table[name], dropna=False).transform("nunique") > 1).mean()
        > _MIN_RECURRING_FRACTION
    ]
    if not columns:
        return []
    originals = table[table[NEAR_COPY_OF] == ""] if NEAR_COPY_OF in table else table
    run_counts = originals.groupby([*columns, "eos", "gravity"], dropna=False).size()
    return columns if run_counts.mean() < _MAX_RUNS_PER_STAR else []


def find_originals(features: Features) -> np.ndarray:
    """Return for each waveform the lowest index among itself and its near-copies.

    Two waveforms of one EOS and gravity are near-copies if they are too similar for chance. No
    fixed distance can decide that, because the independent runs of a dense catalogue lie closer
    than the copies in a sparse one. So a distance is divided by the radius that holds a waveform's
    k nearest neighbours. Of independent runs that fill d dimensions, one comes within a fraction r
    of that radius with probability (k - 1)·r^d at most. The pairs are then selected by the
    procedure of Benjamini and Hochberg 1995. `features` must have unit norm.
    """
    waveform_count = len(features.table)
    neighbours = np.zeros((waveform_count, _NEIGHBOUR_COUNT), dtype=int)
    p_values = np.ones((waveform_count, _NEIGHBOUR_COUNT))
    for gravity in np.unique(features.gravity):
        rows = features.get_rows(gravity)
        if len(rows) > _NEIGHBOUR_COUNT:
            # A rotation to principal axes preserves the distances, and speeds up the k-d tree.
            points = PCA(svd_solver="full").fit_transform(features.values[rows])
            search = NearestNeighbors(n_neighbors=_NEIGHBOUR_COUNT, algorithm="kd_tree").fit(points)
            distances, indices = search.kneighbors()
            relative_distances = distances / np.maximum(distances[:, -1:], _MIN_RADIUS)
            neighbours[rows] = rows[indices]
            p_values[rows] = (_NEIGHBOUR_COUNT - 1) * relative_distances**_INTRINSIC_DIMENSION
    p_values[features.labels[neighbours] != features.labels[:, None]] = 1
    is_copy = p_values <= _select_threshold(p_values.min(axis=1))
    return _label_components(np.nonzero(is_copy)[0], neighbours[is_copy], waveform_count)


def _select_threshold(p_values: np.ndarray) -> float:
    """Return the largest p-value that marks a near-copy, or -1 if there is none.

    With many true copies, the Benjamini-Hochberg procedure would also admit pairs that are close
    by chance. So only the pairs below the widest gap in the p-values are selected, and the
    procedure is repeated on the remainder.
    """
    remaining, threshold = np.sort(p_values).clip(_MIN_P_VALUE, 1), -1.0
    while len(remaining):
        q_values = false_discovery_control(remaining)
        if q_values.min() > _DETECTION_FDR:
            break
        gaps = np.append(remaining[1:], 1) / remaining
        threshold = remaining[gaps[: np.flatnonzero(q_values <= _SELECTION_FDR)[-1] + 1].argmax()]
        remaining = remaining[remaining > threshold]
    return threshold


def _find_first_occurrences(values: pd.Series) -> np.ndarray:
    """Return the index of each value's first occurrence. A blank value matches only itself."""
    rows = pd.Series(np.arange(len(values)))
    first_rows = rows.groupby(values.mask(values == "").to_numpy()).transform("first")
    return first_rows.fillna(rows).to_numpy(dtype=int)


def _label_components(sources: np.ndarray, targets: np.ndarray, node_count: int) -> np.ndarray:
    """Return the lowest index in each node's connected component, given the graph's edges."""
    edges = coo_array((np.ones(len(sources)), (sources, targets)), shape=(node_count, node_count))
    _, components = connected_components(edges, directed=False)
    return np.unique(components, return_index=True)[1][components]
