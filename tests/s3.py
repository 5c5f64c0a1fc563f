"""An S3 server on loopback. Import the fixtures: ``from s3 import bucket, s3_server``."""

import logging
import os
import uuid
from typing import NamedTuple

import pytest
from upath import UPath


class Bucket(NamedTuple):
    url: str
    credentials: dict
    path: UPath


@pytest.fixture(scope="session")
def s3_server():
    """The address of the server."""
    pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An empty bucket. No client, here or in a subprocess, uses other credentials or endpoints."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server)
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    credentials = {"key": "dummy-key", "secret": "dummy-secret", "endpoint_url": s3_server}
    url = f"s3://bucket-{uuid.uuid4().hex[:12]}"
    path = UPath(url, **credentials)
    path.fs.mkdir(url)
    return Bucket(url, credentials, path)
