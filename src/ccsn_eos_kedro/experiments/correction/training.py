"""The waveforms to train on, for each choice of gravity. ``corrected`` maps GREP to GR."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal.windows import tukey

from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.correction.catalogues import (
    CLOCK_ERROR,
    RATE_KHZ,
    SHAPE_ERROR,
    WINDOW_MS,
    MapOptions,
    add_counting_noise,
    correct_catalogue,
)
from ccsn_eos_kedro.experiments.formatting import SYNTHETIC_GREP_CAVEAT
from ccsn_eos_kedro.experiments.groups import ensure_groups
from ccsn_eos_kedro.waveforms.alignment import align_records, find_shared_window
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP, Catalogue, Record
from ccsn_eos_kedro.waveforms.features import SPLIT_GROUP, make_time_grid_ms, plain_features
from ccsn_eos_kedro.waveforms.screening import CORRECTED_FROM

__all__ = ["Gravity", "MapOptions", "TrainingSet", "concatenate_catalogues", "training_set"]

Gravity = Literal["GR", "GREP", "corrected"]

#: The span around bounce, and the smoothing time, of the random shape perturbations.
_ERROR_SPAN_MS, _ERROR_SMOOTHING_MS = (-3, 9), 0.1
_MAX_RELATIVE_ERROR = 0.5


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The waveforms to train on, and the residual error of their correction.

    Attributes
    ----------
    waveforms
        A prepared catalogue of one gravity, with its groups marked. Each corrected waveform has a
        random perturbation as large as its shape error, so that no model fits finer detail.
    clock_error
        The relative standard error of their frequencies that a correction adds to the simulations'
        own. It is 0 for waveforms that are not corrected.
    note
        How the waveforms were corrected, in a sentence for readers, or an empty string.
    """

    waveforms: Catalogue
    gravity: Gravity
    clock_error: float = 0.0
    note: str = ""


def training_set(
    waveforms: Catalogue,
    gravity: Gravity | None,
    key: str = "gravity",
    references: Catalogue | None = None,
    options: MapOptions | None = None,
) -> TrainingSet:
    """Return the waveforms of a prepared catalogue to train on.

    Parameters
    ----------
    gravity
        ``corrected`` gives the GREP waveforms mapped to GR, and a sample of the GR waveforms that
        is balanced over the EOS. None suits a real signal: it is GR if the catalogue has GR
        waveforms of every EOS, and ``corrected`` otherwise.
    key
        The name of the parameter that gave `gravity`, for messages.
    references
        Further GR waveforms to fit the map to, from `select_gr_references`. They need no EOS.
    options
        By default those of ``conf/base``.
    """
    table = waveforms.table
    gr_has_every_eos = table["eos"].isin(table["eos"][table["gravity"] == GR]).all()
    gravity = gravity or ("GR" if gr_has_every_eos else "corrected")
    required_gravity = GREP if gravity == "corrected" else gravity
    if required_gravity not in set(table["gravity"]):
        message = f"{key}: {waveforms.source.name} has no {required_gravity} waveforms to train on."
        if required_gravity == GR and references:
            message += (
                f" Its {len(references)} GR runs do not cover every EOS with "
                f"data_engineering.min_class_size runs. Set {key} to 'corrected' to use them."
            )
        raise InputError(message)
    if gravity != "corrected":
        selected = _assign_groups(waveforms).select(table["gravity"] == gravity)
        return _build_training_set(selected, gravity, "The catalogue was corrected from GREP.")
    options = options or MapOptions(**default_parameters()["grep_correction"]["map"])
    combined = _assign_groups(concatenate_catalogues(waveforms, references))
    grep, gr, description = correct_catalogue(combined, options)
    balanced_gr = gr.select(select_balanced_rows(gr.table["eos"], grep.table["eos"].unique()))
    if len(balanced_gr) < len(gr):
        description += (
            f" The GR waveforms cover the EOS unequally, so {len(gr) - len(balanced_gr)} of them "
            "are used for the map and not for training."
        )
    return _build_training_set(concatenate_catalogues(grep, balanced_gr), gravity, description)


