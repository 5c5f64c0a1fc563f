"""Upper limits on a bounce in data that also contain post-bounce emission.

The limit is the amplitude at which 90% of the catalogue's bounces would have given a higher
matched-filter SNR than the highest in the on-source span (Brady et al. 2004, gr-qc/0405044).
Emission starts after the bounce, so it can raise that SNR and the limit, but not lower them.
"""

import numpy as np
from scipy.fft import irfft, rfft
from scipy.special import ndtr

from ccsn_eos_kedro.detector.injections import Injector
from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.detector.signals import shift_to_bounce
from ccsn_eos_kedro.experiments.inference.eos.distance import sample_extrinsic_factors
from ccsn_eos_kedro.experiments.inference.injections.upper_limits import (
    sample_waveforms,
    solve_limits,
)
from ccsn_eos_kedro.experiments.inference.model_selection import verdicts
from ccsn_eos_kedro.experiments.inference.model_selection.comparison import ModelComparison
from ccsn_eos_kedro.experiments.inference.post_bounce.response import draw_positions
from ccsn_eos_kedro.experiments.inference.search.coherent.template import MatchedFilterBank
from ccsn_eos_kedro.experiments.inference.search.snr_series import SnrTimeSeries
from ccsn_eos_kedro.waveforms.catalogue import Catalogue

_WAVEFORM_COUNT, _ORIENTATION_COUNT = 40, 4000


def compute_bounce_limits(
    comparison: ModelComparison, waveforms: Catalogue, rng: np.random.Generator
) -> dict[str, float]:
    """Return the 90% limits on the quantities of `compute_upper_limits`."""
    event_data, segment = comparison.event_data, comparison.analysis.segment
    filter_bank = comparison.trigger.result.filter_bank
    peak_snr = _find_peak_snr(comparison, filter_bank)
    waveforms = sample_waveforms(waveforms, _WAVEFORM_COUNT, rng)
    records = shift_to_bounce(waveforms)
    signals = Injector.from_records(records, event_data.network, segment).whitened_signals
    recovered_snrs = np.array(
        [
            [filter_bank.compute_snr_series(*pair).max() for pair in enumerate(detectors)]
            for detectors in irfft(rfft(signals) * filter_bank.gains)
        ]
    )
    rows = np.arange(_ORIENTATION_COUNT) % len(records)
    patterns = draw_positions(event_data, len(rows), rng).draw_antenna_patterns(rng)
    snrs = np.linalg.norm(recovered_snrs[rows] * patterns.T, axis=1)
    source_snrs = None
    if event_data.alert.distance_kpc:
        source_snrs = snrs * sample_extrinsic_factors(event_data, len(rows), rng)[1]
    return solve_limits(
        lambda snr: ndtr(snr - peak_snr), waveforms, segment, rows, snrs, source_snrs
    )


def _find_peak_snr(comparison: ModelComparison, filter_bank: MatchedFilterBank) -> float:
    """Return the highest on-source SNR, or the trigger's whole SNR if that may be a bounce."""
    event_data, trigger = comparison.event_data, comparison.trigger
    start_s, end_s = event_data.alert.span_s
    strains = [strain.crop(start_s - 1, end_s + 1) for strain in event_data.network.strains]
    series = SnrTimeSeries.from_strains(strains, event_data.sky, filter_bank)
    first, last = np.rint((np.array([start_s, end_s]) - series.start_s) * RATE_HZ).astype(int)
    snrs = [series.snr[first : last + 1].max()]
    if comparison.posterior_verdict != verdicts.BOUNCE_DISFAVOURED:
        snrs += [trigger.peak_snr, np.linalg.norm(trigger.coherent_snrs)]
    return float(max(snrs))
