import numpy as np
import pytest

from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.segments import Segment
from ccsn_eos_kedro.detector.signals import sample_records, shift_to_bounce, whiten_records
from ccsn_eos_kedro.experiments.inference.eos.clock_error import ClockErrorModel
from ccsn_eos_kedro.waveforms.catalogue import Record

SEGMENT = Segment((-2, 6), 20, (20, 1600))


@pytest.mark.parametrize("factor", [0.92, 1.04, 1.08])
def test_clock_factor_matches_a_time_compressed_record(small_catalogue, factor):
    curve, records = design_curve("A+"), shift_to_bounce(small_catalogue)[::20]
    compressed = [Record(time_ms / factor, strain_cm) for time_ms, strain_cm in records]
    scaled = (
        ClockErrorModel(0.04, SEGMENT, curve)
        .whiten(sample_records(records, SEGMENT), factor)
        .segments
    )
    error = scaled - whiten_records(compressed, SEGMENT, curve)[0].segments
    assert np.linalg.norm(error[:, SEGMENT.window], axis=1).max() < 0.01


@pytest.mark.parametrize("error", [0.01, 0.04, 0.1, 0.2])
def test_clock_grid_has_a_bounded_step_and_the_prior_variance(error):
    clock_model = ClockErrorModel(error, SEGMENT, design_curve("A+"))
    step = np.diff(clock_model.deviations)[0]
    assert error * step <= 0.04 + 1e-9
    variance = np.exp(clock_model.log_weights) @ clock_model.deviations**2 + (step / 2) ** 2
    assert 0.8 < variance < 1.25
