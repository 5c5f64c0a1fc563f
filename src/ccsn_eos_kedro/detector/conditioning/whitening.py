"""Whitening of one detector's strain. ``docs/strain.md`` describes the steps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.signal.windows import hann

from ccsn_eos_kedro.detector.conditioning import filters
from ccsn_eos_kedro.detector.conditioning.chunks import Chunk, split_into_chunks
from ccsn_eos_kedro.detector.conditioning.data_quality import (
    TRANSIENT,
    UNWHITENED,
    VetoSegment,
    find_missing_samples,
    find_runs,
    make_veto_error,
    merge_vetoes,
)
from ccsn_eos_kedro.detector.conditioning.noise_estimation import (
    MIN_ESTIMATE_S,
    Band,
    NoiseEstimate,
    intersect_band,
)
from ccsn_eos_kedro.detector.conditioning.noise_level import (
    BLOCK_SAMPLES,
    LevelChange,
    estimate_level,
    find_level_changes,
)
from ccsn_eos_kedro.detector.conditioning.prewhitening import RawStrain
from ccsn_eos_kedro.detector.conditioning.psd import PSD_FREQUENCY_HZ, convert_curve_to_psd
from ccsn_eos_kedro.detector.conditioning.psd_variation import PsdVariation
from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.errors import InputError

#: The padding on each side of a segment, for its interpolation.
_PADDING_SAMPLES = 128
#: The maximum ratio by which real noise power rises in a sub-band for a second or two.
_MAX_PSD_VARIATION = 10
#: The minimum power of the first block, over the median, after a filter with zero initial state.
_MIN_TRANSIENT_RATIO = 30


@dataclass(frozen=True, eq=False)
class WhitenedStrain:
    """Whitened strain at `RATE_HZ`, in which a signal's SNR is the norm of its samples.

    Attributes
    ----------
    values, usable
        The samples, and the mask outside which they are 0.
    curve
        The whitening ASD, so that a signal h appears in `values` as ``Segment.whiten(time_ms, h,
        curve)``. It is inf outside the band. If the noise drifts, it is the ASD at the bounce, and
        the values at other times are whitened to the same variance.
    band_hz
        The analysed band, which filters in the data may have narrowed.
    vetoes
        The unusable spans, with their causes.
    notes
        Sentences for the user on the curve, the band and the vetoes.
    level_changes
        The spans in which the noise level changed, and was corrected.
    """

    name: str
    values: np.ndarray
    usable: np.ndarray
    start_s: float
    curve: NoiseCurve
    band_hz: tuple[float, float]
    vetoes: tuple[VetoSegment, ...]
    notes: tuple[str, ...]
    level_changes: tuple[LevelChange, ...] = ()

    @property
    def end_s(self) -> float:
        """The time just after the last sample."""
        return self.start_s + len(self.values) / RATE_HZ

    def extract_segments(self, times_s: ArrayLike, offsets_ms: np.ndarray) -> np.ndarray:
        """Return the values at each time plus offsets that are spaced at `RATE_HZ`: (n, m)."""
        position = self._get_sample_offsets(times_s) + offsets_ms[0] * RATE_HZ / 1000
        size = next_fast_len(len(offsets_ms) + 2 * _PADDING_SAMPLES, real=True)
        first = np.round(position).astype(int)
        indices = np.add.outer(first - _PADDING_SAMPLES, np.arange(size))
        is_inside = (indices >= 0) & (indices < len(self.values))
        ramp_up, ramp_down = np.split(hann(2 * _PADDING_SAMPLES), 2)
        taper = np.r_[ramp_up, np.ones(size - 2 * _PADDING_SAMPLES), ramp_down]
        windows = self.values.take(indices, mode="clip") * is_inside * taper
        phase_shifts = np.exp(2j * np.pi * np.outer(position - first, rfftfreq(size)))
        unpadded = slice(_PADDING_SAMPLES, _PADDING_SAMPLES + len(offsets_ms))
        usable = self.usable.take(indices[:, unpadded], mode="clip") & is_inside[:, unpadded]
        return irfft(rfft(windows) * phase_shifts, size)[:, unpadded] * usable

    def crop(self, start_s: float, end_s: float) -> Self:
        """Return a view of the samples from `start_s` to `end_s`, as far as there are any."""
        first, end = self._get_sample_offsets([start_s, end_s]).clip(0, len(self.values))
        samples = slice(int(first), int(end))
        return replace(
            self,
            values=self.values[samples],
            usable=self.usable[samples],
            start_s=self.start_s + samples.start / RATE_HZ,
        )

    def divide_by_level(self, level: np.ndarray) -> Self:
        """Divide by each block's noise amplitude `level`, and list its changes."""
        centres = (np.arange(len(level)) + 0.5) * BLOCK_SAMPLES
        values = self.values / np.interp(np.arange(len(self.values)), centres, level)
        return replace(self, values=values, level_changes=find_level_changes(level, self.start_s))

    def gate(self, start_s: float, end_s: float) -> Self:
        """Return a copy in which the samples from `start_s` to `end_s` are unusable."""
        usable = self.usable.copy()
        usable[slice(*np.rint(self._get_sample_offsets([start_s, end_s])).clip(0).astype(int))] = (
            False
        )
        return replace(self, values=self.values * usable, usable=usable)

    def with_samples(self, values: np.ndarray, start_s: float) -> Self:
        """Return this detector's strain with other `values`, which are all usable."""
        return replace(self, values=values, usable=np.ones(len(values), bool), start_s=start_s)

    def is_usable(self, times_s: ArrayLike, before_s: float, after_s: float) -> np.ndarray:
        """Return whether all data from `times_s - before_s` to `times_s + after_s` are usable."""
        position = self._get_sample_offsets(times_s)
        starts, ends = self._usable_runs
        run_indices = np.searchsorted(starts, position - before_s * RATE_HZ, side="right") - 1
        return position + after_s * RATE_HZ <= ends[run_indices] - 1

    def require_usable(self, time_s: float, before_s: float, after_s: float) -> None:
        """Raise an `InputError` that names the cause, unless the data cover this span."""
        if not self.is_usable(time_s, before_s, after_s)[0]:
            raise make_veto_error(self.name, self.vetoes, self.start_s, self.end_s, time_s)

    @cached_property
    def _usable_runs(self) -> np.ndarray:
        """The start and the stop indices of the runs of usable samples, after a sentinel run."""
        return np.vstack([[-np.inf, -np.inf], find_runs(self.usable)]).T

    def _get_sample_offsets(self, times_s: ArrayLike) -> np.ndarray:
        return (np.atleast_1d(times_s) - self.start_s) * RATE_HZ


