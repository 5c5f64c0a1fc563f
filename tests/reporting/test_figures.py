import io
import pickle
import subprocess
import sys
from dataclasses import replace
from itertools import combinations, product
from types import SimpleNamespace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from PIL import Image
from pydantic import ValidationError

from ccsn_eos_kedro.experiments.paper.projection import project
from ccsn_eos_kedro.gravity.polytrope import Polytrope, solve_polytrope
from ccsn_eos_kedro.pipelines.appendix_sweeps import potential
from ccsn_eos_kedro.pipelines.appendix_sweeps.reporting import make_sweep_figure
from ccsn_eos_kedro.pipelines.evaluation.networks import draw_losses
from ccsn_eos_kedro.pipelines.grep_correction.reporting import (
    build_campaign_artifacts,
    plot_mean_waveforms,
)
from ccsn_eos_kedro.pipelines.grep_transfer import pca_plots as transfer
from ccsn_eos_kedro.reporting.catalogue import example_waveforms, frequency_against_amplitude
from ccsn_eos_kedro.reporting.confusion import plot_confusion_matrices
from ccsn_eos_kedro.reporting.figures import COLUMN, PAGE, Plot, panels
from ccsn_eos_kedro.reporting.style import FORMATS, FigureStyle
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Source
from ccsn_eos_kedro.waveforms.features import plain_features

#: The 18 EOS of Richers et al. 2017.
RICHERS_EOS = [
    "BHBL",
    "BHBLP",
    "GShenFSU1.7",
    "GShenFSU2.1",
    "GShenNL3",
    "HSDD2",
    "HSFSG",
    "HSIUF",
    "HSNL3",
    "HSTM1",
    "HSTMA",
    "HShen",
    "HShenH",
    "LS180",
    "LS220",
    "LS375",
    "SFHo",
    "SFHx",
]
MODEL_LABELS = ["CNN", "RNN", "RF", "SVM", "NB", "LR", "k-NN", "XGB", "Local LDA"]


def make_style(**changes):
    return FigureStyle(**{"style": None, "column_width_in": 3.5, "formats": ["png"]} | changes)


def draw_line(figure, data, label="y"):
    axes = panels(figure, COLUMN, 1.5)
    axes.plot(data["x"], data["y"])
    axes.set_ylabel(label)


def draw_nothing(figure, data):
    panels(figure, PAGE, 1)


LINE_PLOT = Plot(
    "A", "A line.", Source("mine"), pd.DataFrame({"x": [0, 1], "y": [2.5, 3]}), draw_line
)


def make_all_plots(catalogue):
    """Return a plot of each kind, for nine models."""
    source, rng = catalogue.source, np.random.default_rng(0)
    eos, features = catalogue.table["eos"].unique(), plain_features(catalogue, (-2, 6), 10)
    projections = dict.fromkeys(
        ["Before", "After"], project(features, np.arange(len(catalogue)), 100)
    )

    def make_grid(**columns):
        rows = pd.DataFrame(product(*columns.values()), columns=list(columns))
        return rows.assign(mean=rng.uniform(40, 95, len(rows)), std=3.0)

    counts = make_grid(eos=eos, predicted=eos).eval("count = 40 + 1500 * (eos == predicted)")
    runs = make_grid(
        model=MODEL_LABELS, method=["alone", "with_grep"], gr_runs_per_eos=[1, 2, 4, 8, 16]
    )
    windows = make_grid(start_ms=range(-2, 5), end_ms=range(7)).query("end_ms >= start_ms + 2")
    losses = make_grid(model=MODEL_LABELS[:2], epoch=range(1, 30), repeat=[0]).eval(
        "loss = mean / epoch / 50"
    )
    models = {name: SimpleNamespace(label=name) for name in MODEL_LABELS}
    star = solve_polytrope(Polytrope(mass_msun=1.4, radius_km=30, index=1.5))
    return [
        example_waveforms(catalogue, (-2, 6), 10, 0.06),
        draw_losses(
            losses.eval("val_loss = loss + epoch / 99"),
            losses[:0],
            models,
            SimpleNamespace(source=source),
        ),
        frequency_against_amplitude(catalogue),
        transfer.plot_principal_components(projections, "T/|W| < 0.2", source),
        transfer.plot_projection_confusion(projections, source),
        make_sweep_figure("Figure 6", Table("Windows", "", source, windows)),
        make_sweep_figure("Figure 8", Table("Rates", "", source, make_grid(rate_khz=[1, 5, 9]))),
        potential.draw_effective_potential(potential.solve_effective_potential(star), catalogue),
        plot_confusion_matrices(
            "Confusion", "", dict.fromkeys(MODEL_LABELS, counts), source, margins=False
        ),
        plot_mean_waveforms(features, features, source),
        build_campaign_artifacts(
            runs, "5 splits", dict(zip(MODEL_LABELS, MODEL_LABELS, strict=True)), source
        )[1],
    ]


