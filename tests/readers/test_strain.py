import gzip
import sys

import h5py
import numpy as np
import pytest

from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.examples import draw_coloured_noise
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.paths import locate
from ccsn_eos_kedro.readers.strain import read_strain

pytestmark = pytest.mark.slow  # GWpy takes seconds to import.

GPS_S = 1_300_000_000
CURVE = design_curve("A+")
VALUES = draw_coloured_noise(CURVE, 4, np.random.default_rng(0))
SECOND = np.arange(len(VALUES)) // 4096
QUALITY = ["DATA", "CBC_CAT1", "CBC_CAT2", "CBC_CAT3", "BURST_CAT1", "BURST_CAT2", "BURST_CAT3"]
INJECTIONS = [f"NO_{kind}_HW_INJ" for kind in ("CBC", "BURST", "DETCHAR", "CW", "STOCH")]
STATE_VECTOR_FLAGS = {0: "HOFT_OK", 1: "OBSERVATION_INTENT"} | dict(enumerate(INJECTIONS[:3], 6))


def write_gwosc(path, values=VALUES, rate_hz=4096, failed_flag=None):
    with h5py.File(path, "w") as file:
        file["strain/Strain"], file["meta/Detector"] = values, "L1"
        file["strain/Strain"].attrs.update(Xstart=GPS_S, Xspacing=1 / rate_hz)
        for prefix, names in (("simple/DQ", QUALITY), ("injections/Inj", INJECTIONS)):
            mask = np.full(4, 2 ** len(names) - 1)
            mask[2] -= 2 ** names.index(failed_flag) if failed_flag in names else 0
            file[f"quality/{prefix}mask"] = mask
            file[f"quality/{prefix}Shortnames"] = np.array(names, "S")


def write_gwpy(path, channels=("L1:GDS-CALIB_STRAIN",)):
    for channel in channels:
        make_gwpy_series(VALUES, t0=GPS_S, sample_rate=4096, name=channel).write(
            path, format="hdf5", append=True
        )


def write_pycbc(path):
    with h5py.File(path, "w") as file:
        file["data"] = VALUES
        file["data"].attrs.update(start_time=float(GPS_S), delta_t=1 / 4096)


def make_gwpy_series(*args, **options):
    return pytest.importorskip("gwpy.timeseries").TimeSeries(*args, **options)


def write_spectrum(path):
    make_gwpy_series(VALUES, sample_rate=4096, name="L1:STRAIN").asd(1).write(path, format="hdf5")


def write_gwosc_text(path, values=VALUES):
    header = (
        "Gravitational wave strain for GW000000_R1 for L1 (see gwosc.org)\n"
        f"This file has 4096 samples per second\nstarting GPS {GPS_S} duration 4"
    )
    np.savetxt(path, values, "%.17g", header=header)


def write_columns(path, units_per_second=1, time_format="%.6f"):
    time = units_per_second * (GPS_S + np.arange(len(VALUES)) / 4096)
    np.savetxt(path, np.c_[time, VALUES], [time_format, "%.17g"], header="time strain")


def write_frames(path, seconds=range(4), empty=(), failed_flag=None):
    """Write with LAL, which unlike gwframe lets a frame lack a channel."""
    pytest.importorskip("gwframe")
    lalframe = pytest.importorskip("lalframe")
    file = lalframe.FrameUFrFileOpen(str(path), "w")
    for second in seconds:
        frame = lalframe.FrameNew(GPS_S + second, 1, "LIGO", 0, second, 0)
        if second not in empty:
            frame_series = make_gwpy_series(
                VALUES[second == SECOND], t0=GPS_S + second, sample_rate=4096
            )
            frame_series.name = "L1:GDS-CALIB_STRAIN"
            lalframe.FrameAddREAL8TimeSeriesProcData(frame, frame_series.to_lal())
        for mask, names in (("DQMASK", QUALITY), ("INJMASK", INJECTIONS)):
            bits = 2 ** len(names) - 1
            bits -= 2 ** names.index(failed_flag) if failed_flag in names and second == 2 else 0
            flags = make_gwpy_series(
                np.int32([bits]), t0=GPS_S + second, name=f"L1:GWOSC-4KHZ_R1_{mask}"
            )
            lalframe.FrameAddINT4TimeSeriesProcData(frame, flags.to_lal())
        lalframe.FrameUFrameHWrite(file, frame)


