from dataclasses import replace

import pytest

from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.network import Network
from ccsn_eos_kedro.experiments.correction.training import training_set
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels
from ccsn_eos_kedro.experiments.inference.event_data import Alert, EventData
from ccsn_eos_kedro.experiments.inference.injections.checks import (
    CheckConditions,
    compute_verdict_rates,
    concatenate_trials,
)
from ccsn_eos_kedro.experiments.inference.injections.planning import Fold, plan_checks, split_folds

CURVE = design_curve("A+")


def describe_conditions(alert, **levels):
    curves = {site: replace(CURVE, asd=level * CURVE.asd) for site, level in levels.items()}
    event_data = EventData.from_network(Network("network", curves), alert)
    return CheckConditions.from_event_data(event_data, (20, 1600))


def test_conditions_depend_on_the_alerts_errors_and_not_on_its_values():
    alert = Alert(1.3e9, 1, None, 10, 20)
    conditions = describe_conditions(alert, H1=1, L1=1.1, V1=3.5)
    assert conditions.noise_levels == {"H1": 1, "L1": 1, "V1": 4}
    similar = describe_conditions(Alert(1.4e9, 1.0, None, 200, -50), L1=2, H1=2.3, V1=9)
    assert compute_fingerprint(similar) == compute_fingerprint(conditions)
    for change in ({"time_error_s": 0.1}, {"sky_error_deg": 5}, {"ra_deg": None}):
        other = describe_conditions(alert._replace(**change), H1=1, L1=1.1, V1=3.5)
        assert compute_fingerprint(other) != compute_fingerprint(conditions)


@pytest.mark.slow
def test_checks_separate_held_out_waveforms_from_other_signals(
    exact_clock_identifier, small_catalogue, small_splits
):
    def build_training(waveforms, references=None):
        return training_set(waveforms, None, "")

    def label(waveforms):
        return Labels.from_catalogue(waveforms, ["t_over_w"])

    [(training, test_sets)] = split_folds(
        *(small_catalogue, None, build_training(small_catalogue), build_training),
        *(small_splits[1], None),
    )
    train = training.waveforms
    for subset in test_sets.values():
        assert train.table.merge(subset.table, on=["gravity", "id"]).empty
    fold = Fold(
        replace(exact_clock_identifier, waveforms=train, labels=label(train)),
        {kind: (subset, label(subset)) for kind, subset in test_sets.items()},
    )
    jobs = plan_checks([fold], CheckConditions.from_curve(CURVE, 0.01), [[100]], 100)
    excluded = [set(job.test_set[1].eos) for job in jobs if job.kind == "left-out EOS"]
    assert excluded == [{name} for name in sorted(set(train.table["eos"]))]
    rates = compute_verdict_rates(*concatenate_trials([job.run() for job in jobs]))
    rates = rates.set_index("kind")
    assert list(rates["injections"]) == [100] * 6
    bounce = rates["identified"] + rates["undecided"]
    assert bounce["held-out waveform"] > max(88, bounce["GREP"], bounce["left-out EOS"])
    assert bounce[["glitch", "convection"]].max() <= 2
    assert rates["no_signal"]["noise alone"] == 100
    assert rates["no_signal"].drop("noise alone").max() == 0
    assert rates["no_bounce"]["convection"] >= 90
