import numpy as np
import pytest

from ccsn_eos_kedro.detector.observations import Event, Simulation, Strain
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.catalogue import Record

H1 = Strain("a.hdf5", np.ones(10), 4096, 0, site="H1")


def test_simulation_is_invariant_to_time_offset_and_strain_unit(small_catalogue):
    time_ms, strain_cm = record = small_catalogue.records[0]
    shifted = Simulation("b", Record(time_ms + 231.4, strain_cm * 1e-23))
    assert shifted.bounce_s == pytest.approx(0.2314, abs=5e-4)
    np.testing.assert_allclose(
        shifted.from_bounce().time_ms, Simulation("a", record).from_bounce().time_ms, atol=1e-3
    )


@pytest.mark.parametrize(
    ("end_ms", "level", "bounce_ms", "message"),
    [
        (3, 1, 0, "covers -5 to 3 ms"),
        (9, 0, 0, "is zero"),
        (9, np.nan, 0, "not finite"),
        (9, 1, None, "give its bounce_ms"),
    ],
)
def test_invalid_simulation_is_rejected(end_ms, level, bounce_ms, message):
    record = Record(np.linspace(-5, end_ms, 200), np.full(200, level))
    with pytest.raises(InputError, match=f"run.dat.*{message}"):
        Simulation("run.dat", record, bounce_ms).from_bounce((-2, 6))


def assert_time_unit_is_checked(record, bounce_ms):
    Simulation("right", record, bounce_ms).from_bounce((-2, 6))
    for factor in (1000, 0.001):
        for scaled_bounce_ms in (None, bounce_ms * factor):
            rescaled = Simulation(
                "wrong", Record(record.time_ms * factor, record.strain_cm), scaled_bounce_ms
            )
            with pytest.raises(InputError, match="Check its time_unit"):
                rescaled.from_bounce()


@pytest.mark.parametrize("step_ms", [0.0005, 0.1])
def test_incorrect_time_unit_is_rejected_at_any_step(small_catalogue, step_ms):
    time_ms = np.arange(-9, 14, step_ms)
    for record in small_catalogue.records[::10]:
        assert_time_unit_is_checked(Record(time_ms, record.at(time_ms)), 0)


def test_incorrect_time_unit_is_rejected_for_every_real_waveform(shared_data):
    paths = list(shared_data.glob("dimmelmeier2008/*.dat"))
    assert len(paths) == 104
    for path in paths:
        record = Record(*np.loadtxt(path, unpack=True))
        assert_time_unit_is_checked(record, record.time_ms[4000])


def test_event_sets_site_and_time_of_each_strain():
    event = Event("e", 5.0, {"h1": H1, "L1": Strain("b", np.ones(10), 4096, 0)})
    assert [(site, strain.site, strain.bounce_s) for site, strain in event.strains.items()] == [
        ("H1", "H1", 5),
        ("L1", "L1", 5),
    ]


@pytest.mark.parametrize(
    ("site", "position", "message"),
    [
        ("L1", (), "listed as L1, but holds H1's"),
        ("X9", (), "none of the sites"),
        ("H1", (266,), "both ra_deg and dec_deg"),
        ("H1", (29, 266), "dec_deg must be from -90 to 90"),
        ("H1", (63940, -29), "ra_deg must be from 0 to 360, not 63940"),
        ("H1", (-1, -29), "ra_deg must be from 0 to 360, not -1"),
    ],
)
def test_invalid_event_is_rejected(site, position, message):
    with pytest.raises(InputError, match=message):
        Event("e", 0, {site: H1}, *position)


def test_duplicate_samples_under_two_sites_are_rejected_at_any_offset():
    values = np.random.default_rng(0).standard_normal(9000)
    values[:500] = np.nan
    first = Strain("a", values[:8000], 4096, 0)
    with pytest.raises(InputError, match="H1 and L1 hold the same samples"):
        Event("e", 1, {"H1": first, "L1": Strain("b", values[3000:], 4096, 0)})
    assert len(Event("e", 1, {"H1": first, "L1": Strain("b", values[8000:], 4096, 0)}).strains) == 2
