"""The file format of a study's lineage: ``study.json``."""

import json
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.atomic import read_file
from ccsn_eos_kedro.io.paths import Location
from ccsn_eos_kedro.io.typed_json import decode_typed, encode_typed
from ccsn_eos_kedro.migrations.study import migrate_manifest
from ccsn_eos_kedro.study.lineage import Lineage

FORMAT_VERSION = 4
#: The key in the file for each attribute of `Manifest`.
_SERIALISED_NAMES = {"versions": "facts", "dependencies": "needs", "files": "files"}


@dataclass
class Manifest(Lineage):
    """A lineage, with the files of each artifact.

    Attributes
    ----------
    files
        For each dataset, its file names. A file outside the study's directory has its full path.
    """

    files: dict[str, list[str]] = field(default_factory=dict)

    def to_json(self) -> bytes:
        """Serialise the manifest. Equal manifests give equal bytes."""
        content = {key: getattr(self, name) for name, key in _SERIALISED_NAMES.items()}
        content["format_version"] = FORMAT_VERSION
        return json.dumps(encode_typed(content), sort_keys=True, indent=1).encode()

    def is_consistent(self) -> bool:
        """Return whether every file has a dataset, and every dependency has a version."""
        names = set(self.dependencies).union(*self.dependencies.values())
        return self.files.keys() <= self.dependencies.keys() and names <= self.versions.keys()


def read_manifest(path: Location) -> Manifest:
    """Return the manifest at `path`, or an empty one if the file is missing or corrupt.

    Raises
    ------
    InputError
        If a later release wrote the file, whose results this one could misattribute.
    """
    text, format_version = read_file(path) or b"", FORMAT_VERSION
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        content = migrate_manifest(json.loads(text, object_hook=decode_typed))
        if (format_version := max(content["format_version"], FORMAT_VERSION)) == FORMAT_VERSION:
            attributes = {name: content[key] for name, key in _SERIALISED_NAMES.items()}
            manifest = TypeAdapter(Manifest).validate_python(attributes)
            if manifest.is_consistent():
                return manifest
    if format_version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {format_version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade ccsn_eos_kedro, or set another study."
        )
    return Manifest()
