import pickle
import tracemalloc

import h5py
import numpy as np
import pytest
from kedro.io import DatasetError
from strains import write_strain

from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.datasets.detector import (
    ExampleObservationsDataset,
    NoiseCurvesDataset,
    NoiseStrainDataset,
    ObservationsDataset,
    SimulationsDataset,
)
from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.examples import gaussian_strains
from ccsn_eos_kedro.detector.observations import Unreadable
from ccsn_eos_kedro.detector.sites import compute_antenna_response
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.paths import locate

GPS_S = 1_300_000_000


def get_load_error(dataset):
    with pytest.raises((InputError, DatasetError)) as raised:
        dataset.load()
    return str(raised.value)


@pytest.fixture
def directory(tmp_path):
    for site, strain in gaussian_strains("HLV", GPS_S, 8, np.random.default_rng(0)).items():
        with h5py.File(tmp_path / f"{site}.hdf5", "w") as file:
            file["strain/Strain"], file["meta/Detector"] = strain.values, site
            file["strain/Strain"].attrs.update(Xstart=GPS_S, Xspacing=1 / 4096)
    return tmp_path


def make_event_entry(**strain):
    return {"name": 2030, "bounce_s": GPS_S + 4, "ra_deg": 266.4, "dec_deg": -29, "strain": strain}


def test_event_excludes_unreadable_detectors(directory):
    files = make_event_entry(
        H1="H1.hdf5", l1={"file": "L1.hdf5", "noise_curve": "A+"}, V1="H1.hdf5", K1="K1.hdf5"
    )
    event, unreadable = ObservationsDataset(
        path=directory, events=[files, make_event_entry(K1="K1.hdf5") | {"name": 2031}]
    ).load()
    assert (event.name, event.bounce_s, event.ra_deg, event.dec_deg) == (
        "2030",
        GPS_S + 4,
        266.4,
        -29,
    )
    assert {site: strain.noise_curve for site, strain in event.strains.items()} == {
        "H1": None,
        "L1": "A+",
    }
    assert "listed as V1, but holds H1's strain" in event.left_out["V1"]
    assert "K1.hdf5 does not exist" in event.left_out["K1"]
    assert unreadable == Unreadable("2031", event.left_out["K1"])


def test_invalid_file_does_not_affect_other_observations(directory):
    (directory / "a.dat").write_text("0.001 5\n0.002 6\n")
    (directory / "b.dat").write_text("1 2 3\n4 5 6\n")
    dataset = ObservationsDataset(
        path=directory,
        strain=[{"file": "H1.hdf5", "bounce_s": 1}, {"file": "L1.hdf5", "bounce_s": GPS_S + 1}],
        waveforms=[{"file": "*.dat", "time_unit": "s"}, {"file": "c*"}],
    )
    out_of_range, strain, first, second, unmatched = dataset.load()
    assert "does not include the bounce time" in out_of_range.reason
    assert (strain.name, first.name, list(first.record.time_ms)) == ("L1.hdf5", "a.dat", [1, 2])
    assert (second.name, "file_columns" in second.reason) == ("b.dat", True)
    assert "No file matches" in unmatched.reason
    with pytest.raises(DatasetError, match="read-only"):
        dataset.save([first])


def test_files_with_one_base_name_are_numbered(directory):
    for subdirectory in ("a", "b"):
        (directory / subdirectory).mkdir()
        (directory / subdirectory / "run.dat").write_text("1 5\n2 6\n")
    observations = ObservationsDataset(
        path=directory,
        strain=[{"file": "H1.hdf5", "bounce_s": time_s} for time_s in (GPS_S + 2, GPS_S + 4, 0)],
        waveforms=[{"file": "a/run.dat"}, {"file": "b/*.dat"}],
    ).load()
    names = [observation.name for observation in pickle.loads(pickle.dumps(observations))]
    assert names == ["H1.hdf5", "H1.hdf5 (2)", "H1.hdf5 (3)", "run.dat", "run.dat (2)"]


def test_pycbc_scale_is_removed_only_when_declared(directory):
    def load_strain(file, **options):
        entry = {"file": file, "bounce_s": GPS_S + 4, **options}
        return ObservationsDataset(path=directory, strain=[entry]).load()[0]

    expected = load_strain("H1.hdf5").values
    write_strain(directory / "scaled.hdf5", np.float32(expected * 2.0**69), GPS_S)
    for scale in ("pycbc", 5.9029581e20):
        np.testing.assert_allclose(load_strain("scaled.hdf5", scale=scale).values, expected, 1e-6)
    with pytest.raises(InputError, match="scale: pycbc"):
        load_strain("scaled.hdf5").whitened((20, 1600), design_curve("A+"))
    assert "Omit scale" in load_strain("H1.hdf5", scale="pycbc").reason


def test_memory_does_not_grow_with_the_number_of_events(directory):
    entry = make_event_entry(H1=["H1.hdf5"], L1="L?.hdf5")
    dataset = ObservationsDataset(path=directory, events=[entry | {"name": n} for n in range(40)])
    tracemalloc.start()
    try:
        sizes = [event.strains["L1"].values.nbytes for event in dataset.load()]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(sizes) == 40
    assert peak < 16 * sizes[0]


