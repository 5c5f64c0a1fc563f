"""A simulation's samples: their units, their columns in a file, and their time ordering."""

from contextlib import suppress
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.paths import File
from ccsn_eos_kedro.options import Options
from ccsn_eos_kedro.readers.text import ColumnCountError, read_column, read_series
from ccsn_eos_kedro.waveforms.catalogue import Record
from ccsn_eos_kedro.waveforms.units import CM_PER_KPC

_COLUMN_ADVICE = (
    " Give the columns of time, h+ and perhaps h×, as in file_columns: [1, 2]. For a file with no "
    "times, give its rate_hz."
)
#: A step this many times the longest one is a gap. One missing sample doubles a step.
_GAP_STEP_RATIO = 1.75
#: An increasing run of this many samples is too long to arise from shuffled rows.
_MIN_RUN_LENGTH = 20


class Units(Options):
    """The units of a file's samples. With no `distance_kpc`, the strain is D·h in cm."""

    time_unit: Literal["ms", "s"] = "ms"
    distance_kpc: PositiveFloat | None = None

    @property
    def ms_per_unit(self) -> float:
        """The factor from the file's times to ms."""
        return 1000.0 if self.time_unit == "s" else 1.0

    @property
    def cm_per_unit(self) -> float:
        """The factor from the file's strain to D·h in cm."""
        return self.distance_kpc * CM_PER_KPC if self.distance_kpc else 1.0


class WaveformColumns(Units):
    """The format of a waveform's file: time, h+ and optionally h×, or only strain at `rate_hz`."""

    file_columns: tuple[PositiveInt, ...] | None = Field(None, min_length=2, max_length=3)
    rate_hz: PositiveFloat | None = None

    def read_samples(self, path: File) -> tuple[np.ndarray, np.ndarray]:
        """Return increasing times in ms, and D·h in cm with a row for each polarisation."""
        time, *strains = self._read_columns(path)
        if self.rate_hz and not strains:  # The only column is the strain.
            return np.arange(len(time)) * 1000 / self.rate_hz, time[None] * self.cm_per_unit
        if len(strains) == 2 and not self.file_columns and (np.diff(strains[0]) > 0).all():
            raise InputError(f"{path} has a second column that rises as times do.{_COLUMN_ADVICE}")
        order = find_time_order(time)
        return time[order] * self.ms_per_unit, np.array(strains)[:, order] * self.cm_per_unit

    def _read_columns(self, path: File) -> np.ndarray:
        if self.rate_hz:
            with suppress(ColumnCountError):  # A file with a time column is read below.
                return read_column(path)[1][None]
        column_counts = (1, 2, 3) if self.rate_hz else (2, 3)
        return read_series(
            path, self.file_columns, column_counts=column_counts, advice=_COLUMN_ADVICE
        )


def find_time_order(time: np.ndarray) -> np.ndarray:
    """Return the indices of the samples to keep, at strictly increasing times.

    A restarted simulation steps back in time and continues, and the later run replaces the overlap,
    even on a different time grid. If that would leave a gap, the rows are treated as unordered:
    they are sorted, and the last row at each time is kept.

    >>> find_time_order(np.array([0, 1, 2, 3, 1.5, 2.5, 3.5, 4.5]))
    array([0, 1, 4, 5, 6, 7])
    >>> find_time_order(np.array([2, 0, 3, 1]))
    array([1, 3, 0, 2])
    """
    if (np.diff(time) > 0).all():
        return np.arange(len(time))
    unique_times, reversed_indices = np.unique(time[::-1], return_index=True)
    surviving_indices = _find_surviving_samples(time)
    is_restart = (
        len(surviving_indices) > max(1, len(unique_times) / 2)
        and np.diff(time[surviving_indices]).max() < _GAP_STEP_RATIO * np.diff(unique_times).max()
    )
    return surviving_indices if is_restart else len(time) - 1 - reversed_indices


def _find_surviving_samples(time: np.ndarray) -> np.ndarray:
    """Return, in time order, the indices of samples that no later increasing run overlaps."""
    starts = np.append(0, np.flatnonzero(np.diff(time) <= 0) + 1)
    next_run = np.repeat(np.append(starts[1:], len(time)), np.diff(starts, append=len(time)))
    earliest = np.minimum.accumulate(np.append(time, np.inf)[::-1])[::-1][next_run]
    latest = np.maximum.accumulate(np.append(time, -np.inf)[::-1])[::-1][next_run]
    indices = np.flatnonzero((time < earliest) | (time > latest))
    return indices[np.argsort(time[indices])]


def has_two_waveforms(time: np.ndarray, strain: np.ndarray) -> bool:
    """Return whether samples in file order cover the same times twice, beyond any restart.

    >>> time = np.r_[0:50, 0.5:50]
    >>> has_two_waveforms(time, np.arange(100)), has_two_waveforms(time[:60], np.arange(60))
    (True, False)
    """
    if (np.diff(time) > 0).all():
        return False
    unique_samples = np.unique(
        np.column_stack([time, np.nan_to_num(strain)]), axis=0, return_index=True
    )
    time = time[np.sort(unique_samples[1])]
    if len(np.unique(time)) < 0.6 * len(time):
        return True
    runs = np.split(time, np.flatnonzero(np.diff(time) <= 0) + 1)
    spans = [(run[0], run[-1]) for run in runs if len(run) >= _MIN_RUN_LENGTH]
    return any(
        min(end, spans[0][1]) - max(start, spans[0][0])
        > max(2 / 3 * (spans[0][1] - spans[0][0]), np.ptp(time) / 5)
        for start, end in spans[1:]
    )


def build_ordered_record(time_ms: np.ndarray, strain_cm: np.ndarray) -> Record:
    """Return the `Record` of samples in file order, after applying `find_time_order`."""
    order = find_time_order(time_ms)
    return Record(time_ms[order], strain_cm[order])
