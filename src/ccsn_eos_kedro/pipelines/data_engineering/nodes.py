"""Nodes that turn a source's waveforms into features and splits."""

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.correction.training import concatenate_catalogues
from ccsn_eos_kedro.experiments.groups import mark_groups
from ccsn_eos_kedro.experiments.limits import EOS_LIMIT, SAMPLE_LIMIT, count_grid_points
from ccsn_eos_kedro.experiments.splits import Split, make_splits
from ccsn_eos_kedro.pipelines.data_engineering.parameters import DataEngineering
from ccsn_eos_kedro.pipelines.data_engineering.reporting import make_catalogue_table
from ccsn_eos_kedro.pipelines.reuse import mark_reusable
from ccsn_eos_kedro.reporting.catalogue import example_waveforms, frequency_against_amplitude
from ccsn_eos_kedro.reporting.figures import Plot
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.alignment import align, find_shared_window
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Source
from ccsn_eos_kedro.waveforms.features import (
    Features,
    plain_features,
    sample_time_normalised_features,
)
from ccsn_eos_kedro.waveforms.screening import prepare, select_gr_references


@mark_reusable
def prepare_waveforms(
    raw: Catalogue, options: DataEngineering
) -> tuple[Catalogue, Table, Source, Catalogue]:
    """Return the used waveforms, the table of all, the source and the GR references."""
    catalogue = prepare(raw, options)
    used = catalogue.used()
    EOS_LIMIT.check(used.table["eos"].nunique())
    grouped = mark_groups(concatenate_catalogues(used, select_gr_references(catalogue)), options)
    is_used = grouped.table.index < len(used)
    waveforms, references = grouped.select(is_used), grouped.select(~is_used)
    table = make_catalogue_table(catalogue, grouped, options)
    return waveforms, table, catalogue.source, references


@mark_reusable
def align_waveforms(waveforms: Catalogue, options: DataEngineering) -> Catalogue:
    """Measure time and D·Δh at each waveform's spike, unless ``align_on`` is ``source``."""
    if options.align_on == "source":
        return waveforms
    try:
        return align(waveforms, options.window_ms, options.rate_khz)
    except InputError as error:
        raise InputError(
            f"{error} To use the source's times and D·Δh, set data_engineering.align_on: source."
        ) from None


def sample_window(waveforms: Catalogue, options: DataEngineering) -> Features:
    """Sample the window around bounce, and normalise the amplitude."""
    start_ms, end_ms = options.window_ms
    SAMPLE_LIMIT.check(len(waveforms) * count_grid_points(end_ms - start_ms, options.rate_khz))
    window_ms = find_shared_window(waveforms, options.window_ms, options.rate_khz)
    return plain_features(waveforms, window_ms, options.rate_khz, options.amplitude)


def normalise_time(waveforms: Catalogue, options: DataEngineering) -> Features:
    """Sample in cycles of f_peak, and normalise the amplitude."""
    SAMPLE_LIMIT.check(len(waveforms) * options.normalised_points)
    return sample_time_normalised_features(
        waveforms, options.normalised_window_cycles, options.normalised_points, options.amplitude
    )


def split_waveforms(
    waveforms: Catalogue, options: DataEngineering, repeats: int, seed: int
) -> list[Split]:
    """Draw the splits that all pipelines share."""
    return make_splits(
        waveforms.table, repeats, seed, options.test_fraction, options.validation_fraction
    )


def draw_waveforms(waveforms: Catalogue, options: DataEngineering) -> tuple[Plot, Plot]:
    """Draw Figures 1 and 3."""
    return (
        example_waveforms(waveforms, options.window_ms, options.rate_khz, options.example_t_over_w),
        frequency_against_amplitude(waveforms),
    )