WRITERS = {
    "gwosc.HDF5": write_gwosc,
    "gwpy.h5": write_gwpy,
    "pycbc.hdf": write_pycbc,
    "gwosc.txt": write_gwosc_text,
    "gwosc.txt.gz": write_gwosc_text,
    "frames.gwf": write_frames,
    "columns.txt": write_columns,
}


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_every_layout_returns_the_same_strain(tmp_path, name, remote):
    WRITERS[name](path := tmp_path / name)
    if remote:
        locate(url := f"memory://strain/{name}").write_bytes(path.read_bytes())
    strain = read_strain(url if remote else path)
    np.testing.assert_array_equal(strain.values, VALUES)
    assert (strain.rate_hz, strain.start_s - GPS_S) == pytest.approx((4096, 0), rel=1e-7, abs=1e-6)
    assert (strain.name, strain.site) == (
        name,
        None if name in ("columns.txt", "pycbc.hdf") else "L1",
    )
    with pytest.raises(InputError, match=f"{name} runs from .* does not include the bounce"):
        read_strain(path, GPS_S + 4.5)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("damage", ["missing", "empty", "truncated", "html"])
def test_corrupt_file_error_names_the_file(tmp_path, name, damage):
    WRITERS[name](path := tmp_path / name)
    content = path.read_bytes()
    path.write_bytes(
        {"truncated": content[:300], "html": b"<html>Not found</html>\n"}.get(damage, b"")
    )
    if damage == "missing":
        path.unlink()
    with pytest.raises(InputError, match=name):
        read_strain(path, GPS_S + 2)


def test_real_files_agree_across_layouts(shared_data):
    pytest.importorskip("gwframe")
    directory = shared_data / "detectors"
    frame = read_strain(directory / "other_formats/H-H1_LOSC_4_V2-1126259446-32.gwf")
    hdf5 = read_strain(directory / "strain/H-H1_LOSC_4_V2-1126259446-32.hdf5")
    np.testing.assert_array_equal(frame.values, hdf5.values)
    assert (frame.start_s, frame.rate_hz, frame.site) == (hdf5.start_s, 4096, "H1")

    text = read_strain(directory / "other_formats/H-H1_GWOSC_4KHZ_R1-1186741846-32.txt.gz")
    strain_16khz = read_strain(directory / "strain/H-H1_GWOSC_16KHZ_R1-1186741846-32.hdf5")
    assert (text.site, strain_16khz.flags) == ("H1", ())
    whitened = [strain.whitened((20, 1500)).values for strain in (text, strain_16khz)]
    assert np.corrcoef(whitened)[0, 1] > 0.999


@pytest.mark.parametrize("rate_hz", [4096, 10_000])
def test_gwpy_series_is_read_from_times_or_rate(rate_hz):
    times = GPS_S + np.arange(len(VALUES)) / rate_hz
    for clock in ({"times": times}, {"t0": GPS_S, "sample_rate": rate_hz}):
        series = make_gwpy_series(VALUES, channel="V1:Hrec_hoft", **clock)
        strain = read_strain(series, GPS_S + 1, noise_curve="Virgo")
        assert (strain.site, strain.bounce_s, strain.noise_curve) == ("V1", GPS_S + 1, "Virgo")
        assert strain.rate_hz == pytest.approx(rate_hz, rel=1e-8)
        assert strain.start_s == pytest.approx(GPS_S, abs=1e-6)
        np.testing.assert_array_equal(strain.values, VALUES)
    with pytest.raises(InputError, match="even steps"):
        read_strain(make_gwpy_series(VALUES[1:], times=np.delete(times, 9000)))
    with pytest.raises(InputError, match="not a ndarray"):
        read_strain(VALUES)


@pytest.mark.parametrize("flag", QUALITY + INJECTIONS)
@pytest.mark.parametrize("name", ["gwosc.HDF5", "frames.gwf"])
def test_only_burst_flags_veto_data(tmp_path, name, flag):
    WRITERS[name](tmp_path / name, failed_flag=flag)
    whitened = read_strain(tmp_path / name).whitened((20, 1600), CURVE)
    is_vetoed = flag in ["DATA", "BURST_CAT1", "BURST_CAT2", *INJECTIONS[:3]]
    covered = whitened.is_usable(GPS_S + np.array([1.9, 2.5, 3.1]), 0.02, 0.02)
    assert covered.tolist() == [True, not is_vetoed, True]
    if is_vetoed:
        kind = "hardware injection" if flag in INJECTIONS else "quality flag"
        with pytest.raises(InputError, match=f"{kind}.*{flag}"):
            whitened.require_usable(GPS_S + 2.5, 0.02, 0.02)
        assert not read_strain(tmp_path / name, ignore_flags=[flag]).flags


