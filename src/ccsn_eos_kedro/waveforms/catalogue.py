"""The catalogue type, which every reader returns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from ccsn_eos_kedro.io.hashing import compute_digest

GR, GREP = "GR", "GREP"
#: The maximum number of waveforms in a catalogue, whether it is read or generated.
MAX_WAVEFORMS = 100_000
#: The prefix of ``reason`` for a waveform whose file is unreadable. A study that selects such a
#: waveform fails, instead of excluding it.
UNREADABLE_PREFIX = "unreadable: "

#: The columns of every catalogue after ``id``, and their default values.
OPTIONAL_COLUMNS: dict[str, str | float] = {
    "eos": "",
    "gravity": GR,
    "t_over_w": np.nan,
    "delta_h_cm": np.nan,
    "f_peak_hz": np.nan,
    "bounce_ms": np.nan,
    "reason": "",
    "file": "",
}
COLUMNS = ("id", *OPTIONAL_COLUMNS)


def select_reference_gravity(table: pd.DataFrame) -> str:
    """Return the gravity that represents real signals: GR if `table` has any, else GREP."""
    return GR if (table["gravity"] == GR).any() else GREP


class Record(NamedTuple):
    """One waveform on its file's time axis: D·h+ in the equatorial plane, at increasing times."""

    time_ms: np.ndarray
    strain_cm: np.ndarray

    def at(self, time_ms: np.ndarray) -> np.ndarray:
        """Interpolate the strain with a cubic spline. `time_ms` must lie inside the record."""
        knots = self._find_knots(time_ms)
        return CubicSpline(self.time_ms[knots], self.strain_cm[knots])(time_ms)

    def _find_knots(self, time_ms: np.ndarray) -> slice:
        first, last = np.searchsorted(self.time_ms, [time_ms.min(), time_ms.max()])
        return slice(max(first - 4, 0), last + 4)


#: The record of an excluded waveform.
EMPTY_RECORD = Record(np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Source:
    """A catalogue's origin. Every table, figure and page prints `label`."""

    name: str
    synthetic: bool = False

    @property
    def label(self) -> str:
        """The name, marked if the waveforms are not from simulations."""
        return f"{self.name} (synthetic data)" if self.synthetic else self.name


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Waveforms and their metadata.

    Attributes
    ----------
    table
        One row for each record, indexed from 0. ``id``, ``eos`` and ``gravity`` (``GR`` or
        ``GREP``) are text, and a waveform is keyed by (``gravity``, ``id``). An unknown ``eos`` is
        empty. ``t_over_w``, ``delta_h_cm``, ``f_peak_hz`` and ``bounce_ms`` (on the record's time
        axis) are NaN where unknown. ``reason`` states why a waveform is excluded, and is empty for
        the others. ``file`` is for error messages. Any extra columns of the source follow.
    records
        The waveforms. An excluded one may be empty.
    """

    table: pd.DataFrame
    records: tuple[Record, ...]
    source: Source

    @classmethod
    def build(cls, table: pd.DataFrame, records: Sequence[Record], source: Source) -> Self:
        """Make a catalogue from a table that has at least ``id``."""
        if len(table) != len(records):
            raise ValueError(f"table has {len(table)} rows, but there are {len(records)} records")
        defaults = {name: value for name, value in OPTIONAL_COLUMNS.items() if name not in table}
        table = table.assign(**defaults).astype({"id": str, "eos": str}).reset_index(drop=True)
        return cls(table[[*COLUMNS, *table.columns.drop(list(COLUMNS))]], tuple(records), source)

    def __len__(self) -> int:
        return len(self.records)

    def select(self, rows: ArrayLike) -> Self:
        """Return the waveforms at `rows`, which are indices or a boolean mask."""
        indices = np.arange(len(self))[np.asarray(rows)]
        records = [self.records[index] for index in indices]
        return self.build(self.table.iloc[indices], records, self.source)

    def used(self) -> Self:
        """Return the waveforms whose ``reason`` is empty."""
        return self.select(self.table["reason"] == "")

    def counts(self) -> pd.DataFrame:
        """Return the number of waveforms of each gravity, for each EOS and in total."""
        table = self.table
        category = table["gravity"].where(table["reason"] == "", "Left out")
        counts = pd.crosstab(table["eos"].replace("", "Not given"), category)
        counts = pd.concat([counts, counts.sum().to_frame("All").T]).rename_axis("EOS")
        return counts.reset_index().rename_axis(columns=None).assign(Data=self.source.label)

    def content_hash(self) -> str:
        """Return the SHA-256 of the records and their table, excluding the file paths."""
        return compute_digest(self.table.drop(columns="file").to_csv(index=False), self.records)

    def spans_ms(self) -> np.ndarray:
        """Return each record's first and last time from its bounce, shape (n, 2)."""
        ends = np.array([record.time_ms[[0, -1]] for record in self.records])
        return ends - self.table["bounce_ms"].to_numpy()[:, None]

    def sample(self, times_ms: np.ndarray) -> np.ndarray:
        """Return the strain in cm, shape (n, m), at times from bounce of shape (m,) or (n, m)."""
        record_times_ms = self.table["bounce_ms"].to_numpy()[:, None] + times_ms
        # Equivalent to `Record.at`, but records that share their knots share one spline fit.
        rows_by_knots = defaultdict(list)
        for row, (record, query_ms) in enumerate(zip(self.records, record_times_ms, strict=True)):
            knot_slice = record._find_knots(query_ms)
            knot_bytes = record.time_ms[knot_slice].astype(float).tobytes()
            rows_by_knots[knot_bytes, row // 2000].append((row, knot_slice))
        strain_cm = np.empty(record_times_ms.shape)
        for (knot_bytes, _), members in rows_by_knots.items():
            knots, rows = np.frombuffer(knot_bytes), [row for row, _ in members]
            values = [self.records[row].strain_cm[knot_slice] for row, knot_slice in members]
            cubics = CubicSpline(knots, values, axis=1).c
            intervals = np.searchsorted(knots[1:-1], record_times_ms[rows], side="right")
            coefficients = cubics[::-1, intervals, np.arange(len(rows))[:, None]]
            offsets_ms = record_times_ms[rows] - knots[intervals]
            strain_cm[rows] = polyval(offsets_ms, coefficients, tensor=False)
        return strain_cm
