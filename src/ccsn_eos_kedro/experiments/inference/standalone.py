"""The analysis of one event from Python, with no Kedro project."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from pydantic import NonNegativeInt, ValidationError
from threadpoolctl import threadpool_limits

from ccsn_eos_kedro.compute.threads import ThreadWorkers
from ccsn_eos_kedro.defaults import CONF_DIRECTORY, UNSET
from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.observations import Strain
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.correction.training import (
    MapOptions,
    TrainingSet,
    concatenate_catalogues,
)
from ccsn_eos_kedro.experiments.groups import Grouping, mark_groups
from ccsn_eos_kedro.experiments.inference import stages
from ccsn_eos_kedro.experiments.inference.event_data import condition_observation, resolve_curve
from ccsn_eos_kedro.experiments.inference.fit import CatalogueFit
from ccsn_eos_kedro.experiments.inference.options import AnswerOptions
from ccsn_eos_kedro.experiments.inference.result import Answer
from ccsn_eos_kedro.experiments.overrides import override_defaults
from ccsn_eos_kedro.options import Options, SimulationError, format_validation_errors
from ccsn_eos_kedro.readers.observations import DetectorFile, EventFiles, InputDirectory, SiteFiles
from ccsn_eos_kedro.readers.strain import read_strain
from ccsn_eos_kedro.waveforms.catalogue import Catalogue
from ccsn_eos_kedro.waveforms.screening import (
    Selection,
    check_labelled,
    include_gr_references,
    prepare,
    select_gr_references,
)

logger = logging.getLogger(__name__)


def analyse_event(
    strain: Mapping[str, Any],
    catalogue: Catalogue,
    *,
    parameters: Mapping[str, Any] | None = None,
    eos_properties: pd.DataFrame | None = None,
    cache_directory: str | os.PathLike[str] | None = None,
    **alert: Any,
) -> Answer:
    """Analyse one event as the ``inference`` pipeline does, but without its checks and its page.

    Parameters
    ----------
    strain
        For each site, such as H1: a file, a list of files, a GWpy ``TimeSeries`` or a `Strain`. A
        mapping with one of these as its ``file`` may add the options of `read_strain`.
    catalogue
        The prepared simulations, from ``load_catalogue``.
    parameters
        Values to use in place of those in ``conf/base``, such as ``{"inference": {"min_snr": 8}}``.
    eos_properties
        Nuclear parameters to estimate, in a table that is indexed by EOS.
    cache_directory
        The cache of fits. By default it is the pipeline's, in the project that holds the working
        directory, or else in the working directory.
    alert
        The keys of a catalog event: ``time_utc`` or ``bounce_s``, and optionally ``name``,
        ``time_error_s``, ``seen_at``, ``ra``, ``dec``, ``distance_kpc`` and their like.
    """
    if not isinstance(catalogue, Catalogue):
        raise InputError(
            f"catalogue is a {type(catalogue).__name__}; expected what load_catalogue returns."
        )
    check_labelled(catalogue)
    settings = _Settings.from_overrides(parameters)
    options, window_ms = settings.inference, settings.selection.window_ms
    try:
        event = _EventSources.model_validate({"name": "event", **alert, "strain": strain})
    except ValidationError as error:
        causes = "; ".join(format_validation_errors(error, "option"))
        raise InputError(f"analyse_event: {causes}") from None

    # As in the pipeline, one BLAS thread makes the results independent of the number of cores.
    with threadpool_limits(1):
        curve = design_curve(options.noise_curve)
        event_data = condition_observation(
            event.read(InputDirectory(path=".", credentials=None)),
            options.build_segment(window_ms),
            partial(resolve_curve, custom_curves={}),
            curve,
            options.waveform_snr,
        )
        fit = CatalogueFit.from_training(
            _prepare_training(catalogue, settings),
            *(curve, window_ms, options, settings.seed, options.estimate, eos_properties),
            settings.simulation_error,
            _create_workers(cache_directory, settings),
        )
        return stages.analyse_whitened(
            stages.select_fit(fit, event_data), event_data, background=True
        )


class _DetectorSource(DetectorFile):
    """A `DetectorFile` whose `file` may also be strain in memory."""

    file: Any

    def read_strain(
        self, directory: InputDirectory, bounce_s: float | None, site: str | None = None
    ) -> Strain:
        options = self.model_dump(exclude={"file"}, exclude_defaults=True)
        if not isinstance(strain := self.file, Strain):
            strain = read_strain(strain, bounce_s, **options)
        elif options:
            raise InputError(f"{strain.name} is a Strain, so it cannot take {', '.join(options)}.")
        return strain if site is None else strain.at_site(site)


class _EventSources(EventFiles):
    strain: SiteFiles[_DetectorSource]  # type: ignore[assignment]


class _Settings(Options):
    """The parameters that the analysis of an event uses."""

    inference: AnswerOptions
    simulation_error: SimulationError
    seed: NonNegativeInt
    selection: Selection
    grouping: Grouping
    correction: MapOptions
    n_jobs: int
    scheduler: str | None

    @classmethod
    def from_overrides(cls, parameters: Mapping[str, Any] | None) -> _Settings:
        values = override_defaults(parameters)

        def select(group: str, options_class: type[Options]) -> dict[str, Any]:
            return {name: values[group][name] for name in options_class.model_fields}

        try:
            return cls.model_validate(
                {
                    "inference": select("inference", AnswerOptions),
                    "selection": select("data_engineering", Selection),
                    "grouping": select("data_engineering", Grouping),
                    "correction": values["grep_correction"]["map"],
                    **{name: values[name] for name in ("simulation_error", "seed")},
                    **values["compute"],
                }
            )
        except KeyError as error:
            raise InputError(f"parameters: {error} is required, so it cannot be {UNSET}.") from None
        except ValidationError as error:
            causes = "; ".join(format_validation_errors(error, "parameter"))
            raise InputError(f"parameters: {causes}") from None


def _prepare_training(catalogue: Catalogue, settings: _Settings) -> TrainingSet:
    """Group a prepared `catalogue` as ``data_engineering`` does, and select the training set."""
    prepared = catalogue
    if settings.selection != _Settings.from_overrides(None).selection:
        prepared = prepare(include_gr_references(catalogue), settings.selection)
    used = prepared.used()
    grouped = mark_groups(
        concatenate_catalogues(used, select_gr_references(prepared)), settings.grouping
    )
    is_used = grouped.table.index < len(used)
    return settings.inference.select_training(
        grouped.select(is_used), grouped.select(~is_used), settings.correction
    )


def _create_workers(
    cache_directory: str | os.PathLike[str] | None, settings: _Settings
) -> ThreadWorkers | None:
    """Return workers that use the cache of fits, or None if its directory is not writable."""
    if cache_directory is None:
        directories = Path.cwd(), *Path.cwd().parents
        projects = (path for path in directories if (path / "conf/base/catalog.yml").exists())
        catalog = yaml.safe_load((CONF_DIRECTORY / "base/catalog.yml").read_text("utf-8"))
        cache_directory = next(projects, Path.cwd()) / catalog["workers"]["path"]
    directory = Path(cache_directory).expanduser()
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        if os.access(directory, os.W_OK):
            return ThreadWorkers(directory, settings.n_jobs, settings.scheduler)
    logger.warning("The fits are not cached, because %s is not a writable directory.", directory)
    return None
