"""Datasets that load a star's radial profile, with its description as ``attrs["name"]``."""

import pandas as pd

from ccsn_eos_kedro.datasets.source import SourceDataset
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.gravity.polytrope import Polytrope, solve_polytrope
from ccsn_eos_kedro.io.paths import PathOrUrl, StorageOptions
from ccsn_eos_kedro.readers.text import read_table


class _PolytropeReader(Polytrope):
    def read(self) -> pd.DataFrame:
        profile = solve_polytrope(self)
        profile.attrs["name"] = (
            f"a polytrope of {self.mass_msun:g} M☉, {self.radius_km:g} km and index {self.index:g}"
        )
        return profile


class _ProfileReader(StorageOptions):
    filepath: PathOrUrl

    def read(self) -> pd.DataFrame:
        path = self.locate(self.filepath)
        profile = read_table(path).rename(columns=str.lower)
        if len(duplicates := profile.columns[profile.columns.duplicated()]):
            raise InputError(
                f"{path} has more than one column named {duplicates[0]!r}, in any case."
            )
        profile.attrs["name"] = path.name
        return profile


class PolytropeDataset(SourceDataset[pd.DataFrame]):
    """A polytrope of a given ``mass_msun``, ``radius_km`` and ``index``."""

    reader = _PolytropeReader


class ProfileTableDataset(SourceDataset[pd.DataFrame]):
    """A table at ``filepath`` with the columns that `effective_potential` takes."""

    reader = _ProfileReader
