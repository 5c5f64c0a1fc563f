"""Modifications of strain for tests. Times are in seconds from the start of the strain."""

from dataclasses import replace

import h5py
import numpy as np
from scipy.signal import butter, sosfiltfilt


def get_elapsed_s(strain):
    return np.arange(len(strain.values)) / strain.rate_hz


def add_spectral_lines(strain):
    """Add seismic noise, an offset, a mains line and violin modes, at realistic amplitudes."""
    amplitudes = {7.3: 1e-18, 0: 1e-18, 60: 1e-21, 501.3: 2e-20, 1003.7: 5e-21}
    lines = sum(
        amplitude * np.cos(2 * np.pi * frequency_hz * get_elapsed_s(strain) + 1)
        for frequency_hz, amplitude in amplitudes.items()
    )
    return replace(strain, values=strain.values + lines)


def fill_span(strain, start_s, end_s, value):
    inside = (get_elapsed_s(strain) >= start_s) & (get_elapsed_s(strain) < end_s)
    return replace(strain, values=np.where(inside, value, strain.values))


def apply_gate(strain, centre_s, zero_s, taper_s):
    rise = ((np.abs(get_elapsed_s(strain) - centre_s) - zero_s) / taper_s).clip(0, 1)
    return replace(strain, values=strain.values * np.sin(np.pi / 2 * rise) ** 2)


def apply_high_pass(strain, corner_hz, order, apply_filter=sosfiltfilt):
    sections = butter(order, corner_hz, "high", fs=strain.rate_hz, output="sos")
    return replace(strain, values=apply_filter(sections, strain.values))


def crop_strain(strain, half_width_s):
    first = round((strain.bounce_s - half_width_s - strain.start_s) * strain.rate_hz)
    values = strain.values[first : first + round(2 * half_width_s * strain.rate_hz)]
    return replace(strain, values=values, start_s=strain.start_s + first / strain.rate_hz)


def write_strain(path, values, start_s):
    with h5py.File(path, "w") as file:
        file["strain/Strain"] = values
        file["strain/Strain"].attrs.update(Xstart=start_s, Xspacing=1 / 4096)
