from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.experiments.definitions import Definitions, ModelDefinition
from ccsn_eos_kedro.pipelines.grep_transfer import diagnosis, nodes
from ccsn_eos_kedro.pipelines.grep_transfer.parameters import GrepTransferOptions
from ccsn_eos_kedro.reporting.artifacts import SkippedArtifact
from ccsn_eos_kedro.waveforms.catalogue import Source


def make_options(**changes):
    return GrepTransferOptions(**default_parameters()["grep_transfer"] | changes)


@pytest.mark.parametrize(
    ("changes", "expected_names", "has_note"),
    [
        ({}, ["svm", "local_lda", "trees"], True),
        ({"remedy_models": ["net"]}, ["net", "trees"], False),
        ({"include_custom_models": False}, ["svm", "local_lda"], False),
    ],
)
def test_remedies_add_custom_models_except_networks(definitions, changes, expected_names, has_note):
    custom_definitions = {
        "trees": ModelDefinition(estimator="sklearn.ensemble.ExtraTreesClassifier"),
        "net": definitions["cnn"].model_copy(update={"label": "Net"}),
    }
    definitions = Definitions(definitions | custom_definitions)
    tuned_models = {name: definition.build(name) for name, definition in definitions.root.items()}
    models, notes = nodes.select_remedy_models(tuned_models, definitions, make_options(**changes))
    assert list(models) == expected_names
    assert all(model is tuned_models[name] for name, model in models.items())
    assert ["leaves out Net." in note for note in notes] == [True] * has_note


def test_figures_4_and_5_state_the_amplitude_limit_without_rotation(small_features):
    features = replace(small_features, table=small_features.table.assign(t_over_w=np.nan))
    figure_4, figure_5 = nodes.project_slow_rotators(features, features, make_options())
    assert "(where T/|W| is unknown)" in figure_4.caption
    selected = figure_4.data.query("panel == 'Original'").merge(small_features.table)
    assert len(selected) > 20
    assert (selected["t_over_w"] < 0.06).mean() > 0.8
    assert figure_5.data["count"].sum() == 2 * (selected["gravity"] == "GR").sum()


def make_ratios(*rows):
    columns = ["eos", "ratio", "low", "high", "pair_count", "star_pair_count", "gr_f_peak_hz"]
    return pd.DataFrame(rows, columns=columns)


def test_findings_compare_the_ratio_with_the_eos_spread_and_the_assumed_ratio():
    ratios = make_ratios(("a", 1.10, 1.09, 1.11, 9, 9, 700), ("b", 1.14, 1.12, 1.16, 9, 9, 735))
    spread, assumption = diagnosis.describe_frequency_ratios(ratios, 1.15)
    assert "1.10 to 1.14 times GR's" in spread
    assert "1.05 times the lowest, so the change of gravity moves f_peak further" in spread
    assert "outside the 95% interval for a. The mean over the EOS is 1.120" in assumption

    wide_ratios = ratios.assign(low=1.0, high=1.2)
    spread, assumption = diagnosis.describe_frequency_ratios(wide_ratios, 1.15)
    assert "further" not in spread
    assert "inside every 95% interval" in assumption


def test_ratio_table_states_its_pairing_and_a_missing_interval():
    ratios = make_ratios(("a", 1.1, 1.09, 1.11, 9, 4, 700), ("b", 1.2, np.nan, np.nan, 1, 0, 735))
    table = diagnosis.build_frequency_ratio_table(ratios, 1.15, "delta_h_cm", Source("s"))
    assert list(table.displayed_cells["Measured"]) == ["1.100 (1.090 to 1.110)", "1.200"]
    assert list(table.displayed_cells["Assumed"]) == ["1.15", "1.15"]
    assert "one star in 4 of the 10 pairs, and else each other's nearest in D·Δh" in table.caption
    assert table.notes == ("Too few runs pair up to give an interval for b.",)


def test_confusion_finding_names_the_overpredicted_eos_not_the_commonest(definitions):
    rows = [("a", "a", 50), ("a", "b", 30), ("b", "a", 0), ("b", "b", 20)]
    counts = pd.DataFrame(rows, columns=["eos", "predicted", "count"])
    counts, models = (
        counts.assign(scenario="GREP->GR", model="nb"),
        {"nb": definitions["nb"].build("nb")},
    )
    finding = diagnosis.describe_confusion(counts, models)
    assert "50% of the GR waveforms to b, whose true share is 20%" in finding
    assert "favour no EOS" in diagnosis.describe_confusion(counts.query("eos == predicted"), models)


def test_ratio_is_skipped_without_grep(small_features):
    features = replace(small_features, table=small_features.table.assign(gravity="GR"))
    artifact, findings = nodes.compare_frequencies(features, 1.15)
    assert isinstance(artifact, SkippedArtifact)
    assert findings == []
