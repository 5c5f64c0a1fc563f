"""Catalog options that list files of detector strain and of noise-free simulated waveforms."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    model_validator,
)

from ccsn_eos_kedro.detector.conditioning.data_quality import VetoSegment
from ccsn_eos_kedro.detector.observations import (
    Event,
    Simulation,
    Strain,
    Unreadable,
    check_distinct,
)
from ccsn_eos_kedro.detector.sites import normalise_site_name
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.paths import Location, PathOrUrl, StorageOptions, expand_glob, is_url
from ccsn_eos_kedro.options import Names, Options, Span
from ccsn_eos_kedro.readers import alert
from ccsn_eos_kedro.readers.samples import WaveformColumns
from ccsn_eos_kedro.readers.strain import read_strain
from ccsn_eos_kedro.waveforms.catalogue import Record

#: The veto on each side of a single time in `avoid_s`. It covers a binary black hole merger.
_VETO_HALF_WIDTH_S = 1


class InputDirectory(StorageOptions):
    """The directory `path`, to which a catalog entry's file names are relative."""

    path: PathOrUrl

    def find(self, file: str) -> Location:
        """Return the location of `file`. A URL or an absolute path may be outside `path`."""
        return self.locate(file) if is_url(file) else self.locate(self.path) / file


class DetectorFile(Options):
    """One detector's file, pattern or list of files, with the options of `read_strain`."""

    file: Annotated[
        list[PathOrUrl],
        Field(min_length=1),
        BeforeValidator(lambda file: file if isinstance(file, list | tuple) else [file]),
    ]
    filter: str | None = None
    noise_curve: str | None = None
    channel: str | None = None
    time_unit: Literal["s", "ms"] = "s"
    ignore_flags: Names | None = None
    scale: PositiveFloat | Literal["pycbc"] = 1

    def read_strain(
        self, directory: InputDirectory, bounce_s: float | None, site: str | None = None
    ) -> Strain:
        """Read the strain, and raise if the file names a detector other than `site`."""
        strain = read_strain(
            [directory.find(file) for file in self.file],
            bounce_s,
            noise_curve=self.noise_curve,
            channel=self.channel,
            time_unit=self.time_unit,
            ignore_flags=self.ignore_flags or (),
            filter=self.filter,
            scale=self.scale,
        )
        return strain if site is None else strain.at_site(site)


#: Each site's file, as a bare name or as a mapping of options.
type SiteFiles[File: DetectorFile] = Annotated[
    dict[
        Annotated[str, AfterValidator(normalise_site_name)],
        Annotated[
            File,
            BeforeValidator(lambda entry: entry if isinstance(entry, dict) else {"file": entry}),
        ],
    ],
    Field(min_length=1),
]


class BounceTime(Options):
    """The time of a bounce, as `bounce_s` on the files' clock or as `time_utc`."""

    bounce_s: float | None = None
    time_utc: str | datetime | None = None

    @model_validator(mode="after")
    def _validate_time(self) -> Self:
        if (self.bounce_s is None) == (self.time_utc is None):
            raise ValueError("give the time as either bounce_s or time_utc")
        self.get_time_s()
        return self

    def get_time_s(self) -> float:
        """Return `bounce_s`, or else `time_utc` in GPS seconds."""
        return alert.parse_gps_time(self.time_utc or "") if self.bounce_s is None else self.bounce_s


class StrainFile(DetectorFile, BounceTime):
    """One signal in one detector. `bounce_s` is in seconds, whatever the file's `time_unit`."""

    @property
    def name(self) -> str:
        """The base name of the first file or pattern."""
        return _get_base_name(self.file[0])

    def read(self, directory: InputDirectory) -> Strain | Unreadable:
        """Read the file."""
        try:
            return self.read_strain(directory, self.get_time_s())
        except InputError as error:
            return Unreadable(self.name, str(error))


