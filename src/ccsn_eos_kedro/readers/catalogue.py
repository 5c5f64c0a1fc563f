"""Loading of a catalogue in any layout from the options of its catalog entry, with no Kedro."""

import logging
from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, ValidationError

from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.errors import InputError, format_names
from ccsn_eos_kedro.options import Options, format_validation_errors
from ccsn_eos_kedro.readers.combine import combine_catalogues
from ccsn_eos_kedro.readers.directory import WaveformDirectory
from ccsn_eos_kedro.readers.richers import RichersDatabase
from ccsn_eos_kedro.readers.table import WaveformTable
from ccsn_eos_kedro.waveforms.catalogue import Catalogue
from ccsn_eos_kedro.waveforms.screening import REFERENCE_PREFIX, Selection, prepare

logger = logging.getLogger(__name__)


class SyntheticReader(Options):
    """The options of `synthetic_catalogue`."""

    seed: NonNegativeInt
    counts: dict[Literal["GR", "GREP"], dict[str, NonNegativeInt]]

    def read(self) -> Catalogue:
        """Generate the catalogue."""
        from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

        return synthetic_catalogue(**self.model_dump())


class CombinedReader(Options):
    """The options of `combine_catalogues`. Each of `parts` is a catalog entry."""

    parts: dict[str, dict[str, Any]] = Field(min_length=2)
    shared_time_origin: bool = False
    name: str | None = None

    def read(self) -> Catalogue:
        """Read every part, and concatenate them."""
        parts = {name: self.read_part(name) for name in self.parts}
        return combine_catalogues(parts, shared_time_origin=self.shared_time_origin, name=self.name)

    def read_part(self, name: str) -> Catalogue:
        """Read the entry of `parts` that has this `name`."""
        return read_catalogue(**self.parts[name])


#: The reader of each dataset class that a catalog entry's ``type`` can name.
READERS: dict[str, Any] = {
    "CombinedCatalogueDataset": CombinedReader,
    "RichersDataset": RichersDatabase,
    "SyntheticCatalogueDataset": SyntheticReader,
    "WaveformFolderDataset": WaveformDirectory,
    "WaveformTableDataset": WaveformTable,
}
_TABLE_ONLY_OPTIONS = WaveformTable.model_fields.keys() - WaveformDirectory.model_fields.keys()
_DIRECTORY_ONLY_OPTIONS = WaveformDirectory.model_fields.keys() - WaveformTable.model_fields.keys()


def load_catalogue(
    path: str | PathLike[str] | None = None,
    *,
    data_engineering: Mapping[str, Any] | None = None,
    **options: Any,
) -> Catalogue:
    """Read waveforms, and prepare them for training as the ``data_engineering`` pipeline does.

    Parameters
    ----------
    path
        The path or URL of a table, of a directory or archive of text files, or of the HDF5 file of
        Richers et al. 2017. A synthetic or combined catalogue has none.
    data_engineering
        Values of ``eos``, ``t_over_w``, ``window_ms`` and ``min_class_size`` to use in place of
        those in ``conf/base``.
    options
        Those of the catalog entry, which ``docs/data-sources.md`` lists. ``type`` is needed only
        where the suffix of `path` and the other options do not imply it.

    Returns
    -------
    Catalogue
        The selected waveforms, validated and with each bounce measured. GR waveforms that serve
        only to correct GREP come last, with a ``reason``. A source that gives no EOS cannot be
        trained on, and is returned as it was read.

    Examples
    --------
    >>> len(load_catalogue(seed=0, counts={"GR": {"SFHo": 10, "LS220": 12}}))
    22
    """
    defaults = default_parameters()["data_engineering"]
    values = {name: defaults[name] for name in Selection.model_fields}
    selection = _validate(Selection, values | dict(data_engineering or {}), "data_engineering")
    raw = read_catalogue(path, **options)
    if len(raw) and (raw.table["eos"] == "").all():
        return raw
    prepared = prepare(raw, selection)
    reasons = prepared.table["reason"]
    is_excluded = (reasons != "") & ~reasons.str.startswith(REFERENCE_PREFIX)
    for reason, count in reasons[is_excluded].value_counts().items():
        logger.warning("%s: left out %d of %d: %s.", raw.source.name, count, len(raw), reason)
    return prepared.select(~is_excluded)


def read_catalogue(path: str | PathLike[str] | None = None, **options: Any) -> Catalogue:
    """Return what the catalog loads for an entry with these `options`, and this `path`."""
    options.pop("metadata", None)  # Every catalog entry may have it, for Kedro's plugins.
    if path is not None and "filepath" in options:
        raise InputError(f"Give either path={str(path)!r} or filepath, not both.")
    if type_name := options.pop("type", None):
        if not (reader := READERS.get(str(type_name).rpartition(".")[2])):
            raise InputError(f"type={type_name!r} is not one of {format_names(READERS)}.")
    else:
        reader = _infer_reader(path, options)
    if path is not None:
        options["filepath" if "filepath" in reader.model_fields else "path"] = str(path)
    subject = path or options.get("filepath", "The catalogue")
    return _validate(reader, options, str(subject)).read()


def _infer_reader(path: str | PathLike[str] | None, options: Mapping[str, Any]) -> Any:
    """Return the reader that the `options` imply or, failing that, the suffix of `path`."""
    if "parts" in options:
        return CombinedReader
    if "counts" in options:
        return SyntheticReader
    if not (name := str(path or options.get("filepath", "")).lower()):
        raise InputError("A catalogue needs a path, unless it has the option parts or counts.")
    if name.endswith((".h5", ".hdf5")):
        return RichersDatabase
    if options.keys() & _DIRECTORY_ONLY_OPTIONS:
        return WaveformDirectory
    is_table = name.removesuffix(".gz").endswith((".csv", ".tsv"))
    return WaveformTable if is_table or options.keys() & _TABLE_ONLY_OPTIONS else WaveformDirectory


def _validate[Validated: Options](
    options_class: type[Validated], values: Mapping[str, Any], subject: str
) -> Validated:
    try:
        return options_class(**values)
    except ValidationError as error:
        raise InputError(
            f"{subject}: {'; '.join(format_validation_errors(error, 'option'))}. "
            f"Its options are {', '.join(sorted(options_class.model_fields))}."
        ) from None
