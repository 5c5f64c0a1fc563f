from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from real_data import load_dimmelmeier
from sklearn.neighbors import KNeighborsClassifier

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.groups import (
    Grouping,
    ensure_groups,
    find_star_columns,
    mark_groups,
)
from ccsn_eos_kedro.experiments.metrics import accuracy
from ccsn_eos_kedro.experiments.predictions import make_fit
from ccsn_eos_kedro.experiments.splits import make_splits
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Record
from ccsn_eos_kedro.waveforms.features import get_split_groups, plain_features
from ccsn_eos_kedro.waveforms.screening import Selection, prepare
from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue

WINDOW = (-2, 6)


def group_catalogue(catalogue, group_copies=True, column=None, group_stars=False):
    options = {
        "keep_near_copies_together": group_copies,
        "keep_stars_together": group_stars,
        "group_by": column,
    }
    return mark_groups(catalogue, Grouping(window_ms=WINDOW, **options))


def add_copies(catalogue, factors, rows=slice(None)):
    """Add copies with frequencies scaled by each of `factors`, and 1% more amplitude."""
    originals = catalogue.select(np.arange(len(catalogue))[rows])
    tables, records = [catalogue.table], list(catalogue.records)
    for factor in factors:
        tables.append(originals.table.assign(id=originals.table["id"] + f"@{factor}"))
        for (time_ms, strain_cm), bounce_ms in zip(
            originals.records, originals.table["bounce_ms"], strict=True
        ):
            records.append(Record(bounce_ms + (time_ms - bounce_ms) / factor, 1.01 * strain_cm))
    return Catalogue.build(pd.concat(tables), records, catalogue.source)


def score_knn(catalogue):
    features = plain_features(catalogue, WINDOW, 10)
    model = Model("knn", "k-NN", KNeighborsClassifier(3, weights="distance"))
    fits = [
        make_fit(features, "GR", model, split)
        for split in make_splits(catalogue.table, 40, 0, 0.2, 0.2)
    ]
    return np.mean([accuracy(fit.labels[fit.test], fit.run().predicted) for fit in fits])


@pytest.fixture(scope="module")
def real_waveforms(shared_data):
    raw = load_dimmelmeier(shared_data)
    return prepare(raw, Selection(window_ms=WINDOW, t_over_w=None, eos=None, min_class_size=10))


def test_real_runs_of_each_star_share_a_group(real_waveforms):
    stars = real_waveforms.table["id"].str.rsplit("_", n=1).str[0]
    for catalogue in (real_waveforms, add_copies(real_waveforms, [1.002])):
        groups = get_split_groups(ensure_groups(catalogue, WINDOW).table)[: len(real_waveforms)]
        assert list(pd.factorize(groups)[0]) == list(pd.factorize(stars)[0])
    grouped = group_catalogue(real_waveforms)
    assert ensure_groups(grouped, WINDOW) is grouped


def test_star_columns_are_those_that_recur_across_eos():
    grid = {"mass": [11, 15, 20], "spin": [*range(9), None], "eos": ["a", "b"]}
    table = pd.MultiIndex.from_product(grid.values(), names=grid).to_frame(index=False)
    table = Catalogue.build(table.assign(id=0, result=range(60)), [None] * 60, None).table
    assert find_star_columns(table) == ["mass", "spin"]
    assert find_star_columns(table.drop(columns="spin")) == []


@pytest.mark.slow
def test_grouping_real_copies_prevents_accuracy_inflation(real_waveforms):
    assert "near_copy_of" not in group_catalogue(real_waveforms).table
    doubled = add_copies(real_waveforms, [1.002])
    baseline = score_knn(real_waveforms)
    assert score_knn(group_catalogue(doubled)) == pytest.approx(baseline, abs=4)
    assert score_knn(group_catalogue(doubled, group_copies=False)) > baseline + 15


@pytest.mark.parametrize(
    ("factors", "rows"),
    [([1.002], slice(None)), ([0.998, 1.001, 1.002], slice(None)), ([1.001], slice(0, None, 10))],
)
def test_real_copies_reference_their_originals(real_waveforms, factors, rows):
    table = group_catalogue(add_copies(real_waveforms, factors, rows), group_copies=False).table
    originals = table["id"].str.extract("(.*)@")[0].fillna("")
    assert list(table["near_copy_of"]) == list(originals)
    assert len(set(get_split_groups(table))) == len(table)


@pytest.mark.parametrize(("seed", "size"), [(0, 108), (21, 15), (22, 40), (23, 250)])
def test_independent_synthetic_runs_are_not_near_copies(seed, size):
    counts = dict.fromkeys(["SFHo", "LS220", "HSDD2", "GShenFSU2.1"], size)
    catalogue = synthetic_catalogue(seed, {"GR": counts, "GREP": counts})
    assert len(set(get_split_groups(group_catalogue(catalogue, group_stars=True).table))) == len(
        catalogue
    )


@pytest.mark.slow
def test_grouped_copies_with_random_labels_score_chance():
    catalogue = synthetic_catalogue(3, {"GR": {"SFHo": 120}})
    labels = np.random.default_rng(0).permutation(["A", "B"] * 60)
    doubled = add_copies(replace(catalogue, table=catalogue.table.assign(eos=labels)), [1.0002])
    assert score_knn(doubled) > 70
    assert score_knn(group_catalogue(doubled)) == pytest.approx(50, abs=10)


def test_group_by_merges_with_near_copies_and_ignores_blanks(small_catalogue):
    catalogue = add_copies(small_catalogue, [1.00001], slice(1))
    runs = ["x", "", None, *[""] * 196, "x", ""]
    catalogue = replace(catalogue, table=catalogue.table.assign(run=runs))
    groups = get_split_groups(group_catalogue(catalogue, column="run").table)
    assert list(groups) == [*range(199), 0, 0]
    with pytest.raises(InputError, match=r"group_by.*no column 'Run'.*'run'"):
        group_catalogue(catalogue, column="Run")
