from dataclasses import replace

import pandas as pd
import pytest
from strains import write_strain

from ccsn_eos_kedro import analyse_event, load_catalogue
from ccsn_eos_kedro.detector.examples import example_event
from ccsn_eos_kedro.errors import InputError

EVENT = example_event(20, 5)
ALERT = {"bounce_s": EVENT.bounce_s, "ra_deg": EVENT.ra_deg, "dec_deg": EVENT.dec_deg}
CATALOGUE = load_catalogue(seed=0, counts={"GR": {"SFHo": 20, "HSDD2": 20}})
PARAMETERS = {"simulation_error": {"clock": 0}, "inference": {"false_alarm": 0.05}}
PARAMETERS["inference"]["bayes"] = {"calibration_injections": 600}


def list_cache_entries(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*.pkl")}


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("fits")


@pytest.fixture(scope="module")
def analyse(cache_directory):
    def analyse_strain(strain, **options):
        options = {"parameters": PARAMETERS, "cache_directory": cache_directory} | options
        return analyse_event(strain, CATALOGUE, **options)

    return analyse_strain


@pytest.fixture(scope="module")
def answer(analyse):
    strains = {site: replace(item, noise_curve=None) for site, item in EVENT.strains.items()}
    return analyse(strains, **ALERT)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*dubious year")
def test_files_and_gwpy_series_with_astronomical_notation_give_the_same_answer(
    analyse, answer, tmp_path, monkeypatch
):
    from gwpy.time import from_gps
    from gwpy.timeseries import TimeSeries

    assert (answer.verdict, answer.set_90) == ("identified", ("HSDD2",))
    assert answer.false_alarm.is_bound
    h1, l1, v1 = (
        TimeSeries(strain.values, t0=strain.start_s, sample_rate=4096, name=f"{site}:STRAIN")
        for site, strain in EVENT.strains.items()
    )
    monkeypatch.chdir(tmp_path)
    half = len(v1) // 2
    write_strain("first.hdf5", v1.value[:half], v1.t0.value)
    write_strain("second.hdf5", v1.value[half:], v1.times.value[half])
    other = analyse(
        {
            "H1": h1,
            "L1": {"file": l1, "filter": "none"},
            "V1": ["first.hdf5", tmp_path / "second.hdf5"],
        },
        name="alert",
        time_utc=from_gps(EVENT.bounce_s),
        ra=f"{EVENT.ra_deg / 15}h",
        dec=f"{EVENT.dec_deg}d",
    )
    assert (other.name, other.left_out) == ("alert", {})
    assert other.bounce_s == pytest.approx(answer.bounce_s, abs=1e-5, rel=0)
    assert other.snrs == pytest.approx(answer.snrs, rel=1e-3)
    pd.testing.assert_series_equal(other.probabilities, answer.probabilities, atol=1e-3)


@pytest.mark.slow
def test_new_event_in_similar_noise_reuses_the_fit_and_is_independent_of_the_cache(
    analyse, answer, cache_directory, tmp_path, caplog
):
    entries, strains = list_cache_entries(cache_directory), example_event(40, 6).strains
    alert = {"bounce_s": EVENT.bounce_s + 0.05, "time_error_s": 0.1}
    cached = analyse(strains, **alert)
    assert entries
    assert list_cache_entries(cache_directory) == entries
    (tmp_path / "file").touch()
    uncached = analyse(strains, **alert, cache_directory=tmp_path / "file/fits")
    assert "not cached" in caplog.text
    assert cached.set_90
    assert cached.summary == uncached.summary
    pd.testing.assert_frame_equal(cached.samples, uncached.samples, check_exact=True)


@pytest.mark.slow
def test_noise_gets_limits_with_no_calibration_in_the_projects_cache(project, monkeypatch):
    monkeypatch.chdir(project.directory / "src")
    noise = example_event(float("inf"), 5).strains
    answer = analyse_event({"H1": noise["H1"], "L1": "missing.hdf5"}, CATALOGUE, **ALERT)
    assert (answer.verdict, list(answer.left_out)) == ("no signal", ["L1"])
    assert 1e-24 < answer.limits["hrss"] < 1e-20
    # The sampled waveforms and their fit. A calibration would add an entry for each fold.
    assert len(list_cache_entries(project.directory / "data/06_models/fits")) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either bounce_s or time_utc"),
        (ALERT | {"distance": 10}, "distance: no such option"),
        ({"bounce_s": 1e9, "ra": 266.4, "dec": -29}, "Decimal degrees go in ra_deg"),
        (ALERT | {"parameters": {"inference": {"snr": 1}}}, "inference.snr: no such parameter"),
        (ALERT | {"parameters": {"inference": {"min_snr": -1}}}, "inference.min_snr: .*than 0"),
    ],
)
def test_invalid_option_is_named(analyse, options, message):
    with pytest.raises(InputError, match=message):
        analyse(EVENT.strains, **options)


def test_invalid_strain_and_catalogue_are_explained(analyse):
    with pytest.raises(InputError, match="what load_catalogue returns"):
        analyse_event(EVENT.strains, "waveforms.csv", **ALERT)
    strains = {"H1": EVENT.strains["H1"].values, "L1": replace(EVENT.strains["V1"], site="V1")}
    answer = analyse(strains, **ALERT)
    assert answer.verdict == "not analysed"
    assert "not a ndarray" in answer.reason
    assert "holds V1's strain" in answer.reason
