"""The paper's PCA experiment (section III.2, Figures 4 and 5)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from ccsn_eos_kedro.experiments.paper.scenarios import get_missing_gravity_reason
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP
from ccsn_eos_kedro.waveforms.features import Features

#: In the waveforms of Dimmelmeier et al. 2008, a slow rotator's spike is under 0.5 ms wide. That of
#: a fast rotator with the same D·Δh is over 1.1 ms wide.
_MAX_SPIKE_WIDTH_MS = 0.8


@dataclass(frozen=True, eq=False)
class Projection:
    """Slow rotators in the plane of two principal components.

    Attributes
    ----------
    points
        ``id, eos, gravity, pc1, pc2, predicted`` for each waveform.
    classifier
        The linear SVM that was trained on the GREP points, and made the predictions.
    """

    points: pd.DataFrame
    classifier: SVC

    @property
    def test_points(self) -> pd.DataFrame:
        """The GR points, which the classifier was not trained on."""
        return self.points[self.points["gravity"] == GR]


class SlowRotators(NamedTuple):
    """The indices of the selected `rows`, and their `criterion` as a phrase for a caption."""

    rows: np.ndarray
    criterion: str


def select_slow_rotators(
    features: Features, max_t_over_w: float, delta_h_fractions: tuple[float, float]
) -> SlowRotators:
    """Select by T/|W|, or where it is unknown by D·Δh, in fractions of the catalogue's largest.

    D·Δh grows with T/|W| and then saturates, at a level that differs between catalogues. The lower
    fraction excludes cores that hardly rotate, whose normalised convection would dominate a PCA.
    D·Δh falls again at the fastest rotation, but the spike is then broad.
    """
    t_over_w, delta_h_cm = features.table["t_over_w"], features.table["delta_h_cm"]
    min_cm, max_cm = np.multiply(delta_h_fractions, delta_h_cm.max())
    is_narrow = _measure_spike_widths_ms(features) < _MAX_SPIKE_WIDTH_MS
    is_known = t_over_w.notna()
    mask = np.where(
        is_known, t_over_w < max_t_over_w, delta_h_cm.between(min_cm, max_cm) & is_narrow
    )
    criteria = [f"T/|W| < {max_t_over_w:g}"] if is_known.any() else []
    if not is_known.all():
        criteria.append(
            f"D·Δh from {min_cm:.0f} to {max_cm:.0f} cm and a spike under "
            f"{_MAX_SPIKE_WIDTH_MS:g} ms wide (where T/|W| is unknown)"
        )
    return SlowRotators(np.flatnonzero(mask), " or ".join(criteria))


def _measure_spike_widths_ms(features: Features) -> np.ndarray:
    """Return each spike's full width at half its depth, within 1 ms of bounce."""
    values = features.crop(-1, 1).values
    sample_counts = (values < values.min(axis=1, keepdims=True, initial=0) / 2).sum(axis=1)
    return (sample_counts - 1) / features.rate_khz


def get_projection_skip_reason(features: Features, slow_rotators: SlowRotators) -> str | None:
    """Return the reason why the experiment cannot run on `features`, or None if it can."""
    if reason := get_missing_gravity_reason(features):
        return reason
    gr_rows, grep_rows = (features.get_rows(gravity, slow_rotators.rows) for gravity in (GR, GREP))
    if len(set(features.labels[grep_rows])) < 2 or not len(gr_rows):
        return f"there are too few waveforms with {slow_rotators.criterion}"
    return None


def project(features: Features, rows: np.ndarray, svm_c: float) -> Projection:
    """Fit a PCA to the GR and GREP `rows` together, as the paper does, and a linear SVM to GREP."""
    components = PCA(n_components=2, svd_solver="full").fit_transform(features.values[rows])
    points = features.table.iloc[rows][["id", "eos", "gravity"]]
    is_grep, eos = features.gravity[rows] == GREP, points["eos"].to_numpy(str)
    classifier = SVC(kernel="linear", C=svm_c).fit(components[is_grep], eos[is_grep])
    points = points.assign(
        pc1=components[:, 0], pc2=components[:, 1], predicted=classifier.predict(components)
    )
    return Projection(points, classifier)
