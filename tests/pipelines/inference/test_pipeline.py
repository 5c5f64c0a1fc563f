import numpy as np
import pytest
from browser import check_pages
from projects import make_synthetic_entry
from pydantic import TypeAdapter
from strains import write_strain

from ccsn_eos_kedro import analyse_event, load_catalogue
from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.examples import draw_coloured_noise, example_event
from ccsn_eos_kedro.options import Numbers
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue
from ccsn_eos_kedro.waveforms.units import CM_PER_KPC

SMALL_PARAMETERS = {"compute": {"n_jobs": 1}, "evaluation": {"repeats": 2}}
BAYES_OPTIONS = {"calibration_injections": 500}
TWO_EOS = ["SFHo", "GShenFSU2.1"]


@pytest.mark.slow
def test_inference_analyses_each_file_type(project):
    raw_directory, rng = project.directory / "data/01_raw", np.random.default_rng(0)
    record = synthetic_catalogue(9, {"GR": {"SFHo": 1}}).records[0]
    np.savetxt(raw_directory / "run.dat", np.c_[record.time_ms + 250, record.strain_cm])
    strain = draw_coloured_noise(design_curve("aLIGO"), 32, rng)
    np.savetxt(raw_directory / "quiet.txt", np.c_[np.arange(4096) / 4096, strain[:4096]])
    time_ms = np.arange(-40, 60) / 4.096
    strain[16 * 4096 - 40 :][:100] += record.at(time_ms) / (10 * CM_PER_KPC)
    write_strain(raw_directory / "H1.hdf5", strain, 10**9)
    (raw_directory / "broken.hdf5").write_text("not strain")
    event = example_event(20, 5)
    for site, site_strain in event.strains.items():
        write_strain(raw_directory / f"event_{site}.hdf5", site_strain.values, site_strain.start_s)
    (raw_directory / "eos.csv").write_text("EOS;K\nsfho;245\nGShenFSU2.1;230\nHSDD2;243\nother;1\n")
    alert = {
        "name": "alert",
        "bounce_s": event.bounce_s,
        "ra_deg": event.ra_deg + 2,
        "dec_deg": event.dec_deg,
        "sky_error_deg": 3,
        "strain": {site: f"event_{site}.hdf5" for site in event.strains} | {"K1": "broken.hdf5"},
    }
    project.configure(
        SMALL_PARAMETERS
        | {"inference": {"bayes": BAYES_OPTIONS, "check_snrs": [100], "check_injections": 20}},
        raw_waveforms=make_synthetic_entry(40, gravities=["GR"], eos=[*TWO_EOS, "HSDD2"]),
        eos_properties={
            "type": "ccsn_eos_kedro.datasets.eos.EosPropertiesDataset",
            "filepath": "data/01_raw/eos.csv",
        },
        observed_signals={
            "type": "ccsn_eos_kedro.datasets.detector.ObservationsDataset",
            "path": "data/01_raw",
            "events": [alert],
            "strain": [
                {"file": "broken.hdf5", "bounce_s": 1},
                {"file": "H1.hdf5", "bounce_s": 10**9 + 16.006},
                {"file": "quiet.txt", "bounce_s": 0.5, "noise_curve": "aLIGO"},
            ],
            "waveforms": [{"file": "*.dat"}],
        },
    )
    output = project.run("inference", status=1)
    assert "No row for GREP" in output
    assert "K1 is left out" in output
    assert output.index("alert: HSDD2 with probability") < output.index("Checking")
    table = project.read_table("inference_answers")
    verdicts = ["identified", "not analysed", "identified", "no signal", "identified"]
    assert list(table["verdict"]) == verdicts
    assert list(table["eos"][::2]) == ["HSDD2", "SFHo", "SFHo"]
    assert "broken.hdf5" in table["reason"][1]
    times_s = [event.bounce_s + 0.0037, 10**9 + 16, 0.25]
    np.testing.assert_allclose(table["bounce_s"][::2], times_s, atol=1e-3, rtol=0)
    assert list(table["false_alarm_is_bound"][::2]) == [True, True, False]
    trials = table["off_source_trials"][0]
    assert trials > 500
    assert table["false_alarm_probability"][0] == pytest.approx(1 / (trials + 1))
    assert table["t_over_w_low"][0] < table["t_over_w"][0] < table["t_over_w_high"][0]
    assert table["K"][4] == pytest.approx(245, abs=2)
    hypotheses = project.read_table("inference_hypotheses").query("signal == 'alert'")
    assert hypotheses["probability"].sum() == pytest.approx(1)
    is_bounce = hypotheses["source"].str.startswith("bounce")
    assert table["p_bounce"][0] == pytest.approx(hypotheses["probability"][is_bounce].sum())
    assert list(project.read_table("inference_detectors")["detector"]) == ["H1", "L1", "V1", "K1"]
    assert project.read_table("inference_checks")["noise_curve"][0].startswith(
        "estimated from event_H1"
    )
    [errors] = project.read_table("inference_eos_properties").query("snr == 100").itertuples()
    assert errors.error_of_mean == pytest.approx(np.sqrt((8.5**2 + 14**2 + 5.5**2) / 3))
    check_pages(project.results)
    assert (project.results / "inference_fits.png").exists()
    page = (project.results / "inference.html").read_text("utf-8")
    assert "only a demonstration" in page
    figures = sorted(path.name for path in project.results.glob("inference_signal_*.pdf"))
    assert [name.split("_")[2] for name in figures] == ["1", "3", "4", "5"]
    assert all(f'download="{name}"' in page for name in [*figures, "inference_samples.csv"])
    assert project.read_table("inference_samples").groupby("signal").size().min() >= 1000
    assert list(project.read_table("inference_limits")["quantity"]) == ["hrss"]


