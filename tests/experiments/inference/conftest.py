from dataclasses import replace

import pytest
from projects import FOUR_EOS

from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.experiments.inference import Identifier, Search
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue


@pytest.fixture(scope="session")
def identifier():
    """The analysis of 280 synthetic waveforms, called as release 0.2.0's docs call it."""
    search = Search(
        band_hz=(20, 1600),
        jitter_ms=20,
        min_snr=6,
        false_alarm=0.02,
        waveform_snr=200,
        bayes={"neighbours": 6, "calibration_injections": 2000},
    )
    waveforms = synthetic_catalogue(3, {"GR": dict.fromkeys(FOUR_EOS, 70)})
    return Identifier.fit(waveforms, design_curve("A+"), (-2, 6), search, seed=0)


@pytest.fixture(scope="session")
def exact_clock_identifier(identifier):
    """`identifier` with no clock error, whose narrower posterior exposes any change in the data."""
    return replace(identifier, clock=0)
