"""End-to-end runs with only the ``raw_waveforms`` entry changed."""

import re
import tarfile

import pandas as pd
import yaml
from browser import check_pages
from layouts import write_directory, write_full_richers, write_long, write_wide
from projects import FAST_PARAMETERS, ROOT, make_synthetic_entry

from ccsn_eos_kedro.waveforms.synthetic import synthetic_catalogue


def run_environment(project, environment, *arguments, status=0):
    """Run two quick models on two splits."""
    parameters = (
        "evaluation.repeats=2,evaluation.models=svm nb,appendix_sweeps.model=nb,tuning.max_cells=1,"
        "compute.n_jobs=1"
    )
    project.results = project.results.with_name(environment)
    return project.run_kedro(
        "run", "--env", environment, "--params", parameters, *arguments, status=status
    )


def test_dimmelmeier_archive_runs_and_reports_missing_data(project, shared_data):
    error_output = " ".join(run_environment(project, "dimmelmeier", status=1).split())
    assert "does not exist. Download signal_data.tar.gz from" in error_output

    directory = shared_data / "dimmelmeier2008"
    with tarfile.open(
        project.directory / "data/01_raw/signal_data.tar.gz", "w:gz", compresslevel=1
    ) as tar:
        for file in directory.glob("*.dat"):
            tar.add(file, f"signal_data/{file.name}")
        tar.add(__file__, "signal_data/README_signal")
    output = run_environment(project, "dimmelmeier")
    catalogue, table = (
        project.read_table("catalogue").set_index("id"),
        project.read_table("table_4"),
    )
    index = pd.read_csv(directory / "Dimmel08_params.csv", index_col="Name").loc[catalogue.index]
    assert catalogue["used"].sum() == 104
    assert catalogue["eos"].tolist() == index["EOS"].tolist()
    assert catalogue["Mprog"].tolist() == index["Mprog"].round().tolist()
    assert set(catalogue.groupby(["progenitor", "rotation"], dropna=False).size()) == {2}
    assert set(catalogue["progenitor"]) == {"s11", "s15", "s20", "e15a", "e15b", "e20a", "e20b"}
    assert (set(table["scenario"]), set(table["source"])) == ({"GR"}, {"Dimmelmeier et al. 2008"})
    report = (project.results / "report.html").read_text("utf-8")
    for text in (output, re.sub("<[^>]+>", "", report)):
        assert "Left out because the catalogue has no GREP" in text
        assert "104 waveforms have no T/|W|" in text
    assert "Synthetic data" not in report
    assert not (project.results / "figure_4.png").exists()
    check_pages(project.results)


def test_richers_environment_runs_on_full_size_file(project):
    runs = write_full_richers(project.directory / "data/01_raw/GWdatabase.h5")
    run_environment(project, "richers")
    catalogue = project.read_table("catalogue")
    expected = runs.query(
        "0.02 <= t_over_w <= 0.18 and omega_0 <= 23 and ~eos.str.contains('ecap')"
    )
    used = catalogue[catalogue["used"]]
    assert len(catalogue) == 1824
    assert used["eos"].nunique() == 18
    assert used["eos"].value_counts().to_dict() == expected["eos"].value_counts().to_dict()
    # Labels that were joined to the wrong waveforms would give chance, 1 in 18.
    assert project.read_table("table_4")["mean"].max() > 3 * 100 / 18
    check_pages(project.results)


def test_paper_environment_gives_same_result_for_long_and_wide_layouts(project):
    counts = yaml.safe_load((ROOT / "conf/base/catalog.yml").read_bytes())["raw_waveforms"][
        "counts"
    ]
    catalogue = synthetic_catalogue(0, counts)
    path = project.directory / "data/01_raw/GR_vs_GREP.csv"

    write_long(catalogue, path)
    run_environment(project, "paper", "--pipelines", "grep_transfer")
    from_long = project.read_table("table_4")

    write_wide(catalogue, path)
    run_environment(project, "paper")
    path.unlink()
    results = project.results
    report = (results / "report.html").read_text("utf-8")
    assert "The number of waveforms in every class is the paper" in report
    assert len(pd.read_csv(results / "published_cells.csv")) == 48
    assert pd.read_csv(results / "verdict.csv")["claim"].nunique() == 8
    pd.testing.assert_frame_equal(project.read_table("table_4"), from_long)
    check_pages(results)


def test_invalid_input_preserves_results_and_new_data_archives_them(project, small_catalogue):
    project.run("evaluation", "evaluation.models=nb")
    before = {path.name: path.read_bytes() for path in project.results.iterdir()}

    directory = write_directory(small_catalogue, project.directory / "data/01_raw/mine")
    entry = {"type": "ccsn_eos_kedro.datasets.WaveformFolderDataset", "path": "data/01_raw/mine"}
    entry |= {
        "index": "index.csv",
        "columns": {"id": "Name"},
        "time_unit": "ms",
        "bounce_at_zero": True,
    }
    project.configure(raw_waveforms=entry)
    corrupt_file = min(directory.glob("*.dat"))
    original_text = corrupt_file.read_text()
    corrupt_file.write_text(
        "".join(f"{line.split()[0]} 0\n" for line in original_text.splitlines())
    )
    (message,) = project.run("evaluation", status=1).strip().splitlines()
    assert corrupt_file.name in message
    assert "flat" in message
    assert {path.name: path.read_bytes() for path in project.results.iterdir()} == before

    corrupt_file.write_text(original_text)
    project.run("data_engineering")
    (archive,) = project.results.parent.glob("_earlier/*")
    assert {path.name: path.read_bytes() for path in archive.iterdir()} == before
    assert {path.name for path in project.results.glob("*.tex")} == {"catalogue.tex", "methods.tex"}
    assert not (project.results / "accuracy.csv").exists()


def test_grep_only_catalogue_with_two_eos_gives_report(project):
    parameters = FAST_PARAMETERS | {"evaluation": {"repeats": 1, "models": ["nb"]}}
    project.configure(
        parameters, raw_waveforms=make_synthetic_entry(10, 0, ["GREP"], ["SFHo", "LS220"])
    )
    assert "the catalogue has no GR waveforms" in project.run()
    assert list(project.read_table("table_5")["scenario"]) == ["GREP*"]
