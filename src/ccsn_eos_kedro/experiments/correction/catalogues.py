"""Correction of a catalogue's GREP waveforms to GR, with estimates of the residual errors."""

from dataclasses import replace
from math import isqrt
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveInt

from ccsn_eos_kedro.experiments.groups import get_source_columns
from ccsn_eos_kedro.models.correction import GrepCorrection
from ccsn_eos_kedro.options import Options
from ccsn_eos_kedro.waveforms.alignment import align, align_records, find_shared_window
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, Catalogue, Record
from ccsn_eos_kedro.waveforms.features import plain_features
from ccsn_eos_kedro.waveforms.screening import CORRECTED_FROM, mark_corrected_source

#: The columns with the relative standard errors that a correction leaves in a waveform.
CLOCK_ERROR, SHAPE_ERROR = "clock_error", "shape_error"
#: The map is fitted on the paper's window and rate, for which the widths of its priors were set.
WINDOW_MS, RATE_KHZ = (-2.0, 6.0), 10
#: The sampling interval of a corrected record.
STEP_MS = 0.05
#: A wide table with more samples than this is cropped to this span, and decimated by 2.
_MAX_TABLE_SAMPLES, _CROPPED_SPAN_MS = 10_000_000, (-10, 15)
#: With fewer GR waveforms than about this, the map overfits, and underestimates its errors.
_OVERFITTING_GR_COUNT = 25

RelativeError = Annotated[float, Field(ge=0, le=0.2)]


class MapOptions(Options):
    """The parameters of `GrepCorrection`, and the values assumed where no map can be fitted.

    Attributes
    ----------
    frequency_ratio, clock_error
        GREP's frequencies over GR's, and the relative standard error of that ratio.
    shape_error
        The norm of the difference from GR after slowing the clock, over the waveform's norm.
    """

    neighbours: PositiveInt
    iterations: PositiveInt
    warp_ms: NonNegativeFloat
    gain: NonNegativeFloat
    offset: NonNegativeFloat
    shape_dependence: NonNegativeFloat
    eos_rate: NonNegativeFloat
    label_precision: Annotated[float, Field(ge=0, le=1)]
    frequency_ratio: Annotated[float, Field(ge=1, le=1.5)]
    clock_error: RelativeError
    shape_error: RelativeError

    def build(self) -> GrepCorrection:
        """Return the unfitted correction."""
        assumed = {"frequency_ratio", "clock_error", "shape_error"}
        return GrepCorrection(**self.model_dump(exclude=assumed))


class CorrectedCatalogue(NamedTuple):
    """The corrected `grep` waveforms, the labelled `gr` ones, and a `description` of the method."""

    grep: Catalogue
    gr: Catalogue
    description: str


def correct_catalogue(waveforms: Catalogue, options: MapOptions) -> CorrectedCatalogue:
    """Map a prepared catalogue's GREP waveforms to its GR ones, or with none only slow their clock.

    A GR waveform needs no EOS: it gets the inferred one, if that passes ``label_precision``.
    Without any GR label, the map is identifiable only if the GR waveforms span all EOS: the runs of
    one EOS also match another EOS at another clock rate. Otherwise the clock is only slowed.
    """
    is_grep = (waveforms.table["gravity"] == GREP).to_numpy()
    grep, gr = waveforms.select(is_grep), waveforms.select(~is_grep)
    if not len(gr):
        return _slow_clock(grep, options, "With no GR waveform to learn from,")

    aligned = align(waveforms, WINDOW_MS, RATE_KHZ)
    features = plain_features(aligned, find_shared_window(aligned, WINDOW_MS, RATE_KHZ), RATE_KHZ)
    values, eos = features.values, features.table["eos"].to_numpy(dtype=str)
    gr_labels = np.where(np.isin(eos, eos[is_grep]), eos, "")[~is_grep]
    correction = options.build().fit(
        values[is_grep],
        eos[is_grep],
        gr=values[~is_grep],
        times_ms=features.axis,
        gr_labels=gr_labels,
    )
    if (gr_labels == "").all() and not np.isin(correction.classes_, correction.gr_labels_).all():
        reason = (
            f"The {len(gr)} GR waveforms have no known EOS and do not match every EOS, so they do "
            "not determine a map. Instead,"
        )
        return _slow_clock(grep, options, reason)

    records = _map_records(correction, aligned.select(is_grep), values[is_grep], grep)
    prior_weight = _compute_prior_weight(correction)
    prior_errors = prior_weight * np.array([options.clock_error, options.shape_error])
    errors = np.hypot([correction.clock_error_, correction.shape_error_], prior_errors)
    mapped = _build_corrected_catalogue(grep, records, correction.rate_, *errors)
    realigned = align_records(mapped, find_shared_window(mapped, WINDOW_MS, RATE_KHZ))
    is_valid = realigned.table["reason"] == ""

    is_inferred = correction.gr_trusted_ & (eos[~is_grep] == "")
    labelled = replace(gr, table=gr.table.assign(eos=correction.gr_labels_))
    text = f"The GREP waveforms are corrected by a map that is fitted to {len(gr)} GR waveforms."
    if unlabelled_count := np.sum(eos == ""):
        text += (
            f" It finds the EOS of {is_inferred.sum()} of the {unlabelled_count} that have none."
        )
    if not is_valid.all():
        text += f" It leaves out {np.sum(~is_valid)} whose spike it would deform."
    return CorrectedCatalogue(
        mapped.select(is_valid), labelled.select(is_inferred | (gr_labels != "")), text
    )