@pytest.mark.slow
def test_second_alert_repeats_no_fit_and_no_check_and_agrees_with_analyse_event(project):
    parameters = SMALL_PARAMETERS | {
        "simulation_error": {"clock": 0},
        "inference": {"bayes": BAYES_OPTIONS, "check_snrs": [100], "check_injections": 10},
    }
    catalogue = make_synthetic_entry(20, gravities=["GR"], eos=["SFHo", "HSDD2"])
    cache_directory, entry_counts, checks = project.directory / "data/06_models/fits", [], []
    event = example_event(20, 5)
    files = {site: str(project.directory / f"{site}.hdf5") for site in ("H1", "L1")}
    for site, file in files.items():
        write_strain(file, event.strains[site].values, event.strains[site].start_s)
    for offset in (0, 0.002):
        alert = {"name": "alert", "bounce_s": event.bounce_s + offset}
        alert |= {"ra_deg": event.ra_deg + 100 * offset, "dec_deg": event.dec_deg}
        entry = {"type": "ccsn_eos_kedro.datasets.detector.ObservationsDataset", "path": "."}
        entry["events"] = [alert | {"strain": files}]
        project.configure(parameters, raw_waveforms=catalogue, observed_signals=entry)
        project.run_in_process("inference", {"figures": {"formats": ["png"]}})
        entry_counts.append(len(list(cache_directory.rglob("*.pkl"))))
        checks.append(project.read_table("inference_checks"))
    assert entry_counts[1] == entry_counts[0] + 1  # The second alert's background.
    assert checks[0].equals(checks[1])

    waveforms = load_catalogue(**catalogue)
    answer = analyse_event(
        files, waveforms, parameters=parameters, cache_directory=cache_directory, **alert
    )
    assert len(list(cache_directory.rglob("*.pkl"))) == entry_counts[1]
    [row] = project.read_table("inference_answers").itertuples()
    assert (row.verdict, row.eos) == (answer.verdict, "HSDD2")
    assert (row.ln_b_SFHo, row.snr, row.false_alarm_probability) == pytest.approx(
        (answer.ln_b["SFHo"], answer.snr, answer.false_alarm_probability)
    )


@pytest.mark.parametrize(
    ("value", "expected"), [(50, [50]), ("50 25", [25, 50]), ([2, 1, 2], [1, 2])]
)
def test_number_lists_parse_from_command_line_values(value, expected):
    assert TypeAdapter(Numbers[float]).validate_python(value) == expected
