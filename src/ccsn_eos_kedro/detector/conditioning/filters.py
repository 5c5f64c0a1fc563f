"""Filters that were applied to the input strain: their response, and their detection.

A filter shapes a signal as it shapes the noise. Whitening with the filtered data's PSD would
attribute that shape to the detector, and bias the signal towards another EOS. So a declared filter
is inverted, and strain with a detected but undeclared filter is rejected.
"""

import ast
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import signal
from scipy.fft import ifftshift, rfft, rfftfreq
from scipy.ndimage import median_filter

from ccsn_eos_kedro.detector.conditioning.pycbc_filters import PYCBC_FILTERS
from ccsn_eos_kedro.errors import InputError

#: The two declarations that are not calls.
NO_FILTER, ZERO_PHASE = "none", "zero-phase"
DECLARATION_HELP = (
    'Give unfiltered strain, or declare the call beside the file, as in filter: "bandpass(30, '
    '1300)" for GWpy, filter: "highpass(strain, 15)" for PyCBC or filter: "sosfilt(butter(4, 40, '
    "'highpass', fs=4096, output='sos'), strain)\" for SciPy. If the call is lost and shifted no "
    f"phase, write filter: {ZERO_PHASE} and name the unfiltered noise_curve. If nothing was "
    f"filtered, write filter: {NO_FILTER}."
)
_GWPY_METHODS = ("highpass", "lowpass", "bandpass", "notch")
_SCIPY_FUNCTIONS = (
    *("sosfilt", "sosfiltfilt", "lfilter", "filtfilt", "butter", "cheby1", "cheby2", "ellip"),
    *("bessel", "iirfilter", "iirdesign", "iirnotch", "firwin"),
)
#: The duration of the impulse response, which is centred on the impulse.
_IMPULSE_S = 16
#: The fraction of its peak at which an impulse response ends. It is small because seismic noise is
#: far above the in-band noise.
_DECAY_THRESHOLD = 1e-8
#: The minimum low-frequency ASD of a detector, as a multiple of its in-band minimum. It is about
#: two thirds of the lowest among the design curves of current detectors, and of ET and CE.
_MIN_ASD_HZ = (12, 15, 20, 30, 50, 100, 200)
_MIN_ASD_CURRENT = (12, 6.5, 3.5, 1.6, 0.9, 0.6, 0.6)
_MIN_ASD_FUTURE = (1.4, 1, 0.8, 0.7, 0.6, 0.6, 0.6)
#: The minimum ratio of the ASD at 12 Hz to that at 17 Hz, where there may be calibration lines.
#: Noise rises towards low frequencies, so this detects a steep filter that stays above the minimum
#: ASD.
_MIN_SLOPE_RATIO = 0.3
#: Only ET and CE have a minimum ASD below this.
_FUTURE_ASD = 1e-24
#: Shot noise rises over this range, so only a filter takes the ASD below this fraction of its
#: minimum.
_SHOT_NOISE_HZ, _MIN_SHOT_NOISE_RATIO = (400, 4000), 0.5


class FilterResponse(NamedTuple):
    """A filter, as a delay by whole samples followed by a complex `gain` at `frequency_hz`.

    Attributes
    ----------
    delay_samples
        The lag of the impulse response's peak: half the length of a causal linear-phase filter.
    transient_samples
        The length of a causal filter's start-up transient, or 0 for any other filter. Such a filter
        has zero initial state, so the seismic noise excites its step response.
    """

    frequency_hz: np.ndarray
    gain: np.ndarray
    delay_samples: int
    transient_samples: int


