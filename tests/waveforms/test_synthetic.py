import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.synthetic import (
    COEFFICIENTS_PATH,
    TIME_MS,
    draw_runs,
    synthetic_catalogue,
)

FITTED = json.loads(COEFFICIENTS_PATH.read_text(encoding="utf-8"))
EOS_NAMES = list(FITTED["fits"]["f_peak_hz"]["eos"])


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "fit_synthetic.py"))


@pytest.fixture(scope="module")
def richers(script, shared_data):
    return script["read_runs"](shared_data / "richers2017" / "richers_1764_parameters.csv")


def test_all_18_eos_give_valid_waveforms_labelled_synthetic():
    eos_counts = dict.fromkeys(EOS_NAMES, 20)
    catalogue = synthetic_catalogue(0, {"GR": eos_counts, "GREP": eos_counts})
    table = catalogue.table
    assert table.groupby(["gravity", "eos"]).size().tolist() == [20] * 36
    assert not table.duplicated(["gravity", "id"]).any()
    assert table["t_over_w"].between(0.02, 0.18, inclusive="neither").all()
    assert set(table["A_km"]) == {300, 467, 634, 1268, 10000}
    assert "synthetic" in catalogue.source.label
    assert (catalogue.spans_ms() == (-10, 15)).all()
    strain = np.array([record.strain_cm for record in catalogue.records])
    assert (abs(TIME_MS[strain.argmin(axis=1)]) < 0.25).all()
    assert (np.diff(strain[:, TIME_MS < -2]) > 0).all()


def test_each_class_is_independent_of_other_classes():
    single_class = synthetic_catalogue(1, {"GR": {"SFHo": 3}}).records
    with_other_class = synthetic_catalogue(1, {"GR": {"LS220": 2, "SFHo": 3}}).records[2:]
    np.testing.assert_array_equal(single_class, with_other_class)
    assert not np.allclose(single_class, synthetic_catalogue(2, {"GR": {"SFHo": 3}}).records)


@pytest.mark.parametrize("eos", ["SFHo", "LS220", "HSDD2", "GShenFSU2.1"])
def test_grep_is_15_percent_faster_and_differs_5_to_10_percent_from_rescaled_gr(eos):
    t_over_w, a_km = np.linspace(0.025, 0.175, 7), np.full(7, 467)
    (gr, gr_cm), (grep, grep_cm) = (
        draw_runs(gravity, eos, t_over_w, a_km, np.random.default_rng(0))
        for gravity in ("GR", "GREP")
    )
    np.testing.assert_allclose(grep["f_peak_hz"] / gr["f_peak_hz"], 1.15, atol=0.015)
    window = (TIME_MS >= -2) & (TIME_MS <= 6)
    target = gr_cm[:, window] / gr[["delta_h_cm"]].to_numpy()
    spline = CubicSpline(TIME_MS, grep_cm / grep[["delta_h_cm"]].to_numpy(), axis=1)
    distances = [
        np.linalg.norm(spline(TIME_MS[window] / stretch) - target, axis=1)
        for stretch in np.arange(1.05, 1.25, 0.002)
    ]
    mismatch = np.min(distances, axis=0) / np.linalg.norm(target, axis=1)
    assert 0.05 < mismatch.min() < mismatch.max() < 0.1


def test_amplitude_and_frequency_match_real_simulations(richers):
    rng = np.random.default_rng(0)
    drawn = pd.concat(
        draw_runs("GR", eos, runs["t_over_w"].to_numpy(), runs["a_km"].to_numpy(), rng)[0]
        for eos, runs in richers.groupby("eos")
    )
    real = np.column_stack([richers["peak_cm"] + richers["trough_cm"], richers["f_peak_hz"]])
    errors = np.median(abs(drawn[["delta_h_cm", "f_peak_hz"]] / real - 1), axis=0)
    assert (errors < (0.04, 0.01)).all()


def test_script_reproduces_packaged_coefficients(script, richers):
    refitted, packaged = (
        pd.json_normalize(fitted).iloc[0].drop("credit")
        for fitted in (script["fit_coefficients"](richers), FITTED)
    )
    assert refitted.index.equals(packaged.index)
    np.testing.assert_allclose(
        np.hstack(refitted.tolist()), np.hstack(packaged.tolist()), atol=1e-3
    )


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"GR": {"DD2": 5}}, "no EOS 'DD2'. It has BHBL, "),
        ({"Newtonian": {"SFHo": 5}}, "not 'Newtonian'"),
        ({"GR": {"SFHo": 0}}, "GR SFHo must be a whole number above 0"),
        ({"GR": {"SFHo": 2.5}}, "not 2.5"),
        ({"GR": {}}, "name no EOS"),
    ],
)
def test_invalid_counts_are_rejected(counts, message):
    with pytest.raises(InputError, match=message):
        synthetic_catalogue(0, counts)


@pytest.mark.parametrize(
    ("counts", "total"),
    [
        ({"GR": {"LS220": 1, "SFHo": 9_999_999}}, "10,000,000"),
        ({"GR": {"SFHo": 40_000, "LS220": 40_000}, "GREP": {"SFHo": 20_001}}, "100,001"),
    ],
)
def test_counts_above_waveform_limit_are_rejected_before_any_draw(counts, total, monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", lambda _: pytest.fail("a draw was started"))
    with pytest.raises(InputError, match=f"counts sum to {total}, .* limit of 100,000 waveforms"):
        synthetic_catalogue(0, counts)


def test_counts_at_waveform_limit_are_accepted(monkeypatch):
    monkeypatch.setattr("ccsn_eos_kedro.waveforms.synthetic.MAX_WAVEFORMS", 5)
    assert len(synthetic_catalogue(0, {"GR": {"SFHo": 3}, "GREP": {"SFHo": 2}})) == 5
