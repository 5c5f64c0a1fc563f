"""The labels of the training waveforms, and the subsampling of a large catalogue."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.inference.eos.quantities import select_quantities
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.waveforms.catalogue import Catalogue
from ccsn_eos_kedro.waveforms.features import get_split_groups

#: A larger catalogue is subsampled to this many waveforms, which bounds the time and the memory.
MAX_WAVEFORMS = 3000
#: The only quantity that scales with a waveform's clock factor.
FREQUENCY_COLUMN = "f_peak_hz"


def sample_balanced_indices(
    eos: np.ndarray, rng: np.random.Generator, max_count: int
) -> np.ndarray:
    """Return up to `max_count` sorted random indices, drawn from each EOS in turn."""
    shuffled = pd.Series(eos).sample(frac=1, random_state=rng)
    rank_in_eos = shuffled.groupby(shuffled).cumcount()
    return np.sort(rank_in_eos.sort_values(kind="stable").index[:max_count])


def select_subsample(table: pd.DataFrame) -> np.ndarray:
    """Return for each gravity up to `MAX_WAVEFORMS` training rows, and a third as many test rows.

    They are balanced over the EOS.
    """
    eos, rng = table["eos"].to_numpy(), np.random.default_rng(0)
    rows_by_gravity = [
        rows[sample_balanced_indices(eos[rows], rng, MAX_WAVEFORMS * 4 // 3)]
        for rows in table.groupby("gravity").indices.values()
    ]
    return np.sort(np.concatenate(rows_by_gravity))


def subsample_catalogue(
    waveforms: Catalogue, splits: Sequence[Split]
) -> tuple[Catalogue, list[Split]]:
    """Apply `select_subsample`. Every waveform keeps its partition in each split."""
    subsample = select_subsample(waveforms.table)

    def map_split(split: Split) -> Split:
        partitions = split.train, split.validation, split.test
        train, validation, test = (np.flatnonzero(np.isin(subsample, rows)) for rows in partitions)
        return replace(split, train=train, validation=validation, test=test)

    return waveforms.select(subsample), list(map(map_split, splits))


class Labels(NamedTuple):
    """Each waveform's EOS, the `quantities` to estimate, and its group of related simulations."""

    eos: np.ndarray
    quantities: pd.DataFrame
    groups: np.ndarray

    @classmethod
    def from_catalogue(
        cls, waveforms: Catalogue, estimate: Sequence[str] = (), by_eos: pd.DataFrame | None = None
    ) -> Self:
        """Read the labels of a prepared catalogue. `select_quantities` describes the arguments."""
        table = waveforms.table
        quantities = select_quantities(table, estimate, by_eos)
        return cls(table["eos"].to_numpy(dtype=str), quantities, get_split_groups(table))

    def select(self, rows: np.ndarray) -> Self:
        """Return the labels of `rows`."""
        quantities = self.quantities.iloc[rows].reset_index(drop=True)
        return type(self)(self.eos[rows], quantities, self.groups[rows])

    def with_clock_factors(self, rows: np.ndarray, clock_factors: np.ndarray) -> Self:
        """Return the labels of `rows`, with their frequency multiplied by `clock_factors`."""
        labels = self.select(rows)
        if FREQUENCY_COLUMN in labels.quantities:
            labels.quantities[FREQUENCY_COLUMN] *= clock_factors
        return labels

    def compare_estimates(self, estimates: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
        """Tabulate a `Posterior`'s `estimates` against the true values of `rows`.

        Returns ``quantity, true, estimate``, and whether the interval has ``covered`` the truth.
        """
        true_values = self.quantities.to_numpy(float)[rows].ravel()
        estimate, low, high = estimates.reshape(-1, 3).T
        return pd.DataFrame(
            {
                "quantity": np.tile(self.quantities.columns, len(rows)),
                "true": true_values,
                "estimate": estimate,
                "covered": np.heaviside(np.minimum(true_values - low, high - true_values), 1),
            }
        )

    def compute_fingerprint(self) -> object:
        """Return the content that identifies the labels in a cache key."""
        return self.eos, list(self.quantities), self.quantities.to_numpy(float), self.groups
