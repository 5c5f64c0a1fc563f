from dataclasses import replace

import pandas as pd
import pytest
import yaml
from projects import ROOT

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.pipelines.data_engineering import nodes
from ccsn_eos_kedro.pipelines.data_engineering.parameters import DataEngineering
from ccsn_eos_kedro.waveforms.catalogue import Catalogue, Record


def load_options(*files, **values):
    files = ["base/parameters_data_engineering.yml", *files]
    texts = [(ROOT / "conf" / file).read_text("utf-8") for file in files]
    base, *overrides = (yaml.safe_load(text)["data_engineering"] for text in texts)
    return DataEngineering(**base | dict(*overrides) | values)


@pytest.mark.parametrize(("files", "is_grouped"), [([], True), (["paper/parameters.yml"], False)])
def test_near_copies_are_counted_and_divided_only_by_paper_splits(
    files, is_grouped, small_catalogue
):
    table, records = small_catalogue.table, small_catalogue.records
    copies = [Record(time_ms / 1.0001, 1.01 * strain_cm) for time_ms, strain_cm in records[:20]]
    table = pd.concat([table, table[:20].assign(id=table["id"] + "b")])
    raw = Catalogue.build(table, [*records, *copies], small_catalogue.source)
    waveforms, catalogue_table, *_ = nodes.prepare_waveforms(raw, load_options(*files))
    (note,) = catalogue_table.notes
    assert note.startswith("20 of 220 waveforms are near-copies")
    assert ("keeps them with their originals" in note) == is_grouped
    assert (catalogue_table.data["near_copy_of"] != "").sum() == 20

    runs = waveforms.table["gravity"] + waveforms.table["id"].str.removesuffix("b")
    splits = nodes.split_waveforms(waveforms, load_options(*files), 5, 0)
    assert any(set(runs[split.test]) & set(runs[split.train]) for split in splits) != is_grouped


def test_group_by_keeps_run_on_one_side_in_gr_and_grep(small_catalogue):
    raw = replace(small_catalogue, table=small_catalogue.table.assign(run=list(range(25)) * 8))
    waveforms, catalogue_table, *_ = nodes.prepare_waveforms(raw, load_options(group_by="run"))
    assert "25 groups" in catalogue_table.notes[-1]
    (split,) = nodes.split_waveforms(waveforms, load_options(), 1, 0)
    row_sets = (split.train, split.validation, split.test)
    assert [waveforms.table["run"][rows].nunique() for rows in row_sets] == [16, 4, 5]


def test_nodes_reject_study_above_limit_with_advice(small_catalogue):
    names = [f"eos{number % 50}" for number in range(200)]
    catalogue = replace(small_catalogue, table=small_catalogue.table.assign(eos=names))
    with pytest.raises(InputError, match=r"50 EOS, and the limit is 40.*data_engineering.eos"):
        nodes.prepare_waveforms(catalogue, load_options(min_class_size=1))
    with pytest.raises(InputError, match=r"12,000,000 waveforms in all splits.*repeats"):
        nodes.split_waveforms(
            small_catalogue.select(list(range(200)) * 6), load_options(), 10_000, 0
        )
