import os
from pathlib import Path

import pytest

from ccsn_eos_kedro.io import atomic
from ccsn_eos_kedro.io.atomic import remove_partial_files, replace_file, write_transaction


def test_replace_file_archives_each_distinct_content(tmp_path):
    for content in "abba":
        replace_file(tmp_path / "model.zip", content.encode())
    assert (tmp_path / "model.zip").read_text() == "a"
    assert sorted(map(Path.read_text, tmp_path.glob("_earlier/*/model.zip"))) == ["a", "b"]


def test_replace_file_removes_abandoned_partial_files(tmp_path):
    for name in (".0123abcd.partial", "notes.partial"):
        (tmp_path / name).touch()
    replace_file(tmp_path / "model.zip", b"a")
    assert {path.name for path in tmp_path.iterdir()} == {"model.zip", "notes.partial"}


@pytest.mark.parametrize(
    ("target", "name", "value"), [(os, "getpid", os.getppid), (atomic, "_HOST_ID", 0)]
)
def test_cleanup_keeps_the_file_of_a_running_writer(tmp_path, monkeypatch, target, name, value):
    monkeypatch.setattr(target, name, value)
    with write_transaction({tmp_path / "fit.pkl": b"a"}):
        monkeypatch.undo()
        remove_partial_files(tmp_path)
    assert (tmp_path / "fit.pkl").read_bytes() == b"a"


def test_partial_file_of_another_machine_expires(tmp_path):
    (path := tmp_path / f".0-{os.getppid()}-ab.partial").touch()
    os.utime(path, (0, 0))
    remove_partial_files(tmp_path)
    assert not path.exists()
