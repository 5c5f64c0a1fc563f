"""The models, the signals and the noise of the checks, as a list of jobs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from ccsn_eos_kedro.experiments.correction.training import TrainingSet
from ccsn_eos_kedro.experiments.inference.eos.classifier import calibrate_classifiers
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels
from ccsn_eos_kedro.experiments.inference.fit import CatalogueFit
from ccsn_eos_kedro.experiments.inference.injections import checks
from ccsn_eos_kedro.experiments.inference.options import Search
from ccsn_eos_kedro.experiments.splits import Split, make_reference_splits, make_splits
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, Catalogue
from ccsn_eos_kedro.waveforms.features import get_split_groups

#: A fold is calibrated on only about this many injections.
_CALIBRATION_INJECTIONS = 1500


class Fold(NamedTuple):
    """The `fit` of a training set and, by kind, the `test_sets` of waveforms that it lacks."""

    fit: CatalogueFit
    test_sets: Mapping[str, tuple[Catalogue, Labels]]


def split_folds(
    waveforms: Catalogue,
    references: Catalogue,
    training: TrainingSet,
    build_training: Callable[..., TrainingSet],
    split: Split,
    hold_out: str | None,
) -> Iterator[tuple[TrainingSet, dict[str, Catalogue]]]:
    """Yield the training set and the test sets of `split`, or of each value of `hold_out`.

    `build_training` makes a set like `training` from subsets of `waveforms` and the GR
    `references`. A fold's GR waveforms are held out before that, so that no correction is fitted to
    them. With no labelled GR waveforms, the folds are drawn from `training` itself.
    """
    gravity = waveforms.table["gravity"]
    if not (has_gr := (gravity == GR).any()):
        waveforms = training.waveforms
        [split] = make_splits(waveforms.table, 1, split.seed, 0.2, 0.2)
    groups = get_split_groups(waveforms.table)
    grep_sets = {GREP: waveforms.select(gravity == GREP)} if training.gravity == GR else {}
    for fold in make_reference_splits(waveforms.table, [split], hold_out, "inference.hold_out"):
        is_train, fold_references = ~np.isin(groups, groups[fold.test]), references
        if hold_out:
            test_values = waveforms.table[hold_out].iloc[fold.test]
            is_train &= ~waveforms.table[hold_out].isin(test_values)
            reference_values = references.table.reindex(columns=[hold_out])[hold_out]
            fold_references = references.select(~reference_values.isin(test_values))
        if has_gr:
            fold_training = build_training(waveforms.select(is_train), references=fold_references)
        else:
            fold_training = replace(training, waveforms=waveforms.select(is_train))
        test_sets = {checks.HELD_OUT: waveforms.select(fold.test), **grep_sets}
        yield fold_training, {kind: subset for kind, subset in test_sets.items() if len(subset)}


def plan_checks(
    folds: Sequence[Fold],
    conditions: checks.CheckConditions,
    snr_groups: Sequence[Sequence[float]],
    injection_count: int,
) -> list[checks.VerdictCheck]:
    """Fit and calibrate each of `folds`, and return the jobs for each group of SNRs.

    The folds share the `injection_count` of their test sets. The first fold also analyses the other
    kinds of signal, and gives the models that lack one EOS.
    """
    fits = [replace(fold.fit, curve=conditions.curve) for fold in folds]
    analyses = [fit.fit_analysis(fit.clock, _CALIBRATION_INJECTIONS) for fit in fits]
    fit = fits[0]
    calibrate_classifiers([analysis.classifier for analysis in analyses], fit.workers)
    # The checks measure what the data alone determine, so they omit inference.eos_prior.
    search = Search(**fit.search.model_dump(include=set(Search.model_fields) - {"eos_prior"}))
    make_check = partial(checks.VerdictCheck, conditions=conditions, search=search, seed=fit.seed)

    jobs = [make_check(analyses[0], checks.NOISE, [0.0], injection_count)]
    eos_names = analyses[0].classifier.classes.tolist()
    for snrs in snr_groups:
        count = ceil(injection_count / len(folds))
        jobs += [
            make_check(analysis, kind, snrs, count, test_set=test_set)
            for analysis, fold in zip(analyses, folds, strict=True)
            for kind, test_set in fold.test_sets.items()
        ]
        jobs += [
            make_check(analyses[0], kind, snrs, injection_count)
            for kind in (checks.CONVECTION, checks.GLITCH)
        ]
        for name in eos_names:
            rows = np.flatnonzero(fit.labels.eos == name)
            test_set = fit.waveforms.select(rows), fit.labels.select(rows)
            count = ceil(injection_count / len(eos_names))
            jobs.append(
                make_check(analyses[0], checks.EXCLUDED_EOS, snrs, count, test_set=test_set)
            )
    return jobs