def whiten(strain: RawStrain, band_hz: Band, named_curve: NoiseCurve | None) -> WhitenedStrain:
    """Whiten `strain` with `named_curve` if it matches the noise, and else with an estimate."""
    if strain.rate_hz <= 2 * band_hz[1]:
        raise InputError(
            f"{strain.name} is sampled at {strain.rate_hz:g} Hz, too slowly for a band that "
            f"reaches {band_hz[1]:g} Hz. Check its time_unit, or narrow band_hz."
        )
    reference, *other_chunks = chunks = split_into_chunks(strain)
    whitened = _whiten_chunk(reference, band_hz, named_curve)
    if other_chunks:
        whitened = _extend_over_chunks(whitened, strain, chunks, named_curve)
    if not whitened.vetoes:
        return whitened
    causes = ", ".join(dict.fromkeys(veto.cause for veto in whitened.vetoes))
    unusable_s = float(f"{np.count_nonzero(~whitened.usable) / RATE_HZ:.3g}")
    note = f"{strain.name}: {unusable_s:g} s is not used, because of {causes}."
    return replace(whitened, notes=(*whitened.notes, note))


def _extend_over_chunks(
    reference: WhitenedStrain, strain: RawStrain, chunks: list[Chunk], curve: NoiseCurve | None
) -> WhitenedStrain:
    """Join `reference`, the whitened first of `chunks`, with the others, whitened in its band.

    The result has the curve and the sample grid of `reference`. A chunk that cannot be whitened is
    vetoed, since it only serves the background.
    """
    start_s = reference.start_s - round((reference.start_s - strain.start_s) * RATE_HZ) / RATE_HZ
    size = round((strain.end_s - start_s) * RATE_HZ)
    values, usable = np.zeros(size), np.zeros(size, bool)
    vetoes, level_changes = list[VetoSegment](), list[LevelChange]()
    for chunk in chunks:
        try:
            part = (
                reference if chunk is chunks[0] else _whiten_chunk(chunk, reference.band_hz, curve)
            )
        except InputError:
            view = chunk.strain
            failure = VetoSegment(view.start_s, view.end_s, UNWHITENED)
            gaps = find_missing_samples(view.values, view.rate_hz, view.start_s)
            vetoes += chunk.clip_spans([*view.flags, *gaps, failure])
            continue
        offset = round((part.start_s - start_s) * RATE_HZ)
        span = np.round((np.array([chunk.start_s, chunk.end_s]) - start_s) * RATE_HZ)
        first, end = span.clip(offset, min(offset + len(part.values), size)).astype(int)
        values[first:end] = part.values[first - offset : end - offset]
        usable[first:end] = part.usable[first - offset : end - offset]
        vetoes += chunk.clip_spans(part.vetoes)
        level_changes += chunk.clip_spans(part.level_changes)
    return replace(
        reference,
        values=values,
        usable=usable,
        start_s=start_s,
        vetoes=tuple(merge_vetoes(vetoes)),
        level_changes=tuple(sorted(level_changes)),
    )


