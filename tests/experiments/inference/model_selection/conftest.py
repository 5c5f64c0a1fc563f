from dataclasses import replace

import numpy as np
import pytest

from ccsn_eos_kedro.detector.examples import gaussian_strains
from ccsn_eos_kedro.detector.injections import GPS_S


@pytest.fixture(scope="package")
def strains():
    """16 s of Gaussian noise in H1, L1 and V1, centred on `GPS_S`."""
    return gaussian_strains("HLV", GPS_S - 8, 16, np.random.default_rng(0))


@pytest.fixture(scope="package")
def noise(strains):
    """The same noise, whitened."""
    return [replace(strain, bounce_s=GPS_S).whitened((20, 1600)) for strain in strains.values()]
