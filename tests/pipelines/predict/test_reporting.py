import re

import numpy as np
import pytest
from projects import ROOT

from ccsn_eos_kedro.experiments.classifiers import Classifiers
from ccsn_eos_kedro.pipelines.predict import reporting
from ccsn_eos_kedro.pipelines.predict.nodes import classify
from ccsn_eos_kedro.pipelines.predict.parameters import Predict
from ccsn_eos_kedro.reporting.cells import format_plain_text
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue


@pytest.mark.parametrize("version", [1, 2, 3])
def test_rows_with_warnings_come_first_and_only_hidden_rows_are_left_out(version, monkeypatch):
    monkeypatch.setattr(reporting, "_MAX_DISPLAY_ROWS", 2)
    classifiers = Classifiers.load(
        ROOT / f"tests/experiments/classifiers/formats/version_{version}.zip"
    )
    waveforms = synthetic_catalogue(1, {"GR": {"SFHo": 7}})
    waveforms.records[5].strain_cm[:] = 0
    predictions = classifiers.predict(waveforms, ["nb"]).assign(unlike_training=np.arange(7) == 6)
    predictions = predictions.assign(eos="SFHo", probability_SFHo=0.9999)

    table = reporting.make_predictions_table(predictions, classifiers, waveforms)
    names = [format_plain_text(cell) for cell in table.displayed_cells["Waveform"]]
    ids = waveforms.table["id"]
    assert names == [f"⚠ {ids[5]}", f"⚠ {ids[6]}", ids[0], ids[1]]
    assert table.displayed_cells["Probability"].tolist() == ["", "> 0.99", "> 0.99", "> 0.99"]
    assert ("If perfect" in table.displayed_cells) == (version > 1)
    findings = " ".join(reporting.make_predict_page(table, classifiers, waveforms).findings)
    assert "answer for 1 of 7 waveforms, which is unlike the training set" in findings
    assert "Of the 5 waveforms with no warning, NB classifies 5 as SFHo" in findings
    assert table.notes == ("Only predictions.csv has 3 waveforms with no warning.",)
    assert "electron capture" in findings


@pytest.fixture(scope="module")
def classifiers():
    return Classifiers.load(ROOT / "tests/experiments/classifiers/formats/version_3.zip")


def test_page_scores_the_answers_whose_true_eos_was_trained_on(classifiers):
    waveforms = synthetic_catalogue(1, {"GR": {"SFHo": 6}})
    waveforms.records[5].strain_cm[:] = 0
    predictions = classifiers.predict(waveforms, ["nb"]).assign(
        eos="SFHo",
        probability_SFHo=0.7,
        probability_LS220=0.25,
        probability_HSDD2=0.05,
        true_eos=["SFHo", "LS220", "HSDD2", "BHBL", "", "SFHo"],
        unlike_training=np.arange(6) == 2,
    )
    table = reporting.make_predictions_table(predictions, classifiers, waveforms)
    assert table.display["True EOS"].tolist() == ["HSDD2", "SFHo", "SFHo", "LS220", "BHBL", ""]
    assert table.notes == ()
    page = reporting.make_predict_page(table, classifiers, waveforms)
    _, scores = page.sections["Waveforms"]
    assert scores.display.to_numpy().tolist() == [["NB", "33.3", "66.7", "50.0", "100.0"]]
    assert re.search(r"On the 3 waveforms .* of 33\.3%.* of 66\.7%", " ".join(page.findings))


@pytest.mark.parametrize("label", ["", "BHBL"])
def test_page_has_no_scores_without_a_known_label(classifiers, label):
    waveforms = synthetic_catalogue(1, {"GR": {"SFHo": 1}})
    waveforms.table["eos"] = label
    _, page = classify(classifiers, waveforms, Predict(models=["nb"], trusted=None))
    assert len(page.sections["Waveforms"]) == 1
    assert not re.search("1 waveforms|coverage", " ".join(page.findings))


def test_page_reports_failed_and_changed_models():
    classifiers = Classifiers.load(ROOT / "tests/migrations/releases/0.3.0/classifiers.zip")
    models = {model.name: model for model in classifiers.models}
    (step, *other_steps) = models["bagged"].steps
    recipe = '{"import": "missing_module.Model"}'
    steps = [step.model_copy(update={"recipe": recipe}), *other_steps]
    failing = models["bagged"].model_copy(update={"steps": steps, "mean": 100})
    changed = models["bagged_c"].model_copy(update={"expected": models["bagged_c"].expected + 0.25})
    classifiers = classifiers.model_copy(update={"models": [failing, changed, models["nb"]]})
    options = Predict(models=None, trusted=[*failing.needs_trust, *changed.needs_trust])

    table, page = classify(classifiers, synthetic_catalogue(1, {"GR": {"SFHo": 2}}), options)
    assert all(cell.endswith("of 2") for cell in table.displayed_cells["Agreeing"])
    assert all(table.displayed_cells["EOS"])
    (failure,) = table.failures
    assert "'bagged' failed: ModuleNotFoundError" in failure
    findings = " ".join(page.findings)
    assert failure in findings
    assert re.search(r"bagged_c was refitted .* by up to 0\.25 on", findings)
