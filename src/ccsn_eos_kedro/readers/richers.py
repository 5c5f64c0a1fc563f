"""``GWdatabase.h5`` of Richers et al. 2017 (doi:10.5281/zenodo.201145)."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.io.paths import File, open_binary
from ccsn_eos_kedro.readers.layout import NO_BOUNCE, SingleFileLayout
from ccsn_eos_kedro.readers.limits import check_size
from ccsn_eos_kedro.readers.samples import build_ordered_record
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Record

if TYPE_CHECKING:
    import h5py

_RUN_NAME = re.compile(r"A(\d+(?:\.\d+)?)w(\d+(?:\.\d+)?)_(.+)")
_KEYS = ["A", "omega_0", "eos"]
_REDUCED_DATA = {
    "A": "A(km)",
    "omega_0": "omega_0(rad|s)",
    "eos": "EOS",
    "t_over_w": "beta1_IC_b",
    "f_peak_hz": "fpeak(Hz)",
    "peak_cm": "D*bounce_amplitude_1(cm)",
    "trough_cm": "D*bounce_amplitude_2(cm)",
    "bounce_s": "tbounce(s)",
}


class RichersDatabase(SingleFileLayout):
    """The HDF5 file, read one waveform at a time. ``A`` is in km and ``omega_0`` in rad/s."""

    def read(self) -> Catalogue:
        """Read the parameters, and each included waveform's samples within `keep_ms`."""
        import h5py

        path = self.fetch_file()
        with open_binary(path) as stream:
            try:
                with h5py.File(stream) as file:
                    return self._read_catalogue(file, path)
            except OSError as error:
                raise InputError(f"{path} is truncated or is not HDF5: {error}.") from error

    def _read_catalogue(self, file: h5py.File, path: File) -> Catalogue:
        runs = self._get_member(file, "waveforms")
        check_size(path, waveform_count=len(runs))
        table = self._build_table(list(runs), self._get_member(file, "reduced_data")).assign(
            file=path.name
        )
        records = self.read_records(
            table, path, lambda row: self._read_record(runs[table["id"][row]]), table.index
        )
        return self.build_catalogue(table, records, path)

    def _build_table(self, names: list[str], reduced_data: h5py.Group) -> pd.DataFrame:
        """Join runs to their parameters on (A, ω, EOS), since their orders differ."""
        runs = pd.DataFrame([self._parse_name(name) for name in names], columns=["id", *_KEYS])
        table = runs.merge(
            self._read_parameters(reduced_data), on=_KEYS, how="left", indicator=True
        )
        unmatched = (table.pop("_merge") != "both") | table["id"].duplicated()
        if unmatched.any():
            raise InputError(
                f"{self.filepath}, waveform {table['id'][unmatched].iloc[0]}: reduced_data does "
                "not have exactly one row with its A, omega_0 and EOS."
            )
        bounced = table.pop("bounce_s") >= 0
        delta_h_cm = (table.pop("peak_cm") - table.pop("trough_cm")).abs()
        return table.assign(
            delta_h_cm=delta_h_cm.where(bounced & (delta_h_cm > 0)),
            f_peak_hz=table["f_peak_hz"].where(bounced & (table["f_peak_hz"] > 0)),
            t_over_w=table["t_over_w"].where(bounced),
            bounce_ms=np.where(bounced, 0.0, np.nan),
            reason=np.where(bounced, "", NO_BOUNCE),
        )

    def _parse_name(self, name: str) -> tuple[str, float, float, str]:
        # The name is the only exact record of ω: the group's attribute is truncated to an integer.
        if not (match := _RUN_NAME.fullmatch(name)):
            raise InputError(f"{self.filepath}: {name!r} is not a name like 'A634w8.00_SFHo'.")
        return name, round(float(match[1]), 2), round(float(match[2]), 2), match[3]

    def _read_parameters(self, reduced_data: h5py.Group) -> pd.DataFrame:
        arrays = {
            column: self._get_member(reduced_data, dataset_name)
            for column, dataset_name in _REDUCED_DATA.items()
        }
        self._check_equal_lengths(reduced_data, list(arrays.values()))
        eos = [name.strip() for name in arrays.pop("eos").asstr()[:]]
        numbers = pd.DataFrame({name: array[:].astype(float) for name, array in arrays.items()})
        return numbers.round({"A": 2, "omega_0": 2}).assign(eos=eos)

    def _read_record(self, run: h5py.Group) -> Record:
        time, strain = self._get_member(run, "t-tb(s)"), self._get_member(run, "strain*dist(cm)")
        self._check_equal_lengths(run, [time, strain])
        time_ms = time[:].astype(float) * 1000
        keep_mask = (self.keep_ms[0] <= time_ms) & (time_ms <= self.keep_ms[1])
        if not keep_mask.any():
            raise InputError(f"{self.filepath}: {run.name} has no sample in keep_ms.")
        first_index, last_index = np.flatnonzero(keep_mask)[[0, -1]]
        strain_cm = strain[first_index : last_index + 1][keep_mask[first_index : last_index + 1]]
        return build_ordered_record(time_ms[keep_mask], strain_cm.astype(float))

    def _get_member(self, group: h5py.Group, name: str) -> h5py.Group | h5py.Dataset:
        if name not in group:
            raise InputError(
                f"{self.filepath}: expected {name!r} in {group.name}, found "
                f"{format_names(group, 30)}."
            )
        return group[name]

    def _check_equal_lengths(self, group: h5py.Group, arrays: list[h5py.Dataset]) -> None:
        shapes = sorted({array.shape for array in arrays})
        if len(shapes) > 1 or len(shapes[0]) != 1:
            raise InputError(
                f"{self.filepath}: expected arrays of one length in {group.name}, found {shapes}."
            )
        check_size(self.filepath, sample_count=shapes[0][0])
