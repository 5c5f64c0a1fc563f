"""A study's directory, with a small graph of stub nodes."""

import errno
import io
import json
import sys
import threading
from pathlib import Path
from uuid import uuid4

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.study import results as results_module
from ccsn_eos_kedro.study.results import Results
from ccsn_eos_kedro.study.run import Study
from ccsn_eos_kedro.study.summary import print_summary, raise_failures
from ccsn_eos_kedro.waveforms.catalogue import Source

GRAPH = {
    "features": ["raw_waveforms", "params:prepare.rate"],
    "scores": ["features", "params:model"],
    "table": ["scores"],
    "noise": ["features", "params:prepare"],
    "answers": ["signals"],
}
PIPELINES = [
    ["features", "scores", "table"],
    ["features", "scores"],
    ["features", "noise"],
    ["answers"],
]
DEFAULTS = {"raw": 0, "signals": 0, "rate": 0, "window": 0, "model": {}}


@pytest.fixture(autouse=True)
def disable_methods(monkeypatch):
    """The stub nodes have no method to describe."""
    monkeypatch.setattr(results_module, "render_methods_files", lambda *_: {})


def create_study(directory):
    return Study(Results(directory / "results/mine"), directory / "intermediate/mine/lineage.json")


def run_nodes(study, nodes, store=None, **changes):
    """Each node writes a file of all the values that went into it."""
    values, store = DEFAULTS | changes, {} if store is None else store
    store |= {
        "raw_waveforms": {"raw": values["raw"]},
        "signals": {"signals": values["signals"]},
        "params:prepare.rate": values["rate"],
        "params:prepare": {key: values[key] for key in ("rate", "window")},
        "params:model": values["model"],
    }
    with study.start_run() as run:
        inputs = {name for node in nodes for name in GRAPH[node]} - set(nodes)
        run.reuse_cached_inputs(inputs, set(GRAPH), store.get)
        for node in nodes:
            run.record_inputs({name: store[name] for name in GRAPH[node]})
            store[node] = {key: values[key] for key in get_direct_parameters(node)}
            for name in GRAPH.keys() & GRAPH[node]:
                store[node] |= store[name]
            run.record_outputs({node: store[node]}, GRAPH[node])
        directory = study.results.directory
        files = {node: {directory / f"{node}.csv": repr(store[node]).encode()} for node in nodes}
        study.results.publish(files, run.lineage, {name: directory / name for name in GRAPH})


def get_direct_parameters(node):
    return {
        "features": ["raw", "rate"],
        "scores": ["model"],
        "noise": ["rate", "window"],
        "answers": ["signals"],
    }.get(node, [])


def read_files(directory, pattern="*.csv"):
    return {path: path.read_text() for path in directory.glob(pattern)}


VALUES = st.fixed_dictionaries(
    {},
    optional=dict.fromkeys(["raw", "signals", "rate", "window"], st.just(1))
    | {"model": st.sampled_from([{"C": 1}, {"C": 2}, {"C": 1, "degree": 2}])},
)
SLICES = st.sampled_from([*PIPELINES, ["table"], ["scores"], ["scores", "table"], ["noise"]])


@settings(max_examples=50)
@given(st.lists(st.tuples(SLICES, VALUES), min_size=2, max_size=6))
@pytest.mark.slow
def test_any_run_sequence_keeps_results_consistent_and_archived(tmp_path, runs):
    directory, store, published = tmp_path / uuid4().hex, {}, set()
    study = create_study(directory)
    run_nodes(study, PIPELINES[0], store)
    for nodes, changes in runs:
        before = read_files(study.results.directory)
        published |= {(path.name, text) for path, text in before.items()}
        try:
            run_nodes(study, nodes, store, **changes)
        except InputError:
            assert nodes not in PIPELINES
            assert read_files(study.results.directory) == before
            continue
        results = {
            path.stem: eval(text) for path, text in read_files(study.results.directory).items()
        }
        expected = {key: (DEFAULTS | changes)[key] for node in nodes for key in results[node]}
        for result in results.values():
            for key, value in result.items():
                assert expected.setdefault(key, value) == value
        # Only results that conflict with this run are archived.
        for path in before.keys() - read_files(study.results.directory).keys():
            assert any(
                expected.get(key, value) != value for key, value in eval(before[path]).items()
            )
        all_files = read_files(directory, "results/**/*.csv")
        assert published <= {(path.name, text) for path, text in all_files.items()}

        run_nodes(study, nodes, store, **changes)
        assert read_files(directory, "results/**/*.csv") == all_files


