import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest
import requests

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.readers import download
from ccsn_eos_kedro.readers.richers import RichersDatabase
from ccsn_eos_kedro.readers.table import WaveformTable

DOI = "10.5281/zenodo.1"
CONTENT = b"-2,-1,0,1,2,EOS\n1,2,3,4,5,SFHo\n"
LINK = "https://zenodo.org/api/records/1/files/runs.csv/content"


class ZenodoHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        status, headers, body = self.server.pages.get(self.path, (404, {}, b""))
        if self.server.throttled.get(self.path):
            self.server.throttled[self.path] -= 1
            status, headers, body = 429, {}, b""
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def zenodo(monkeypatch):
    """A loopback server that receives every request, whatever its host."""
    server = HTTPServer(("127.0.0.1", 0), ZenodoHandler)
    checksum = f"md5:{hashlib.md5(CONTENT).hexdigest()}"
    record = {
        "id": 1,
        "files": [{"key": "runs.csv", "checksum": checksum, "links": {"self": LINK}}],
    }
    server.requested_paths, server.throttled, server.delays_s = [], {}, []
    monkeypatch.setattr(download, "sleep", server.delays_s.append)
    server.pages = {
        f"/{DOI}": (302, {"Location": "https://zenodo.org/records/1"}, b""),
        "/records/1": (200, {}, b""),
        "/api/records/1": (200, {}, json.dumps(record).encode()),
        urlsplit(LINK).path: (200, {}, CONTENT),
    }
    send = requests.adapters.HTTPAdapter.send

    def send_to_loopback(adapter, request, stream, timeout, **_):
        local_request = request.copy()
        local_request.url = f"http://127.0.0.1:{server.server_port}{request.path_url}"
        response = send(adapter, local_request, stream=stream, timeout=timeout)
        response.url, response.request = request.url, request
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_to_loopback)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def read_catalogue(path):
    return WaveformTable(filepath=path, doi=DOI).read()


def test_missing_file_is_downloaded_once_with_a_progress_bar(zenodo, tmp_path, capsys):
    path = tmp_path / "01_raw" / "runs.csv"
    assert read_catalogue(path).table["eos"].tolist() == ["SFHo"]
    assert path.read_bytes() == CONTENT
    assert "100%" in capsys.readouterr().err
    zenodo.requested_paths.clear()
    read_catalogue(path)
    assert not zenodo.requested_paths


@pytest.mark.parametrize(
    ("page", "response", "cause"),
    [
        (urlsplit(LINK).path, (200, {}, CONTENT.upper()), "does not match"),
        (urlsplit(LINK).path, (200, {"Content-Length": 999}, CONTENT[:9]), "was interrupted"),
        (urlsplit(LINK).path, (503, {}, b""), "503"),
        ("/api/records/1", (200, {}, b"<html>"), "not a list of files"),
        (f"/{DOI}", (404, {}, b""), "404"),
    ],
)
def test_failed_download_leaves_no_file(zenodo, tmp_path, page, response, cause):
    zenodo.pages[page] = response
    with pytest.raises(InputError, match=rf"{cause}.*{DOI} and save it as .*runs\.csv"):
        read_catalogue(tmp_path / "runs.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("page", [f"/{DOI}", "/api/records/1", urlsplit(LINK).path])
def test_throttled_request_is_retried_with_backoff(zenodo, tmp_path, page):
    zenodo.throttled[page] = 2
    assert len(read_catalogue(tmp_path / "runs.csv")) == 1
    assert zenodo.delays_s == [5, 20]


def test_persistent_throttling_is_reported_as_temporary(zenodo, tmp_path):
    zenodo.throttled[urlsplit(LINK).path] = 99
    with pytest.raises(InputError, match=r"status 429\. This may be temporary"):
        read_catalogue(tmp_path / "runs.csv")
    assert zenodo.delays_s == [5, 20, 60]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
@pytest.mark.parametrize("umask", [0o002, 0o027])
def test_file_mode_follows_the_umask(zenodo, tmp_path, umask):
    previous_umask = os.umask(umask)
    try:
        read_catalogue(tmp_path / "runs.csv")
    finally:
        os.umask(previous_umask)
    assert (tmp_path / "runs.csv").stat().st_mode & 0o777 == 0o666 & ~umask


def test_richers_database_is_downloaded(zenodo, tmp_path):
    with pytest.raises(InputError, match="is not HDF5"):
        RichersDatabase(filepath=tmp_path / "runs.csv", doi=DOI).read()
    assert (tmp_path / "runs.csv").read_bytes() == CONTENT


def test_download_to_a_url_is_rejected(zenodo):
    with pytest.raises(InputError, match=r"must be a local path, but is the URL memory://runs"):
        read_catalogue("memory://runs.csv")
    assert not zenodo.requested_paths


def test_missing_file_error_lists_the_record_files(zenodo, tmp_path):
    with pytest.raises(InputError, match=rf"{DOI} has no file other\.csv\. Its files: runs\.csv"):
        read_catalogue(tmp_path / "other.csv")


def test_offline_error_names_the_destination(zenodo, tmp_path):
    zenodo.shutdown()
    zenodo.server_close()
    with pytest.raises(InputError, match=rf"cannot be reached.*{DOI} and save it as .*runs\.csv"):
        read_catalogue(tmp_path / "runs.csv")