def test_fingerprint_changes_with_file_content(directory):
    observations = ObservationsDataset(
        path=directory, events=[make_event_entry(H1="H1.hdf5")]
    ).load()
    before = compute_fingerprint(observations)
    assert compute_fingerprint(pickle.loads(pickle.dumps(observations[:1]))) == before
    with h5py.File(directory / "H1.hdf5", "a") as file:
        file["strain/Strain"][5] = 1e-20
    assert compute_fingerprint(observations) != before


def test_one_file_for_two_sites_makes_the_event_unreadable(directory):
    with h5py.File(directory / "H1.hdf5", "a") as file:
        del file["meta"]
    [unreadable] = ObservationsDataset(
        path=directory, events=[make_event_entry(H1="H1.hdf5", L1="H1.hdf5")]
    ).load()
    assert "H1 and L1 hold the same samples" in unreadable.reason


def test_simulation_files_are_optional(tmp_path):
    assert SimulationsDataset(path=tmp_path / "absent").load() == []
    (tmp_path / "a.dat").write_text("1 5 8\n2 4 7\n")
    [simulation] = SimulationsDataset(path=tmp_path, waveforms=[{"file": "*.dat"}]).load()
    assert (simulation.record.strain_cm.tolist(), simulation.cross_cm.tolist()) == ([5, 4], [8, 7])


def test_files_load_from_a_url_and_repr_omits_credentials(directory):
    locate("memory://alert/H1.hdf5").write_bytes((directory / "H1.hdf5").read_bytes())
    locate("memory://alert/a.dat").write_text("1 5\n2 6\n")
    dataset = ObservationsDataset(
        path="memory://alert",
        credentials={"token": "hidden"},
        events=[make_event_entry(H1="H1.hdf5")],
        waveforms=[{"file": "*.dat"}],
    )
    event, simulation = dataset.load()
    assert (len(event.strains["H1"].values), simulation.name) == (8 * 4096, "a.dat")
    assert "hidden" not in repr(dataset)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "list a file"),
        ({"strain": [{"file": "a"}]}, "bounce_s"),
        ({"events": [make_event_entry(X1="a")]}, "none of the sites"),
        ({"events": [make_event_entry()]}, "at least 1 item"),
        ({"events": [make_event_entry(H1="a"), make_event_entry(L1="b")]}, "the name '2030'"),
        ({"events": [make_event_entry(H1={"file": "a", "scale": 0})]}, "scale"),
        ({"events": [make_event_entry(H1="a") | {"dec_deg": None}]}, "both ra_deg and dec_deg"),
    ],
)
def test_invalid_entry_is_rejected_before_reading_files(options, message):
    with pytest.raises(InputError, match=message):
        ObservationsDataset(path=".", **options)


def test_avoid_s_vetoes_noise(directory):
    def make_dataset(*avoid_s):
        files = {"strain": {"H1": "H1.hdf5", "L1": "L1.hdf5"}, "avoid_s": avoid_s}
        return NoiseStrainDataset(path=directory, stretches={"O5": files})

    strains = make_dataset(GPS_S + 2, [GPS_S + 5, GPS_S + 6]).load()["O5"]
    assert list(strains) == ["H1", "L1"]
    whitened = strains["L1"].whitened((20, 1600), design_curve("A+"))
    assert whitened.is_usable(GPS_S + np.arange(0.5, 8), 0.1, 0.1).tolist() == [
        1,
        0,
        0,
        1,
        1,
        0,
        1,
        1,
    ]
    assert "in none of its files" in get_load_error(make_dataset(2))


def test_the_example_event_arrives_at_each_site_with_its_delay():
    options = {"noise_curve": "A+", "distance_kpc": 20, "seed": 0, "event_distance_kpc": 1}
    example, *others = ExampleObservationsDataset(**options).load()
    assert (list(example.strains), len(others)) == (["H1", "L1", "V1"], 6)
    sky = np.radians([example.ra_deg, example.dec_deg])
    delays_s = compute_antenna_response(list(example.strains), *sky, example.bounce_s)[2][0]
    for strain, delay_s in zip(example.strains.values(), delays_s, strict=True):
        whitened = strain.whitened((20, 1600), design_curve(strain.noise_curve))
        peak_s = whitened.start_s + np.abs(whitened.values).argmax() / 4096
        assert peak_s - example.bounce_s - delay_s == pytest.approx(0.0037, abs=0.001)


def test_curve_is_sorted_and_cropped_to_its_band(tmp_path):
    (tmp_path / "asd.csv").write_text("frequency,asd\n4000,2e-23\n10,1e-22\n0,1\n5,0\n5000,inf\n")
    curve = NoiseCurvesDataset(path=tmp_path, files={"O4": "asd.csv"}).load()["O4"]
    assert (list(curve.frequency_hz), list(curve.asd)) == ([10, 4000], [1e-22, 2e-23])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10 1e-44\n4000 4e-46\n", "power spectral density"),
        ("10 1e-22\n50 -1\n4000 2e-23\n", "is -1 at 50 Hz"),
        ("0 1e-22\n10 1e-22\n", "fewer than 2"),
    ],
)
def test_invalid_curve_is_rejected(tmp_path, text, message):
    (tmp_path / "asd.txt").write_text(text)
    assert message in get_load_error(NoiseCurvesDataset(path=tmp_path, files={"O4": "asd.txt"}))