def write_state_vector(path, channel, cleared_bit, seconds=range(4)):
    """Write strain and a state vector at 16 Hz, whose `cleared_bit` is 0 from 1.75 to 2.5 s."""
    states = np.full(64, 0b111111111, np.int32)
    states[28:40] -= 1 << cleared_bit
    arrays = {f"{channel[:2]}:GDS-CALIB_STRAIN": VALUES, channel: states}
    channels = {
        name: make_gwpy_series(
            values.reshape(4, -1)[seconds].ravel(),
            t0=GPS_S + seconds[0],
            sample_rate=len(values) / 4,
            name=name,
        )
        for name, values in arrays.items()
    }
    pytest.importorskip("gwframe" if path.suffix == ".gwf" else "h5py")
    pytest.importorskip("gwpy.timeseries").TimeSeriesDict(channels).write(path)


@pytest.mark.parametrize("bit", range(9))
@pytest.mark.parametrize(
    ("name", "channel"),
    [
        ("a.gwf", "L1:GDS-CALIB_STATE_VECTOR"),
        ("a.gwf", "V1:DQ_ANALYSIS_STATE_VECTOR"),
        ("a.hdf5", "H1:DCS-CALIB_STATE_VECTOR_C01"),
    ],
)
def test_state_vector_vetoes_data(tmp_path, name, channel, bit):
    write_state_vector(path := tmp_path / name, channel, bit)
    strain = read_strain(path, GPS_S + 2)
    flag = STATE_VECTOR_FLAGS.get(bit)
    assert [veto[:2] for veto in strain.flags] == ([(GPS_S + 1.75, GPS_S + 2.5)] if flag else [])
    if flag:
        with pytest.raises(InputError, match=f"{flag}.* at the bounce"):
            strain.whitened((20, 1600), CURVE).require_usable(strain.bounce_s, 0.02, 0.02)
        assert not read_strain(path, ignore_flags=[flag]).flags


def test_state_vector_vetoes_are_merged_across_files(tmp_path):
    for second in range(4):
        path = tmp_path / f"L-L1_llhoft-{GPS_S + second}-1.gwf"
        write_state_vector(path, "L1:GDS-CALIB_STATE_VECTOR", 7, [second])
    [veto] = read_strain(tmp_path / "*.gwf", GPS_S + 1).flags
    assert veto == (GPS_S + 1.75, GPS_S + 2.5, "a hardware injection (NO_BURST_HW_INJ)")


@pytest.mark.parametrize(
    ("bounce_s", "first_s"), [(6000, 3952), (4100.5, 2053), (100, 0), (12_280, 8192)]
)
def test_nearest_4096_s_are_kept(tmp_path, bounce_s, first_s):
    for start_s in (0, 4096, 8192):
        with h5py.File(tmp_path / f"L-L1_GWOSC-{GPS_S + start_s}-4096.hdf5", "w") as file:
            file["data"] = start_s + np.arange(4096.0)
            file["data"].attrs.update(start_time=GPS_S + start_s, delta_t=1)
    strain = read_strain(tmp_path / "*.hdf5", GPS_S + bounce_s)
    assert strain.start_s == GPS_S + first_s
    np.testing.assert_array_equal(strain.values, first_s + np.arange(4096))


def test_flags_outside_the_kept_span_are_dropped(tmp_path):
    write_gwosc(tmp_path / "long.hdf5", np.arange(8192.0), rate_hz=1, failed_flag="DATA")
    flag_counts = [len(read_strain(tmp_path / "long.hdf5", GPS_S + t).flags) for t in (1000, 3000)]
    assert flag_counts == [1, 0]


def test_missing_frame_is_a_gap(tmp_path):
    write_frames(tmp_path / "a.gwf", [0, 1, 3])
    values = read_strain(tmp_path / "a.gwf", GPS_S + 1).values
    np.testing.assert_array_equal(
        values, np.where(np.arange(4 * 4096) // 4096 == 2, np.nan, VALUES)
    )


@pytest.mark.parametrize("second", range(4))
def test_frame_without_strain_is_a_gap(tmp_path, second):
    write_frames(tmp_path / "a.gwf", empty=[second])
    strain = read_strain(tmp_path / "a.gwf", GPS_S + second + 0.5)
    np.testing.assert_array_equal(strain.values, np.where(second == SECOND, np.nan, VALUES))
    with pytest.raises(InputError, match="has a gap at the bounce"):
        strain.whitened((20, 1600), CURVE).require_usable(strain.bounce_s, 0, 0)


def test_flipped_bit_in_a_frame_is_rejected(tmp_path):
    write_frames(path := tmp_path / "a.gwf", [0])
    content, rng = path.read_bytes(), np.random.default_rng(0)
    for offset in [*rng.integers(7000, size=30), *rng.integers(len(content), size=10)]:
        damaged = bytearray(content)
        damaged[offset] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"a\.gwf is damaged"):
            read_strain(path)


