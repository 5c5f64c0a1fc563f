"""The datasets that give ``compare`` the stored studies, and a directory of its own."""

from ccsn_eos_kedro.datasets.source import SourceDataset
from ccsn_eos_kedro.io.paths import PathOrUrl, StorageOptions, require_local_path
from ccsn_eos_kedro.study.results import Results
from ccsn_eos_kedro.study.run import Study
from ccsn_eos_kedro.study.stored import StudyStore


class _StudyStoreOptions(StorageOptions):
    path: PathOrUrl

    def read(self) -> StudyStore:
        return StudyStore(self.locate(self.path))


class _ComparisonOptions(StorageOptions):
    path: PathOrUrl
    filepath: PathOrUrl

    def read(self) -> Study:
        results = Results(self.locate(self.path), has_methods=False)
        return Study(results, require_local_path(self.filepath, "The filepath of comparison_study"))


class StudyStoreDataset(SourceDataset[StudyStore]):
    """The studies that have a directory under ``path``. They are only read."""

    reader = _StudyStoreOptions


class ComparisonDataset(SourceDataset[Study]):
    """The comparison's results directory at ``path``, and its lineage at ``filepath``."""

    reader = _ComparisonOptions
