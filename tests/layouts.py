"""Writers that save a catalogue in each layout that the project reads."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy.interpolate import CubicSpline

from ccsn_eos_kedro.waveforms.catalogue import UNREADABLE_PREFIX, Catalogue, Record, Source
from ccsn_eos_kedro.waveforms.synthetic import COEFFICIENTS_PATH, TIME_MS, draw_runs

PAPER_EOS = ("SFHo", "LS220", "HSDD2", "GShenFSU2.1")
#: The paper's clock, with the rounding errors that its headers show.
PAPER_TIMES_MS = -993 + 0.1 * np.arange(10_000)
CM_AT_10_KPC = 3.0856775814913673e22
RICHERS_PARAMETERS = pd.DataFrame(
    {
        "A(km)": [634, 634, 634, 634, 300, 10000],
        "omega_0(rad|s)": [8.5, 8, 8, 8, 15.5, 1],
        "EOS": ["SFHo", *(f"SFHo_ecapture_{x}" for x in (0.1, 1.0, 10.0)), "LS220", "LS220"],
        "beta1_IC_b": 0.1,
        "fpeak(Hz)": 750.0,
        "D*bounce_amplitude_1(cm)": 100.0,
        "D*bounce_amplitude_2(cm)": -200.0,
        "tbounce(s)": [0.2, 0.2, 0.2, 0.2, -1, 0.2],
    }
)


def make_random_catalogue(waveform_count=12, times_ms=None, seed=0):
    """Return noise with the paper's labels, half GR and half GREP, for tests of readers."""
    rng = np.random.default_rng(seed)
    times_ms = np.arange(-25, 70) / 10 if times_ms is None else times_ms
    rows = np.arange(waveform_count)
    table = pd.DataFrame(
        {
            "id": rows,
            "eos": np.array(PAPER_EOS)[rows % 4],
            "gravity": np.where(rows < waveform_count / 2, "GR", "GREP"),
            "t_over_w": rng.uniform(0.02, 0.18, waveform_count),
            "delta_h_cm": rng.uniform(100, 500, waveform_count),
            "f_peak_hz": rng.uniform(600, 1075, waveform_count).round(),
            "bounce_ms": 0.0,
        }
    )
    records = [Record(times_ms, rng.normal(0, 50, len(times_ms))) for _ in rows]
    return Catalogue.build(table, records, Source("noise", synthetic=True))


def get_read_errors(catalogue):
    """Return the reason of each unreadable waveform, by id."""
    table = catalogue.table[catalogue.table["reason"].str.startswith(UNREADABLE_PREFIX)]
    return dict(zip(table["id"], table["reason"], strict=True))


def sample_strain(catalogue, times_ms):
    """Return the strain at `times_ms` from bounce, or from t = 0 if the bounce is unknown.

    Outside a record it is low-amplitude noise, which is written with as many digits as real data.
    """
    strain = np.random.default_rng(0).normal(0, 1e-3, (len(catalogue), len(times_ms)))
    bounces = catalogue.table["bounce_ms"].fillna(0)
    for row, record, bounce_ms in zip(strain, catalogue.records, bounces, strict=True):
        clock = times_ms + bounce_ms
        if np.array_equal(clock, record.time_ms):
            row[:] = record.strain_cm
        else:
            in_record = (record.time_ms[0] <= clock) & (clock <= record.time_ms[-1])
            row[in_record] = record.at(clock[in_record])
    return strain


def build_paper_columns(catalogue):
    table = catalogue.table
    names = list(dict.fromkeys([*PAPER_EOS, *table["eos"]]))
    return {
        "T/|W|": table["t_over_w"].to_numpy(),
        "GR_or_GREP": np.where(table["gravity"] == "GREP", "1.0", "0.0"),
        "EOS": np.array([f"{names.index(name)}.0" for name in table["eos"]]),
        "f_peak": table["f_peak_hz"].to_numpy(),
        "D Delta h": table["delta_h_cm"].to_numpy(),
    }


def write_wide(catalogue, path, times_ms=PAPER_TIMES_MS):
    strain = np.ascontiguousarray(sample_strain(catalogue, times_ms).T)
    columns = dict(zip(map(str, times_ms), strain, strict=True)) | build_paper_columns(catalogue)
    return _write_csv([columns], path)


def write_long(catalogue, path, times_ms=PAPER_TIMES_MS):
    """Write one row for each sample. The ids start from 0 in GR, and again in GREP."""
    ids = {"sample_id": catalogue.table.groupby("gravity").cumcount().to_numpy()}
    constants = {
        name: pa.array(values).cast(pa.string())
        for name, values in build_paper_columns(catalogue).items()
    }
    times = pa.array(times_ms).cast(pa.string())
    waveforms = (
        {
            "sample_id": np.full(len(times), ids["sample_id"][row]),
            "t(ms)": times,
            "amplitude": strain,
        }
        | {name: pa.repeat(values[row], len(times)) for name, values in constants.items()}
        for row, strain in enumerate(sample_strain(catalogue, times_ms))
    )
    return _write_csv(waveforms, path)


