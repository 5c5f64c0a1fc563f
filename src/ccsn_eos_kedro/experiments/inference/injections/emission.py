"""Simulated supernovae with two polarisations, and their injection into detector data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d

from ccsn_eos_kedro.detector.conditioning.whitening import WhitenedStrain
from ccsn_eos_kedro.detector.examples import add_signal, inject_signal
from ccsn_eos_kedro.detector.observations import Event, Simulation, Strain
from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.detector.sites import rotate_antenna_patterns
from ccsn_eos_kedro.detector.sky import Sky
from ccsn_eos_kedro.experiments.inference.search.excess_power.spectrogram import EMISSION_S
from ccsn_eos_kedro.waveforms.catalogue import Record

#: A whitened signal starts `_LEAD_S` before its bounce, and lasts `_DURATION_S`.
_LEAD_S, _DURATION_S = 1, 4
_FREQUENCY_HZ = rfftfreq(_DURATION_S * RATE_HZ, 1 / RATE_HZ)


@dataclass(frozen=True, eq=False)
class Emission:
    """D·h+ and D·h× in cm towards one observer, at increasing times from a bounce at 0."""

    time_ms: np.ndarray
    plus_cm: np.ndarray
    cross_cm: np.ndarray

    @classmethod
    def from_simulation(cls, simulation: Simulation) -> Self:
        """Take both polarisations of a user's `simulation`."""
        time_ms, polarisations_cm = simulation.polarisations_cm()
        return cls(time_ms, *polarisations_cm)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Take `record` as the h+ of an axisymmetric source."""
        return cls(*record, np.zeros_like(record.strain_cm))

    @property
    def polarisations(self) -> tuple[Record, Record]:
        """D·h+ and D·h×, up to the `EMISSION_S` after the bounce that are searched."""
        mask = self.time_ms <= 1000 * EMISSION_S
        time_ms = self.time_ms[mask]
        return Record(time_ms, self.plus_cm[mask]), Record(time_ms, self.cross_cm[mask])

    def inject(
        self,
        strains: Mapping[str, Strain],
        bounce_s: float,
        ra_deg: float,
        dec_deg: float,
        distance_kpc: float,
        polarisation_rad: float = 0,
        name: str = "injection",
    ) -> Event:
        """Apply `inject_signal` to both `polarisations`."""
        plus, cross = self.polarisations
        source = bounce_s, ra_deg, dec_deg, distance_kpc, polarisation_rad
        return inject_signal(plus, strains, *source, name, cross_cm=cross.strain_cm)

    def whiten(
        self,
        strains: Sequence[WhitenedStrain],
        sky: Sky,
        bounce_s: float,
        polarisation_rad: float = 0,
    ) -> list[np.ndarray]:
        """Return the signal from 1 kpc and the first position of `sky`, sampled as `strains`."""
        patterns = rotate_antenna_patterns(sky.plus[:, 0], sky.cross[:, 0], polarisation_rad).T
        signals = []
        for strain, pattern, delay_ms in zip(strains, patterns, sky.delay_ms[:, 0], strict=True):
            start_s = bounce_s - strain.start_s + delay_ms / 1000 - _LEAD_S
            offset, fraction = divmod(start_s * RATE_HZ, 1)
            delay = np.exp(-2j * np.pi * fraction * _FREQUENCY_HZ / RATE_HZ)
            signal = irfft(pattern @ self._whiten_spectra(strain) * delay)
            indices = np.arange(len(strain.values)) - int(offset)
            signals.append(np.pad(signal, 1).take(indices + 1, mode="clip") * strain.usable)
        return signals

    def compute_gram_matrix(self, strain: WhitenedStrain) -> np.ndarray:
        """Return the matrix M for which patterns F = (F₊, F×) give an SNR² of F·M·F from 1 kpc."""
        polarisations = irfft(self._whiten_spectra(strain))
        return polarisations @ polarisations.T

    def _whiten_spectra(self, strain: WhitenedStrain) -> np.ndarray:
        gain = strain.curve.gain(_FREQUENCY_HZ, strain.band_hz)
        return self._spectra * gain * np.sqrt(2 / RATE_HZ)

    @cached_property
    def _spectra(self) -> np.ndarray:
        """The Fourier transform of each polarisation's strain from 1 kpc."""
        zeros = Strain("zeros", np.zeros(_DURATION_S * RATE_HZ), RATE_HZ, -_LEAD_S)
        return rfft([add_signal(zeros, record, 0, 1).values for record in self.polarisations])


def add_whitened_signals(
    strains: Sequence[WhitenedStrain], signals: Sequence[np.ndarray], scale: float
) -> list[WhitenedStrain]:
    """Return `strains` with `scale` times each detector's whitened signal added."""
    return [
        replace(strain, values=strain.values + scale * signal)
        for strain, signal in zip(strains, signals, strict=True)
    ]


def compute_network_snr(signals: Sequence[np.ndarray]) -> float:
    """Return the network SNR of whitened `signals`."""
    return float(np.sqrt(sum(signal @ signal for signal in signals)))


def simulate_supernova(seed: int) -> Emission:
    """Generate a supernova with no bounce signal: prompt convection, and then a rising mode.

    It resembles published simulations, with a few cm of strain, but is fitted to none.
    """
    rng, rate_hz = np.random.default_rng(seed), 2 * RATE_HZ
    time_s = np.arange(-0.02, 1.2, 1 / rate_hz)

    def draw_oscillation(frequency_hz: np.ndarray, coherence_s: float) -> np.ndarray:
        """Return two polarisations of a stochastically driven oscillation."""
        drive = gaussian_filter1d(rng.standard_normal((2, 2, len(time_s))), coherence_s * rate_hz)
        phase = 2 * np.pi * cumulative_trapezoid(frequency_hz, time_s, initial=0)
        return (drive[0] * np.cos(phase) + drive[1] * np.sin(phase)) / drive.std()

    prompt_cm = rng.uniform(1, 4) * np.exp(-0.5 * ((time_s - rng.uniform(0.02, 0.03)) / 0.007) ** 2)
    scaled_time = time_s.clip(0) / rng.uniform(0.25, 0.5)
    mode_cm = 3 * (scaled_time * np.exp(1 - scaled_time)) ** 3
    mode_hz = 150 + 1500 * np.tanh(time_s * rng.uniform(0.6, 1))
    strain_cm = prompt_cm * draw_oscillation(np.full(len(time_s), rng.uniform(120, 300)), 0.001)
    return Emission(1000 * time_s, *(strain_cm + mode_cm * draw_oscillation(mode_hz, 0.002)))
