"""Estimation of one detector's noise PSD, after any declared filter is inverted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.fft import rfft, rfftfreq

from ccsn_eos_kedro.detector.conditioning import filters
from ccsn_eos_kedro.detector.conditioning.data_quality import (
    TRANSIENT,
    VetoSegment,
    find_runs,
    make_veto_error,
)
from ccsn_eos_kedro.detector.conditioning.prewhitening import (
    PrewhitenedStrain,
    RawStrain,
    drop_short_runs,
    fit_linear_predictor,
)
from ccsn_eos_kedro.detector.conditioning.psd import (
    PSD_FREQUENCY_HZ,
    average_periodograms,
    compute_periodograms,
    convert_curve_to_psd,
    estimate_continuum,
    find_window_starts,
    smooth_psd,
)
from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.detector.sites import VALID_HZ
from ccsn_eos_kedro.errors import InputError

type Band = tuple[float, float]

#: The minimum duration for a PSD estimate. With less, its scatter would mimic a signal.
MIN_ESTIMATE_S = 8
#: The maximum mid-band ASD of a detector. That of whitened data is far higher.
_MAX_ASD = 1e-18
#: The minimum amplitude gain at which a filter is inverted.
_MIN_GAIN = 0.25
#: An anti-aliasing filter, as in GWOSC's files, is flat up to the first of these fractions of the
#: sample rate, and is detectable only above the second.
_ALIAS_FREE_FRACTION, _ANTI_ALIASING_FRACTION = 0.4, 0.42


class NoiseEstimate:
    """The noise PSD and the spectrum of strain, with its declared filter inverted.

    Attributes
    ----------
    is_valid, on_source, off_source
        Masks of the samples at `RATE_HZ`: outside every veto, possibly containing the signal, and
        valid noise only.
    can_estimate, lacks_off_source
        Whether the valid data last `MIN_ESTIMATE_S`, and whether the off-source data last less than
        half of that.
    psd, periodogram_count
        The noise PSD, and the number of periodograms that it averages.
    spectrum, off_source_spectrum
        The Fourier transform of the strain, and that of its off-source samples if there are any.
        The noise is measured in the second, so that a strong signal's ringing cannot bias it.
    band_hz
        The declared filter's passband, within the band in which the site's data are valid.
    """

    def __init__(self, strain: RawStrain, named_curve: NoiseCurve | None = None) -> None:
        strain = _remove_filter_delay(strain)
        self.strain, self.name = strain, strain.name
        self._prewhitened = prewhitened = PrewhitenedStrain.from_strain(strain)
        self.vetoes, self.is_valid = prewhitened.vetoes, prewhitened.is_valid
        if not self.is_valid.any():
            if strain.bounce_s is None:
                raise InputError(f"{self.name} holds no noise: it is too short, or all gaps.")
            raise make_veto_error(
                self.name, self.vetoes, strain.start_s, strain.end_s, strain.bounce_s
            )
        self.on_source = strain.get_on_source_mask(len(self.is_valid))
        self.off_source = drop_short_runs(self.is_valid & ~self.on_source)

        valid_count = len(find_window_starts(self.is_valid, RATE_HZ))
        off_source_count = len(find_window_starts(self.off_source, RATE_HZ))
        self.can_estimate = valid_count >= 2 * MIN_ESTIMATE_S - 1
        self.lacks_off_source = off_source_count < MIN_ESTIMATE_S - 1
        # With few off-source data, the average relies on its outlier rejection instead.
        psd_mask = self.is_valid if self.can_estimate and self.lacks_off_source else self.noise_mask
        size = min(RATE_HZ, np.diff(find_runs(psd_mask)).max() // 2 * 2)
        starts = find_window_starts(psd_mask, size)
        psd = average_periodograms(compute_periodograms(prewhitened.values, starts, size))
        self.psd, self.periodogram_count = psd / prewhitened.compute_gain(size) ** 2, len(starts)
        # The median covers about 100 to 500 Hz.
        if (asd := np.sqrt(np.median(self.psd[size // 40 : size // 8]))) > _MAX_ASD:
            raise InputError(
                f"{self.name} has noise of {asd:.2g} per √Hz, so it is already whitened, or is "
                "scaled. Whitened data cannot be analysed. For scaled strain, give the factor "
                "beside the file, as in scale: 1e21, or scale: pycbc for PyCBC's 2**69."
            )

        self.band_hz: Band = VALID_HZ.get(strain.site, (0, np.inf))
        self._filter = self._resolve_filter(named_curve)
        self.psd /= np.abs(self._interpolate_filter(rfftfreq(size, 1 / RATE_HZ))) ** 2
        self._weights = fit_linear_predictor(psd)
        self._compute_spectra()

    @property
    def noise_mask(self) -> np.ndarray:
        """The mask `off_source`, or `is_valid` if no sample is off-source."""
        return self.off_source if self.off_source.any() else self.is_valid

    def exclude(self, spans: Sequence[slice]) -> None:
        """Remove the samples in `spans` from the masks and the spectra. The PSD is unchanged."""
        is_valid = self.is_valid.copy()
        for span in spans:
            is_valid[span] = False
        if (is_valid := drop_short_runs(is_valid)).any():
            self.is_valid, self.off_source = is_valid, drop_short_runs(self.off_source & is_valid)
            self._compute_spectra()

    def estimate_psd(self) -> tuple[np.ndarray, Band]:
        """Return the smoothed PSD and its valid band. Raise for an undeclared filter."""
        self._require_min_duration()
        psd = self._prewhitened.source_psd
        psd = psd / np.abs(self._interpolate_filter(np.arange(len(psd)))) ** 2
        band_hz = self.validate_band(psd, self.band_hz, "its spectrum")
        return smooth_psd(self.psd, 1 / np.sqrt(self.periodogram_count)), band_hz

    def validate_band(self, psd: np.ndarray, band_hz: Band, description: str) -> Band:
        """Return `band_hz` below any anti-aliasing filter. Raise if `psd` shows another filter."""
        low_hz, high_hz = filters.find_unfiltered_band(psd, band_hz)
        rate_hz = self.strain.rate_hz
        # No filter is searched for if the user declares none, or names the unfiltered curve.
        if self.strain.filter not in (filters.NO_FILTER, filters.ZERO_PHASE):
            if low_hz:
                raise self.make_filter_error(
                    f"{description} is too quiet up to {low_hz:g} Hz for a detector"
                )
            if high_hz < _ANTI_ALIASING_FRACTION * rate_hz:
                raise self.make_filter_error(
                    f"{description} falls at {high_hz:g} Hz, where shot noise rises"
                )
        alias_free_hz = _ALIAS_FREE_FRACTION * rate_hz if high_hz < np.inf else np.inf
        return band_hz[0], min(band_hz[1], alias_free_hz)

    def make_filter_error(self, evidence: str) -> InputError:
        """Return the error for an undeclared filter that `evidence` describes."""
        qualifier = f" beyond {self.strain.filter}" if self.strain.filter else ""
        return InputError(
            f"{self.name} seems to be filtered or whitened{qualifier}, which would change the EOS: "
            f"{evidence}. {filters.DECLARATION_HELP}"
        )

    def _resolve_filter(self, named_curve: NoiseCurve | None) -> tuple[np.ndarray, np.ndarray]:
        """Return frequencies and the declared filter's gain, and set `band_hz` to its passband."""
        if self.strain.filter in (None, filters.NO_FILTER):
            return PSD_FREQUENCY_HZ, np.ones(len(PSD_FREQUENCY_HZ))
        if self.strain.filter != filters.ZERO_PHASE:
            frequency_hz, gain, *_ = filters.compute_response(
                self.strain.filter, self.strain.rate_hz
            )
        elif named_curve is None:
            raise InputError(f"{self.name}: name the noise_curve that it had before its filter.")
        else:
            self._require_min_duration()
            power_gain = estimate_continuum(self.psd / convert_curve_to_psd(named_curve))
            frequency_hz, gain = PSD_FREQUENCY_HZ, np.sqrt(power_gain)
        self.band_hz = intersect_band(self.band_hz, frequency_hz[np.abs(gain) >= _MIN_GAIN])
        if self.band_hz[0] > RATE_HZ / 4 or self.band_hz[1] < RATE_HZ / 16:
            raise InputError(
                f"{self.name}: filter={self.strain.filter!r} has gain ≥ {_MIN_GAIN} only in "
                f"{self.band_hz[0]:.0f}–{self.band_hz[1]:.0f} Hz; expected a lower edge ≤ "
                f"{RATE_HZ // 4} Hz and an upper edge ≥ {RATE_HZ // 16} Hz."
            )
        return frequency_hz, np.abs(gain).clip(min=_MIN_GAIN) * np.exp(1j * np.angle(gain))

    def _compute_spectra(self) -> None:
        self.spectrum = self.off_source_spectrum = self._transform(self.is_valid)
        if self.off_source.any() and self.on_source.any():
            self.off_source_spectrum = self._transform(self.off_source)

    def _transform(self, is_valid: np.ndarray) -> np.ndarray:
        extrapolated = self._prewhitened.extrapolate(is_valid, self._weights)
        gain = self._prewhitened.compute_gain(len(extrapolated))
        filter_gain = self._interpolate_filter(rfftfreq(len(extrapolated), 1 / RATE_HZ))
        return rfft(extrapolated) / gain / filter_gain

    def _interpolate_filter(self, frequency_hz: np.ndarray) -> np.ndarray:
        return np.interp(frequency_hz, *self._filter)

    def _require_min_duration(self) -> None:
        if not self.can_estimate:
            raise InputError(
                f"{self.name} has {self.is_valid.sum() / RATE_HZ:.3g} s of usable strain, too "
                f"little to estimate the noise from. Give at least {MIN_ESTIMATE_S} s with few "
                "breaks, or name a noise curve."
            )


def _remove_filter_delay(strain: RawStrain) -> RawStrain:
    """Advance `strain` by its declared filter's delay, and veto the filter's start-up transient.

    The masks of vetoes and of the on-source span apply both before and after the filter is
    inverted, so the inversion must not move the data relative to them.
    """
    if strain.filter in (None, filters.NO_FILTER, filters.ZERO_PHASE):
        return strain
    *_, delay, transient = filters.compute_response(str(strain.filter), strain.rate_hz)
    flags = strain.flags
    if transient > delay:
        end_s = strain.start_s + (transient - delay) / strain.rate_hz
        flags = (*flags, VetoSegment(strain.start_s, end_s, TRANSIENT))
    return replace(strain, values=strain.values[delay:], flags=flags)


def intersect_band(band_hz: Band, frequency_hz: np.ndarray | Band) -> Band:
    """Return the intersection of `band_hz` with the range of `frequency_hz`."""
    low_hz, high_hz = min(frequency_hz, default=np.inf), max(frequency_hz, default=0)
    return float(max(band_hz[0], low_hz)), float(min(band_hz[1], high_hz))
