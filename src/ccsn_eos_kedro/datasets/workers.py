"""The datasets that give a run its workers, its cache of fits and its study."""

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.datasets.source import SourceDataset
from ccsn_eos_kedro.io.paths import PathOrUrl, StorageOptions, require_local_path
from ccsn_eos_kedro.options import Options
from ccsn_eos_kedro.study.results import Results
from ccsn_eos_kedro.study.run import Study


class _WorkersOptions(Options):
    path: PathOrUrl
    n_jobs: int
    scheduler: str | None

    def read(self) -> Workers:
        return Workers(
            require_local_path(self.path, "The path of workers"), self.n_jobs, self.scheduler
        )


class _StudyOptions(StorageOptions):
    path: PathOrUrl
    filepath: PathOrUrl

    def read(self) -> Study:
        lineage_path = require_local_path(self.filepath, "The filepath of study")
        return Study(Results(self.locate(self.path)), lineage_path)


class WorkersDataset(SourceDataset[Workers]):
    """`Workers` that cache their fits in the directory ``path``. They start at the first job."""

    reader = _WorkersOptions


class StudyDataset(SourceDataset[Study]):
    """The results directory at ``path``, and the intermediate datasets' lineage at ``filepath``."""

    reader = _StudyOptions
