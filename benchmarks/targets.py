"""Compare measured values with their bounds, and set the exit status."""

import sys
from dataclasses import dataclass
from math import inf

#: The relative timing noise that a target of "no slower" tolerates.
NOISE_MARGIN = 0.05
#: The minimum coverage of 90% sets, in per cent, and that under errors that are not modelled.
MIN_COVERAGE, MIN_STRESS_COVERAGE = 87, 80


@dataclass(frozen=True)
class Target:
    """A measured value and its inclusive bounds. A value of NaN misses every target."""

    name: str
    value: float
    minimum: float = -inf
    maximum: float = inf

    @property
    def is_met(self):
        """Whether `value` is within the bounds."""
        return bool(self.minimum <= self.value <= self.maximum)

    def __str__(self):
        bounds = {"at least": self.minimum, "at most": self.maximum}
        expected = " and ".join(
            f"{relation} {bound:.4g}" for relation, bound in bounds.items() if abs(bound) != inf
        )
        status = "met" if self.is_met else "MISSED"
        return f"{status:<7} {self.name}: {self.value:.4g}, expected {expected}"


def report_targets(targets):
    """Print every target, and then exit with status 1 if any is missed."""
    targets = list(targets)  # A generator's own output comes first.
    print("", *targets, sep="\n", flush=True)
    if missed_count := sum(not target.is_met for target in targets):
        sys.exit(f"Missed {missed_count} of {len(targets)} targets.")
