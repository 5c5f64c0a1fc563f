"""The reporting datasets, which write tables, figures and pages.

Users' catalogs name this module and its classes, so those names are fixed.
"""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO
from typing import Any, NamedTuple

import pandas as pd
from kedro.io import AbstractDataset, DatasetError
from kedro_datasets._typing import HTMLPreview

from ccsn_eos_kedro.datasets import previews
from ccsn_eos_kedro.io.atomic import read_file, replace_file, write_file
from ccsn_eos_kedro.io.escaping import unescape_table
from ccsn_eos_kedro.io.paths import Location, locate
from ccsn_eos_kedro.reporting.artifacts import Artifact, DisabledArtifact
from ccsn_eos_kedro.reporting.figures import Gallery, Plot
from ccsn_eos_kedro.reporting.pages import Page
from ccsn_eos_kedro.reporting.provenance import with_parameters
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.study.rendering import Renderer
from ccsn_eos_kedro.study.run import Run


class _RunContext(NamedTuple):
    dataset_name: str
    run: Run
    renderer: Renderer


class ExhibitDataset(AbstractDataset[Artifact, Artifact]):
    """Writes a page as HTML. It is also the base of the other reporting datasets.

    During a run, `save` writes the files into the study's staging directory, which is promoted when
    the run ends. Outside a run it writes them at `path`, and archives any that they replace.

    Parameters
    ----------
    path
        The local path or fsspec URL of the files, without a suffix.
    filepath
        The pickle that `load` reads. It has what the files lack, such as a drawing function.
    credentials
        The fsspec options, where `path` or `filepath` is a URL.
    needs
        For each optional artifact, by the name of its files, the condition for it to be written.
    """

    #: The suffix of the file whose path kedro-viz displays.
    _main_suffix = ".html"

    def __init__(
        self,
        *,
        path: str,
        filepath: str,
        credentials: dict[str, Any] | None = None,
        needs: Mapping[str, str] | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        self.path = locate(str(path), credentials)
        self._pickle_path = locate(str(filepath), credentials)
        self._condition = (needs or {}).get(self.path.name)
        self._context: _RunContext | None = None
        self.metadata = metadata

    def save(self, data: Artifact) -> None:
        """Write the artifact's files, and its pickle."""
        if isinstance(data, Table | Plot):  # A page offers them for download under this name.
            data = replace(data, name=self.path.name)
        write_file(self._pickle_path, pickle.dumps(data))
        if self._context:
            self._stage(data, self._context)
        else:
            for path, content in self._resolve_paths(data.render_files()).items():
                replace_file(path, content)

    def load(self) -> Artifact:
        """Return the artifact that was last saved."""
        return pickle.loads(self._pickle_path.read_bytes())

    @contextmanager
    def use_staging(self, dataset_name: str, run: Run, renderer: Renderer) -> Iterator[None]:
        """Make `save` write into the staging directory of `run`, until the block ends."""
        self._context = _RunContext(dataset_name, run, renderer)
        try:
            yield
        finally:
            self._context = None

    def _stage(self, artifact: Artifact, context: _RunContext) -> None:
        dataset_name, run, renderer = context
        if isinstance(artifact, Page):
            parameters = run.lineage.get_parameters([dataset_name])
            artifact = replace(
                artifact, provenance=with_parameters(artifact.provenance, parameters)
            )

        def render_files() -> dict[Location, bytes]:
            return self._resolve_paths(renderer.render(artifact))

        if isinstance(artifact, Plot | Gallery):  # One figure at a time would leave workers idle.
            renderer.enqueue(artifact)
            run.staging.defer_write(dataset_name, render_files)
        else:
            run.staging.write(dataset_name, render_files())

    def preview(self) -> HTMLPreview:
        """Return the artifact and then its caption for kedro-viz, or the reason for its absence."""
        artifact = None
        with suppress(DatasetError):  # The pickle may be deleted, or be of another release.
            artifact = self.load()
        if blocks := self._render_preview(artifact):
            caption = [f"{artifact.title}. {artifact.full_caption}"] if artifact else []
            return previews.preview(*blocks, *caption)
        if reason := read_file(self._get_path(".txt")):
            return previews.preview(reason.decode(errors="replace"))
        if self._condition:
            return previews.preview(f"It is made only {self._condition}.")
        if isinstance(artifact, DisabledArtifact):
            return previews.preview("This configuration does not ask for it.")
        return previews.preview(previews.MISSING_MESSAGE)

    def _render_preview(self, artifact: Artifact | None) -> list[str]:
        """Return the blocks of the preview, or none if the artifact is not published."""
        if not (path := self._get_path(".html")).exists():
            return []
        return [*(artifact.findings if isinstance(artifact, Page) else ()), f"Open {path}"]

    def _resolve_paths(self, files: Mapping[str, bytes]) -> dict[Location, bytes]:
        return {self._get_path(suffix): content for suffix, content in files.items()}

    def _get_path(self, suffix: str) -> Location:
        return self.path.with_name(self.path.name + suffix)

    def _exists(self) -> bool:
        return self._pickle_path.exists()

    def _describe(self) -> dict[str, Any]:
        return {"path": str(self._get_path(self._main_suffix))}


class TableDataset(ExhibitDataset):
    """Writes a table as CSV and LaTeX."""

    _main_suffix = ".csv"

    def _render_preview(self, artifact: Artifact | None) -> list[str]:
        if (csv := read_file(self._get_path(".csv"))) is None:
            return []
        if isinstance(artifact, Table):
            cells = artifact.displayed_cells
        else:
            cells = unescape_table(pd.read_csv(BytesIO(csv)))
        return [previews.render_table(cells)]


class FigureDataset(ExhibitDataset):
    """Writes a figure in the `formats` of the parameter ``figures``, and its data as CSV."""

    def __init__(self, *, formats: Sequence[str] = ("png",), **options: Any) -> None:
        super().__init__(**options)
        self._main_suffix = f".{formats[0]}"

    def _render_preview(self, artifact: Artifact | None) -> list[str]:
        plots = artifact.plots if isinstance(artifact, Gallery) else {"": artifact}
        blocks: list[str] = []
        for infix, plot in plots.items():
            png = read_file(self._get_path(f"{infix}.png"))
            is_published = self._get_path(f"{infix}.data.csv").exists()
            if png is None and isinstance(plot, Plot) and is_published:
                png = plot.render_images()[".png"]
            if png:
                blocks.append(previews.render_image(png))
                blocks += [self._get_path(infix + self._main_suffix).name] if infix else []
        return blocks


class GalleryDataset(FigureDataset):
    """Writes several figures of one kind. Their number varies, so it names their directory."""

    def _describe(self) -> dict[str, Any]:
        return {"path": str(self.path.parent)}