def add_counting_noise(count: int) -> int:
    """Return `count` + 2√`count`, the most that another class has in a balanced catalogue.

    >>> [add_counting_noise(count) for count in (0, 1, 100)]
    [0, 3, 120]
    """
    return count + isqrt(4 * count)


def _compute_prior_weight(correction: GrepCorrection) -> float:
    """Return the fraction of the assumed errors that is added to those that `correction` measures.

    It falls from 1 with the number of GR waveforms. But the waveforms of one EOS do not measure the
    error of another. For the rarest EOS it is therefore the weight of a balanced catalogue of that
    size or, if less, that of an extrapolation from the k EOS that have waveforms: 1/√(1 + k).
    """
    counts = (correction.gr_labels_[:, None] == correction.classes_).sum(axis=0)
    sizes = np.array([counts.sum(), len(counts) * add_counting_noise(counts.min())])
    pooled_weight, rarest_weight = 1 / np.hypot(1, sizes / _OVERFITTING_GR_COUNT)
    extrapolation_weight = 1 / np.sqrt(1 + np.count_nonzero(counts))
    return max(pooled_weight, min(rarest_weight, extrapolation_weight))


def to_wide_table(corrected: Catalogue) -> pd.DataFrame:
    """Return a row for each waveform, with D·h in cm at the times that all of them cover."""
    starts, ends = corrected.spans_ms().T / STEP_MS
    times_ms = np.arange(np.ceil(starts.max()), np.floor(ends.min()) + 1) * STEP_MS
    if len(corrected) * len(times_ms) > _MAX_TABLE_SAMPLES:
        start_ms, end_ms = _CROPPED_SPAN_MS
        times_ms = times_ms[(times_ms >= start_ms) & (times_ms <= end_ms)][::2]
    time_columns = [f"t_{time_ms:z.2f}" for time_ms in times_ms]
    strain_cm = pd.DataFrame(corrected.sample(times_ms).round(5), columns=time_columns)
    metadata_columns = ["id", "eos", "gravity", "t_over_w", "delta_h_cm", "f_peak_hz"]
    return corrected.table[[*metadata_columns, *get_source_columns(corrected.table)]].join(
        strain_cm
    )


def _slow_clock(grep: Catalogue, options: MapOptions, reason: str) -> CorrectedCatalogue:
    """Divide the frequencies by ``options.frequency_ratio``. `reason` starts the description."""
    ratio = options.frequency_ratio
    records = [
        Record((record.time_ms - bounce_ms) * ratio, record.strain_cm)
        for record, bounce_ms in zip(grep.records, grep.table["bounce_ms"], strict=True)
    ]
    errors = options.clock_error, options.shape_error
    slowed = _build_corrected_catalogue(grep, records, 1 / ratio, *errors)
    description = (
        f"{reason} the clock of the GREP waveforms is slowed by a factor of {ratio:g}, and their "
        "shape is not corrected."
    )
    return CorrectedCatalogue(slowed, grep.select(np.arange(0)), description)


def _map_records(
    correction: GrepCorrection, aligned: Catalogue, values: np.ndarray, grep: Catalogue
) -> list[Record]:
    """Apply the map to full-length records.

    The map counts time from the spike, as `aligned` does. The results count it from the bounce time
    of `grep`.
    """
    spans_ms, table = aligned.spans_ms(), aligned.table
    start, end = np.array([spans_ms.min(), spans_ms.max()]) / correction.rate_ / STEP_MS
    times_ms = np.arange(np.floor(start), end + 1) * STEP_MS
    maps = correction.evaluate_map(values, table["eos"].to_numpy(dtype=str), times_ms)
    spike_delays_ms = (table["bounce_ms"] - grep.table["bounce_ms"]) / correction.rate_
    records = []
    for row, (warped_ms, factor, offset) in enumerate(zip(*maps, strict=True)):
        in_span = (spans_ms[row, 0] <= warped_ms) & (warped_ms <= spans_ms[row, 1])
        warped_cm = aligned.records[row].at(table["bounce_ms"][row] + warped_ms[in_span])
        strain_cm = factor[in_span] * warped_cm + offset[in_span] * table["delta_h_cm"][row]
        records.append(Record(times_ms[in_span] + spike_delays_ms[row], strain_cm))
    return records


def _build_corrected_catalogue(
    grep: Catalogue, records: list[Record], rate: float, clock_error: float, shape_error: float
) -> Catalogue:
    """Add metadata to `records`, which have bounce at t = 0 and `rate` times GREP's frequencies."""
    table = grep.table.assign(
        id=grep.table["id"] + "_corrected",
        gravity=GR,
        bounce_ms=0.0,
        f_peak_hz=grep.table["f_peak_hz"] * rate,
        **{CORRECTED_FROM: grep.source.label, CLOCK_ERROR: clock_error, SHAPE_ERROR: shape_error},
    )
    return Catalogue.build(table, records, mark_corrected_source(table, grep.source))
