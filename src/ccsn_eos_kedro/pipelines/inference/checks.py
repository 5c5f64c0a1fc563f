"""Nodes that measure, on injections, how often each verdict is given."""

from dataclasses import replace
from functools import partial

import pandas as pd

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.detector.observations import Unreadable
from ccsn_eos_kedro.experiments.correction.training import MapOptions, TrainingSet
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels, subsample_catalogue
from ccsn_eos_kedro.experiments.inference.event_data import EventData
from ccsn_eos_kedro.experiments.inference.fit import CatalogueFit, combine_clock_errors
from ccsn_eos_kedro.experiments.inference.injections import checks
from ccsn_eos_kedro.experiments.inference.injections.planning import Fold, plan_checks, split_folds
from ccsn_eos_kedro.experiments.inference.model_selection.verdicts import NO_SIGNAL
from ccsn_eos_kedro.experiments.inference.result import Answer
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.options import SimulationError
from ccsn_eos_kedro.pipelines.inference import reporting
from ccsn_eos_kedro.pipelines.inference.check_table import tabulate_checks
from ccsn_eos_kedro.pipelines.inference.parameters import Inference
from ccsn_eos_kedro.reporting.artifacts import Artifact, DisabledArtifact
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Catalogue


def hold_out_waveforms(
    waveforms: Catalogue,
    references: Catalogue,
    splits: list[Split],
    training: TrainingSet,
    unfitted: CatalogueFit,
    eos_properties: pd.DataFrame,
    options: Inference,
    error: SimulationError,
    correction: MapOptions,
) -> list[Fold]:
    """Split the catalogue into the checks' training and test sets."""
    waveforms, [split] = subsample_catalogue(waveforms, splits[:1])
    build_training = partial(options.select_training, correction=correction)
    label = partial(Labels.from_catalogue, estimate=options.estimate or [], by_eos=eos_properties)
    return [
        Fold(
            replace(
                unfitted,
                waveforms=fold_training.waveforms,
                labels=label(fold_training.waveforms),
                clock=combine_clock_errors(fold_training, error),
            ),
            {kind: (test_set, label(test_set)) for kind, test_set in test_sets.items()},
        )
        for fold_training, test_sets in split_folds(
            waveforms, references, training, build_training, split, options.hold_out
        )
    ]


def check_verdicts(
    folds: list[Fold],
    signals: list[EventData | Unreadable],
    answers: list[Answer],
    eos_properties: pd.DataFrame,
    options: Inference,
    workers: Workers,
) -> tuple[Table, Artifact]:
    """Measure the rate of each verdict, in noise like that of the first analysed signal."""
    fit = folds[0].fit
    conditions = checks.CheckConditions.from_curve(fit.curve, options.jitter_ms / 2000)
    noise_name = fit.curve.name
    first_signal = next((signal for signal in signals if isinstance(signal, EventData)), None)
    if first_signal and first_signal.has_noise:
        conditions = checks.CheckConditions.from_event_data(first_signal, options.band_hz)
        noise_name = first_signal.network.name
    detected_snrs = [answer.snr for answer in answers if answer.verdict != NO_SIGNAL]
    extra_snrs = checks.select_extra_snrs(options.check_snrs, detected_snrs)
    # An extra SNR has its own jobs, so that a louder event repeats none of the others.
    snr_groups = [options.check_snrs, *([snr] for snr in extra_snrs)]
    jobs = plan_checks(folds, conditions, snr_groups, options.check_injections)
    trials, estimates = checks.concatenate_trials(workers.run(jobs, "Checking"))

    source, rates = fit.waveforms.source, checks.compute_verdict_rates(trials, estimates)
    checks_table = tabulate_checks(rates, conditions, noise_name, options.false_alarm, source)
    if eos_properties.empty:
        return checks_table, DisabledArtifact(source)
    true_values = fit.labels.quantities[eos_properties.columns].groupby(fit.labels.eos).first()
    errors = checks.compute_excluded_eos_errors(estimates.sort_values("snr"), true_values)
    return checks_table, reporting.tabulate_property_errors(errors, source)
