"""Read-only datasets of noise curves, of real noise, and of the signals to identify."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

from pydantic import NonNegativeInt, PositiveFloat, model_validator

from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.datasets.source import SourceDataset
from ccsn_eos_kedro.detector.curves import NoiseCurve, design_curve
from ccsn_eos_kedro.detector.observations import Observation, Simulation, Strain, Unreadable
from ccsn_eos_kedro.errors import format_names
from ccsn_eos_kedro.experiments.inference.examples import example_events, make_example_observations
from ccsn_eos_kedro.io.paths import PathOrUrl
from ccsn_eos_kedro.options import Options
from ccsn_eos_kedro.readers.noise_curve import read_curve
from ccsn_eos_kedro.readers.observations import (
    EventFiles,
    InputDirectory,
    NoiseFiles,
    StrainFile,
    WaveformFiles,
)


class LazyObservations(Sequence[Observation]):
    """Observations that are read on each access, so that only one is in memory at a time.

    A slice is lazy too, and is small enough to send to a worker.
    """

    def __init__(self, readers: Sequence[Callable[[], Observation]]) -> None:
        self._readers = readers

    def __len__(self) -> int:
        return len(self._readers)

    def __getitem__(self, index: Any) -> Any:
        selection = self._readers[index]
        return LazyObservations(selection) if isinstance(index, slice) else selection()

    def __iter__(self) -> Iterator[Observation]:
        return (read() for read in self._readers)

    def compute_fingerprint(self) -> list[str]:
        """Return the content hash of each observation."""
        return list(map(compute_fingerprint, self))


class _CurvesReader(InputDirectory):
    files: dict[str, PathOrUrl]

    def read(self) -> dict[str, NoiseCurve]:
        return {name: read_curve(name, self.find(file)) for name, file in self.files.items()}


class _NoiseReader(InputDirectory):
    stretches: dict[str, NoiseFiles]

    def read(self) -> dict[str, dict[str, Strain]]:
        return {name: files.read(self) for name, files in self.stretches.items()}


class _ObservationsReader(InputDirectory):
    events: tuple[EventFiles, ...] = ()
    strain: tuple[StrainFile, ...] = ()
    waveforms: tuple[WaveformFiles, ...] = ()

    @model_validator(mode="after")
    def _require_files(self) -> Self:
        if not (self.events or self.strain or self.waveforms):
            raise ValueError("list a file under events, strain or waveforms")
        return self

    @model_validator(mode="after")
    def _require_unique_event_names(self) -> Self:
        name_counts = Counter(event.name.strip() for event in self.events)
        if duplicates := [name for name, count in name_counts.items() if count > 1]:
            raise ValueError(
                f"several events have the name {format_names(duplicates)}, so their results could "
                "not be told apart. Give each a unique name"
            )
        return self

    def read(self) -> LazyObservations:
        entries: list[EventFiles | StrainFile] = [*self.events, *self.strain]
        named_readers: list[tuple[str, Callable[[], Observation]]] = [
            *((entry.name, partial(entry.read, self)) for entry in entries),
            *(reader for files in self.waveforms for reader in files.make_readers(self)),
        ]
        # Files are named by their base names, which repeat across directories and bounce times.
        readers, name_counts = [], Counter[str]()
        for name, read in named_readers:
            name_counts[name] += 1
            number = name_counts[name]
            readers.append(read if number == 1 else partial(_read_numbered, read, number))
        return LazyObservations(readers)


def _read_numbered(read: Callable[[], Observation], number: int) -> Observation:
    observation = read()
    return replace(observation, name=f"{observation.name} ({number})")


class _SimulationsReader(InputDirectory):
    waveforms: tuple[WaveformFiles, ...] = ()

    def read(self) -> list[Simulation | Unreadable]:
        return [simulation for files in self.waveforms for simulation in files.read(self)]


class _ExamplesReader(Options):
    noise_curve: str
    distance_kpc: PositiveFloat
    seed: NonNegativeInt
    event_distance_kpc: PositiveFloat | None = None

    def read(self) -> list[Observation]:
        observations = make_example_observations(
            design_curve(self.noise_curve), self.distance_kpc, self.seed
        )
        if self.event_distance_kpc is None:
            return observations
        return [*example_events(self.event_distance_kpc, self.seed), *observations]


class NoiseCurvesDataset(SourceDataset[dict[str, NoiseCurve]]):
    """Custom noise curves: ``files`` maps a name to an ASD file in the directory ``path``."""

    reader = _CurvesReader


class NoiseStrainDataset(SourceDataset[dict[str, dict[str, Strain]]]):
    """Real noise in the directory ``path``. Each of ``stretches`` has files for each site."""

    reader = _NoiseReader


class ObservationsDataset(SourceDataset[LazyObservations]):
    """A network's ``events``, one detector's ``strain`` and clean ``waveforms``, in ``path``."""

    reader = _ObservationsReader


class SimulationsDataset(SourceDataset[list[Simulation | Unreadable]]):
    """Simulated supernovae in the directory ``path``, listed under ``waveforms``, or none."""

    reader = _SimulationsReader


class ExampleObservationsDataset(SourceDataset[list[Observation]]):
    """Five synthetic signals, and with ``event_distance_kpc`` two events in three detectors."""

    reader = _ExamplesReader
