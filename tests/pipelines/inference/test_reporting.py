import html
import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.correction.training import TrainingSet
from ccsn_eos_kedro.experiments.inference.event_data import Alert
from ccsn_eos_kedro.experiments.inference.injections import checks
from ccsn_eos_kedro.experiments.inference.model_selection import verdicts
from ccsn_eos_kedro.experiments.inference.result import Answer, Position, PostBounce
from ccsn_eos_kedro.experiments.inference.search.background import Background, FalseAlarm
from ccsn_eos_kedro.experiments.inference.search.excess_power.region import Region
from ccsn_eos_kedro.pipelines.inference import descriptions, reporting
from ccsn_eos_kedro.pipelines.inference import page as page_nodes
from ccsn_eos_kedro.reporting.artifacts import DisabledArtifact
from ccsn_eos_kedro.reporting.inference import best_fits, event_figure
from ccsn_eos_kedro.reporting.pages import Provenance
from ccsn_eos_kedro.reporting.provenance import with_parameters
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Source

SOURCE, EOS, SITES = Source("mine"), [f"GShenFSU{n}" for n in range(18)], ["H1", "L1", "V1"]
ALL_VERDICTS = [*verdicts.VERDICTS, verdicts.NOT_ANALYSED]


def make_grid(**columns):
    return pd.MultiIndex.from_product(columns.values(), names=columns).to_frame(index=False)


RATES = make_grid(kind=[checks.HELD_OUT, checks.CONVECTION], snr=[25, 60, 200]).assign(
    identified=[10, 70, 90, 1, 2, 3], undecided=[50, 20, 5, 0, 1, 0], accuracy=[55, 77, 99] * 2
)
RATES = RATES.assign(ambiguous=6, no_bounce=7, none_of_these=8, injections=100, noise_curve="O3")
CHECKS = Table("Checks", "", SOURCE, RATES)


def make_answer(verdict, name="alert"):
    """Return an answer with every field that an answer with this `verdict` has."""
    verdict = verdicts.Verdict(verdict, "The reason.")
    empty = Answer.without_eos(name, verdict, np.array(EOS), ["t_over_w"], SOURCE)
    if verdict.name == verdicts.NOT_ANALYSED:
        return empty
    analysed = replace(
        empty,
        snr=55.0,
        snrs=dict(zip(SITES, [40.0, 35.0, 14.0], strict=True)),
        false_alarm=FalseAlarm(0, 49),
        background=Background(30, np.linspace(-6, -2, 12), FalseAlarm(0, 49)),
        p_astro=0.97,
        p_bounce=0.5,
        hypotheses=pd.DataFrame(
            [("bounce", "nominal", -3.5, 40, 0.999), ("noise", "glitch in L1", -3.5, 33, 0.001)],
            columns=["source", "instrument_state", "ln_prior", "ln_b", "probability"],
        ),
        ln_b_signal=1200.0,
        ln_b_bounce=31.0,
        alert=Alert(1e9, 1, "IceCube", 266.4, -29, 3, 8.2, 0.5),
        whitened=make_grid(detector=SITES, time_ms=[0, 1, 2]).assign(data=1.0),
        spectrogram=make_grid(detector=SITES, time_s=[-1, 0, 1, 2], frequency_hz=[100, 900]).assign(
            power=5.0
        ),
        curves=make_grid(detector=SITES, frequency_hz=[20, 1600]).assign(asd=[1e-22, 1e-23] * 3),
        noise_curve="O3",
        clock_error=0.04,
    )
    if verdict.name == verdicts.NO_SIGNAL:
        return replace(analysed, limits={"hrss": 1.23e-22, "delta_h_cm": 45.0})
    analysed = replace(analysed, region=Region(0.1, 0.9, 300, 800, 0.83))
    if verdict.name in (verdicts.AMBIGUOUS, verdicts.NO_BOUNCE):
        track = pd.DataFrame(
            {"time_s": [0.2, 0.3], "frequency_hz": [400, 500], "low": 350, "high": 600}
        )
        hrss = pd.DataFrame([[3e-22, 2e-22, 5e-22]], ["hrss"], empty.estimates.columns)
        return replace(
            analysed,
            estimates=pd.concat([empty.estimates, hrss]),
            samples=pd.DataFrame({"hrss": [2e-22, 5e-22]}),
            post_bounce=PostBounce(track, {"hrss": 4.56e-22}, "The scope."),
        )
    if verdict.name not in verdicts.BOUNCES:
        return analysed
    quantiles = np.linspace(0, 1, 1000)
    return replace(
        analysed,
        probabilities=pd.Series([0.7, 0.3] + [0] * 16, EOS),
        if_perfect=pd.Series([0, 1.0] + [0] * 16, EOS),
        set_90=(EOS[0], EOS[1]),
        estimates=empty.estimates.assign(estimate=0.08, low=0.07, high=0.09),
        samples=pd.DataFrame(
            {"eos": EOS[0], "bounce_s": 1e9 + quantiles / 1000, "t_over_w": quantiles}
        ),
        bounce_s=1e9 + 0.25,
        position=Position(250, -20, 12),
        whitened=analysed.whitened.assign(fit=0.5, low=0, high=1),
    )