class EventFiles(BounceTime):
    """One signal in a network, with the attributes of `Event`. `ra` and `dec` may have units."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    strain: SiteFiles[DetectorFile]
    time_error_s: float | None = None
    seen_at: str | None = None
    ra: str | None = None
    dec: str | None = None
    ra_deg: float | None = None
    dec_deg: float | None = None
    sky_error_deg: NonNegativeFloat = 0
    distance_kpc: float | None = None
    distance_error_kpc: float = 0

    @model_validator(mode="after")
    def _validate_event(self) -> Self:
        self._build_event({}, {})
        return self

    def read(self, directory: InputDirectory) -> Event | Unreadable:
        """Read each detector's files, and exclude the detectors that cannot be read."""
        strains, errors = {}, {}
        for site, file in self.strain.items():
            try:
                strains[site] = file.read_strain(directory, self.get_time_s(), site)
            except InputError as error:
                errors[site] = str(error)
        if not strains:
            return Unreadable(self.name, " ".join(errors.values()))
        try:
            return self._build_event(strains, errors)
        except InputError as error:
            return Unreadable(self.name, str(error))

    def _build_event(self, strains: dict[str, Strain], errors: dict[str, str]) -> Event:
        return Event(
            self.name,
            self.get_time_s(),
            strains,
            _resolve_angle_deg("ra", self.ra, self.ra_deg),
            _resolve_angle_deg("dec", self.dec, self.dec_deg),
            self.sky_error_deg,
            errors,
            time_error_s=self.time_error_s,
            seen_at=self.seen_at,
            distance_kpc=self.distance_kpc,
            distance_error_kpc=self.distance_error_kpc,
        )


def _resolve_angle_deg(name: str, angle: str | None, angle_deg: float | None) -> float | None:
    if angle is not None and angle_deg is not None:
        raise InputError(f"give either {name} or {name}_deg, not both")
    return angle_deg if angle is None else alert.parse_angle_deg(name, angle)


class NoiseFiles(Options):
    """A network's noise, with the times and spans in `avoid_s` vetoed."""

    strain: SiteFiles[DetectorFile]
    avoid_s: tuple[float | Span, ...] = ()

    def read(self, directory: InputDirectory) -> dict[str, Strain]:
        """Read each detector's files in full."""
        vetoes = [
            VetoSegment(
                *(
                    span
                    if isinstance(span, tuple)
                    else (span - _VETO_HALF_WIDTH_S, span + _VETO_HALF_WIDTH_S)
                ),
                "a time to avoid",
            )
            for span in self.avoid_s
        ]
        strains = {
            site: file.read_strain(directory, None, site) for site, file in self.strain.items()
        }
        check_distinct(strains)
        for veto in vetoes:
            if not any(
                veto.start_s < strain.end_s and strain.start_s < veto.end_s
                for strain in strains.values()
            ):
                raise InputError(
                    f"avoid_s has {veto.start_s:.3f} to {veto.end_s:.3f} s, which is in none "
                    "of its files. Give times on the files' own clock."
                )
        return {
            site: replace(strain, flags=(*strain.flags, *vetoes))
            for site, strain in strains.items()
        }


class WaveformFiles(WaveformColumns):
    """Files of noise-free strain. `file` may be a glob pattern, such as ``*.dat``.

    `cross_file` holds the h× of a single `file`, if the polarisations are stored separately.
    """

    file: PathOrUrl
    cross_file: PathOrUrl | None = None
    bounce_ms: float | None = None

    def read(self, directory: InputDirectory) -> list[Simulation | Unreadable]:
        """Read the files."""
        return [read() for _, read in self.make_readers(directory)]

    def make_readers(
        self, directory: InputDirectory
    ) -> list[tuple[str, Callable[[], Simulation | Unreadable]]]:
        """Return the name of each matching file, and a function that reads it."""
        try:
            paths = expand_glob(directory.find(self.file))
            if self.cross_file and len(paths) > 1:
                raise InputError(f"{self.file} matches several files, but has one cross_file.")
        except InputError as error:
            name = _get_base_name(self.file)
            return [(name, partial(Unreadable, name, str(error)))]
        return [(path.name, partial(self._read, directory, path)) for path in paths]

    def _read(self, directory: InputDirectory, path: Location) -> Simulation | Unreadable:
        try:
            time_ms, (plus_cm, *cross_cm) = self.read_samples(path)
            if self.cross_file:
                cross_ms, (*cross_cm,) = self.read_samples(directory.find(self.cross_file))
                if not np.array_equal(cross_ms, time_ms):
                    raise InputError(f"{path} and {self.cross_file} do not have the same times.")
        except InputError as error:
            return Unreadable(path.name, str(error))
        return Simulation(path.name, Record(time_ms, plus_cm), self.bounce_ms, *cross_cm[:1])


def _get_base_name(file: str) -> str:
    return file.replace("\\", "/").rpartition("/")[2]
