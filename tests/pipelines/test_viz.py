"""kedro-viz in Chromium, in a laptop's viewport of 1440 by 790 px."""

import json
import os
import shlex
import signal
import socket
import tarfile
from base64 import b64encode
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd
import pytest
from browser import open_chromium_tab
from kedro.framework.project import configure_project

from ccsn_eos_kedro import cli
from ccsn_eos_kedro.datasets import previews
from ccsn_eos_kedro.pipeline_registry import register_pipelines

pytestmark = pytest.mark.slow
PAPER_PIPELINES = ["data_engineering", "tuning", "evaluation", "grep_transfer", "appendix_sweeps"]

#: Returns the labels that are on screen and not covered, and their font size in pixels.
_FIND_VISIBLE_LABELS = """() => {
  const minimap = document.querySelector(".pipeline-minimap-container").getBoundingClientRect();
  const toolbar = document.querySelector(".pipeline-toolbar").getBoundingClientRect();
  const labels = [...document.querySelectorAll(".pipeline-flowchart .pipeline-node__text")];
  const visible = labels.filter(label => {
    const box = label.getBoundingClientRect();
    const covered = box.bottom > minimap.top && box.left < minimap.right;
    return !covered && box.left > toolbar.right && box.right < innerWidth && box.top > 0
      && box.bottom < innerHeight;
  });
  const size = parseFloat(getComputedStyle(labels[0]).fontSize) * labels[0].getScreenCTM().a;
  return [visible.map(label => label.textContent), size];
}"""

#: Returns the number of edges, and the labels of the nodes whose `selector` an edge passes behind.
_FIND_CROSSED_NODES = """(selector) => {
  const edges = [...document.querySelectorAll(".pipeline-flowchart .pipeline-edge path")];
  const points = edges.flatMap(edge => Array.from(
    {length: Math.ceil(edge.getTotalLength() / 4)},
    (_, index) => edge.getPointAtLength(4 * index).matrixTransform(edge.getScreenCTM()),
  ));
  const nodes = [...document.querySelectorAll(".pipeline-flowchart .pipeline-node")];
  const crossed = nodes.filter(node => {
    const {left, right, top, bottom} = node.querySelector(selector).getBoundingClientRect();
    return points.some(({x, y}) => x > left && x < right && y > top + 1 && y < bottom - 1);
  });
  return [edges.length, crossed.map(node => node.textContent)];
}"""

#: Returns the cells that the expanded preview hides, once it is scrolled down to them.
_FIND_CLIPPED_CELLS = """() => {
  const modal = document.querySelector(".pipeline-metadata-modal");
  const cells = modal.querySelectorAll("tr:is(:first-child, :last-child) > *");
  return [...cells].filter(cell => {
    cell.scrollIntoView({block: "center"});
    const scrolled = [...document.querySelectorAll("div")].some(div => div.scrollLeft > 0);
    const {right, top, bottom} = cell.getBoundingClientRect();
    return scrolled || !cell.contains(document.elementFromPoint(right - 3, (top + bottom) / 2));
  }).map(cell => cell.textContent);
}"""


@pytest.fixture(scope="module")
def site(default_run):
    default_run.run_kedro("viz", "build", "--include-previews")
    return default_run.directory / "build"


def find_metadata_file(site, name, pipeline="__default__"):
    nodes = json.loads((site / "api/pipelines" / pipeline).read_bytes())["nodes"]
    (node_id,) = (node["id"] for node in nodes if node["name"] == name)
    return site / "api/nodes" / node_id


@contextmanager
def replace_preview(site, name, preview):
    file = find_metadata_file(site, name)
    original = file.read_bytes()
    file.write_text(json.dumps(json.loads(original) | {"preview": preview}))
    try:
        yield
    finally:
        file.write_bytes(original)


def load_node_metadata(*arguments):
    return json.loads(find_metadata_file(*arguments).read_bytes())


