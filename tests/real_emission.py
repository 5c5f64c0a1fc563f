"""Supernovae with no bounce in real strain, and the true values of their estimates."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from astropy import constants, units
from scipy.ndimage import gaussian_filter
from scipy.signal import ShortTimeFFT
from scipy.signal.windows import cosine

from ccsn_eos_kedro.detector.examples import add_signal
from ccsn_eos_kedro.detector.observations import Strain
from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.detector.sky import Sky
from ccsn_eos_kedro.experiments.inference.injections.emission import compute_network_snr
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import CELL_S

#: The band that the estimates cover, with the default ``inference.band_hz``.
BAND_HZ = (40, 1576)
#: An estimate of the frequency is accurate if its relative error is within this.
FREQUENCY_TOLERANCE = 0.15
#: The ridge is the peak of the power after Gaussian smoothing by this time and this frequency.
_SMOOTHING_S, _SMOOTHING_HZ = 0.022, 22


class Source(NamedTuple):
    """The response to one source's position, its polarisation angle, and its bounce time."""

    sky: Sky
    angle_rad: float
    bounce_s: float

    @classmethod
    def draw(cls, trial):
        """Draw what the alert of `trial` allows. A detector with no site is given that of L1."""
        sites = trial.sites if len(trial.sites) > 1 else ["L1"]
        sky = trial.alert.build_sky_prior(sites).draw_positions(1, trial.rng)
        if len(sites) == 1:
            sky = replace(sky, delay_ms=np.zeros((1, 1)))
        return cls(sky, trial.rng.uniform(0, np.pi), trial.alert.bounce_s + trial.draw_offset_s())

    def inject(self, trial, emission, snr):
        """Return `trial` with `emission` at `snr`, its distance in kpc, and its signals."""
        signals = emission.whiten(trial.strain, self.sky, self.bounce_s, self.angle_rad)
        return trial.inject(signals, snr), compute_network_snr(signals) / snr, signals


def measure_strengths(emission, distance_kpc):
    """Return the ``hrss`` and the isotropic ``energy_msun``, by Parseval's theorem."""
    zeros = Strain("zeros", np.zeros(4 * RATE_HZ), RATE_HZ, -1)
    strain = [add_signal(zeros, record, 0, 1).values for record in emission.polarisations]
    frequency_hz = np.fft.rfftfreq(len(zeros.values), 1 / RATE_HZ)
    spectra = np.fft.rfft(strain) * (frequency_hz == frequency_hz.clip(*BAND_HZ))
    hrss_squared, derivative_squared = (
        np.sum(np.fft.irfft(spectra * factor) ** 2) / RATE_HZ
        for factor in (1, 2j * np.pi * frequency_hz)
    )
    fluence = constants.c**3 / (16 * np.pi * constants.G) * derivative_squared / units.s
    energy = 4 * np.pi * units.kpc**2 * fluence / (constants.M_sun * constants.c**2)
    return {"hrss": np.sqrt(hrss_squared) / distance_kpc, "energy_msun": float(energy)}


def score_track(track, trial, source, signals):
    """Compare an answer's `track` with the ridge of the noise-free, whitened `signals`.

    Returns means that are weighted by the signals' power: of the relative error, and of whether it
    is small and within the band. Also returns the share of the power at the times of the track.
    """
    transform = ShortTimeFFT(cosine(256), 32, RATE_HZ, mfft=1024)
    shifts = -np.rint(source.sky.delay_ms[:, 0] * RATE_HZ / 1000).astype(int)
    aligned = np.array(list(map(np.roll, signals, shifts, strict=True)))
    in_band = transform.f == transform.f.clip(*BAND_HZ)
    power = transform.spectrogram(aligned, p0=0).sum(axis=0)[in_band]
    times_s = track["time_s"].to_numpy() + trial.alert.bounce_s - trial.strain[0].start_s
    columns = np.rint(times_s / transform.delta_t).astype(int)
    widths = _SMOOTHING_HZ / transform.delta_f, _SMOOTHING_S / transform.delta_t
    rows = gaussian_filter(power, widths, mode="constant")[:, columns].argmax(axis=0)
    ridge_hz, weights = transform.f[in_band][rows], power[:, columns].sum(axis=0)
    errors = np.abs(track["frequency_hz"].to_numpy() / ridge_hz - 1)
    is_in_band = ridge_hz == ridge_hz.clip(track["low"], track["high"])
    return {
        "track error": np.average(errors, weights=weights),
        "track accurate": np.average(errors <= FREQUENCY_TOLERANCE, weights=weights),
        "track in band": np.average(is_in_band, weights=weights),
        "power tracked": weights.sum() / power.sum() * CELL_S / transform.delta_t,
    }