def select_balanced_rows(labels: pd.Series, classes: Collection[str]) -> np.ndarray:
    """Return the indices of a sample of `labels` in which all `classes` are equally frequent.

    A classifier can tell true GR waveforms from corrected ones. If an EOS has more than its share
    of the true ones, the classifier learns that a GR waveform has that EOS, and every real signal
    is in GR. So each class is undersampled to the count n of the rarest, which may be 0, plus 2√n:
    the counting noise by which classes differ in a balanced catalogue. The rows are evenly spaced
    within a class, which a prepared catalogue sorts by rotation.

    >>> select_balanced_rows(pd.Series([*"aaaaaaab"]), ["a", "b"])
    array([1, 3, 5, 7])
    >>> select_balanced_rows(pd.Series([*"aaaaaaab"]), ["a", "b", "c"]).size
    0
    """
    rows_by_class = [np.flatnonzero(labels == name) for name in classes]
    max_count = add_counting_noise(min(map(len, rows_by_class)))
    samples = []
    for rows in rows_by_class:
        count = min(len(rows), max_count)
        samples.append(rows[(2 * np.arange(count) + 1) * len(rows) // max(2 * count, 1)])
    return np.sort(np.concatenate(samples))


def concatenate_catalogues(first: Catalogue, second: Catalogue | None) -> Catalogue:
    """Concatenate two catalogues, with the source of `first`, and groups only if both have them."""
    if second is None or not len(second):
        return first
    table = pd.concat([first.table, second.table])
    if not (SPLIT_GROUP in first.table and SPLIT_GROUP in second.table):
        table = table.drop(columns=SPLIT_GROUP, errors="ignore")
    return Catalogue.build(table, first.records + second.records, first.source)


def _assign_groups(waveforms: Catalogue) -> Catalogue:
    return ensure_groups(waveforms, find_shared_window(waveforms, WINDOW_MS, RATE_KHZ))


def _build_training_set(waveforms: Catalogue, gravity: Gravity, description: str) -> TrainingSet:
    """Allow for the errors that corrected waveforms state in their table, if there are any."""
    errors = waveforms.table.reindex(columns=[CLOCK_ERROR, SHAPE_ERROR])
    if CORRECTED_FROM not in waveforms.table or errors.isna().all(axis=None):
        return TrainingSet(waveforms, gravity)
    errors = errors.apply(pd.to_numeric, errors="coerce").fillna(0)
    for column, values in errors.items():
        if len(invalid := values[~values.between(0, _MAX_RELATIVE_ERROR)]):
            raise InputError(
                f"{waveforms.source.name}: the column {column} has the value {invalid.iloc[0]:g}; "
                f"expected a fraction from 0 to {_MAX_RELATIVE_ERROR:g}."
            )
    clock_error, shape_error = errors.max()
    note = (
        f"{description} The errors that remain, {clock_error:.1%} in frequency and "
        f"{shape_error:.1%} in shape, are allowed for. "
        f"{SYNTHETIC_GREP_CAVEAT * waveforms.source.synthetic}"
    )
    perturbed = _perturb_shapes(waveforms, errors[SHAPE_ERROR])
    return TrainingSet(perturbed, gravity, clock_error, note.strip())


def _perturb_shapes(waveforms: Catalogue, shape_errors: pd.Series) -> Catalogue:
    """Add smooth Gaussian noise whose RMS is `shape_errors` times each waveform's, in the window.

    A waveform's RMS is taken as the median RMS per unit D·Δh times its own D·Δh, since convection
    can dominate a weak bounce.
    """
    window_ms = find_shared_window(waveforms, WINDOW_MS, RATE_KHZ)
    values = plain_features(waveforms, window_ms, RATE_KHZ).values
    median_rms = np.median(np.sqrt(np.mean(values**2, axis=1)))
    noise_rms_cm = (median_rms * shape_errors * waveforms.table["delta_h_cm"]).to_numpy()
    times_ms = make_time_grid_ms(_ERROR_SPAN_MS, 2 / _ERROR_SMOOTHING_MS)
    noise = np.random.default_rng(0).normal(size=(len(waveforms), len(times_ms)))
    noise = gaussian_filter1d(noise, 2)
    noise *= tukey(len(times_ms), 0.15) * noise_rms_cm[:, None] / noise.std()
    records = tuple(
        Record(time_ms, strain_cm + np.interp(time_ms - bounce_ms, times_ms, noise_cm))
        for (time_ms, strain_cm), bounce_ms, noise_cm in zip(
            waveforms.records, waveforms.table["bounce_ms"], noise, strict=True
        )
    )
    # A waveform that can no longer be aligned on its spike stays unperturbed.
    is_valid = align_records(replace(waveforms, records=records), window_ms).table["reason"] == ""
    candidates = zip(records, waveforms.records, is_valid, strict=True)
    records = tuple(perturbed if valid else original for perturbed, original, valid in candidates)
    return replace(waveforms, records=records)