def test_archiving_logs_the_file_count_and_the_cause(tmp_path, monkeypatch):
    lines = []
    monkeypatch.setattr(
        results_module.logger, "info", lambda text, *args: lines.append(text % args)
    )
    study = create_study(tmp_path)
    for nodes in PIPELINES:
        run_nodes(study, nodes, model={"C": 10})
    run_nodes(study, PIPELINES[1], model={"C": 1})
    (archive,) = tmp_path.glob("results/_earlier/mine_*")
    assert sorted(path.name for path in archive.iterdir()) == [
        "scores.csv",
        "study.json",
        "table.csv",
    ]
    assert lines == [
        f"Moved 2 files, outdated or replaced, to {archive}. Changed: model.C (10, now 1)"
    ]


def test_user_files_are_untouched_and_edited_results_are_archived(tmp_path):
    study = create_study(tmp_path)
    directory = study.results.directory
    directory.mkdir(parents=True)
    for name in ("table.txt", "accuracy.csv", "table.csv"):
        (directory / name).write_text("mine")
    run_nodes(study, PIPELINES[0])
    (directory / "scores.csv").write_text("mine")
    run_nodes(study, PIPELINES[0], raw=1)
    user_files = [
        path for path, text in read_files(tmp_path, "results/**/*.*").items() if text == "mine"
    ]
    assert {(path.name, path.parent == directory) for path in user_files} == {
        *(("table.txt", True), ("accuracy.csv", True), ("table.csv", False), ("scores.csv", False))
    }


@pytest.mark.parametrize("step", range(11))
def test_interrupted_publish_leaves_consistent_results(tmp_path, monkeypatch, step):
    study = create_study(tmp_path)
    run_nodes(study, PIPELINES[0])
    old, steps = set(read_files(study.results.directory).values()), iter(range(99))

    def add_interrupt(action):
        def call_or_interrupt(*arguments):
            if next(steps) == step:
                raise KeyboardInterrupt
            action(*arguments)

        return call_or_interrupt

    with monkeypatch.context() as patch:
        for name in ("write_bytes", "replace"):
            patch.setattr(Path, name, add_interrupt(getattr(Path, name)))
        with pytest.raises(KeyboardInterrupt):
            run_nodes(study, PIPELINES[1], raw=1)
    assert len({eval(text)["raw"] for text in read_files(study.results.directory).values()}) <= 1
    run_nodes(study, PIPELINES[1], raw=1)
    assert [eval(text)["raw"] for text in read_files(study.results.directory).values()] == [1, 1]
    assert old == set(read_files(tmp_path, "results/_earlier/*/*.csv").values())


def test_slice_rejects_a_modified_intermediate_file(tmp_path):
    study, store = create_study(tmp_path), {}
    run_nodes(study, PIPELINES[0], store)
    store["scores"] = {"raw": 5}
    with pytest.raises(InputError, match="'scores', whose file has changed"):
        run_nodes(study, ["table"], store)


@pytest.mark.parametrize(
    "manifest",
    [None, "", "{", "[]", "{}", '{"facts": {}, "needs": {}, "files": {"table": ["table.csv"]}}'],
)
def test_missing_or_corrupt_manifest_archives_all_results(tmp_path, manifest):
    study = create_study(tmp_path)
    directory = study.results.directory
    run_nodes(study, PIPELINES[0])
    old = set(read_files(directory).values())
    (directory / "notes.csv").write_text("mine")
    (directory / "study.json").unlink()
    if manifest is not None:
        (directory / "study.json").write_text(manifest)
    run_nodes(study, PIPELINES[1], raw=1)
    assert {path.stem for path in read_files(directory)} == {"features", "scores", "notes"}
    assert set(read_files(tmp_path, "results/_earlier/*/*.csv").values()) == old


