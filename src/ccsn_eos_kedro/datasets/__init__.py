"""Kedro datasets. Those exported here are the sources that ``raw_waveforms`` can have."""

from ccsn_eos_kedro.datasets.catalogue import (
    CombinedCatalogueDataset,
    RichersDataset,
    SyntheticCatalogueDataset,
    WaveformFolderDataset,
    WaveformTableDataset,
)

__all__ = [
    "CombinedCatalogueDataset",
    "RichersDataset",
    "SyntheticCatalogueDataset",
    "WaveformFolderDataset",
    "WaveformTableDataset",
]
