"""A wide or long table of waveforms, with their parameters in it or in a second table."""

import pandas as pd

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.paths import File, PathOrUrl, StorageOptions, locate
from ccsn_eos_kedro.readers.columns import (
    SAMPLE_ROLES,
    check_no_undeclared_gravity,
    find_roles,
    list_header_names,
    normalise_code,
    parse_metadata,
    require_roles,
    warn_overridden_columns,
)
from ccsn_eos_kedro.readers.layout import SingleFileLayout, TextLayout
from ccsn_eos_kedro.readers.limits import check_size
from ccsn_eos_kedro.readers.long import read_long
from ccsn_eos_kedro.readers.text import TextTable
from ccsn_eos_kedro.readers.wide import Clock, read_wide
from ccsn_eos_kedro.waveforms.catalogue import EMPTY_RECORD, Catalogue, Record


class ParameterTable(StorageOptions):
    """A table with one row for each waveform, joined to the strain on the id."""

    filepath: PathOrUrl
    allow_missing_strain: bool = False


class WaveformTable(TextLayout, SingleFileLayout):
    """A table that is long if it has a time and a strain column, and wide otherwise."""

    parameters: ParameterTable | None = None
    clock: Clock | None = None
    bounce_at_zero: bool = True

    def read(self) -> Catalogue:
        """Read the table, after downloading it if it is missing and has a `doi`."""
        path, names = self.fetch_file(), list_header_names(self.columns)
        label_table = strain_table = TextTable(path, names, streamed=True)
        if self.parameters:
            credentials = self.parameters.credentials or self.credentials
            label_table = TextTable(locate(self.parameters.filepath, credentials), names)
        roles = find_roles(strain_table, self.columns)
        label_roles = find_roles(label_table, self.columns) if self.parameters else roles
        is_long = "time" in roles and "strain" in roles
        if is_long or self.parameters:
            require_roles(strain_table, ["id"], roles, self.columns)
            require_roles(label_table, ["id"], label_roles, self.columns)
        require_roles(
            strain_table,
            [role for role in self.columns if role in SAMPLE_ROLES],
            roles,
            self.columns,
        )
        require_roles(label_table, self.columns, roles | label_roles, self.columns)

        if is_long:
            table, records = read_long(strain_table, roles, self)
        else:
            table, records = read_wide(strain_table, roles, self, self.clock)
        if self.parameters:
            cells = label_table.to_pandas()
            check_size(label_table.path, waveform_count=len(cells))
            parameters = parse_metadata(label_table, cells, label_roles, self.eos_names)
            table, records = _join_parameters(
                table, records, parameters, strain_table.path, label_table.path
            )
        if not self.gravity:
            check_no_undeclared_gravity(table, label_table.path)
        table = self.assign_bounce_times(table).assign(file=path.name)
        table["reason"] = self.get_exclusion_reasons(table, label_table.path)
        self._mark_missing_strain(table, records, path, label_table.path)
        return self.build_catalogue(table, records, path)

    def _mark_missing_strain(
        self, table: pd.DataFrame, records: list[Record], path: File, parameters_path: File
    ) -> None:
        missing = (table["reason"] == "") & pd.Series(
            [record is EMPTY_RECORD for record in records]
        )
        if self.parameters and missing.any() and not self.parameters.allow_missing_strain:
            raise InputError(
                f"{path} lacks {missing.sum()} of the waveforms in "
                f"{parameters_path.name}, first {table['id'][missing].iloc[0]}. It may "
                "be truncated. If it is complete, set allow_missing_strain: true under parameters."
            )
        table.loc[missing, "reason"] = f"it is not in {path.name}"


def _join_parameters(
    table: pd.DataFrame,
    records: list[Record],
    parameters: pd.DataFrame,
    strain_path: File,
    parameters_path: File,
) -> tuple[pd.DataFrame, list[Record]]:
    """Left-join `table` and `records` to `parameters`, whose columns take precedence."""
    keys = [key for key in ("gravity", "id") if key in table and key in parameters]
    table, parameters = (
        rows.assign(id=rows["id"].map(normalise_code)) for rows in (table, parameters)
    )
    for rows, path in ((table, strain_path), (parameters, parameters_path)):
        if (duplicate_ids := rows["id"][rows.duplicated(keys)]).size:
            raise InputError(f"{path} has more than one row for waveform {duplicate_ids.iloc[0]}.")
    strain_keys, parameter_keys = (
        pd.MultiIndex.from_frame(rows[keys]) for rows in (table, parameters)
    )
    if (unmatched_ids := table["id"][~strain_keys.isin(parameter_keys)]).size:
        raise InputError(
            f"{parameters_path} has no row for {len(unmatched_ids)} of the waveforms in "
            f"{strain_path.name}, first {unmatched_ids.iloc[0]}."
        )
    warn_overridden_columns(
        table.set_index(keys), parameters.set_index(keys), strain_path, parameters_path.name
    )
    strain_columns = table[[*keys, *table.columns.difference(parameters.columns, sort=False)]]
    joined = parameters.merge(strain_columns, on=keys, how="left").fillna({"reason": ""})
    return joined, [
        records[row] if row >= 0 else EMPTY_RECORD
        for row in strain_keys.get_indexer(parameter_keys)
    ]
