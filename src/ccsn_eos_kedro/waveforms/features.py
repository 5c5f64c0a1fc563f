"""Classifier inputs: waveforms on one grid, with their amplitudes normalised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.signal.windows import tukey

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Source, select_reference_gravity
from ccsn_eos_kedro.waveforms.inspection import ROUNDING_MS

#: The divisor of each waveform: its D·Δh, the Euclidean norm of its samples, or 1.
Amplitude = Literal["delta_h", "unit_norm", "none"]
#: The column of group ids. No split separates the waveforms of one group.
SPLIT_GROUP = "split_group"

_ROUNDING_TOLERANCE = 1e-9
_UNNAMED_SOURCE = Source("unnamed waveforms")


@dataclass(frozen=True, eq=False)
class Features:
    """Normalised waveforms with their labels.

    Attributes
    ----------
    table
        The catalogue's table, one row for each waveform.
    axis
        Time from bounce in ms, or in cycles of f_peak; shape (m,).
    values
        The normalised strain, shape (n, m).
    axis_unit_ms
        The duration of one unit of `axis`: 1, or a cycle of the median f_peak.
    source
        The origin of the waveforms, which tables and figures print.
    """

    table: pd.DataFrame
    axis: np.ndarray
    values: np.ndarray
    axis_unit_ms: float = 1.0
    source: Source = _UNNAMED_SOURCE

    @property
    def rate_khz(self) -> float:
        """The sampling rate; NaN for a single sample."""
        span_ms = np.ptp(self.axis) * self.axis_unit_ms
        return round(float((len(self.axis) - 1) / span_ms), 9) if span_ms else np.nan

    @cached_property
    def classes(self) -> np.ndarray:
        """The EOS names, sorted."""
        return np.unique(self.table["eos"].to_numpy(dtype=str))

    @cached_property
    def labels(self) -> np.ndarray:
        """Each waveform's index in `classes`."""
        return np.searchsorted(self.classes, self.table["eos"].to_numpy(dtype=str))

    @cached_property
    def gravity(self) -> np.ndarray:
        """``GR`` or ``GREP`` for each waveform."""
        return self.table["gravity"].to_numpy(dtype=str)

    @cached_property
    def groups(self) -> np.ndarray:
        """Each waveform's group id, from `get_split_groups`."""
        return get_split_groups(self.table)

    @cached_property
    def reference_gravity(self) -> str:
        """The gravity to tune and sweep on."""
        return select_reference_gravity(self.table)

    def get_rows(self, gravity: str, candidate_rows: np.ndarray | None = None) -> np.ndarray:
        """Return the row indices of `gravity`, optionally restricted to `candidate_rows`."""
        rows = np.arange(len(self.table)) if candidate_rows is None else candidate_rows
        return rows[self.gravity[rows] == gravity]

    def crop(self, start_ms: float, end_ms: float) -> Self:
        """Keep the samples from `start_ms` to `end_ms`, both included."""
        limits_ms = [start_ms - _ROUNDING_TOLERANCE, end_ms + _ROUNDING_TOLERANCE]
        columns = slice(*np.searchsorted(self.axis, limits_ms))
        return replace(self, axis=self.axis[columns], values=self.values[:, columns])

    def taper(self, alpha: float) -> Self:
        """Apply a Tukey window."""
        return replace(self, values=self.values * tukey(len(self.axis), alpha))


def get_split_groups(table: pd.DataFrame) -> np.ndarray:
    """Return each waveform's group id. A group stays on one side of every split."""
    return table[SPLIT_GROUP].to_numpy() if SPLIT_GROUP in table else np.arange(len(table))


def make_time_grid_ms(window_ms: tuple[float, float], rate_khz: float) -> np.ndarray:
    """Return the sample times from the window's start to no later than its end.

    >>> make_time_grid_ms((-2, 6), 0.5)
    array([-2.,  0.,  2.,  4.,  6.])
    """
    start, end = window_ms
    return start + np.arange(int((end - start) * rate_khz + _ROUNDING_TOLERANCE) + 1) / rate_khz