def relabel_eos(catalogue, names):
    ranks = catalogue.table.groupby("gravity")["f_peak_hz"].rank(pct=True)
    eos = np.array(names)[np.ceil(ranks * len(names)).astype(int) - 1]
    return replace(catalogue, table=catalogue.table.assign(eos=eos))


def record_drawn_texts(figure, monkeypatch):
    """Return each text that is rendered, with its size in points and its box."""
    texts = {}

    def record_text(renderer, gc, x, y, text, font, angle, ismath=False, mtext=None):
        if mtext is not None:
            texts[mtext] = (text, font.get_size_in_points(), mtext.get_window_extent(renderer))

    monkeypatch.setattr(RendererAgg, "draw_text", record_text)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    texts.clear()
    FigureCanvasAgg(figure).draw()
    return texts


@pytest.mark.slow
@pytest.mark.parametrize(
    "eos", [None, RICHERS_EOS[:2], RICHERS_EOS], ids=["4 EOS", "2 EOS", "18 EOS"]
)
def test_every_figure_is_legible_and_fits_a_page(small_catalogue, monkeypatch, eos):
    catalogue = relabel_eos(small_catalogue, eos) if eos else small_catalogue
    for plot in make_all_plots(catalogue):
        if eos and "eos" not in plot.data:
            continue
        figure = pickle.loads(pickle.dumps(plot)).figure()
        texts = record_drawn_texts(figure, monkeypatch)
        strings, sizes, boxes = zip(*texts.values(), strict=True)
        assert figure.get_figwidth() in (COLUMN, PAGE)
        assert figure.get_figheight() < 9.7, plot.title
        assert min(sizes) > 6.5, plot.title
        assert set(plot.data.get("eos", [])) <= set(strings), plot.title
        assert all(figure.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes)
        axis_aligned_texts = [
            text for artist, text in texts.items() if artist.get_rotation() % 90 == 0
        ]
        pairs = combinations(axis_aligned_texts, 2)
        assert not [
            (first[0], second[0])
            for first, second in pairs
            if first[2].padded(-1).overlaps(second[2])
        ], plot.title
        assert plot.compute_cache_key(make_style()) != LINE_PLOT.compute_cache_key(make_style())


def test_csv_contains_the_plotted_data(small_catalogue):
    plot = example_waveforms(small_catalogue, (-2, 6), 10, 0.06)
    saved = pd.read_csv(io.BytesIO(plot.render_files(make_style(), {".png": b""})[".data.csv"]))
    for axes, column in zip(plot.figure().axes, ["strain_cm", "fourier_cm_s"], strict=True):
        drawn = np.concatenate([line.get_ydata() for line in axes.lines])
        np.testing.assert_allclose(
            np.sort(drawn[~np.isnan(drawn)]), np.sort(saved[column].dropna())
        )
    assert set(saved["source"]) == {small_catalogue.source.label}


def test_each_format_is_written_at_the_column_width():
    style = make_style(formats=list(FORMATS), column_width_in=3)
    files = LINE_PLOT.render_files(style)
    signatures = {
        ".png": b"\x89PNG",
        ".pdf": b"%PDF",
        ".svg": b"<?xml",
        ".eps": b"%!PS",
        ".tiff": b"II",
    }
    assert files.keys() == {*signatures, ".data.csv"}
    assert all(files[suffix].startswith(signature) for suffix, signature in signatures.items())
    assert Image.open(io.BytesIO(files[".png"])).width == 900
    assert b"/Type3" not in files[".pdf"]
    repeated_files = LINE_PLOT.render_files(style)
    assert all(files[suffix] == repeated_files[suffix] for suffix in files.keys() - {".eps"})
    assert LINE_PLOT.render_files(make_style(formats=["svg"])).keys() == {".svg", ".data.csv"}