def test_short_files_are_joined_from_a_list_or_a_pattern(tmp_path):
    paths = [tmp_path / f"L-L1_llhoft-{GPS_S + second}-1.gwf" for second in range(4)]
    for second, path in enumerate(paths):
        write_frames(path, [second])
    # A file far from the bounce is not even opened.
    (tmp_path / f"L-L1_llhoft-{GPS_S + 9000}-1.gwf").touch()
    for source in (paths[::-1], [*paths, paths[1]], tmp_path / "L-L1_llhoft-*.gwf"):
        strain = read_strain(source, GPS_S + 1)
        assert (strain.start_s, strain.site) == (GPS_S, "L1")
        np.testing.assert_array_equal(strain.values, VALUES)
    paths[2].write_bytes(paths[2].read_bytes()[:-100])
    strain = read_strain(paths, GPS_S + 1)
    np.testing.assert_array_equal(strain.values, np.where(SECOND == 2, np.nan, VALUES))
    assert paths[2].name in strain.whitened((20, 1600), CURVE).notes[-1]
    with pytest.raises(InputError, match="Give one as its channel"):
        read_strain(paths, channel="L1:OTHER")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"values": -VALUES}, "different samples"), ({"rate_hz": 8192}, "one sample rate")],
)
def test_inconsistent_files_are_rejected(tmp_path, overrides, message):
    write_gwosc(tmp_path / "a.h5")
    write_gwosc(tmp_path / "b.h5", **overrides)
    with pytest.raises(InputError, match=f"a.h5 and 1 more .*{message}"):
        read_strain(tmp_path / "*.h5")


def test_site_c1_is_not_cosmic_explorer(tmp_path):
    write_gwpy(tmp_path / "a.h5", ["C1:STRAIN"])
    with pytest.raises(InputError, match="listed as CE, but holds C1's"):
        read_strain(tmp_path / "a.h5").at_site("CE")


def test_missing_gwframe_error_names_the_package(tmp_path, monkeypatch):
    (tmp_path / "a.gwf").touch()
    monkeypatch.setitem(sys.modules, "gwframe", None)
    with pytest.raises(InputError, match="pip install gwframe"):
        read_strain(tmp_path / "a.gwf")


def test_channel_is_selected_by_name(tmp_path):
    write_gwpy(path := tmp_path / "a.h5", ["H1:STRAIN", "L1:STRAIN"])
    assert read_strain(path, channel="L1:STRAIN").site == "L1"
    for channel in (None, "V1:STRAIN"):
        with pytest.raises(InputError, match="has the channels 'H1:STRAIN', 'L1:STRAIN'"):
            read_strain(path, channel=channel)


def test_times_in_ms_require_time_unit(tmp_path):
    write_columns(tmp_path / "ms.txt", 1000, "%.3f")
    write_columns(tmp_path / "s.txt")
    assert read_strain(tmp_path / "ms.txt", time_unit="ms").rate_hz == pytest.approx(4096)
    for name, unit in (("ms.txt", "s"), ("s.txt", "ms")):
        with pytest.raises(InputError, match="Check its time_unit"):
            read_strain(tmp_path / name, time_unit=unit)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.txt", lambda path: write_gwosc_text(path, VALUES[1:]), "16383 samples, but its header"),
        ("a.txt", lambda path: np.savetxt(path, VALUES), "one column, and no header"),
        (
            "a.txt",
            lambda path: write_columns(path, time_format="%.3f"),
            "do not rise in even steps",
        ),
        ("a.h5", lambda path: h5py.File(path, "w").close(), "not laid out as GWOSC's"),
        ("a.h5", write_spectrum, "a series in Hz"),
        ("a.h5", lambda path: write_gwosc(path, np.ones((4, 2))), "one series of real numbers"),
        ("a.gz", lambda path: path.write_bytes(gzip.compress(b"1 2 3\n4 5 6\n")), "2 columns"),
    ],
)
def test_invalid_layout_error_names_the_cause(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message):
        read_strain(tmp_path / name)
