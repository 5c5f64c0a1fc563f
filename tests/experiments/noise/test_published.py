import numpy as np
import pytest
from sklearn.svm import SVC

from ccsn_eos_kedro.detector.segments import Segment
from ccsn_eos_kedro.experiments.noise import published


@pytest.mark.parametrize("kernel_rows", [0, 6000])
@pytest.mark.parametrize(("jitter_ms", "detector_count"), [(0, 1), (20, 1), (0, 3)])
def test_published_svm_matches_svc_on_the_central_30_ms(
    jitter_ms, detector_count, kernel_rows, monkeypatch
):
    monkeypatch.setattr(published, "_MAX_KERNEL_ROWS", kernel_rows)
    rng = np.random.default_rng(0)
    segments, eos = rng.standard_normal((400, detector_count, 256)), rng.choice(list("abc"), 200)
    features = published.extract_published_features(
        segments, Segment((-2, 6), jitter_ms, (20, 2000), 16), 30
    )
    central = segments[..., 66:189]
    expected = (
        central if (jitter_ms, detector_count) == (0, 1) else np.abs(np.fft.rfft(central))
    ).reshape(400, -1)
    np.testing.assert_array_equal(
        published.fit_svm(features[:200], eos, 10).predict(features[200:]),
        SVC(C=10).fit(expected[:200], eos).predict(expected[200:]),
    )


def test_segment_expands_to_cover_every_arrival_time():
    segment = Segment((-2, 6), 60, (20, 2000))
    segments = np.zeros((1, 1, segment.size))
    segments[0, 0, np.searchsorted(segment.time_ms, 35.9)] = 1
    np.testing.assert_allclose(published.extract_published_features(segments, segment, 30), 1)
