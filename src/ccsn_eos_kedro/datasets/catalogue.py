"""Read-only datasets that load a `Catalogue`. ``docs/data-sources.md`` lists their options."""

import pandas as pd
from kedro.io import AbstractDataset, DatasetError
from kedro_datasets._typing import TablePreview

from ccsn_eos_kedro.datasets.source import SourceDataset, remove_key
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.readers.catalogue import CombinedReader, SyntheticReader
from ccsn_eos_kedro.readers.directory import WaveformDirectory
from ccsn_eos_kedro.readers.richers import RichersDatabase
from ccsn_eos_kedro.readers.table import WaveformTable
from ccsn_eos_kedro.waveforms.catalogue import Catalogue


class _CombinedDatasetReader(CombinedReader):
    """Loads each part through Kedro, so that its ``type`` may be a user's own dataset."""

    def read_part(self, name: str) -> Catalogue:
        dataset = AbstractDataset.from_config(name, self.parts[name])
        if not isinstance(dataset, CatalogueDataset):
            raise InputError(f"The type of the part {name!r} is not a waveform catalogue.")
        return dataset.load()


class CatalogueDataset(SourceDataset[Catalogue]):
    """A source of waveforms."""

    def preview(self) -> TablePreview:
        """Return the waveform count of each EOS for kedro-viz, or the error that loading raised."""
        try:
            table = self._read_offline().counts()
        except (InputError, DatasetError) as error:
            table = pd.DataFrame({"Not loaded": [str(error)]})
        return TablePreview(table.to_dict(orient="split"))

    def _read_offline(self) -> Catalogue:
        """Read the source without its ``doi``, so that a preview never downloads a file."""
        return self.reader(**remove_key(self._dump_options(), "doi")).read()  # type: ignore[attr-defined]


class SyntheticCatalogueDataset(CatalogueDataset):
    """Analytic waveforms generated from ``seed``, ``counts[gravity][eos]`` of each kind."""

    reader = SyntheticReader


class WaveformTableDataset(CatalogueDataset):
    """A wide or long table at ``filepath``, such as the paper's."""

    reader = WaveformTable


class WaveformFolderDataset(CatalogueDataset):
    """A directory or archive of text files at ``path``, with an ``index`` or a ``pattern``."""

    reader = WaveformDirectory


class RichersDataset(CatalogueDataset):
    """``GWdatabase.h5`` of Richers et al. 2017, at ``filepath``."""

    reader = RichersDatabase


class CombinedCatalogueDataset(CatalogueDataset):
    """The concatenation of several catalogues. Each of ``parts`` is a catalog entry."""

    reader = _CombinedDatasetReader