@pytest.fixture(scope="module")
def open_view(site):
    def serve_file(route):
        path = site / (route.request.url.split("/", 3)[3].split("?")[0] or "index.html")
        route.fulfill(path=path) if path.is_file() else route.abort()

    def open_view(query="", animation_ms=1500):
        tab.goto(f"http://127.0.0.1/?{query}")
        tab.wait_for_selector(".pipeline-node--modularPipeline")
        tab.wait_for_timeout(animation_ms)  # Wait for the zoom animation.
        return tab

    with open_chromium_tab() as tab:
        tab.set_viewport_size({"width": 1440, "height": 790})
        tab.route("http://127.0.0.1/**", serve_file)
        yield open_view


def test_nodes_have_their_pipeline_name_as_namespace_and_tag():
    pipelines = register_pipelines()
    default = pipelines["__default__"]
    assert {node.namespace for node in default.nodes} == {
        *PAPER_PIPELINES,
        "appendix_potential",
        "report",
    }
    assert {"catalogue_table", "figure_1"} <= pipelines["inference"].all_outputs()
    for name in PAPER_PIPELINES:
        tagged = pipelines[name].only_nodes_with_tags(name)
        namespaces = [name, "appendix_potential"] if name == "appendix_sweeps" else [name]
        assert tagged.nodes == default.only_nodes_with_namespaces(namespaces).nodes
    for name in ("robustness", "grep_correction"):
        assert {node.namespace for node in pipelines[name].nodes} == {"data_engineering", name}


def test_every_run_command_selects_its_node_and_predict_trains_nothing(site, monkeypatch):
    selections, pipelines = [], register_pipelines()
    configure_project("ccsn_eos_kedro")
    monkeypatch.setattr(cli, "kedro_run", lambda **options: selections.append(options["pipelines"]))
    nodes = [json.loads(path.read_bytes()) for path in (site / "api/nodes").iterdir()]
    commands = {node["run_command"] for node in nodes if node.get("run_command")}
    assert "kedro run --to-outputs=inference_page" in commands
    for command in commands:
        cli.cli.main(shlex.split(command)[1:], standalone_mode=False)
        ((name,),), target = selections[-1:], shlex.split(command)[-1].partition("=")[2]
        assert any(target in (node.name, *node.outputs) for node in pipelines[name].nodes)
        assert (name == "predict") == (
            target in {"predict.classify", *pipelines["predict"].outputs()}
        )


def test_training_node_shows_its_parameters_and_docstring(site):
    training = load_node_metadata(site, "train_on_GR")
    assert training["parameters"]["evaluation.repeats"] == 2
    assert "Fit each of" in training["code"]


@pytest.mark.parametrize(
    ("name", "pipeline", "phrases", "path_suffix"),
    [
        ("table_4", "__default__", ["per cent", "in bold", "A star", "<strong>"], "table_4.csv"),
        ("figure_1", "__default__", ["Figure 1. ", "<img"], "figure_1.png"),
        ("report_page", "__default__", ["equation of state", "Trained and tested"], "report.html"),
        ("source", "__default__", ["Synthetic: True"], "source.pkl"),
        ("verdict_table", "__default__", ["--env paper"], "verdict.csv"),
        ("robustness_table", "robustness", ["not made yet"], "robustness.csv"),
        ("observed_signals", "inference", ["synthetic signals", "seed: 2024"], ""),
    ],
)
def test_preview_describes_its_dataset_or_why_it_is_missing(
    site, name, pipeline, phrases, path_suffix
):
    node = load_node_metadata(site, name, pipeline)
    assert [phrase for phrase in phrases if phrase not in node["preview"]] == []
    assert (node["filepath"] or "").endswith(path_suffix)


def test_preview_escapes_markup(site, open_view):
    text = "GREP*→GR*, **a** f_peak_hz __b__ <b>c</b> [d](e) # f"
    with replace_preview(site, "table_3", previews.preview(text)):
        assert open_view("pid=__default__&sn=table_3").inner_text(".html-renderer").strip() == text


def list_previewed_tables(site):
    nodes = json.loads((site / "api/pipelines/__default__").read_bytes())["nodes"]
    names = [node["name"] for node in nodes if node["type"] == "data"]
    return [
        name for name in names if "<table>" in str(load_node_metadata(site, name).get("preview"))
    ]


