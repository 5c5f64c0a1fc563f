"""The off-source distribution of the ranking statistic, and a signal's false-alarm probability."""

from typing import NamedTuple

import numpy as np


class FalseAlarm(NamedTuple):
    """Of the off-source `trials`, the number that are `louder` or equally loud."""

    louder: float = 0
    trials: int = 0

    @property
    def probability(self) -> float:
        """The p-value ``(louder + 1) / (trials + 1)``, or NaN with no trials."""
        return (self.louder + 1) / (self.trials + 1) if self.trials else np.nan

    @property
    def is_bound(self) -> bool:
        """Whether `probability` is only an upper bound, because no trial reaches the signal."""
        return self.trials > 0 == self.louder

    def __str__(self) -> str:
        """Format the probability, as an upper bound if `is_bound`.

        >>> str(FalseAlarm(0, 1999)), str(FalseAlarm(499, 1999))
        ('< 0.0005', '0.25')
        """
        return f"{'< ' * self.is_bound}{self.probability:.2g}" if self.trials else "—"


class Background(NamedTuple):
    """An event's ranking `statistic`, that of a `sample` of the trials, and its rank among all."""

    statistic: float
    sample: np.ndarray
    false_alarm: FalseAlarm
