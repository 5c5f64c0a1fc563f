"""The parameters, data and code in which a stored study differs from a reference."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ccsn_eos_kedro.io.hashing import compute_digest
from ccsn_eos_kedro.study.lineage import CODE
from ccsn_eos_kedro.study.stored import StoredStudy

PARAMETERS, DATA, SOFTWARE = KINDS = ("parameters", "data", "code")
_HASH_LENGTH = 12


class Difference(NamedTuple):
    """One property of a `kind` in `KINDS`, with its formatted value in each of two studies."""

    kind: str
    name: str
    reference_value: str
    value: str


def find_differences(study: StoredStudy, reference: StoredStudy) -> list[Difference]:
    """Return the recorded properties that differ. See `find_unknown_kinds` for the others."""
    shared_models = set(study.scores.table["model"]) & set(reference.scores.table["model"])
    pair = reference, study
    properties = {
        PARAMETERS: [_describe_parameters(item, shared_models) for item in pair],
        DATA: [_describe_data(item) for item in pair],
        SOFTWARE: [_describe_code(item) for item in pair],
    }
    differences = []
    for kind, (reference_values, values) in properties.items():
        for name in reference_values | values if reference_values and values else ():
            old, new = (item.get(name, "not set") for item in (reference_values, values))
            if old != new and None not in (old, new):
                differences.append(Difference(kind, name, str(old), str(new)))
    # The hash function is part of the code, so hashes of different code can differ for equal data.
    if _has_equal_versions(study, reference, CODE):
        old, new = (_get_hash(item, "raw_waveforms") for item in pair)
        differences += [Difference(DATA, "hash of the input", str(old), str(new))] * (old != new)
    return sorted(differences, key=lambda difference: KINDS.index(difference.kind))


def find_unknown_kinds(study: StoredStudy, reference: StoredStudy) -> list[str]:
    """Return the `KINDS` that may differ although `find_differences` lists nothing of them."""
    is_known = {
        PARAMETERS: study.parameters and reference.parameters,
        DATA: any(_has_equal_versions(study, reference, name) for name in (CODE, "raw_waveforms")),
        SOFTWARE: _describe_code(study) and _describe_code(reference),
    }
    return [kind for kind in KINDS if not is_known[kind]]


def get_unpaired_reason(study: StoredStudy, reference: StoredStudy) -> str | None:
    """Return why the two studies are not known to share their splits, or None if they do.

    The hash of ``splits`` covers only row indices, so the rows must be the same simulations too.
    """
    for item in (study, reference):
        if not _get_hash(item, "splits"):
            return f"{item.name} has no record of its splits"
    if not _has_equal_versions(study, reference, "waveforms"):
        if study.waveforms is None or reference.waveforms is None:
            return "catalogue.csv is missing, so their waveforms cannot be matched"
        if _hash_waveform_list(study) != _hash_waveform_list(reference):
            return "they use different waveforms"
    if _has_equal_versions(study, reference, "splits"):
        return None
    if _has_equal_versions(study, reference, CODE):
        return "their splits differ"
    return "their records of the splits differ"


def _hash_waveform_list(study: StoredStudy) -> str | None:
    """Hash the used rows of ``catalogue.csv``. Unlike ``study.json``, this suits every release."""
    if study.waveforms is None:
        return None
    return compute_digest(study.waveforms.round(6).to_csv(index=False))[:_HASH_LENGTH]


def _get_hash(study: StoredStudy, name: str) -> str | None:
    return study.lineage.versions.get(name, "")[:_HASH_LENGTH] or None


def _has_equal_versions(study: StoredStudy, reference: StoredStudy, name: str) -> bool:
    version = study.lineage.versions.get(name)
    return bool(version) and version == reference.lineage.versions.get(name)


def _describe_parameters(study: StoredStudy, models: set[str]) -> dict[str, str | None]:
    """Return each parameter as JSON, by dotted name. Of the definitions, only `models` count."""
    parameters = study.parameters
    if definitions := parameters.get("models"):
        parameters["models"] = {name: definitions[name] for name in definitions if name in models}
    return dict(_format_leaves(parameters))


def _format_leaves(group: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in group.items():
        if isinstance(value, dict):
            yield from _format_leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", json.dumps(value, ensure_ascii=False)


def _describe_data(study: StoredStudy) -> dict[str, str | None]:
    """Return the source, the EOS and the numbers of waveforms. An unknown one is None."""
    eos = counts = None
    if study.waveforms is not None:
        eos = ", ".join(sorted(study.waveforms["eos"].unique()))
        sizes = study.waveforms.groupby("gravity").size()
        counts = ", ".join(f"{count} {gravity}" for gravity, count in sizes.items())
    return {
        "source": study.source.label,
        "EOS": eos,
        "waveforms used": counts,
        "hash of their ids and T/|W|": _hash_waveform_list(study),
    }


def _describe_code(study: StoredStudy) -> dict[str, str | None]:
    """Return the release and the hashes of the code, or nothing if there is no such hash."""
    if not (package_hash := _get_hash(study, CODE)):
        return {}
    user_code = [name for name in study.lineage.versions if name.startswith(f"{CODE} of ")]
    return {
        "release": study.release,
        "hash of the package and its libraries": package_hash,
        **{"hash" + name.removeprefix(CODE): _get_hash(study, name) for name in user_code},
    }
