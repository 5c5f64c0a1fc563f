"""The file that ``train`` writes and ``predict`` reads."""

from contextlib import suppress
from typing import Any, cast

from kedro.io import AbstractVersionedDataset, Version
from kedro.io.core import VersionNotFoundError
from kedro_datasets._typing import TablePreview

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.classifiers import Classifiers, archive
from ccsn_eos_kedro.io.atomic import replace_file
from ccsn_eos_kedro.io.paths import Location, locate, translate_io_errors


class ClassifiersDataset(AbstractVersionedDataset[Classifiers, Classifiers]):
    """Trained classifiers at `filepath`, which may be a URL."""

    def __init__(
        self,
        *,
        filepath: str,
        version: Version | None = None,
        credentials: dict[str, Any] | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        path: Any = locate(filepath, credentials)
        # Kedro passes these functions strings, which carry no credentials.
        super().__init__(
            path,
            version,
            exists_function=lambda name: locate(name, credentials).exists(),
            glob_function=lambda _: [str(directory / path.name) for directory in path.glob("*")],
        )
        self.metadata = metadata

    def load(self) -> Classifiers:
        """Load the file, without running code from it."""
        if not self._exists():
            raise InputError(
                f"{self._filepath} does not exist. Run `kedro run --pipeline train` first, or give "
                "the catalog's `classifiers` entry the filepath of a file that you have."
            )
        return Classifiers.load(cast(Location, self._get_load_path()))

    def save(self, data: Classifiers) -> None:
        """Write the file. An existing file with different content moves to ``_earlier/``."""
        replace_file(cast(Location, self._get_save_path()), archive.pack(data))

    def preview(self) -> TablePreview:
        """Return the held-out accuracies for kedro-viz."""
        if not self._exists():
            return TablePreview({"index": [0], "columns": [""], "data": [["Not trained yet."]]})
        classifiers = self.load()
        table = classifiers.accuracy().round(1).assign(source=classifiers.source.label)
        return TablePreview(table.to_dict(orient="split"))

    def _exists(self) -> bool:
        with translate_io_errors(str(self._filepath)), suppress(VersionNotFoundError):
            return cast(Location, self._get_load_path()).exists()
        return False

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self._filepath), "version": self._version}
