import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfiltfilt

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.bounce import find_bounce_ms, find_spike_near_ms, measure_bounce
from ccsn_eos_kedro.waveforms.catalogue import Record
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

TEN_KPC_CM = 3.0857e22
SYNTHETIC = synthetic_catalogue(0, {"GR": {"SFHo": 40, "HShen": 40}, "GREP": {"LS180": 40}})


def crop_record(record, start_ms, end_ms):
    inside = (record.time_ms >= start_ms) & (record.time_ms <= end_ms)
    return Record(record.time_ms[inside], record.strain_cm[inside])


@pytest.fixture(scope="module")
def real_records(shared_data):
    """Each real waveform, with its labelled spike moved to t = 0."""
    directory = shared_data / "dimmelmeier2008"
    records = []
    for name, spike_ms in pd.read_csv(directory / "bounce_spikes.csv").to_numpy():
        time_ms, strain = np.loadtxt(directory / f"{name}.dat").T
        records.append(Record(time_ms - spike_ms, strain * TEN_KPC_CM))
    assert len(records) == 104
    return records


def with_noise(record):
    depth = -crop_record(record, -1, 1).strain_cm.min()
    noise = np.random.default_rng(0).normal(0, 0.05 * depth, len(record.time_ms))
    return Record(record.time_ms, record.strain_cm + noise)


@pytest.mark.parametrize(
    "transform",
    [
        lambda record: record,
        lambda record: crop_record(record, -3, 6),
        lambda record: Record(record.time_ms[::3], record.strain_cm[::3]),
        with_noise,
    ],
    ids=["full", "window", "coarse", "noisy"],
)
def test_real_spikes_are_found(real_records, transform):
    errors_ms = np.abs([find_bounce_ms(transform(record)) for record in real_records])
    assert (errors_ms < 0.3).sum() >= 100
    assert errors_ms.max() < 1.5


def find_bounce_or_nan(record):
    try:
        return find_bounce_ms(record)
    except InputError:
        return np.nan


def test_real_records_cropped_to_window_are_found_except_broadest_spike(real_records):
    spikes_ms = np.array(
        [find_bounce_or_nan(crop_record(record, -2, 6)) for record in real_records]
    )
    assert np.isnan(spikes_ms).sum() <= 1
    assert np.nanmax(np.abs(spikes_ms)) < 0.6


@pytest.mark.parametrize("start_ms", [0.1, 0.3, 0.6, 1, 2, 3, 4, 5, 7, 10, 14, 20])
def test_real_records_starting_after_bounce_are_rejected(real_records, start_ms):
    # Known false positives: the decaying offset after a fast rotator's spike can resemble a spike.
    max_false_positives = {1: 6, 2: 1, 20: 1}.get(start_ms, 0)
    assert (
        np.isfinite(
            [find_bounce_or_nan(crop_record(record, start_ms, np.inf)) for record in real_records]
        ).sum()
        <= max_false_positives
    )


@pytest.mark.parametrize("span_ms", [(-np.inf, np.inf), (-6, 12)])
def test_opposite_sign_error_names_reverse_sign(real_records, span_ms):
    for time_ms, strain in (
        crop_record(record, *span_ms) for record in (*real_records, *SYNTHETIC.records)
    ):
        with pytest.raises(InputError, match=r"opposite sign.*reverse_sign"):
            find_bounce_ms(Record(time_ms, -strain))
        with pytest.raises(InputError, match=r"opposite sign.*reverse_sign"):
            find_spike_near_ms(crop_record(Record(time_ms, -strain), -25, 25), 0)


@pytest.mark.parametrize("span_ms", [(-25, 25), (-2, 6)])
@pytest.mark.parametrize("transform", [lambda record: record, with_noise], ids=["clean", "noisy"])
@pytest.mark.parametrize("source_bounce_ms", [-1, 0, 1])
def test_every_real_spike_is_accepted_near_source_bounce_time(
    real_records, span_ms, transform, source_bounce_ms
):
    spikes_ms = [
        find_spike_near_ms(crop_record(transform(record), *span_ms), source_bounce_ms)
        for record in real_records
    ]
    assert np.abs(spikes_ms).max() < 1


@pytest.mark.parametrize("source_bounce_ms", [-5, -3, 3, 5, 10])
def test_source_bounce_time_far_from_spike_is_rejected(real_records, source_bounce_ms):
    for record in (*real_records, *SYNTHETIC.records):
        with pytest.raises(InputError, match=r"its spike is .* ms from .*bounce_at_zero"):
            find_spike_near_ms(crop_record(record, -25, 25), source_bounce_ms)


@given(st.integers(0, 10**6), st.sampled_from([4.096, 10, 65]))
def test_white_noise_has_no_bounce(seed, rate_khz):
    time_ms = np.arange(-6, 12, 1 / rate_khz)
    noise = Record(time_ms, np.random.default_rng(seed).normal(0, 50, len(time_ms)))
    assert np.isnan(find_bounce_or_nan(noise))
    with pytest.raises(InputError):
        find_spike_near_ms(noise, 0)


def test_real_records_ending_before_bounce_are_rejected(real_records):
    for record in real_records:
        with pytest.raises(InputError, match="no bounce spike"):
            find_bounce_ms(crop_record(record, -np.inf, -5))


@pytest.mark.parametrize("gap_ms", [(-0.4, 0.4), (-2, 3), (-5, 8)])
def test_convection_is_not_mistaken_for_spike_inside_gap(real_records, gap_ms):
    for time_ms, strain in real_records:
        outside_gap = (time_ms < gap_ms[0]) | (time_ms > gap_ms[1])
        try:
            bounce_ms = find_bounce_ms(Record(time_ms[outside_gap], strain[outside_gap]))
        except InputError:
            continue
        assert bounce_ms < gap_ms[0]  # The gap is then in the window, which is refused later.
        assert bounce_ms > gap_ms[0] - 1