@pytest.mark.parametrize("writes_before_full", range(4))
def test_full_disk_leaves_the_directory_unchanged(tmp_path, monkeypatch, writes_before_full):
    study, write, writes = create_study(tmp_path), Path.write_bytes, iter(range(99))
    run_nodes(study, PIPELINES[0])
    before = read_files(study.results.directory, "*")

    def write_or_fail(path, content):
        if next(writes) >= writes_before_full:
            write(path, content[:3])
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_or_fail)
    with pytest.raises(InputError, match="cannot be written: No space left"):
        run_nodes(study, PIPELINES[1], raw=1)
    assert read_files(study.results.directory, "*") == before


def test_code_change_rejects_a_slice_and_outdates_every_result(tmp_path, monkeypatch):
    study, store = create_study(tmp_path), {}
    run_nodes(study, PIPELINES[0], store)
    monkeypatch.setattr("ccsn_eos_kedro.compute.code.hash_source_files", lambda name: "edited")
    with pytest.raises(InputError, match=r"changed: the code\. "):
        run_nodes(study, ["table"], store)
    run_nodes(study, ["answers"])
    assert [path.stem for path in read_files(study.results.directory)] == ["answers"]


def test_user_module_change_rejects_a_dependent_slice(tmp_path, monkeypatch):
    study, store, model = create_study(tmp_path), {}, {"network": "own_network.build"}
    (tmp_path / "own_network.py").write_text("UNITS = 1")
    monkeypatch.syspath_prepend(tmp_path)
    for nodes in (PIPELINES[0], ["table"]):
        run_nodes(study, nodes, store, model=model)
    (tmp_path / "own_network.py").write_text("UNITS = 2")
    with pytest.raises(InputError, match=r"changed: the code of own_network\. "):
        run_nodes(study, ["table"], store, model=model)
    run_nodes(study, ["noise"], store, model=model)


def test_unhashable_source_always_counts_as_changed(tmp_path):
    study, store = create_study(tmp_path), {}
    run_nodes(study, PIPELINES[0], store, raw=threading.Lock())
    with pytest.raises(InputError, match="changed: raw_waveforms"):
        run_nodes(study, ["table"], store, raw=threading.Lock())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"class_weight": {0: 5}}, {"class_weight": {"0": 5}}),
        ({"C": float("inf")}, {"C": None}),
        ({"C": float("inf")}, {"C": "inf"}),
        ({"missing": float("nan")}, {"missing": 0.0}),
        ({"max_features": 1}, {"max_features": 1.0}),
        ({"steps": [{"max_features": 1}]}, {"steps": [{"max_features": 1.0}]}),
    ],
)
def test_lineage_distinguishes_parameter_types(tmp_path, old, new):
    study, store = create_study(tmp_path), {}
    for nodes in (PIPELINES[0], ["table"]):
        run_nodes(study, nodes, store, model=old)
    with pytest.raises(InputError, match=r"changed: model\."):
        run_nodes(study, ["table"], store, model=new)


def test_manifest_states_its_format_version_and_a_later_one_is_rejected(tmp_path):
    study = create_study(tmp_path)
    run_nodes(study, PIPELINES[0])
    path = study.results.manifest_path
    assert json.loads(path.read_bytes())["format_version"] == 4
    path.write_text('{"format_version": 5}')
    before = read_files(study.results.directory, "*")
    with pytest.raises(InputError, match="format_version 5, and this release reads up to 4"):
        run_nodes(study, PIPELINES[0], raw=1)
    assert read_files(study.results.directory, "*") == before


def test_second_run_waits_for_the_study_lock(tmp_path):
    second = threading.Thread(target=run_nodes, args=(create_study(tmp_path), ["answers"]))
    with create_study(tmp_path).start_run():
        second.start()
        second.join(0.3)
        assert second.is_alive()
    second.join(60)
    assert not second.is_alive()


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_summary_prints_in_any_encoding(monkeypatch, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    cells = pd.DataFrame({"GREP→GR": ["1 ± 2"], "EOS": ["BHBΛφ"]})
    print_summary([Table("Table 4", "", Source("mine"), cells, headline=True)], [])
    stream.seek(0)
    assert "GREP->GR" in stream.read()


def test_failed_inputs_are_deduplicated():
    table = Table("", "", Source("mine"), pd.DataFrame(), failures=("a.dat is empty.",))
    with pytest.raises(InputError, match=r"used:\n  a\.dat is empty\.$"):
        raise_failures([table, table])