@cache
def compute_response(call: str, rate_hz: float) -> FilterResponse:
    """Run a call of GWpy, PyCBC or SciPy on an impulse, and return the filter's response.

    >>> response = compute_response("filtfilt(*butter(2, 64, 'high', fs=4096), strain)", 4096)
    >>> response.gain[response.frequency_hz == 64].real.round(3)
    array([0.5])
    >>> compute_response("lfilter(firwin(101, 0.4), 1, strain)", 4096)[2:]
    (50, 99)
    """
    impulse = signal.unit_impulse(2 * round(_IMPULSE_S * rate_hz / 2), "mid")
    try:
        expression = ast.parse(call.strip(), mode="eval").body
        filtered = np.asarray(_evaluate(expression, impulse, rate_hz), float)
        if filtered.shape != impulse.shape or not np.isfinite(filtered).all():
            raise ValueError("it does not return filtered strain")
        magnitude = np.abs(filtered)
        delay = max(0, int(magnitude.argmax()) - len(impulse) // 2)
        if delay > len(impulse) // 4:
            raise ValueError(f"its delay exceeds {_IMPULSE_S // 4} s")
    except ImportError:
        raise InputError(f"The filter {call} needs GWpy. Run `pip install gwpy`.") from None
    except Exception as error:  # The libraries raise many types of exception for invalid arguments.
        raise InputError(
            f"filter={call!r} cannot be run: {str(error).rstrip('.') or type(error).__name__}. "
            f"{DECLARATION_HELP}"
        ) from None
    lags = np.flatnonzero(magnitude > _DECAY_THRESHOLD * magnitude.max()) - len(impulse) // 2
    gain = rfft(np.roll(ifftshift(filtered), -delay))
    transient = int(lags[-1]) if lags[0] >= 0 else 0
    return FilterResponse(rfftfreq(len(impulse), 1 / rate_hz), gain, delay, transient)


def _evaluate(node: ast.expr, strain: np.ndarray, rate_hz: float) -> Any:
    """Evaluate an expression that consists of literals, the name ``strain`` and filter calls."""
    match node:
        case ast.Name(id="strain"):
            return strain
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            names = dict.fromkeys([*_GWPY_METHODS, *PYCBC_FILTERS, *_SCIPY_FUNCTIONS])
            if name not in names:
                raise ValueError(f"{name} is none of {', '.join(names)}")
            args: list[Any] = []
            for arg in node.args:
                if isinstance(arg, ast.Starred):
                    args.extend(_evaluate(arg.value, strain, rate_hz))
                else:
                    args.append(_evaluate(arg, strain, rate_hz))
            kwargs = {str(key.arg): _evaluate(key.value, strain, rate_hz) for key in node.keywords}
            if name in _SCIPY_FUNCTIONS:
                return getattr(signal, name)(*args, **kwargs)
            # PyCBC's functions share names with GWpy's methods, but take the strain as an argument.
            if name in PYCBC_FILTERS and args and np.shape(args[0]) == strain.shape:
                return PYCBC_FILTERS[name](rate_hz, np.asarray(args[0]), *args[1:], **kwargs)
            if isinstance(receiver := getattr(node.func, "value", None), ast.Call):
                strain = np.asarray(_evaluate(receiver, strain, rate_hz))
            if name in _GWPY_METHODS:
                return getattr(_make_gwpy_series(strain, rate_hz), name)(*args, **kwargs)
            return PYCBC_FILTERS[name](rate_hz, strain, *args, **kwargs)
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(f"write {ast.unparse(node)} as a number, or as strain") from None


def _make_gwpy_series(values: np.ndarray, rate_hz: float) -> Any:
    from matplotlib import rc_context

    # GWpy's import restyles Matplotlib, and this process may go on to draw the run's figures.
    with rc_context():
        from gwpy.timeseries import TimeSeries
    return TimeSeries(np.asarray(values), sample_rate=rate_hz)


def find_unfiltered_band(psd: np.ndarray, band_hz: tuple[float, float]) -> tuple[float, float]:
    """Return the range inside `band_hz` where `psd`, at every 1 Hz, is not too low for a detector.

    The range starts at 0 if no high-pass is detected, and ends at inf if no low-pass is.
    """
    first, end = int(np.ceil(band_hz[0])), int(min(band_hz[1], len(psd)))
    frequency_hz, psd = np.arange(first, end), psd[first:end]
    asd = np.sqrt(median_filter(psd, 5, mode="nearest"))
    min_asd = np.quantile(asd[max(80 - first, 0) :][:320], 0.15)
    min_ratios = _MIN_ASD_FUTURE if min_asd < _FUTURE_ASD else _MIN_ASD_CURRENT
    log_min_ratio = np.interp(
        np.log1p(frequency_hz), np.log1p(_MIN_ASD_HZ), np.log(min_ratios), -np.inf, -np.inf
    )
    asd_limit = min_asd * np.exp(log_min_ratio)
    if first <= _MIN_ASD_HZ[0]:
        lowest_index = _MIN_ASD_HZ[0] - first
        asd_limit[lowest_index] = max(
            asd_limit[lowest_index], _MIN_SLOPE_RATIO * asd[lowest_index + 5]
        )
    high_passed_hz = frequency_hz[asd < asd_limit]

    is_shot_noise = (_SHOT_NOISE_HZ[0] <= frequency_hz) & (frequency_hz <= _SHOT_NOISE_HZ[1])
    low_passed_hz = frequency_hz[
        is_shot_noise & (median_filter(asd, 51, mode="nearest") < _MIN_SHOT_NOISE_RATIO * min_asd)
    ]
    return float(max(high_passed_hz, default=0)), float(min(low_passed_hz, default=np.inf))