@pytest.mark.parametrize("synthetic", [False, True])
def test_only_synthetic_data_gets_a_footer(synthetic):
    plot = replace(LINE_PLOT, source=Source("mine", synthetic))
    footer = f"Data: {plot.source.label}"
    assert [text.get_text() for text in plot.figure().texts] == [footer] * synthetic
    assert footer in plot.full_caption
    assert (
        footer
        in Image.open(io.BytesIO(plot.render_files(make_style())[".png"])).info["Description"]
    )


def test_style_sheet_overrides_session_and_session_overrides_matplotlibrc(tmp_path, monkeypatch):
    def get_line(**changes):
        return LINE_PLOT.figure(make_style(**changes)).axes[0].lines[0]

    monkeypatch.chdir(tmp_path)
    (tmp_path / "journal.mplstyle").write_text("lines.linewidth: 4\ntext.usetex: True")
    assert get_line().get_linewidth() == 1.1
    (tmp_path / "matplotlibrc").write_text("lines.linewidth: 1.5\nlines.marker: s")
    assert get_line().get_linewidth() == 1.5
    with mpl.rc_context({"lines.linewidth": 3}):
        before = dict(mpl.rcParams)
        assert get_line().get_linewidth() == 3
        styled_line = get_line(style="journal.mplstyle")
        assert dict(mpl.rcParams) == before
    assert (styled_line.get_linewidth(), styled_line.get_marker()) == (4, "s")
    assert not styled_line.axes.yaxis.label.get_usetex()
    assert get_line(style="ggplot").axes.get_facecolor() != get_line().axes.get_facecolor()


def test_cache_key_depends_on_every_input_of_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plots = [
        LINE_PLOT,
        replace(LINE_PLOT, data=LINE_PLOT.data + 1e-12),
        replace(LINE_PLOT, data=LINE_PLOT.data.rename(columns={"y": "z"})),
        replace(LINE_PLOT, options={"label": "z"}),
        replace(LINE_PLOT, draw=draw_nothing),
        replace(LINE_PLOT, caption="Another."),
        replace(LINE_PLOT, source=Source("mine", synthetic=True)),
    ]
    keys = [plot.compute_cache_key(make_style()) for plot in plots]
    keys += [
        LINE_PLOT.compute_cache_key(make_style(column_width_in=3)),
        LINE_PLOT.compute_cache_key(make_style(formats=["pdf"])),
    ]
    assert replace(LINE_PLOT, data=LINE_PLOT.data.copy()).compute_cache_key(make_style()) == keys[0]
    for name, size in product(["journal.mplstyle", "matplotlibrc"], [7, 9]):
        (tmp_path / name).write_text(f"font.size: {size}")
        keys.append(LINE_PLOT.compute_cache_key(make_style(style="journal.mplstyle")))
    assert len(set(keys)) == len(keys)


def test_cache_key_is_stable_across_processes_and_does_not_import_matplotlib(small_catalogue):
    plot = frequency_against_amplitude(small_catalogue)
    code = (
        "import pickle, sys; plot, style = pickle.load(sys.stdin.buffer); "
        "print(plot.compute_cache_key(style), 'matplotlib' in sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps((plot, make_style()))
    )
    assert output.decode().split() == [plot.compute_cache_key(make_style()), "False"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"style": "missing.mplstyle"}, "neither a file nor"),
        ({"formats": ["png", "doc"]}, r"unsupported \['doc'\]; choose among"),
        ({"column_width_in": 88}, "less than or equal to 10"),
    ],
)
def test_invalid_style_is_rejected(change, message):
    with pytest.raises(ValidationError, match=message):
        make_style(**change)


def test_mathtext_in_a_name_is_drawn_literally(small_catalogue, monkeypatch):
    names = ["_hidden", r"$\frac$", "BHBΛφ", "GR"]
    figure = frequency_against_amplitude(relabel_eos(small_catalogue, names)).figure()
    assert set(names) <= {text[0] for text in record_drawn_texts(figure, monkeypatch).values()}


def test_plot_and_figure_have_the_same_notebook_representation():
    assert LINE_PLOT._repr_png_()[0] == LINE_PLOT.figure()._repr_png_()[0]
    assert Image.open(io.BytesIO(LINE_PLOT._repr_png_()[0])).size == (1050, 450)