def expand_preview(tab):
    tab.dispatch_event(".pipeline-metadata__link", "click")
    tab.wait_for_selector(".pipeline-metadata-modal table")
    return tab


def test_expanded_previews_show_every_column_and_row_before_the_caption(site, open_view):
    names = list_previewed_tables(site)
    assert {"table_3", "table_4", "catalogue_table", "sweep_scores_table"} <= set(names)
    for name in names:
        tab = expand_preview(open_view(f"pid=__default__&sn={name}", animation_ms=0))
        assert tab.evaluate(_FIND_CLIPPED_CELLS) == [], name
        assert tab.locator(".pipeline-metadata-modal .ccsn > table:first-child").count() == 1
        if name == "catalogue_table":
            assert tab.locator(".pipeline-metadata-modal table").first.locator("tr").count() == 121


def test_oversized_table_keeps_every_column_and_states_its_row_count(site, open_view):
    columns = {f"parameter_{index}": 1234.5 for index in range(30)}
    table = pd.DataFrame({"id": range(2001), "reason": "a long reason " * 5, **columns})
    preview = previews.preview(previews.render_table(table))
    assert "The first 2,000 of 2,001 rows" in preview
    preview = previews.preview(previews.render_table(table.head(3)))
    with replace_preview(site, "table_2", preview):
        tab = expand_preview(open_view("pid=__default__&sn=table_2"))
    assert set(tab.locator(".pipeline-metadata-modal th").all_inner_texts()) == set(table)
    assert tab.evaluate(_FIND_CLIPPED_CELLS) == []


def test_file_path_of_every_previewed_result_exists(site, default_run):
    nodes = json.loads((site / "api/pipelines/__default__").read_bytes())["nodes"]
    metadata = [
        json.loads((site / "api/nodes" / node["id"]).read_bytes())
        for node in nodes
        if node["type"] == "data"
    ]
    paths = {
        node["filepath"]
        for node in metadata
        if node.get("filepath") and "It is made only" not in str(node.get("preview"))
    }
    assert len(paths) > 40
    paths.add(load_node_metadata(site, "inference_signal_figure", "inference")["filepath"])
    assert [path for path in paths if not (default_run.directory / path).exists()] == []


def test_first_view_shows_the_paper_pipelines_and_the_main_result(open_view):
    tab = open_view()
    visible_labels, size_px = tab.evaluate(_FIND_VISIBLE_LABELS)
    labels = tab.locator(".pipeline-flowchart .pipeline-node__text").all_text_contents()
    assert set(labels) - set(visible_labels) <= {"table_3"}  # The minimap overlaps its left end.
    assert set(visible_labels) >= {
        *PAPER_PIPELINES,
        "raw_waveforms",
        "table_4",
        "report",
        "report_page",
    }
    assert len(visible_labels) < 30
    assert size_px > 6.5


def test_no_edge_of_the_first_view_passes_behind_a_label_or_an_icon(open_view):
    tab = open_view()
    edge_count, crossed_nodes = tab.evaluate(_FIND_CROSSED_NODES, "rect")
    assert edge_count > 40
    # kedro-viz smooths its routes, so one edge clips a corner of each of these two.
    assert set(crossed_nodes) <= {"tuned_models", "normalised_features"}
    for selector in (".pipeline-node__text", ".pipeline-node__icon"):
        assert tab.evaluate(_FIND_CROSSED_NODES, selector)[1] == []


def test_expanded_detector_noise_is_legible_and_shows_only_its_stages_and_their_datasets(open_view):
    tab = open_view("pid=detector_noise")
    tab.dispatch_event('.pipeline-node[data-id="detector_noise"]', "click")
    tab.wait_for_selector('.pipeline-node[data-id="detector_noise.summary"]')
    tab.wait_for_timeout(2500)  # Wait for the layout and zoom animations.
    visible_labels, size_px = tab.evaluate(_FIND_VISIBLE_LABELS)
    assert size_px > 6
    assert len(visible_labels) == tab.locator(".pipeline-flowchart .pipeline-node").count()
    stages = ["splitting", "detection", "classification", "summary"]
    assert {f"detector_noise.{stage}" for stage in stages} <= set(visible_labels)

    pipeline = register_pipelines()["detector_noise"]
    used_datasets = pipeline.only_nodes_with_tags("detector_noise").datasets()
    assert set(visible_labels) & pipeline.datasets() - used_datasets == {"raw_waveforms"}
    edge_count, crossed_nodes = tab.evaluate(_FIND_CROSSED_NODES, "rect")
    assert edge_count >= len(visible_labels)
    assert crossed_nodes == []


