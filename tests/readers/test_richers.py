import re

import h5py
import numpy as np
import pandas as pd
import pytest
from layouts import RICHERS_PARAMETERS, get_read_errors, write_richers

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.readers.richers import RichersDatabase
from ccsn_eos_kedro.waveforms.catalogue import Record

RUN = "waveforms/A634w8.50_SFHo"


def write_database(parameters, path):
    """Write records whose strain is their row of `parameters`."""
    time_ms = np.arange(-100.5, 100)
    records = [Record(time_ms, np.full(len(time_ms), row)) for row in range(len(parameters))]
    return write_richers(parameters, records, path)


@pytest.fixture
def path(tmp_path):
    return write_database(RICHERS_PARAMETERS, tmp_path / "GWdatabase.h5")


def test_waveforms_are_joined_to_the_real_parameters(shared_data, tmp_path):
    parameters = pd.read_csv(shared_data / "richers2017" / "richers_1764_parameters.csv")[::5]
    path = write_database(parameters, tmp_path / "GWdatabase.h5")
    catalogue = RichersDatabase(filepath=path).read()
    used = catalogue.used()
    rows = parameters.iloc[[int(record.strain_cm[0]) for record in used.records]]
    assert len(used) == (parameters["tbounce(s)"] != -1).sum() < len(catalogue) == len(parameters)
    assert used.table["eos"].tolist() == rows["EOS"].tolist()
    assert used.table["omega_0"].tolist() == rows["omega_0(rad|s)"].tolist()
    assert used.table["t_over_w"].tolist() == rows["beta1_IC_b"].tolist()
    assert used.table["f_peak_hz"].tolist() == rows["fpeak(Hz)"].tolist()


def test_metadata_reasons_and_keep_ms_are_applied(path):
    catalogue = RichersDatabase(filepath=path, leave_out_eos=["SFHo_ecapture_0.1"]).read()
    table = catalogue.table.set_index("id")
    assert table["reason"][table["reason"] != ""].to_dict() == {
        "A300w15.50_LS220": "did not bounce",
        "A634w8.00_SFHo_ecapture_0.1": "its EOS is in leave_out_eos",
    }
    run = table.loc["A634w8.50_SFHo", ["A", "omega_0", "delta_h_cm", "bounce_ms"]]
    assert run.tolist() == [634, 8.5, 300, 0]
    np.testing.assert_allclose(catalogue.used().records[0].time_ms, np.arange(-49.5, 50), rtol=1e-6)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (
            lambda file: file.move("reduced_data", "x"),
            "expected 'reduced_data' in /, found 'waveforms'",
        ),
        (lambda file: file.move(RUN, "waveforms/odd"), "'odd' is not a name like"),
        (
            lambda file: file.move(RUN, f"{RUN}x"),
            "A634w8.50_SFHox: reduced_data does not have exactly",
        ),
    ],
)
def test_unexpected_layout_is_rejected(path, corrupt, message):
    with h5py.File(path, "a") as file:
        corrupt(file)
    with pytest.raises(InputError, match=message):
        RichersDatabase(filepath=path).read()


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (
            lambda file: file.move(f"{RUN}/t-tb(s)", "x"),
            r"expected 't-tb\(s\)' in /waveforms/A634w8.50",
        ),
        (lambda file: file[f"{RUN}/t-tb(s)"].write_direct(np.ones(201)), "no sample in keep_ms"),
        (
            lambda file: (file.move(f"{RUN}/t-tb(s)", "x"), file[RUN].update({"t-tb(s)": [0]})),
            "one length",
        ),
    ],
)
def test_corrupt_run_marks_only_its_row(path, corrupt, message):
    with h5py.File(path, "a") as file:
        corrupt(file)
    ((name, reason),) = get_read_errors(RichersDatabase(filepath=path).read()).items()
    assert name == "A634w8.50_SFHo"
    assert re.search(message, reason)


def test_truncated_or_missing_file_is_rejected(path):
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="truncated or is not HDF5"):
        RichersDatabase(filepath=path).read()
    path.unlink()
    with pytest.raises(InputError, match="does not exist"):
        RichersDatabase(filepath=path).read()
