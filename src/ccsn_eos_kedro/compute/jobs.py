"""A function call as a job, and the removal of cached properties from its arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.compute.workers import Job, Workers


@dataclass(frozen=True, eq=False)
class Call[Result]:
    """The job that applies a pure, importable `function` to `arguments`."""

    function: Callable[..., Result]
    arguments: tuple[Any, ...]

    def key(self) -> str:
        """Return the cache key: a hash of the function's name and of the arguments."""
        return compute_fingerprint(self)

    def run(self) -> Result:
        """Call the function."""
        return self.function(*self.arguments)


def run_jobs[Result](
    jobs: Sequence[Job[Result]], workers: Workers | None, description: str
) -> list[Result]:
    """Run `jobs` on `workers`, or with None in this thread and with no cache."""
    if workers is None:
        return [job.run() for job in jobs]
    return workers.run(jobs, description, delay_progress=True)


def get_uncached_state(instance: object) -> dict[str, Any]:
    """Return the attributes of `instance` without its cached properties, for ``__getstate__``."""
    return {
        name: value
        for name, value in vars(instance).items()
        if not isinstance(getattr(type(instance), name, None), cached_property)
    }
