"""Read-only access to the accuracies that studies have published, in any release's format.

Only ``study.json``, CSV files and ``methods.tex`` are read. Nothing is unpickled or written.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from os.path import expanduser
from typing import Any

import numpy as np
import pandas as pd

from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.experiments.comparison import SplitScores
from ccsn_eos_kedro.io.atomic import read_file
from ccsn_eos_kedro.io.escaping import unescape_table
from ccsn_eos_kedro.io.paths import Location, is_url, locate, translate_io_errors
from ccsn_eos_kedro.study.lineage import Lineage
from ccsn_eos_kedro.study.manifest import read_manifest
from ccsn_eos_kedro.study.results import Results
from ccsn_eos_kedro.waveforms.catalogue import Source

#: The files with the accuracy on each split behind Tables 4 and 5, by dataset. Their rows overlap.
_SCORE_FILES = {
    "scores_table": "scores.csv",
    "transfer_scores_table": "transfer_scores.csv",
    "normalised_scores_table": "normalised_scores.csv",
}
_SCORE_TYPES = {"scenario": str, "model": str, "repeat": int, "accuracy": float, "source": str}
_WAVEFORM_TYPES = {"gravity": str, "id": str, "eos": str, "t_over_w": float}
_SYNTHETIC_SUFFIX = Source("", synthetic=True).label


@dataclass(frozen=True, eq=False)
class StoredStudy:
    """A study's accuracies, and what they depend on.

    Attributes
    ----------
    name
        Its name in tables.
    lineage
        That of the accuracies. It is empty if ``study.json`` is missing or is of release 0.1.0.
    waveforms
        ``gravity, id, eos, t_over_w`` of the used waveforms, in the order that the splits index.
        It is None without ``catalogue.csv``, which an archived study may lack.
    release
        The release that ``methods.tex`` names, or None.
    """

    name: str
    source: Source
    scores: SplitScores
    lineage: Lineage
    waveforms: pd.DataFrame | None
    release: str | None

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters behind the accuracies, nested as they are in ``conf/``."""
        return self.lineage.get_parameters(_SCORE_FILES)


@dataclass(frozen=True)
class StudyStore:
    """The `directory` that has a subdirectory for each study."""

    directory: Location

    def compute_fingerprint(self) -> str:
        """Return a constant, because only the studies that `read_studies` returns are inputs."""
        return ""

    def locate_study(self, name: str) -> Location:
        """Return the directory of the study `name`, or else `name` as a path or URL."""
        path = locate(expanduser(name))  # noqa: PTH111  (Path.expanduser raises for ~unknown.)
        if is_url(name) or name.startswith(".") or path.is_absolute():
            return path
        with translate_io_errors(directory := self.directory / name):
            return directory if directory.is_dir() or not path.is_dir() else path

    def is_located_at(self, name: str, directory: Location) -> bool:
        """Return whether `name` identifies `directory`. An unreachable location does not."""
        try:
            return self.locate_study(name).resolve() == directory.resolve()
        except InputError:
            return False

    def read_studies(self, names: Sequence[str]) -> list[StoredStudy]:
        """Read the two or more studies that `names` identify, as in `locate_study`."""
        if len(names) < 2:
            raise InputError(
                "compare.studies must name two or more studies, the reference first, as in "
                f'--params "compare.studies=local other". {self._describe_studies()}'
            )
        directories = {name: self.locate_study(name).resolve() for name in names}
        studies = []
        for name, directory in directories.items():
            with translate_io_errors(directory):
                if not directory.is_dir():
                    raise InputError(
                        f"compare.studies: {name!r} is neither a study nor a directory. A study "
                        "has the name of the parameter `study`, and exists once a run of it has "
                        f"finished. {self._describe_studies()}"
                    )
            others = {other: path for other, path in directories.items() if other != name}
            if aliases := [other for other, path in others.items() if path == directory]:
                raise InputError(f"compare.studies: {name!r} and {aliases[0]!r} are one study.")
            is_unique = all(path.name != directory.name for path in others.values())
            studies.append(read_study(directory, directory.name if is_unique else name))
        return studies

    def _describe_studies(self) -> str:
        with translate_io_errors(self.directory):
            names = sorted(
                path.name
                for path in (self.directory.iterdir() if self.directory.is_dir() else ())
                if path.name[0].isalnum() and Results(path).manifest_path.exists()
            )
        return f"{self.directory} has {format_names(names, 30) or 'no study'}."


def read_study(directory: Location, name: str) -> StoredStudy:
    """Read the study in `directory`. Raise `InputError` if it has no accuracies."""
    manifest_path = Results(directory).manifest_path
    manifest = read_manifest(manifest_path)
    tables = {
        dataset: table
        for dataset, file_name in _SCORE_FILES.items()
        if dataset in manifest.files or not manifest.files  # An unlisted file is the user's own.
        if (table := _read_table(directory / file_name, _SCORE_TYPES)) is not None and len(table)
    }
    if not tables:
        raise InputError(
            f"compare.studies: {directory} has no accuracies. "
            + (
                "Run the pipeline evaluation or grep_transfer for that study first."
                if manifest_path.exists()
                else "It is not a study's directory, such as data/08_reporting/local."
            )
        )
    scores = pd.concat(tables.values(), ignore_index=True)
    scores = scores.drop_duplicates(["scenario", "model", "repeat"])
    lineage = Lineage(manifest.versions, manifest.dependencies).select(tables)
    catalogue = _read_table(directory / "catalogue.csv", _WAVEFORM_TYPES | {"used": bool})
    waveforms = None if catalogue is None else catalogue.loc[catalogue["used"], [*_WAVEFORM_TYPES]]
    label = scores["source"].iloc[0]
    methods = read_file(directory / "methods.tex") or b""
    release = re.search(rb"kedro, version ([\w.+]+),", methods)
    return StoredStudy(
        name,
        Source(label.removesuffix(_SYNTHETIC_SUFFIX), label.endswith(_SYNTHETIC_SUFFIX)),
        _build_split_scores(scores, lineage, waveforms),
        lineage,
        waveforms,
        release[1].decode() if release else None,
    )


def _build_split_scores(
    scores: pd.DataFrame, lineage: Lineage, waveforms: pd.DataFrame | None
) -> SplitScores:
    """Add the sizes of the splits. Release 0.1.0 recorded none, so it gets the default ones."""
    parameters = lineage.get_parameters(_SCORE_FILES) or default_parameters()
    test, validation = (
        parameters["data_engineering"][f"{part}_fraction"] for part in ("test", "validation")
    )
    if "tested" not in scores and waveforms is not None:
        test_gravity = scores["scenario"].str.split("->").str[-1].str.rstrip("*")
        waveform_count = test_gravity.map(waveforms["gravity"].value_counts())
        scores = scores.assign(tested=np.ceil(test * waveform_count))
    return SplitScores(scores, overlap=test / ((1 - test) * (1 - validation)))


def _read_table(path: Location, types: dict[str, Any]) -> pd.DataFrame | None:
    """Return the CSV file at `path`, which must have the columns of `types`, or None if absent."""
    if (content := read_file(path)) is None:
        return None
    try:
        table = pd.read_csv(
            BytesIO(content),
            usecols=lambda column: column in (*types, "tested"),
            dtype=types | {"tested": float},
            keep_default_na=False,
            na_values={"t_over_w": [""]},
        )
        if missing_columns := [column for column in types if column not in table]:
            raise ValueError(f"it has no column {format_names(missing_columns)}")
    except ValueError as error:
        raise InputError(
            f"{path} is damaged: {str(error).strip().rstrip('.')}. Run that study again."
        ) from error
    return unescape_table(table)