def test_gap_before_spike_is_rejected_and_shrinking_step_is_accepted():
    record = SYNTHETIC.records[0]
    outside_gap = abs(record.time_ms + 6) > 0.95
    with pytest.raises(InputError, match=r"between -7 and -5 ms .* could hide the bounce spike"):
        find_bounce_ms(Record(record.time_ms[outside_gap], record.strain_cm[outside_gap]))
    time_ms = np.r_[-10:-3:1, -3:10:0.05]
    assert find_bounce_ms(Record(time_ms, record.at(time_ms))) == pytest.approx(0.15, abs=0.1)


def test_real_measurements_match_reference_implementation(real_records):
    time_ms = np.arange(-1000, 1200) / 100
    frequency_hz = np.arange(600, 1076)
    fourier_basis = np.exp(-2j * np.pi * np.outer(frequency_hz / 1000, time_ms))
    actual, expected = [], []
    for record in real_records:
        strain = record.at(time_ms)
        smooth = sosfiltfilt(butter(4, 2, fs=100, output="sos"), strain)
        crossings = time_ms[1:][(smooth[1:] * smooth[:-1] < 0) & (time_ms[1:] > -2)]
        if len(crossings) < 3 or crossings[2] > 2 or strain[1000] > -50:
            continue  # Too fast or too slow a rotator for f_peak to mean much.
        t_be = crossings[2]
        delta_h = np.ptp(strain[(time_ms > -0.1) & (time_ms < t_be)])
        longer, shorter = (
            abs(fourier_basis @ (strain * (time_ms < end))) for end in (t_be + 6, t_be)
        )
        expected.append((t_be, delta_h, frequency_hz[np.argmax(longer - shorter)]))
        actual.append(measure_bounce(record, 0))
    errors = np.abs(np.divide(actual, expected) - 1)
    assert len(errors) > 60
    assert errors[:, :2].max() < 0.03
    assert np.quantile(errors[:, 2], 0.9) < 0.01


@given(
    row=st.integers(0, len(SYNTHETIC) - 1),
    log_scale=st.floats(-22, 3),
    offset_ms=st.floats(-500, 500),
    step_ms=st.floats(0.01, 0.12),
    step_jitter=st.floats(0, 0.4),
)
def test_measurements_are_invariant_to_scale_offset_and_step(
    row, log_scale, offset_ms, step_ms, step_jitter
):
    record = SYNTHETIC.records[row]
    time_ms = np.arange(-9.9, 14.9, step_ms)
    time_ms += step_jitter * step_ms * np.random.default_rng(row).uniform(-1, 1, len(time_ms))
    transformed = Record(time_ms + offset_ms, record.at(time_ms) * 10**log_scale)
    assert find_bounce_ms(transformed) - offset_ms == pytest.approx(
        find_bounce_ms(record), abs=0.015
    )
    t_be_ms, delta_h_cm, f_peak_hz = measure_bounce(transformed, offset_ms)
    assert (t_be_ms, delta_h_cm / 10**log_scale, f_peak_hz) == pytest.approx(
        measure_bounce(record, 0), rel=0.01
    )


@given(st.floats(0, 0.1))
def test_spike_between_samples_is_located_to_twentieth_of_step(spike_ms):
    time_ms = np.arange(-100, 100) / 10
    x = time_ms - spike_ms
    strain = 100 / (1 + x**2) - 300 * np.exp(-0.5 * (x / 0.25) ** 2)
    assert find_bounce_ms(Record(time_ms, strain)) == pytest.approx(spike_ms, abs=0.005)


def test_late_convection_larger_than_spike_is_ignored():
    time_ms, strain = SYNTHETIC.records[0]
    convection = 20 * strain.min() * np.sin(time_ms) * (time_ms > 2 * np.pi)
    assert find_bounce_ms(Record(time_ms, strain + convection)) == pytest.approx(0.15, abs=0.1)


@pytest.mark.parametrize("span_ms", [(-10, 15), (-1.95, 5.98)])
def test_synthetic_values_are_recovered(span_ms):
    records = [crop_record(record, *span_ms) for record in SYNTHETIC.records]
    assert all(0 < find_bounce_ms(record) < 0.25 for record in records)
    measured = pd.DataFrame([measure_bounce(record, 0) for record in records])
    errors = (measured / SYNTHETIC.table[["delta_h_cm", "f_peak_hz"]] - 1).abs()
    assert errors["delta_h_cm"].max() < 0.05
    assert errors["f_peak_hz"].median() < 0.03


def test_negative_rebound_ends_at_5_ms():
    time_ms = np.arange(-100, 100) / 10
    strain = 100 * np.exp(-((time_ms + 2) ** 2)) - 200 * np.exp(-4 * time_ms**2) - 10
    t_be_ms, delta_h_cm, _ = measure_bounce(Record(time_ms, strain), 0)
    assert (t_be_ms, delta_h_cm) == pytest.approx((5, 198.2), abs=0.1)


@pytest.mark.parametrize("span_ms", [(-0.5, 6), (-2, 0.5), (-2, 1.2)])
def test_record_too_short_to_measure_is_rejected(span_ms):
    with pytest.raises(InputError, match="too little to measure"):
        measure_bounce(crop_record(SYNTHETIC.records[0], *span_ms), 0)


@pytest.mark.parametrize("level", [-1.0, 0.0, 1.0])
def test_constant_strain_has_no_spike(level):
    with pytest.raises(InputError, match="no bounce spike"):
        find_bounce_ms(Record(np.arange(100) / 10, np.full(100, level)))