def plain_features(
    waveforms: Catalogue,
    window_ms: tuple[float, float],
    rate_khz: float,
    amplitude: Amplitude = "delta_h",
) -> Features:
    """Sample prepared waveforms around bounce, with no low-pass."""
    return sample_features_at_rates(waveforms, window_ms, [rate_khz], amplitude)[0]


def sample_features_at_rates(
    waveforms: Catalogue,
    window_ms: tuple[float, float],
    rates_khz: Sequence[float],
    amplitude: Amplitude = "delta_h",
) -> list[Features]:
    """Return `plain_features` at each rate, from one spline through each record."""
    starts, ends = get_prepared_spans_ms(waveforms, amplitude).T
    is_short = (starts > window_ms[0] + ROUNDING_MS) | (ends < window_ms[1] - ROUNDING_MS)
    if is_short.any():
        row = is_short.argmax()
        raise InputError(
            f"Waveform {waveforms.table['id'].iloc[row]} covers {starts[row]:.4g} to "
            f"{ends[row]:.4g} ms around bounce, not {window_ms[0]:g} to {window_ms[1]:g}."
        )
    grids = [make_time_grid_ms(window_ms, rate_khz) for rate_khz in rates_khz]
    strain_cm = waveforms.sample(np.concatenate(grids))
    strains_cm = np.hsplit(strain_cm, np.cumsum([len(grid) for grid in grids[:-1]], dtype=int))
    return [
        normalise_amplitudes(waveforms, *pair, amplitude)
        for pair in zip(grids, strains_cm, strict=True)
    ]


def sample_time_normalised_features(
    waveforms: Catalogue,
    window_cycles: tuple[float, float],
    points: int,
    amplitude: Amplitude = "delta_h",
) -> Features:
    """Sample prepared waveforms at τ = t·f_peak.

    The range shrinks to what every record covers, because the length of any padding would leak
    f_peak. ``axis`` holds the range that was used.
    """
    f_peak_khz = waveforms.table["f_peak_hz"].to_numpy()[:, None] / 1000
    starts, ends = (get_prepared_spans_ms(waveforms, amplitude, "f_peak_hz") * f_peak_khz).T
    cycles = np.linspace(
        max(window_cycles[0], starts.max()), min(window_cycles[1], ends.min()), points
    )
    features = normalise_amplitudes(
        waveforms, cycles, waveforms.sample(cycles / f_peak_khz), amplitude
    )
    return replace(features, axis_unit_ms=float(1 / np.median(f_peak_khz)))


def get_prepared_spans_ms(
    waveforms: Catalogue, amplitude: Amplitude, *required_columns: str
) -> np.ndarray:
    """Return the records' spans. Raise if any row is excluded or lacks a required value."""
    table = waveforms.table
    columns = ["bounce_ms", *required_columns, *(["delta_h_cm"] if amplitude == "delta_h" else [])]
    invalid_rows = {f"has no {column}": table[column].isna() for column in columns}
    for problem, rows in ({"is left out": table["reason"] != ""} | invalid_rows).items():
        if rows.any():
            raise InputError(
                f"Waveform {table['id'][rows].iloc[0]} {problem}. This needs a prepared "
                "catalogue: the catalog's `waveforms`, or `prepare(raw, selection).used()` from "
                "ccsn_eos_kedro.waveforms.screening."
            )
    return waveforms.spans_ms()


def normalise_amplitudes(
    waveforms: Catalogue, axis: np.ndarray, strain_cm: np.ndarray, amplitude: Amplitude
) -> Features:
    """Divide the sampled strain, shape (n, m), by each waveform's `amplitude`."""
    scales = {
        "delta_h": waveforms.table["delta_h_cm"].to_numpy(),
        "unit_norm": np.linalg.norm(strain_cm, axis=1).clip(np.finfo(float).tiny),
        "none": np.ones(len(strain_cm)),
    }
    return Features(
        waveforms.table, axis, strain_cm / scales[amplitude][:, None], source=waveforms.source
    )