def _whiten_chunk(chunk: Chunk, band_hz: Band, named_curve: NoiseCurve | None) -> WhitenedStrain:
    strain = chunk.strain
    noise, notes = NoiseEstimate(strain, named_curve), list[str]()
    variation = None
    if named_curve is not None and strain.filter != filters.ZERO_PHASE:
        variation = _whiten_with_curve(noise, named_curve, band_hz, notes)
    if variation is None:
        psd, valid_hz = noise.estimate_psd()
        name = f"estimated from {strain.name}"
        variation = PsdVariation(noise, name, psd, _narrow_band(band_hz, valid_hz, strain.name))
    if strain.filter not in (None, filters.NO_FILTER):
        notes.append(f"the filter {strain.filter} is undone")
    if variation.band_hz != tuple(band_hz):
        notes.append("only {:.0f} to {:.0f} Hz is used".format(*variation.band_hz))

    transients = variation.find_transients()
    # A causal filter shifts the phase far above its corner, even if the PSD barely changes.
    only_at_start = chunk.start_s == -np.inf and [span.start for span in transients] == [0]
    if only_at_start and variation.bursts[0] > _MIN_TRANSIENT_RATIO and strain.filter is None:
        raise noise.make_filter_error(
            "its start rings and its end does not, as after a causal filter"
        )
    if transients:
        # Whitening spreads a transient over seconds, so it is repeated without those samples.
        noise.exclude(transients)
        variation = PsdVariation(noise, variation.curve.name, variation.psd, variation.band_hz)
    usable, vetoes = variation.usable.copy(), list(noise.vetoes)
    for span in transients:
        usable[span] = False
        first_s, end_s = (strain.start_s + np.array([span.start, span.stop]) / RATE_HZ).tolist()
        vetoes.append(VetoSegment(first_s, end_s, TRANSIENT))

    whitened = WhitenedStrain(
        name=strain.name,
        values=variation.values * usable,
        usable=usable,
        start_s=strain.start_s,
        curve=variation.curve,
        band_hz=variation.band_hz,
        vetoes=tuple(vetoes),
        notes=tuple(f"{strain.name}: {note}." for note in notes),
    )
    level = estimate_level(whitened.values, whitened.usable, whitened.band_hz)
    level *= variation.estimate_scale(level)
    curve_level = np.median(level)
    if strain.bounce_s is not None:
        block = int((strain.bounce_s - strain.start_s) * RATE_HZ / BLOCK_SAMPLES)
        curve_level = level.take(block, mode="clip")
    curve = replace(whitened.curve, asd=whitened.curve.asd * curve_level)
    return replace(whitened.divide_by_level(level), curve=curve)


def _whiten_with_curve(
    noise: NoiseEstimate, curve: NoiseCurve, band_hz: Band, notes: list[str]
) -> PsdVariation | None:
    """Whiten with `curve`. Return None if it mismatches the noise and a PSD can be estimated."""
    psd, description = convert_curve_to_psd(curve), f"the curve {curve.name}"
    valid_hz = intersect_band(noise.band_hz, PSD_FREQUENCY_HZ[np.isfinite(psd)])
    band_hz = _narrow_band(band_hz, valid_hz, f"{noise.name}, with {description},")
    variation = PsdVariation(noise, curve.name, psd, band_hz)
    psd_factors = np.ones(len(psd))
    if mismatches := variation.find_mismatches():
        low_hz, high_hz, ratio = mismatches[0]
        summary = (
            f"from {low_hz:g} to {high_hz:g} Hz the noise is {ratio**0.5:.3g} times as loud as "
            f"{description}"
        )
        if noise.can_estimate:
            notes.append(f"{summary}, so the data's own curve is used instead")
            return None
        for mismatch in sorted(mismatches, key=lambda mismatch: mismatch.ratio):
            is_narrow = mismatch.high_hz - mismatch.low_hz < np.ptp(band_hz) / 2
            if is_narrow and 1 < mismatch.ratio < _MAX_PSD_VARIATION:
                psd_factors[int(mismatch.low_hz) : int(mismatch.high_hz)] = mismatch.ratio
        variation = PsdVariation(noise, curve.name, psd * psd_factors, band_hz)
        median_factor = np.median(psd_factors[int(band_hz[0]) : int(band_hz[1])])
        if variation.find_mismatches() or median_factor > 1:
            raise InputError(
                f"{noise.name}: {summary}. Name the right curve, or give {MIN_ESTIMATE_S} s of "
                f"data to estimate one from. Or are they filtered? {filters.DECLARATION_HELP}"
            )
        notes.append(f"{summary}, so the curve is changed there")
    # A curve that is not deliberately flat may have been estimated from filtered data.
    if np.ptp(psd[np.isfinite(psd)]) > psd.min():
        band_hz = intersect_band(band_hz, noise.validate_band(psd, valid_hz, description))
    if band_hz == variation.band_hz:
        return variation
    return PsdVariation(noise, curve.name, psd * psd_factors, band_hz)


def _narrow_band(band_hz: Band, valid_hz: Band, name: str) -> Band:
    low_hz, high_hz = intersect_band(band_hz, valid_hz)
    if valid_hz[0] > valid_hz[1] or high_hz - low_hz < (band_hz[1] - band_hz[0]) / 8:
        raise InputError(f"{name} covers too little of {band_hz[0]:g} to {band_hz[1]:g} Hz.")
    return low_hz, high_hz
