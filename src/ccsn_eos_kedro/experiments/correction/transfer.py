"""Classifiers trained on corrected GREP waveforms and tested on GR."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.correction.catalogues import MapOptions
from ccsn_eos_kedro.experiments.fits import Fit, Model
from ccsn_eos_kedro.experiments.metrics import accuracies, accuracy, in_scenarios, summarise
from ccsn_eos_kedro.experiments.paper.scenarios import get_missing_gravity_reason
from ccsn_eos_kedro.experiments.predictions import make_fit, predict_repeats, run_tagged_jobs
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.experiments.subsets import sample_per_eos
from ccsn_eos_kedro.io.hashing import compute_digest
from ccsn_eos_kedro.models.correction import GrepCorrection, estimate_clock_rate, resample
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP
from ccsn_eos_kedro.waveforms.features import Features

#: The methods that ``grep_correction`` compares, and those that ``grep_transfer`` does.
METHODS = ("none", "f_peak", "stretch", "mapped", "corrected", "trained_on_gr")
REMEDIES = ("none", "f_peak", "slower_clock", "mapped", "trained_on_gr")
#: The methods that learn from unlabelled GR waveforms. Only ``corrected`` also trains on them.
LEARNED_METHODS = ["stretch", "mapped", "corrected"]
#: The minimum accuracy gap, in percentage points, of which a closed fraction is reported.
MIN_GAP_POINTS = 10


class CorrectedSplit(NamedTuple):
    """All `features` with the GREP rows mapped, their `labels`, and the rows to `train` on."""

    features: Features
    labels: np.ndarray
    train: np.ndarray


def get_correction_skip_reason(features: Features) -> str:
    """Return why the GREP rows of `features` cannot be corrected, or an empty string."""
    if reason := get_missing_gravity_reason(features):
        return reason
    gr_labels, grep_labels = (features.labels[features.get_rows(gravity)] for gravity in (GR, GREP))
    if len(np.intersect1d(gr_labels, grep_labels)) < 2:
        return "GR and GREP have fewer than two EOS in common"
    return ""


def correct_split(
    features: Features, split: Split, correction: GrepCorrection, *, gr_labelled: bool = False
) -> CorrectedSplit:
    """Fit the map on a split's training rows, and apply it to every GREP waveform.

    Unless `gr_labelled`, no GR label is read, and inferred labels replace them. Only the GR
    rows with a trusted label are training rows.
    """
    values, labels = features.values.copy(), features.labels.copy()
    grep, gr = features.get_rows(GREP, split.train), features.get_rows(GR, split.train)
    if gr_labelled:
        gr = gr[np.isin(labels[gr], labels[grep])]
    fitted = clone(correction).fit(
        values[grep],
        labels[grep],
        gr=values[gr],
        times_ms=features.axis,
        gr_labels=labels[gr] if gr_labelled else None,
    )
    all_grep = features.get_rows(GREP)
    values[all_grep] = fitted.transform(values[all_grep], labels[all_grep])
    labels[gr] = fitted.gr_labels_
    train = np.setdiff1d(split.train, gr[~fitted.gr_trusted_])
    return CorrectedSplit(replace(features, values=values), labels, train)


def _match_mean_clock(features: Features, split: Split) -> Features:
    """Rescale all GREP waveforms by the one clock rate that best matches the training means."""
    grep, gr = (features.values[features.get_rows(gravity, split.train)] for gravity in (GREP, GR))
    return _scale_grep_frequencies(features, estimate_clock_rate(features.axis, grep, gr))


def _scale_grep_frequencies(features: Features, rate: float) -> Features:
    """Multiply the frequencies of every GREP waveform by `rate`."""
    rescaled = resample(features.axis, features.values, features.axis * rate)
    is_grep = (features.gravity == GREP)[:, None]
    return replace(features, values=np.where(is_grep, rescaled, features.values))


@dataclass(frozen=True, eq=False)
class TransferJob:
    """A job that corrects one split once, and scores each method and model on its GR test rows."""

    features: Features
    split: Split
    correction: GrepCorrection
    models: Sequence[Model]
    methods: Sequence[str]
    gr_labelled: bool = False

    def key(self) -> str:
        """Hash the waveforms, the split and every setting."""
        features, split = self.features, self.split
        return compute_digest(
            (features.axis, features.values, features.labels, features.gravity, features.groups),
            (split.train, split.validation, split.test, split.seed),
            (compute_fingerprint(self.correction), self.methods, self.gr_labelled),
            [(model.name, model.for_repeat(split.repeat).key) for model in self.models],
        )

    def run(self) -> pd.DataFrame:
        """Return ``method, model, accuracy``."""
        return self._score(self.features)

    def _score(self, features: Features) -> pd.DataFrame:
        split = replace(self.split, test=features.get_rows(GR, self.split.test))
        corrected = correct_split(features, split, self.correction, gr_labelled=self.gr_labelled)
        scores, true_labels = [], features.labels[split.test]
        for method, model in product(self.methods, self.models):
            predicted = self._build_fit(method, model, features, corrected, split).run().predicted
            scores.append((method, model.name, accuracy(true_labels, predicted)))
        return pd.DataFrame(scores, columns=["method", "model", "accuracy"])

    def _build_fit(
        self, method: str, model: Model, features: Features, corrected: CorrectedSplit, split: Split
    ) -> Fit:
        match method:
            case "none":
                return make_fit(features, GREP, model, split)
            case "stretch":
                return make_fit(_match_mean_clock(features, split), GREP, model, split)
            case "mapped":
                return make_fit(corrected.features, GREP, model, split)
            case "corrected":
                fit = make_fit(corrected.features, GREP, model, split)
                return replace(fit, labels=corrected.labels, train=corrected.train)
            case "trained_on_gr":
                return make_fit(features, GR, model, split)
        raise ValueError(f"unknown method {method!r}")


def score_methods(
    methods: Sequence[str],
    features: Features,
    normalised: Features,
    splits: Sequence[Split],
    models: Collection[Model],
    options: MapOptions,
    workers: Workers,
) -> pd.DataFrame:
    """Return ``method, model, mean, std, repeats`` on the GR test rows, in the order of `methods`.

    ``none``, ``f_peak`` and ``trained_on_gr`` are the fits behind Table 4, and share its cache
    where the hyperparameters are the same. The `LEARNED_METHODS` fit one map in each split.
    """
    training_data = {
        "none": (features, GREP),
        "f_peak": (normalised, GREP),
        "slower_clock": (_scale_grep_frequencies(features, 1 / options.frequency_ratio), GREP),
        "trained_on_gr": (features, GR),
    }
    learned = [method for method in methods if method in LEARNED_METHODS]
    fixed = {method: training_data[method] for method in methods if method not in learned}
    scores = [_score_on_gr(fixed, splits, models, workers)] if fixed else []
    if learned:
        correction = options.build()
        jobs = [
            ({"repeat": split.repeat}, TransferJob(features, split, correction, [*models], learned))
            for split in splits
        ]
        scores.append(run_tagged_jobs(jobs, workers, "Correcting GREP").to_frame())
    summary = summarise(pd.concat(scores), ["method", "model"])
    order = summary["method"].map(methods.index).argsort(kind="stable")
    return summary.iloc[order].reset_index(drop=True)


def score_ratio_offsets(
    features: Features,
    splits: Sequence[Split],
    models: Collection[Model],
    ratio: float,
    offsets: Sequence[float],
    workers: Workers,
) -> pd.DataFrame:
    """Score slowing the clock by `ratio`, as if GREP's true frequency ratio were ratio + offset.

    GREP is first sped up by (ratio + offset) / ratio. Returns ``ratio_offset, model, mean, std,
    repeats``, for each of `offsets` and for 0.
    """
    scores = []
    for offset in sorted({0.0, *offsets}):
        slowed = _scale_grep_frequencies(features, (1 + offset / ratio) / ratio)
        offset_scores = _score_on_gr({"slower_clock": (slowed, GREP)}, splits, models, workers)
        scores.append(offset_scores.assign(ratio_offset=offset))
    return summarise(pd.concat(scores), ["ratio_offset", "model"])


def _score_on_gr(
    training_data: Mapping[str, tuple[Features, str]],
    splits: Sequence[Split],
    models: Collection[Model],
    workers: Workers,
) -> pd.DataFrame:
    """Train on each method's features and gravity. Returns ``method, model, repeat, accuracy``."""
    scenarios = {}
    for method, (features, gravity) in training_data.items():
        description = f"Method {method}"
        predictions, _ = predict_repeats(features, gravity, models, splits, workers, description)
        scenarios[method] = predictions, GR
    return accuracies(in_scenarios(scenarios)).rename(columns={"scenario": "method"})


