"""Stress checks of the GREP correction, in which half of the GR waveforms stand in for GREP."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from ccsn_eos_kedro.compute.workers import Workers
from ccsn_eos_kedro.experiments.correction.distortions import Distortion, distort
from ccsn_eos_kedro.experiments.correction.transfer import TransferJob
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.metrics import summarise
from ccsn_eos_kedro.experiments.predictions import run_tagged_jobs
from ccsn_eos_kedro.experiments.splits import Split, SplitError, split_rows
from ccsn_eos_kedro.experiments.subsets import get_min_class_size
from ccsn_eos_kedro.io.hashing import compute_digest
from ccsn_eos_kedro.models.correction import GrepCorrection
from ccsn_eos_kedro.options import Options
from ccsn_eos_kedro.waveforms.catalogue import GR, GREP
from ccsn_eos_kedro.waveforms.features import Features

_METHODS = ("none", "stretch", "mapped", "corrected", "trained_on_gr")
#: With unequal EOS shares, the fraction of rows kept falls linearly over the EOS from 1 to this.
_MIN_RETAINED_FRACTION = 1 / 3
#: With unequal rotation, GREP drops this fraction of fastest rotators, and GR of slowest.
_ROTATION_QUANTILE = 0.25
#: The minimum number of GR training waveforms of each EOS, in both halves together.
_MIN_CLASS_SIZE = 8


class StressCheck(Options):
    """A distortion of one half, and optionally a shift between the halves' distributions."""

    distortion: Distortion
    size: Annotated[float, Field(ge=0, le=0.2)]
    unequal: Literal["eos_shares", "rotation"] | None = None

    def get_skip_reason(self, features: Features, splits: Sequence[Split]) -> str:
        """Return why the check cannot run on `features`, or an empty string if it can."""
        if get_min_class_size(features, GR, splits) < _MIN_CLASS_SIZE:
            return f"an EOS has fewer than {_MIN_CLASS_SIZE} GR training waveforms to halve"
        rotation = features.table["t_over_w"].iloc[features.get_rows(GR)]
        if self.unequal == "rotation" and rotation.isna().any():
            return "the catalogue does not give every GR waveform's T/|W|"
        try:
            for split in splits:
                split_gr_in_half(features, split, None)
        except SplitError:
            return "the GR training waveforms form too few groups of related runs to halve"
        return ""


@dataclass(frozen=True, eq=False, kw_only=True)
class DistortedTransferJob(TransferJob):
    """A transfer whose GREP rows are GR waveforms, which the job distorts first."""

    check: StressCheck

    def key(self) -> str:
        """Hash the transfer and its distortion."""
        return compute_digest(super().key(), self.check.model_dump())

    def run(self) -> pd.DataFrame:
        """Return ``method, model, accuracy``."""
        rows, check = self.features.get_rows(GREP), self.check
        return self._score(distort(self.features, rows, check.distortion, check.size))


def split_gr_in_half(
    features: Features, split: Split, unequal: str | None
) -> tuple[Features, Split]:
    """Relabel half of the GR training and validation rows as GREP, and drop the true GREP rows."""
    rng = np.random.default_rng(split.seed)
    gravity = np.full(len(features.table), GR, dtype=object)
    train, validation = (
        rng.permutation(features.get_rows(GR, rows)) for rows in (split.train, split.validation)
    )
    gravity[split_rows(train, features.labels, 0.5, split.seed, features.groups)[1]] = GREP
    gravity[validation[np.argsort(features.labels[validation], kind="stable")][::2]] = GREP
    halves = replace(features, table=features.table.assign(gravity=gravity))
    if unequal:
        get_mask = _get_eos_shift_mask if unequal == "eos_shares" else _get_rotation_shift_mask
        train = train[get_mask(halves, train)]
    return halves, replace(
        split, train=train, validation=validation, test=features.get_rows(GR, split.test)
    )


def _get_eos_shift_mask(halves: Features, rows: np.ndarray) -> np.ndarray:
    labels, is_grep = halves.labels[rows], halves.gravity[rows] == GREP
    class_fractions = np.linspace(1, _MIN_RETAINED_FRACTION, len(halves.classes))
    row_fractions = np.where(is_grep, class_fractions[labels], class_fractions[::-1][labels])
    groups = pd.Series(rows).groupby([labels, is_grep])
    return (groups.cumcount() < row_fractions * groups.transform("size")).to_numpy()


def _get_rotation_shift_mask(halves: Features, rows: np.ndarray) -> np.ndarray:
    t_over_w = halves.table["t_over_w"].to_numpy()[rows]
    lower, upper = np.quantile(t_over_w, [_ROTATION_QUANTILE, 1 - _ROTATION_QUANTILE])
    return np.where(halves.gravity[rows] == GREP, t_over_w <= upper, t_over_w >= lower)


def run_stress_checks(
    features: Features,
    splits: Sequence[Split],
    models: Collection[Model],
    correction: GrepCorrection,
    checks: dict[str, StressCheck],
    workers: Workers,
) -> pd.DataFrame:
    """Return ``check, method, model, mean, std, repeats`` on the undistorted GR test rows.

    ``trained_on_gr`` trains on the undistorted half, with its labels.
    """
    jobs = []
    for name, check in checks.items():
        for split in splits:
            halves, half_split = split_gr_in_half(features, split, check.unequal)
            job = DistortedTransferJob(
                halves, half_split, correction, list(models), _METHODS, check=check
            )
            jobs.append(({"check": name}, job))
    scores = run_tagged_jobs(jobs, workers, "Stress checks").to_frame()
    return summarise(scores, ["check", "method", "model"])
