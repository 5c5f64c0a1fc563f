"""Known distortions that turn GR waveforms into stand-ins for an approximate treatment of gravity.

Each but ``none`` runs the clock faster by the fraction `size`, as GREP does, and adds its own
error, which grows with `size`. They are tests of a correction, not models of GREP.
"""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from scipy.ndimage import gaussian_filter

from ccsn_eos_kedro.models.correction import Splines, resample
from ccsn_eos_kedro.waveforms.features import Features

Distortion = Literal[
    "none", "stretch", "chirp", "delay", "by_eos", "echo", "blur", "saturation", "extra_mode"
]
DISTORTIONS: tuple[Distortion, ...] = get_args(Distortion)


def distort(features: Features, rows: np.ndarray, name: Distortion, size: float) -> Features:
    """Distort the waveforms at `rows`, and leave the others as they are.

    Nothing is extrapolated: all waveforms lose the samples that the distorted clock would read
    from outside the window.
    """
    times_ms, source = _build_distortion(features, name, 0 if name == "none" else size)
    values = features.values.copy()
    row_times_ms = np.broadcast_to(times_ms, values.shape)[rows]
    values[rows], _ = Splines(features.axis, source[rows]).evaluate(row_times_ms)
    in_window = (times_ms >= features.axis[0]) & (times_ms <= features.axis[-1])
    columns = np.atleast_2d(in_window).all(0)
    return replace(features, axis=features.axis[columns], values=values[:, columns])


def _build_distortion(gr: Features, name: Distortion, size: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the times, in ms, at which to resample each waveform, and the values to resample."""
    times_ms, values = gr.axis * (1 + size), gr.values
    match name:
        case "chirp":
            times_ms = gr.axis * (1 + size * (0.5 + gr.axis / 5))
        case "delay":
            times_ms = times_ms - 2 * size
        case "by_eos":
            eos_factors = np.linspace(0.75, 1.25, len(gr.classes))[gr.labels, None]
            times_ms = gr.axis * (1 + size * eos_factors)
        case "echo":
            values = values + 2 * size * resample(gr.axis, values, gr.axis - 0.5)
        case "blur":
            width = 1.5 * size / (gr.axis[1] - gr.axis[0])
            values = gaussian_filter(values, (0, width), mode="nearest")
        case "saturation":
            values = values / (1 + 4 * size * np.abs(values))
        case "extra_mode":
            values = values + 0.5 * size * np.sin(2 * np.pi * 0.4 * np.maximum(gr.axis, 0))
    return times_ms, values
