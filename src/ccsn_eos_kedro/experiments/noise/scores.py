"""Summary statistics of the injections' outcomes: accuracy, calibration and reach."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ccsn_eos_kedro.experiments.metrics import accuracies, mean_interval, summarise
from ccsn_eos_kedro.experiments.noise.comparisons import AUGMENTED, BAYES, PUBLISHED

_BIN_COUNT = 10


def bin_confidences(outcomes: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Return ``confidence``, ``right`` and ``injections`` in ten equal bins of confidence."""
    predictions = outcomes.dropna(subset="confidence")
    predictions = predictions.assign(
        bin=np.minimum(np.floor(predictions["confidence"] * _BIN_COUNT), _BIN_COUNT - 1),
        right=predictions["eos"] == predictions["predicted"],
    )
    return predictions.groupby([*by, "bin"], as_index=False).agg(
        confidence=("confidence", "mean"), right=("right", "mean"), injections=("right", "size")
    )


def compute_classification_scores(outcomes: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Return each group's accuracy over splits, and its calibration over all its injections.

    The calibration error is the mean difference between confidence and accuracy in the bins of
    `bin_confidences`, weighted by their counts. It is NaN for a method with no probabilities.
    """
    by = list(by)
    bins = bin_confidences(outcomes, by)
    bins["gap"] = (bins["confidence"] - bins["right"]).abs() * bins["injections"]
    pooled = outcomes.groupby(by).agg(
        coverage_90=("covered", "mean"),
        set_size=("set_size", "mean"),
        timed=("timed", "mean"),
        injections=("eos", "size"),
    )
    pooled.insert(0, "calibration_error", bins.groupby(by)["gap"].sum() / pooled["injections"])
    summary = summarise(accuracies(outcomes, [*by, "repeat"]), by).join(pooled, on=by)
    return summary[[*by, "mean", "std", *pooled.columns, "repeats"]]


def compute_accuracy_leads(outcomes: pd.DataFrame, overlap: float) -> pd.DataFrame:
    """Compare ``bayes`` with the published SVM at twice the SNR, and with the augmented SVM.

    Returns ``jitter_ms, snr, rival, rival_snr, lead, low, high``, in points with a 95% interval.
    """
    by = ["method", "jitter_ms", "snr"]
    by_repeat = accuracies(outcomes, [*by, "repeat"]).pivot_table("accuracy", "repeat", by)
    rows = []
    for baseline, factor in ((PUBLISHED, 2), (AUGMENTED, 1)):
        for (jitter_ms, snr), bayes_accuracy in by_repeat[BAYES].items():
            if (baseline_key := (baseline, jitter_ms, factor * snr)) in by_repeat:
                confidence_interval = mean_interval(
                    (bayes_accuracy - by_repeat[baseline_key]).to_numpy(), overlap
                )
                rows.append((jitter_ms, snr, baseline, factor * snr, *confidence_interval))
    columns = ["jitter_ms", "snr", "rival", "rival_snr", "lead", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def interpolate_reach(
    distance_kpc: np.ndarray, accuracy: np.ndarray, threshold: float
) -> tuple[str, float]:
    """Return where accuracy first falls below `threshold`, interpolated in log distance.

    `distance_kpc` increases. The result is "at" a distance, or "under" or "over" its range.

    >>> interpolate_reach(np.array([1, 100]), np.array([80, 60]), 70)
    ('at', 10.0)
    >>> interpolate_reach(np.array([1, 100]), np.array([80, 75]), 70)
    ('over', 100.0)
    """
    is_below = accuracy < threshold
    if is_below[0]:
        return "under", float(distance_kpc[0])
    if not is_below.any():
        return "over", float(distance_kpc[-1])
    pair = [is_below.argmax(), is_below.argmax() - 1]
    return "at", float(10 ** np.interp(threshold, accuracy[pair], np.log10(distance_kpc[pair])))


def compute_reaches(outcomes: pd.DataFrame, threshold: float, overlap: float) -> pd.DataFrame:
    """Return the interpolated reach of each curve, orientation and method, with its 95% interval.

    The interval's ends are where the ends of the accuracy's own interval cross the threshold. An
    end beyond the distances tried is left open, at 0 or inf.
    """
    by, rows = ["noise_curve", "orientation", "method"], []
    for key, group in accuracies(outcomes, [*by, "distance_kpc", "repeat"]).groupby(by, sort=False):
        by_repeat = group.pivot(index="distance_kpc", columns="repeat", values="accuracy")
        curves = np.array([mean_interval(row, overlap) for row in by_repeat.to_numpy()]).T.clip(
            0, 100
        )
        estimate, low, high = (
            interpolate_reach(by_repeat.index.to_numpy(), curve, threshold) for curve in curves
        )
        ends = 0 if low[0] == "under" else low[1], np.inf if high[0] == "over" else high[1]
        rows.append((*key, *estimate, *ends))
    return pd.DataFrame(rows, columns=[*by, "bound", "reach_kpc", "low_kpc", "high_kpc"])


def compute_regression_scores(estimates: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Return each group's ``r2``, its ``rms_error``, and the ``coverage_90`` of its intervals."""
    errors = estimates["estimate"] - estimates["true"]
    groups = estimates.assign(square=errors**2).groupby(list(by), sort=False)
    mean_square = groups["square"].mean()
    columns = {
        "r2": 1 - mean_square / groups["true"].var(ddof=0),
        "rms_error": np.sqrt(mean_square),
        "coverage_90": groups["covered"].mean(),
    }
    return pd.DataFrame(columns).reset_index()
