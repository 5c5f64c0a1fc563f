"""Repeated fits on the shared splits. Every table and sweep is a reduction of these."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ccsn_eos_kedro.compute.workers import Job, Workers
from ccsn_eos_kedro.experiments.fits import Fit, FitResult, Model
from ccsn_eos_kedro.experiments.splits import Split
from ccsn_eos_kedro.waveforms.features import Features

#: The values that identify a job in a table of results, by column.
type Tags = Mapping[str, object]
#: Equally long columns, by name.
type Columns = Mapping[str, ArrayLike] | pd.DataFrame

_PREDICTION_COLUMNS = ["model", "repeat", "id", "gravity", "eos", "predicted"]
_LOSS_COLUMNS = ["model", "repeat", "epoch", "loss", "val_loss"]


@dataclass(frozen=True, eq=False)
class TaggedResults[J: Job[Any]]:
    """Finished `jobs`, with the `tags` and the `results` of each."""

    tags: Sequence[Tags]
    jobs: Sequence[J]
    results: Sequence[Any]

    def to_frame(self, tabulate: Callable[[J, Any], Columns] | None = None) -> pd.DataFrame:
        """Stack the rows of all jobs, with a column for each tag and then the jobs' own columns.

        ``tabulate(job, result)`` returns a job's columns. By default they are its result.
        """
        if not self.jobs:
            return pd.DataFrame()
        tables = self.results
        if tabulate:
            tables = list(map(tabulate, self.jobs, self.results, strict=True))
        # One DataFrame for each job would take longer than loading its cached result.
        names = list(tables[0])
        tags = pd.DataFrame(self.tags)
        tags = tags.iloc[tags.index.repeat([len(table[names[0]]) for table in tables])]
        columns = {name: np.concatenate([table[name] for table in tables]) for name in names}
        return tags.reset_index(drop=True).assign(**columns)


def run_tagged_jobs[J: Job[Any]](
    tagged_jobs: Iterable[tuple[Tags, J]], workers: Workers, description: str
) -> TaggedResults[J]:
    """Run ``(tags, job)`` pairs in order, under the progress bar's `description`."""
    pairs = list(tagged_jobs)
    tags, jobs = [tags for tags, _ in pairs], [job for _, job in pairs]
    return TaggedResults(tags, jobs, workers.run(jobs, description))


def make_fit(features: Features, gravity: str, model: Model, split: Split) -> Fit:
    """Return a fit on the split's `gravity` training rows that predicts all of its test rows."""
    train, validation = (
        features.get_rows(gravity, rows) for rows in (split.train, split.validation)
    )
    model = model.for_repeat(split.repeat).at_rate(features.rate_khz)
    values, labels = features.values, features.labels
    return Fit(model, values, labels, train, split.test, split.seed, validation, features.groups)


def predict_repeats(
    features: Features,
    gravity: str,
    models: Iterable[Model],
    splits: Sequence[Split],
    workers: Workers,
    description: str = "Fitting",
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Train every model on every split's `gravity` waveforms.

    Returns
    -------
    predictions
        ``model, repeat, id, gravity, eos, predicted`` for each test waveform of each fit. Empty
        where the catalogue has no such waveforms.
    losses
        ``model, repeat, epoch, loss, val_loss`` for the models that record them.
    """
    models = list(models) if gravity in features.gravity else []
    tagged_fits = [
        ({"model": model.name, "repeat": split.repeat}, make_fit(features, gravity, model, split))
        for split in splits
        for model in models
    ]
    if not tagged_fits:
        return pd.DataFrame(columns=_PREDICTION_COLUMNS), pd.DataFrame(columns=_LOSS_COLUMNS)
    metadata = {column: features.table[column].to_numpy() for column in ("id", "gravity", "eos")}

    def tabulate_predictions(fit: Fit, outcome: FitResult) -> Columns:
        columns = {column: values[fit.test] for column, values in metadata.items()}
        return columns | {"predicted": features.classes[outcome.predicted]}

    results = run_tagged_jobs(tagged_fits, workers, description)
    return results.to_frame(tabulate_predictions), results.to_frame(_tabulate_losses)


def _tabulate_losses(_: Fit, outcome: FitResult) -> Columns:
    history = outcome.history if "val_loss" in outcome.history else {"loss": [], "val_loss": []}
    epochs = np.arange(1, len(history["loss"]) + 1)
    return {"epoch": epochs, "loss": history["loss"], "val_loss": history["val_loss"]}