def render_page(answers, catalogue):
    """Return the page's HTML, the figure of fits, and the gallery."""
    training = TrainingSet(catalogue, "GR")
    tables = page_nodes.tabulate_answers(answers, training)
    fits, gallery = page_nodes.plot_answers(answers)
    page = page_nodes.write_inference_page(
        answers, training, gallery, *tables, CHECKS, DisabledArtifact(SOURCE), Provenance({})
    )
    page = replace(page, provenance=with_parameters(page.provenance, default_parameters()))
    Image.new("RGB", (6, 3)).save(png := io.BytesIO(), "png", dpi=(300, 300))
    return page.render_files(lambda plot: {".png": png.getvalue()})[".html"].decode(), fits, gallery


def test_bounce_section_states_the_robust_posterior_and_the_times_in_utc():
    verdict_text, eos_text, position_text = descriptions.describe_answer(make_answer("identified"))
    assert "likeliest is GShenFSU0, with probability 0.70." in verdict_text
    assert "< 0.02, from 49 off-source trials. That is only a bound" in verdict_text
    assert eos_text.endswith("clock error of 4% in the simulations.")
    assert "2011-09-14 01:46:25.0000 UTC (GPS 1000000000.0000)" in position_text
    for phrase in ("±1 s at IceCube", "250.0 ms later", "RA 266.40°", "RA 250°", "8.2 ± 0.5 kpc"):
        assert phrase in position_text


def test_hypotheses_keep_their_source_and_display_its_likeliest_state():
    table = reporting.tabulate_hypotheses([make_answer("identified"), make_answer("not analysed")])
    rows = pd.read_csv(io.StringIO(table.render_csv()))
    assert rows[["source", "catalogue"]].to_numpy().tolist() == [
        ["bounce", "mine"],
        ["noise", "mine"],
    ]
    assert list(table.displayed_cells["Source"]) == ["bounce", "noise"]
    answer = make_answer("identified")
    repeated = replace(answer, hypotheses=answer.hypotheses.assign(source="bounce"))
    displayed_cells = reporting.tabulate_hypotheses([repeated]).displayed_cells
    assert list(displayed_cells["Instrument state"]) == ["nominal"]


def test_error_free_posterior_is_only_in_a_folded_block(small_catalogue):
    bounce = make_answer("identified")
    markup, _, gallery = render_page([bounce], small_catalogue)
    visible, folded = markup.split("<details")
    assert "GShenFSU1, with probability &gt; 0.99. That holds" in folded.split("</details>")[0]
    assert "GShenFSU1, with" not in visible
    assert "if_perfect" not in next(iter(gallery.plots.values())).data
    assert "<details" not in render_page([replace(bounce, clock_error=0)], small_catalogue)[0]
    [text] = descriptions.describe_perfect_simulations(replace(bounce, if_perfect=bounce.ln_b))
    assert "none of the catalogue's" in text


def test_checks_are_quoted_at_the_nearest_snr_and_include_convection():
    [text] = descriptions.describe_checks(make_answer("identified"), CHECKS, is_first=False)
    assert "SNR 60" in text
    assert "90% of held-out waveforms and 3% of supernovae with no bounce are given an EOS" in text
    assert text.endswith("right for 77% of the held-out waveforms.")
    other_noise = replace(make_answer("no bounce"), noise_curve="O2")
    [text] = descriptions.describe_checks(other_noise, CHECKS, is_first=False)
    assert '7% of supernovae with no bounce get the verdict "no bounce"' in text
    assert "first signal's noise (O3)" in text


def test_single_event_with_an_excluded_detector_owns_the_checks(small_catalogue):
    answer = replace(make_answer("identified"), noise_curve="O2", left_out={"V1": "A glitch."})
    markup = render_page([answer], small_catalogue)[0]
    assert "first signal" not in markup
    assert "Those checks include the detector that is left out" in markup


def test_page_lists_only_the_parameters_that_its_signals_used(small_catalogue):
    event = make_answer("no bounce")
    simulation = replace(make_answer("identified"), spectrogram=pd.DataFrame())
    event_text, simulation_text = (
        render_page([answer], small_catalogue)[0].split("<pre>")[1].split("</pre>")[0]
        for answer in (event, simulation)
    )
    assert "check_snrs" in event_text
    for name in ("waveform_snr", "eos_prior"):
        assert name not in event_text
        assert name in simulation_text
    assert not re.search("(?m)^grep_correction|normalised_points", event_text + simulation_text)


