"""Code shared by the strain layouts: sample series, channel selection and quality flags."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ccsn_eos_kedro.detector.conditioning.data_quality import VetoSegment, find_runs
from ccsn_eos_kedro.detector.sites import ALIASES
from ccsn_eos_kedro.errors import InputError, format_names

#: The flags that data must pass, as in searches for bursts. Continuous waves and stochastic
#: noise are injected for months at a time, and are far too weak to matter in milliseconds.
FLAGS = {
    "HOFT_OK": "invalid calibration (the state vector's flag HOFT_OK)",
    "OBSERVATION_INTENT": "non-observing data (the state vector's flag OBSERVATION_INTENT)",
    "DATA": "a gap (the quality flag DATA)",
    "BURST_CAT1": "a failed quality flag (BURST_CAT1)",
    "BURST_CAT2": "a failed quality flag (BURST_CAT2)",
    "NO_BURST_HW_INJ": "a hardware injection (NO_BURST_HW_INJ)",
    "NO_CBC_HW_INJ": "a hardware injection (NO_CBC_HW_INJ)",
    "NO_DETCHAR_HW_INJ": "a hardware injection (NO_DETCHAR_HW_INJ)",
}
_STATE_VECTOR_BITS = (
    "HOFT_OK OBSERVATION_INTENT - - - NO_STOCH_HW_INJ NO_CBC_HW_INJ NO_BURST_HW_INJ "
    "NO_DETCHAR_HW_INJ"
)
#: The patterns of the channels that hold flags, and the names of their bits from bit 0: GWOSC's
#: masks, then LIGO's and Virgo's state vectors as GWCelery reads them. A set bit is a pass.
_FLAG_CHANNELS = {
    "DQMASK$": "DATA CBC_CAT1 CBC_CAT2 CBC_CAT3 BURST_CAT1 BURST_CAT2 BURST_CAT3",
    "INJMASK$": "NO_CBC_HW_INJ NO_BURST_HW_INJ NO_DETCHAR_HW_INJ NO_CW_HW_INJ NO_STOCH_HW_INJ",
    "CALIB_STATE_VECTOR|DQ_ANALYSIS_STATE_VECTOR": _STATE_VECTOR_BITS,
}
#: The maximum deviation of a rounded time from a uniform grid, in steps. A missing row exceeds it.
MAX_GRID_ERROR = 0.45


class Series(NamedTuple):
    """Evenly spaced samples, which may still be on disk, and a `label` that may name their site."""

    values: Any
    step_s: float
    start_s: float
    label: str = ""

    @property
    def end_s(self) -> float:
        """The time just after the last sample."""
        return self.start_s + len(self.values) * self.step_s

    @property
    def site(self) -> str | None:
        """The site that a channel in the label starts with.

        >>> [Series([], 1, 0, label).site for label in ("L1:GDS-CALIB_STRAIN", "E2", "Strain")]
        ['L1', 'ET2', None]
        """
        match = re.search(r"(?:^| )([A-Z]\d|ET\d|CE)(?::| *$)", self.label)
        return ALIASES.get(match[1], match[1]) if match else None


def fit_series(name: object, time_s: np.ndarray, values: np.ndarray, label: str = "") -> Series:
    """Return the series of `values` at `time_s`, which must be uniform apart from rounding."""
    uniform_s, step_s = np.linspace(time_s[0], time_s[-1], len(time_s), retstep=True)
    if not step_s > 0 or np.abs(time_s - uniform_s).max() > MAX_GRID_ERROR * step_s:
        raise InputError(
            f"{name}: the times do not rise in even steps. Write them with more digits, and "
            "mark gaps with NaN."
        )
    # A linear fit to all the times averages out their rounding errors.
    step_s, offset_s = np.polyfit(np.arange(len(time_s)), time_s - time_s[0], 1)
    return Series(values, step_s, time_s[0] + offset_s, label)


def find_flag_channels(channels: Iterable[str], strain_channel: str) -> dict[str, list[str]]:
    """Return the flag channels of the detector of `strain_channel`, with their bits' names.

    >>> list(find_flag_channels(["H1:LOSC-DQMASK", "L1:LOSC-DQMASK"], "L1:LOSC-STRAIN"))
    ['L1:LOSC-DQMASK']
    """
    prefix = strain_channel.partition(":")[0]
    return {
        channel: bit_names.split()
        for channel in channels
        for pattern, bit_names in _FLAG_CHANNELS.items()
        if channel.startswith(f"{prefix}:") and re.search(pattern, channel)
    }


def find_flag_vetoes(mask: Series, names: Iterable[str]) -> Iterator[VetoSegment]:
    """Yield a veto for each span in which a flag's bit is clear. `names` label the mask's bits."""
    bits = np.nan_to_num(mask.values).astype(int)
    for bit, name in enumerate(names):
        for span in find_runs(bits >> bit & 1 == 0) if name in FLAGS else ():
            start_s, end_s = (mask.start_s + span * mask.step_s).tolist()
            yield VetoSegment(start_s, end_s, FLAGS[name])


def select_channel(name: str, channels: Collection[str], requested: str | None) -> str:
    """Return the `requested` channel, or else the only strain channel, or else the only channel."""
    if requested is not None:
        matches = [channel for channel in channels if channel == requested]
    else:
        strain_channels = [
            channel for channel in channels if re.search("strain|hrec_hoft", channel, re.IGNORECASE)
        ]
        matches = strain_channels or list(channels)
    if len(matches) != 1:
        raise InputError(
            f"{name} has the channels {format_names(channels)}. Give one as its channel."
        )
    return matches[0]
