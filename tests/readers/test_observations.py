import numpy as np
import pytest
from layouts import CM_AT_10_KPC, get_read_errors

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.readers.directory import WaveformDirectory
from ccsn_eos_kedro.readers.observations import InputDirectory, WaveformFiles

TIME_S = np.arange(400) / 4000
PLUS, CROSS = 1e-22 * np.sin(3000 * TIME_S), 2e-22 * np.cos(3000 * TIME_S)
UNITS = {"time_unit": "s", "distance_kpc": 10}


def read_simulations(directory, file, **options):
    return WaveformFiles(file=file, **UNITS | {"bounce_ms": 20} | options).read(
        InputDirectory(path=directory)
    )


@pytest.mark.parametrize(
    ("columns", "header", "options"),
    [
        ([TIME_S, PLUS, CROSS], "", {}),
        ([TIME_S, PLUS, CROSS], "", {"rate_hz": 16384}),
        ([CROSS, TIME_S, PLUS], "h_cross time h_plus", {}),
        ([TIME_S, CROSS, PLUS], "t hx h+", {}),
        ([TIME_S, 1 + TIME_S, CROSS, PLUS], "", {"file_columns": [1, 4, 3]}),
        ([PLUS], "", {"rate_hz": 4000, "cross_file": "cross.txt"}),
    ],
)
def test_both_polarisations_are_scaled_to_cm(tmp_path, columns, header, options):
    np.savetxt(tmp_path / "run.txt", np.column_stack(columns), header=header)
    np.savetxt(tmp_path / "cross.txt", CROSS)
    [simulation] = read_simulations(tmp_path, "run.txt", **options)
    time_ms, polarisations_cm = simulation.polarisations_cm()
    np.testing.assert_allclose(time_ms, 1000 * TIME_S - 20, atol=1e-9)
    np.testing.assert_allclose(polarisations_cm, np.array([PLUS, CROSS]) * CM_AT_10_KPC, rtol=1e-9)


@pytest.mark.parametrize(
    ("columns", "option"),
    [
        ([PLUS], "rate_hz"),
        ([TIME_S, PLUS, CROSS, PLUS], "file_columns"),
        ([np.arange(400), TIME_S, PLUS], "file_columns"),
    ],
)
def test_ambiguous_columns_error_names_the_option(tmp_path, columns, option):
    np.savetxt(tmp_path / "run.txt", np.column_stack(columns))
    assert option in read_simulations(tmp_path, "run.txt")[0].reason
    assert option in get_read_errors(WaveformDirectory(path=tmp_path).read())["run"]


def test_dimensionless_strain_requires_distance(tmp_path):
    np.savetxt(tmp_path / "run.txt", np.c_[TIME_S, PLUS])
    with pytest.raises(InputError, match="Give distance_kpc"):
        read_simulations(tmp_path, "run.txt", distance_kpc=None)[0].polarisations_cm()


def test_notes_are_skipped_and_eos_labels_every_file(tmp_path):
    for name in ("a.dat", "._a.dat", "SOURCES.md", "notes.txt", "plot.py", "source_b.dat"):
        np.savetxt(tmp_path / name, np.c_[TIME_S, PLUS, CROSS])
    assert [simulation.name for simulation in read_simulations(tmp_path, "*")] == [
        "a.dat",
        "source_b.dat",
    ]
    catalogue = WaveformDirectory(path=tmp_path, eos="SFHo", **UNITS).read()
    assert catalogue.table[["id", "eos"]].to_numpy().tolist() == [
        ["a", "SFHo"],
        ["source_b", "SFHo"],
    ]
    np.testing.assert_allclose(catalogue.records[0].strain_cm, PLUS * CM_AT_10_KPC, rtol=1e-9)
    with pytest.raises(InputError, match="eos='SFHo' conflicts"):
        WaveformDirectory(path=tmp_path, eos="SFHo", pattern="(?P<eos>a)").read()


@pytest.mark.slow
def test_published_simulations_match_numpy(shared_data):
    directory, options = shared_data / "post_bounce", {"time_unit": "s", "rate_hz": 16384}
    simulations = WaveformFiles(file="*", bounce_ms=250, **options).read(
        InputDirectory(path=directory)
    )
    catalogue = WaveformDirectory(path=directory, **options).read().used()
    assert len(simulations) == len(catalogue) == 16
    for simulation, record in zip(simulations, catalogue.records, strict=True):
        rows = np.loadtxt(directory / simulation.name, ndmin=2)
        if rows.shape[1] == 1:
            rows = np.c_[np.arange(len(rows)) / 16384, rows]
        # Where a time repeats, the later row is kept.
        rows = rows[::-1][np.unique(rows[::-1, 0], return_index=True)[1]]
        for actual in (simulation.record, record):
            np.testing.assert_allclose(actual, rows[:, :2].T * [[1000], [1]], rtol=1e-12)
        if rows.shape[1] == 3:
            np.testing.assert_array_equal(simulation.cross_cm, rows[:, 2])
        assert simulation.bounce_s == 0.25


@pytest.mark.parametrize(
    "content",
    [
        "strain_cm\n0\n1.5\nnan\n-2.5\n",
        "Model 15, run 2\n\nD h [cm]\n0\n1.5\nn/a\n-2.5",
        '"strain"\r\n"0"\r\n"1,5"\r\n#N/A\r\n"-2,5"\r\n',
        "strain;\n0;\n1.5D0;\nstrain;\nNaN;\n-2.5;\n",
        "# comment\n(cm)\n0 # start\n1.5\nnan\n-2.5\n",
        'Title\n""\nstrain\n0\n1.5\n""\n-2.5\n',
        ",strain\n0,0.0\n1,1.5\n2,nan\n3,-2.5\n",
    ],
)
def test_single_column_with_header_is_one_waveform(tmp_path, content):
    (tmp_path / "run.txt").write_bytes(content.encode())
    [record] = WaveformDirectory(path=tmp_path, rate_hz=16384).read().used().records
    np.testing.assert_array_equal(record, [np.arange(4) / 16.384, [0, 1.5, np.nan, -2.5]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("strain\n1.5\noops\n2.5\n", "line 3: cannot read 'oops'"),
        ("strain\n#REF!\n1.5\n2.5\n", "line 2: cannot read '#REF!'"),
        ("strain\nabout 1.5\n1.5\n2.5\n", "line 2: cannot read 'about 1.5'"),
        ("1.5x\n1.5\n2.5\n", "line 1: cannot read '1.5x'"),
        ("1.5\n1,050\n2.5\n", "line 2: cannot read '1,050'"),
    ],
)
def test_invalid_value_in_single_column_is_reported_by_line(tmp_path, content, message):
    (tmp_path / "run.txt").write_text(content)
    assert message in get_read_errors(WaveformDirectory(path=tmp_path, rate_hz=16384).read())["run"]


def test_blank_line_between_samples_logs_a_warning(tmp_path, caplog):
    (tmp_path / "padded.txt").write_text("strain\n\n1.5\n2.5\n\n")
    (tmp_path / "gap.txt").write_text("strain\n1.5\n\n2.5\n")
    assert len(WaveformDirectory(path=tmp_path, rate_hz=16384).read().used()) == 2
    [message] = caplog.messages
    assert "gap.txt: skipping blank lines" in message


def test_two_integer_columns_are_not_one_column_with_decimal_commas(tmp_path):
    (tmp_path / "run.txt").write_text("t,h\n0,5\n1,6\n")
    [record] = WaveformDirectory(path=tmp_path, rate_hz=16384).read().records
    np.testing.assert_array_equal(record, [[0, 1], [5, 6]])
