"""The size limits of a study. Beyond them, a run exhausts memory or a figure is unreadable."""

from dataclasses import dataclass

import pandas as pd

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP
from ccsn_eos_kedro.waveforms.screening import Selection


@dataclass(frozen=True)
class Limit:
    """The largest count of a `quantity`, with `advice` on which parameters reduce it."""

    quantity: str
    max_count: int
    advice: str

    def check(self, count: float) -> None:
        """Raise `InputError` if `count` exceeds `max_count`."""
        if count > self.max_count:
            raise InputError(
                f"There are {count:,.0f} {self.quantity}, and the limit is {self.max_count:,}. "
                f"{self.advice}."
            )


EOS_LIMIT = Limit(
    "EOS", 40, "Choose some with data_engineering.eos, or check which column holds the EOS"
)
SAMPLE_LIMIT = Limit(
    "samples in all waveforms",
    50_000_000,
    "Lower data_engineering.rate_khz or normalised_points, or narrow window_ms",
)
SPLIT_LIMIT = Limit("waveforms in all splits", 10_000_000, "Lower evaluation.repeats")
SWEEP_LIMIT = Limit(
    "fits in the sweeps",
    500_000,
    "Lower evaluation.repeats, or raise appendix_sweeps.window_step_ms",
)

#: The limits of the stages that copy the features for many fits. They then take about 4 GB.
MAX_WINDOW_SAMPLES, MAX_FEATURE_SAMPLES = 2_000, 10_000_000


def check_feature_shape(waveform_count: int | None, sample_count: int, stage: str) -> None:
    """Raise `InputError` if features of this shape exceed the limits of a many-fit `stage`.

    `waveform_count` is None if the catalogue has not been read yet.
    """
    total_samples = (waveform_count or 0) * sample_count
    if sample_count > MAX_WINDOW_SAMPLES or total_samples > MAX_FEATURE_SAMPLES:
        waveforms = "waveforms" if waveform_count is None else f"{waveform_count:,} waveforms"
        raise InputError(
            f"{stage} takes up to {MAX_WINDOW_SAMPLES:,} samples in a waveform and "
            f"{MAX_FEATURE_SAMPLES:,} in all, but has {waveforms} of {sample_count:,}. Lower "
            "data_engineering.rate_khz, narrow window_ms, or select fewer waveforms with eos."
        )


def count_grid_points(span: float, rate: float) -> int:
    """Return the length of `make_time_grid_ms` over a `span` at a `rate`, without allocating it.

    >>> count_grid_points(8, 10)
    81
    """
    return int(span * rate + 1e-9) + 1


def count_selected(table: pd.DataFrame, selection: Selection) -> tuple[int, int]:
    """Return the numbers of waveforms and of EOS that a study uses, from a raw catalogue's table.

    No record is read, so exact duplicates still count. GR waveforms that only correct GREP do not.
    """
    is_selected = (table["reason"] == "") & (table["eos"] != "")
    if selection.eos is not None:
        is_selected &= table["eos"].str.casefold().isin([name.casefold() for name in selection.eos])
    if selection.t_over_w is not None:
        is_selected &= table["t_over_w"].isna() | table["t_over_w"].between(*selection.t_over_w)
    eos = table["eos"][is_selected]
    gr_eos, grep_eos = (eos[table["gravity"] == gravity] for gravity in (GR, GREP))
    gr_class_sizes = gr_eos.value_counts().reindex(grep_eos.unique(), fill_value=0)
    if gr_class_sizes.min() < selection.min_class_size:
        eos = grep_eos
    return len(eos), eos.nunique()