def pivot_methods(summary: pd.DataFrame, index: str, values: str = "mean") -> pd.DataFrame:
    """Pivot the column `values` of `summary`, to a row per `index` and a column per method."""
    return summary.pivot_table(index=index, columns="method", values=values, sort=False)


def compute_gap_closed(summary: pd.DataFrame) -> pd.DataFrame:
    """Return the per cent of each model's gap to training on GR that the `LEARNED_METHODS` close.

    The gap starts from the better of the paper's two methods. Where it is under `MIN_GAP_POINTS`,
    or within the scatter between repeats, a fraction of it would be mostly noise, and is NaN.
    """
    means, stds = (pivot_methods(summary, "model", column) for column in ("mean", "std"))
    baseline = means[["none", "f_peak"]].max(axis="columns")
    gap = means["trained_on_gr"] - baseline
    scatter = np.hypot(stds[["none", "f_peak"]].max(axis="columns"), stds["trained_on_gr"])
    gap = gap.where(gap >= scatter.clip(MIN_GAP_POINTS))
    return 100 * means[LEARNED_METHODS].sub(baseline, axis="index").div(gap, axis="index")


def score_campaign_sizes(
    features: Features,
    splits: Sequence[Split],
    models: Collection[Model],
    correction: GrepCorrection,
    runs_per_eos: Sequence[int],
    workers: Workers,
) -> pd.DataFrame:
    """Return ``gr_runs_per_eos, method, model, mean, std, repeats``.

    A campaign has its few labelled GR runs and no others, so only these reach the map and the
    classifier, and no GR waveform is left for a network to stop early on.
    """
    jobs, methods = [], ("trained_on_gr", "corrected")
    for size in runs_per_eos:
        for split in splits:
            train = np.r_[
                sample_per_eos(features, GR, split, size), features.get_rows(GREP, split.train)
            ]
            validation = features.get_rows(GREP, split.validation)
            subset = replace(split, train=train, validation=validation)
            job = TransferJob(features, subset, correction, list(models), methods, gr_labelled=True)
            jobs.append(({"gr_runs_per_eos": size}, job))
    scores = run_tagged_jobs(jobs, workers, "Planning a campaign").to_frame()
    scores["method"] = scores["method"].map({"trained_on_gr": "alone", "corrected": "with_grep"})
    return summarise(scores, ["gr_runs_per_eos", "method", "model"])