def write_directory(catalogue, directory, index="index.csv", time_unit="ms", at_10_kpc=False):
    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    table = catalogue.table
    names = "signal_" + table["gravity"] + "_" + table["id"]
    scale = [1000 if time_unit == "s" else 1, CM_AT_10_KPC if at_10_kpc else 1]
    for name, record in zip(names, catalogue.records, strict=True):
        np.savetxt(directory / f"{name}.dat", np.column_stack(record) / scale, fmt="%.17g")
    metadata = table.drop(columns=["id", "bounce_ms", "reason", "file"])
    metadata.rename(columns={"eos": "EOS"}).assign(Name=names).to_csv(
        directory / index, index=False
    )
    return directory


def write_joined(catalogue, strain_path, parameters_path):
    """Write 131 samples at 16384 Hz, timed in seconds, and the parameters in the opposite order."""
    times_ms = np.arange(-32, 99) * 1000 / 16384
    table = catalogue.table
    strain = pd.DataFrame(
        sample_strain(catalogue, times_ms), index=table["id"], columns=times_ms / 1000
    )
    Path(strain_path).parent.mkdir(parents=True, exist_ok=True)
    strain.to_csv(strain_path, index_label="run_id")
    names = {
        "id": "run_id",
        "t_over_w": "beta_ic_b",
        "delta_h_cm": "delta_dh",
        "f_peak_hz": "f_peak",
    }
    parameters = table.drop(columns=["gravity", "bounce_ms", "reason", "file"])
    parameters.rename(columns=names)[::-1].to_csv(parameters_path, index=False)


def write_richers(parameters, records, path):
    """Write `parameters`, with the columns of ``reduced_data``, and a record for each row."""
    with h5py.File(path, "w") as file:
        for name, column in parameters.items():
            file[f"reduced_data/{name}"] = column.to_numpy("S" if name == "EOS" else None)
        keys = parameters[["A(km)", "omega_0(rad|s)", "EOS"]].itertuples(index=False)
        for (a_km, omega, eos), record in zip(keys, records, strict=True):
            run = file.create_group(f"waveforms/A{a_km:.0f}w{omega:.2f}_{eos}")
            run.attrs["omega_0(rad|s)"] = int(omega)
            run["t-tb(s)"] = (record.time_ms / 1000).astype("float32")
            run["strain*dist(cm)"] = record.strain_cm.astype("float32")
    return Path(path)


def write_full_richers(path):
    """Write 1824 synthetic runs of 16,000 to 75,000 samples, and return their parameters.

    The runs share their clocks, and only the strain near bounce takes space on disk.
    """
    rng = np.random.default_rng(0)
    names = list(json.loads(COEFFICIENTS_PATH.read_bytes())["fits"]["f_peak_hz"]["eos"])
    sizes = dict.fromkeys(names, 98) | {f"SFHo_ecapture_{x}": 20 for x in (0.1, 1.0, 10.0)}
    clocks_ms = [np.arange(3277 - size, 3277) / 65.536 for size in (16_000, 40_000, 75_000)]
    tables = []
    with h5py.File(path, "w") as file:
        clocks = [
            file.create_dataset(None, data=time_ms / 1000, dtype="f4") for time_ms in clocks_ms
        ]
        near_bounce = (clocks_ms[0] >= TIME_MS[0]) & (clocks_ms[0] <= TIME_MS[-1])
        first_index, last_index = np.flatnonzero(near_bounce)[[0, -1]] - len(near_bounce)
        for eos, size in sizes.items():
            t_over_w, a_km = rng.uniform(0.02, 0.18, size), rng.choice([300, 467, 634], size)
            table, strain_cm = draw_runs("GR", eos.split("_")[0], t_over_w, a_km, rng)
            # As in the real catalogue, a third of the runs rotate too slowly or too fast.
            table.loc[::3, "t_over_w"] = rng.choice([0.001, 0.2], len(table[::3]))
            tables.append(table.assign(eos=eos, omega_0=np.arange(size) / 4))
            resampled = CubicSpline(TIME_MS, strain_cm, axis=1)(clocks_ms[0][near_bounce])
            for index, strain in enumerate(resampled):
                run = file.create_group(f"waveforms/A{a_km[index]}w{index / 4:.2f}_{eos}")
                run["t-tb(s)"] = clock = clocks[index % 3]
                dataset = run.create_dataset("strain*dist(cm)", clock.shape, "f4", chunks=(2048,))
                dataset[first_index : last_index + 1] = strain
        runs = pd.concat(tables).sample(frac=1, random_state=0)
        for name, column in {
            "A(km)": runs["A_km"],
            "omega_0(rad|s)": runs["omega_0"],
            "EOS": runs["eos"].to_numpy("S"),
            "beta1_IC_b": runs["t_over_w"],
            "fpeak(Hz)": runs["f_peak_hz"],
            "D*bounce_amplitude_1(cm)": runs["delta_h_cm"] / 3,
            "D*bounce_amplitude_2(cm)": runs["delta_h_cm"] * -2 / 3,
            "tbounce(s)": np.where(runs["omega_0"] > 23, -1, 0.2),
        }.items():
            file[f"reduced_data/{name}"] = column
    return runs


def _write_csv(batches, path):
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with Path(path).open("wb") as file:
        for columns in batches:
            if not file.tell():
                file.write(",".join(columns).encode() + b"\n")
            pyarrow.csv.write_csv(pa.table(columns), file, options)
    return Path(path)
