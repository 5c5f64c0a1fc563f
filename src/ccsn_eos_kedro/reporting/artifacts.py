"""What tables, figures and pages have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields

from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.waveforms.catalogue import Source


@dataclass(frozen=True, eq=False)
class Artifact(ABC):
    """A published result: a table, a figure or a page.

    Attributes
    ----------
    notes
        What the artifact omits, and why. A run prints the notes when it ends.
    failures
        The inputs that could not be used. A run that has any ends with a non-zero exit status.
    name
        The stem of its file names. Its dataset sets it, and a page's download links use it.
    """

    title: str
    caption: str
    source: Source
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    failures: tuple[str, ...] = field(default=(), kw_only=True)
    name: str = field(default="", kw_only=True)

    @property
    def full_caption(self) -> str:
        """The caption with the notes and the data source."""
        return " ".join([self.caption, *self.notes, f"Data: {self.source.label}."]).strip()

    def compute_fingerprint(self) -> str:
        """Hash the content. `name` is excluded, so that saving and loading keeps the hash."""
        names = [attribute.name for attribute in fields(self) if attribute.name != "name"]
        content = [getattr(self, name) for name in names]
        return compute_fingerprint([type(self).__name__, content])

    @abstractmethod
    def render_files(self) -> dict[str, bytes]:
        """Return the content of the artifact's files, by suffix."""


class SkippedArtifact(Artifact):
    """A placeholder for a table or figure that cannot be computed from this catalogue."""

    def __init__(self, title: str, reason: str, source: Source) -> None:
        super().__init__(title, "", source, notes=(f"Left out because {reason}.",))

    def render_files(self) -> dict[str, bytes]:
        """Return the reason, as a text file that replaces the artifact's files."""
        return {".txt": f"{self.title}. {self.full_caption}\n".encode()}


class DisabledArtifact(Artifact):
    """A placeholder for an artifact that the configuration disables. Pages omit it."""

    def __init__(self, source: Source) -> None:
        super().__init__("", "", source)

    def render_files(self) -> dict[str, bytes]:
        """Return no files."""
        return {}
