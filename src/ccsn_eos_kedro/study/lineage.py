"""The dependencies of each dataset, which decide whether it is outdated."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from ccsn_eos_kedro.io.hashing import compute_digest

PARAMETER_PREFIX = "params:"
#: The dependency of every dataset on the package and its libraries. ``study.json`` has this name.
CODE = "the code"
_MAX_VALUES_LENGTH = 60


@dataclass
class Lineage:
    """A set of mutually consistent datasets.

    Attributes
    ----------
    versions
        The value of each ``params:<name>``, and the hash of each dataset and of the code.
    dependencies
        For each node output, the names of all its direct and indirect inputs.

    Examples
    --------
    >>> lineage = Lineage({"params:svm": {"C": 10, "degree": 4}, "params:seed": 0})
    >>> lineage.add_dataset("scores", "1f", ["params:svm"])
    >>> lineage.add_dataset("table", "9c", ["scores"])
    >>> lineage.describe_changes(["table"], {"params:svm.C": 1, "params:seed": 1})
    ['svm.C (10, now 1)']
    """

    versions: dict[str, Any] = field(default_factory=dict)
    dependencies: dict[str, list[str]] = field(default_factory=dict)

    def find_upstream(self, names: Iterable[str]) -> list[str]:
        """Return `names` and their dependencies, sorted."""
        upstream = {item for name in names for item in (name, *self.dependencies.get(name, ()))}
        return sorted(upstream & self.versions.keys())

    def add_dataset(self, name: str, fingerprint: str, inputs: Iterable[str]) -> None:
        """Record a dataset that a node has computed from `inputs`."""
        self.versions[name], self.dependencies[name] = fingerprint, self.find_upstream(inputs)

    def select(self, datasets: Iterable[str]) -> Self:
        """Return the lineage of `datasets` and of their dependencies."""
        names = self.find_upstream(datasets)
        selected = set(names)
        dependencies = {
            name: inputs
            for name, inputs in self.dependencies.items()
            if selected.issuperset([name, *inputs])
        }
        return type(self)({name: self.versions[name] for name in names}, dependencies)

    def describe_changes(self, datasets: Iterable[str], versions: Mapping[str, Any]) -> list[str]:
        """Describe where `versions` differ from the recorded dependencies of `datasets`.

        A change that is downstream of another change is omitted.
        """
        names = {dependency for name in datasets for dependency in self.dependencies[name]}
        changes = self._find_changes(names, versions)
        root_causes = [
            name for name in changes if changes.keys().isdisjoint(self.dependencies.get(name, ()))
        ]
        return sorted({description for name in root_causes for description in changes[name]})

    def find_outdated(self, versions: Mapping[str, Any]) -> set[str]:
        """Return the datasets with a dependency that has another value in `versions`."""
        changed = self._find_changes(self.versions, versions).keys()
        return {
            name for name, inputs in self.dependencies.items() if not changed.isdisjoint(inputs)
        }

    def merge(self, newer: Lineage) -> Self:
        """Return the datasets of `newer`, and those of this lineage that it does not outdate."""
        valid = self.select(self.dependencies.keys() - self.find_outdated(newer.versions))
        return type(self)(valid.versions | newer.versions, valid.dependencies | newer.dependencies)

    def get_parameters(self, datasets: Iterable[str]) -> dict[str, Any]:
        """Return the parameters upstream of `datasets`, nested as they are in ``conf/``."""
        parameters: dict[str, Any] = {}
        for name in self.find_upstream(datasets):
            if name.startswith(PARAMETER_PREFIX):
                *group_names, key = name.removeprefix(PARAMETER_PREFIX).split(".")
                group = parameters
                for group_name in group_names:
                    group = group.setdefault(group_name, {})
                group.setdefault(key, self.versions[name])
        return parameters

    def _find_changes(
        self, names: Iterable[str], versions: Mapping[str, Any]
    ) -> dict[str, list[str]]:
        new_values = dict(item for name in versions for item in _flatten(name, versions[name]))
        changes = {
            name: [
                _describe_change(path, old_value, new_values[path])
                for path, old_value in _flatten(name, self.versions[name])
                if path in new_values and not _is_same_value(old_value, new_values[path])
            ]
            for name in names
        }
        return {name: descriptions for name, descriptions in changes.items() if descriptions}


def _flatten(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each leaf, and each mapping's set of keys, so a group compares with its members."""
    if isinstance(value, dict):
        yield path, set(value)
        for key, member in value.items():
            yield from _flatten(f"{path}.{key}", member)
    else:
        yield path, value


def _is_same_value(old: object, new: object) -> bool:
    """Compare types too, because ``max_features: 1`` is not ``max_features: 1.0``."""
    if isinstance(old, list | float) and isinstance(new, list | float):
        return compute_digest(old) == compute_digest(new)  # This also matches NaN with NaN.
    return type(old) is type(new) and old == new


def _describe_change(path: str, old: object, new: object) -> str:
    name = path.removeprefix(PARAMETER_PREFIX)
    if isinstance(old, set) and isinstance(new, set):
        return f"{name}.{min(map(str, old ^ new))}"
    values = f" ({old}, now {new})"
    return name + values if name != path and len(values) < _MAX_VALUES_LENGTH else name
