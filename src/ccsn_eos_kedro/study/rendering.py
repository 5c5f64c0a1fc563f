"""The conversion of artifacts to files. Workers draw the figures, and cache the images."""

from dataclasses import dataclass

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.reporting.artifacts import Artifact
from ccsn_eos_kedro.reporting.figures import Gallery, Plot
from ccsn_eos_kedro.reporting.pages import Page
from ccsn_eos_kedro.reporting.style import FigureStyle


class Renderer:
    """Renders the artifacts of one run in its figure `style`.

    It draws in batches from the calling thread, on the workers that have run the fits. A thread
    for each figure is no alternative, because loky starts a separate process pool for each thread.
    """

    def __init__(self, style: FigureStyle, workers: Workers) -> None:
        self._style, self._workers = style, workers
        self._queue: list[Plot] = []
        self._images: dict[Plot, dict[str, bytes]] = {}

    def enqueue(self, artifact: Artifact) -> None:
        """Add the artifact's figures to the next batch."""
        self._queue += _list_plots(artifact)

    def render(self, artifact: Artifact) -> dict[str, bytes]:
        """Return the content of the artifact's files, by suffix."""
        if any(plot not in self._images for plot in _list_plots(artifact)):
            self.enqueue(artifact)
            self._draw_queue()
        match artifact:
            case Plot():
                return self._render_plot(artifact)
            case Gallery():
                return artifact.render_files(self._render_plot)
            case Page():
                return artifact.render_files(self._images.__getitem__)
            case _:
                return artifact.render_files()

    def _render_plot(self, plot: Plot) -> dict[str, bytes]:
        return plot.render_files(self._style, self._images[plot])

    def _draw_queue(self) -> None:
        jobs = {plot: _DrawingJob(plot, self._style) for plot in self._queue}
        images = self._workers.run(list(jobs.values()), description=None)
        self._images.update(zip(jobs, images, strict=True))
        self._queue.clear()


def _list_plots(artifact: Artifact) -> list[Plot]:
    match artifact:
        case Plot():
            return [artifact]
        case Gallery():
            return list(artifact.plots.values())
        case Page():
            return [item for item in artifact.artifacts if isinstance(item, Plot)]
        case _:
            return []


@dataclass(frozen=True)
class _DrawingJob:
    plot: Plot
    style: FigureStyle

    def key(self) -> str:
        return self.plot.compute_cache_key(self.style)

    def run(self) -> dict[str, bytes]:
        return self.plot.render_images(self.style)
