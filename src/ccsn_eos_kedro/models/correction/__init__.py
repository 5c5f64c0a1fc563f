"""A map from GREP to GR waveforms, learned without GR labels."""

from ccsn_eos_kedro.models.correction.estimator import GrepCorrection
from ccsn_eos_kedro.models.correction.maps import Splines, estimate_clock_rate, resample

__all__ = ["GrepCorrection", "Splines", "estimate_clock_rate", "resample"]