def test_csv_files_have_the_emission_estimates_and_the_bounce_in_utc(small_catalogue):
    answers = [make_answer("identified"), make_answer("no bounce", "late")]
    rows = reporting.tabulate_verdicts(answers, TrainingSet(small_catalogue, "GR")).data
    assert list(rows["bounce_utc"]) == ["2011-09-14T01:46:25.2500Z", ""]
    np.testing.assert_equal(rows[["hrss_high", "energy_msun"]].iloc[1].tolist(), [5e-22, np.nan])
    tracks = reporting.tabulate_tracks(answers).data
    assert list(tracks) == ["signal", "time_s", "frequency_hz", "low", "high"]
    assert list(tracks["signal"]) == ["late", "late"]


@pytest.mark.parametrize("name", ["snr", "ln_b_custom"])
def test_reserved_quantity_name_is_rejected(name):
    with pytest.raises(InputError, match=f"'{name}', in inference.estimate or eos_properties"):
        reporting.validate_quantity_names(["t_over_w", name])


@pytest.mark.parametrize("verdict", ALL_VERDICTS)
def test_single_verdict_page_describes_only_that_verdict(verdict, small_catalogue):
    markup = render_page([make_answer(verdict)], small_catalogue)[0]
    text = html.unescape(re.sub("(?s)<(style|script)>.*?</\\1>|<.*?>", "", markup))
    assert f"<dt>{verdict}</dt>" in markup
    assert ("likeliest is GShenFSU0" in text) == (verdict in verdicts.BOUNCES)
    assert ("is taken for a supernova" in text) == (verdict in verdicts.SUPERNOVAE)
    assert ("1.2e-22 for h_rss" in text) == (verdict == verdicts.NO_SIGNAL)
    has_emission = verdict in (verdicts.AMBIGUOUS, verdicts.NO_BOUNCE)
    for phrase in ("3.0e-22 (2.0e-22 to 5.0e-22). The scope.", "4.6e-22 for h_rss", "0.20 to 0.30"):
        assert (phrase in text) == has_emission
    assert ("83% of the signal's power" in text) == bool(make_answer(verdict).region)
    assert '><a href="#section_2">Signal 1</a>: alert</td>' in markup
    assert not re.search(r"\bnan\b", text)


@pytest.mark.slow
def test_many_signals_get_a_file_and_a_section_and_the_supernova_is_featured(small_catalogue):
    names = ["../<b>=Шен*", "same", "same", "x" * 300, *map(str, range(25))]
    answers = [
        *(make_answer("no signal", name) for name in names),
        make_answer("no bounce", "last"),
    ]
    markup, fits, gallery = render_page(answers, small_catalogue)
    assert len(gallery.plots) == markup.count('<h2 id="section_') - 3 == 30
    assert all(re.fullmatch("[a-z0-9_]{1,40}", suffix) for suffix in gallery.plots)
    assert markup.count("<img") == 12
    assert fits.data["number"].nunique() == 4
    assert '<a href="#section_31">Signal 30</a> (last) is taken for a supernova' in markup
    assert "<b>" not in markup


@pytest.mark.slow
def test_excluded_detector_has_a_spectrogram_and_a_time_series():
    answer = make_answer("identified")
    answer = replace(
        answer, snrs={"H1": 40, "L1": 35}, curves=answer.curves.query("detector != 'V1'")
    )
    grid = event_figure(answer).figure().axes
    assert [axes.get_title() for axes in grid[:3]] == ["H1", "L1", "V1, left out"]
    labels = [axes.get_ylabel() for axes in grid if "1, " in axes.get_ylabel()]
    assert labels == ["V1, left out", "H1, SNR 40", "L1, SNR 35"]


@pytest.mark.slow
def test_figure_panels_match_the_verdict_and_mark_the_signal_region():
    for verdict in verdicts.VERDICTS:
        figure = event_figure(make_answer(verdict)).figure()
        labels = {axes.get_xlabel() for axes in figure.axes}
        assert ({"Probability", "T/|W|"} <= labels) == (verdict in verdicts.BOUNCES)
        assert "Log odds of a supernova" in labels
        spectrogram = figure.axes[0]
        assert spectrogram.get_xlim() == (-1.5, 2.5)
        boxes = [box.get_paths()[0].get_extents().extents for box in spectrogram.collections[1:]]
        expected = [0.1 - 1 / 32, 300, 0.9 + 1 / 32, 800] * (verdict != verdicts.NO_SIGNAL)
        assert np.ravel(boxes).tolist() == expected
        has_track = verdict in (verdicts.AMBIGUOUS, verdicts.NO_BOUNCE)
        assert [list(line.get_ydata()) for line in spectrogram.lines] == [[400, 500]] * has_track
    titles = {
        axes.get_title() for axes in best_fits([*map(make_answer, ALL_VERDICTS)]).figure().axes
    }
    assert titles >= set(ALL_VERDICTS)