@pytest.mark.parametrize("pipeline", ["train", "train_and_predict"])
def test_classifiers_dataset_is_visible(open_view, pipeline):
    visible_labels, _ = open_view(f"pid={pipeline}").evaluate(_FIND_VISIBLE_LABELS)
    assert {"classifiers", *pipeline.split("_and_")} <= set(visible_labels)


#: Runs Kedro's CLI without kedro-viz's request to PyPI for its latest version.
_OFFLINE_LAUNCHER = """
from kedro.framework.cli import main
from kedro_viz.integrations import pypi

if __name__ == "__main__":
    pypi.get_latest_version = lambda: None
    main()
"""


def find_free_port():
    """Return a free loopback port. kedro-viz rejects those above 49151, which port 0 may yield."""
    for port in range(24141, 24241):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    pytest.fail("ports 24141 to 24240 are all in use")


@contextmanager
def serve_viz(project, *arguments):
    """Run ``kedro viz run`` on loopback. Yield a function that fetches a dataset's metadata."""
    port = find_free_port()
    (project.directory / "offline_kedro.py").write_text(_OFFLINE_LAUNCHER)

    def fetch_json(path):
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("GET", f"/api/{path}")
            return json.load(connection.getresponse())

    def fetch_metadata(name):
        (node_id,) = (node["id"] for node in fetch_json("main")["nodes"] if node["name"] == name)
        return fetch_json(f"nodes/{node_id}")

    options = ["--no-browser", "--host", "127.0.0.1", "--port", str(port), *arguments]
    with project.start(
        "viz", "run", *options, module="offline_kedro", start_new_session=True
    ) as process:
        try:
            output = []
            for line in process.stdout:
                output.append(line)
                if "started successfully" in line:
                    break
            assert "started successfully" in "".join(output)
            yield fetch_metadata
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def check_study_previews(fetch_metadata, results):
    table = fetch_metadata("table_4")
    assert Path(table["filepath"]).parts[-2:] == (results.name, "table_4.csv")
    assert f"{pd.read_csv(results / 'table_4.csv')['mean'][0]:.1f} ±" in table["preview"]
    png = b64encode((results / "figure_1.png").read_bytes()).decode()
    assert png in fetch_metadata("figure_1")["preview"]
    assert "Dimmelmeier et al. 2008" in fetch_metadata("source")["preview"]


def test_viz_shows_the_study_of_an_environment_or_of_params(project, shared_data, monkeypatch):
    archive_path = project.directory / "data/01_raw/signal_data.tar.gz"
    with tarfile.open(archive_path, "w:gz", compresslevel=1) as archive:
        for file in (shared_data / "dimmelmeier2008").glob("*.dat"):
            archive.add(file, f"signal_data/{file.name}")
    results = project.results.with_name("dimmelmeier")
    environment = ["--env", "dimmelmeier"]
    project.run_kedro("run", *environment)
    with serve_viz(project, *environment) as fetch_metadata:
        check_study_previews(fetch_metadata, results)

    arguments = [*environment, "--params", "study=second,seed=1"]
    project.run_kedro("run", *arguments, "--pipeline", "grep_transfer")
    with serve_viz(project, *arguments) as fetch_metadata:
        check_study_previews(fetch_metadata, results.with_name("second"))

    monkeypatch.setenv("KEDRO_ENV", "dimmelmeier")
    project.run_kedro("viz", "build", "--include-previews")
    check_study_previews(partial(load_node_metadata, project.directory / "build"), results)
