"""Logdirs on S3, against a moto server on the loopback interface."""

import os
import pickle
import sys
import threading
import uuid

import boto3
import fsspec
import numpy as np
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from tb_featimp.checkpoints.discovery import Finder, has_checkpoints
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.errors import UnreadableError
from tb_featimp.files import remote
from tb_featimp.files.folder import Folder
from tests.checkpoints.reading import assert_same, find, only_checkpoint, only_problem, streamed
from tests.checkpoints.saving import save_bundle, save_v1, small_model, weights


class Server:
    """Notes the range of each download, and fails as many of them as it is told to."""

    def __init__(self):
        self.moto, self.ranges, self.failures = DomainDispatcherApplication(create_backend_app), [], 0

    def __call__(self, environ, start_response):
        if environ["REQUEST_METHOD"] == "GET" and "list-type" not in environ["QUERY_STRING"]:
            self.ranges.append(environ.get("HTTP_RANGE"))
            if self.failures:
                self.failures -= 1
                start_response("409 Conflict", [])  # One that s3fs does not retry itself.
                return [b"<Error><Code>OperationAborted</Code><Message>Try again</Message></Error>"]
        return self.moto(environ, start_response)

    def bytes_served(self):
        spans = (text.removeprefix("bytes=").split("-") for text in self.ranges)
        return sum(int(last) + 1 - int(first) for first, last in spans)


@pytest.fixture(scope="module")
def server():
    app = Server()
    http = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=http.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        settings = {
            "S3_ENDPOINT": f"http://127.0.0.1:{http.port}",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{http.port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setattr(remote, "RETRY_DELAYS", (0, 0, 0))
        app.client = boto3.Session().client("s3", endpoint_url=settings["S3_ENDPOINT"])
        app.client.create_bucket(Bucket="logs")
        yield app
    http.shutdown()


@pytest.fixture
def upload(server, tmp_path):
    """Copies the test's folder to a prefix of its own, and returns the URL."""
    prefix = f"runs é/{uuid.uuid4().hex}"

    def copy():
        for path in filter(os.path.isfile, tmp_path.rglob("*")):
            key = f"{prefix}/{path.relative_to(tmp_path)}"
            server.client.put_object(Bucket="logs", Key=key, Body=path.read_bytes())
        server.ranges.clear()
        server.failures = 0
        return f"s3://logs/{prefix}/"

    return copy


def test_every_format_reads_as_it_does_locally(tmp_path, upload):
    save_bundle(tmp_path / "a/model-1", weights(global_step=np.int64(600)))
    save_v1(tmp_path / "b/model.ckpt-2", weights())
    small_model().save(tmp_path / "epoch-3.keras")
    small_model(units=5).save_weights(tmp_path / "best.weights.h5")
    (tmp_path / "a/events.out.tfevents.1").write_bytes(b"events")
    url = upload()
    here, there = find(tmp_path), find(url)
    assert (len(there.series), there.problems) == (4, ())
    assert has_checkpoints(Folder(url), 60)
    with Folder(url).open(there.event_files[0].path) as file:
        assert file.read() == b"events"
    for local, distant in zip(here.series, there.series, strict=True):
        assert (local.name, local.checkpoints[0].step) == (distant.name, distant.checkpoints[0].step)
        checkpoint = pickle.loads(pickle.dumps(distant.checkpoints[0]))
        with open_checkpoint(local.checkpoints[0]) as expected, open_checkpoint(checkpoint) as reader:
            assert reader.tensors == expected.tensors
            assert reader.record("keras_config") == expected.record("keras_config")
            assert reader.asset("/data/absent.txt") is None
            for key in reader.tensors:
                assert_same(streamed(reader, key), streamed(expected, key))


def test_finding_and_gathering_download_a_sliver_and_a_refresh_nothing(tmp_path, server, upload):
    table = weights(shape=(100_000, 16))
    save_bundle(tmp_path / "model", table)
    finder, rows = Finder(Folder(upload())), np.array([99_999, 0, 50_000, 1])
    with open_checkpoint(finder.find().series[0].checkpoints[0]) as reader:
        assert_same(reader.gather("dense/kernel", rows), table["dense/kernel"][rows])
    assert 0 < server.bytes_served() < 1000
    server.ranges.clear()
    assert finder.find().series
    assert server.ranges == []


def test_failed_requests_are_retried_and_a_lasting_failure_is_not_remembered(tmp_path, server, upload):
    save_bundle(tmp_path / "model", weights())
    finder = Finder(Folder(upload()))
    server.failures = 100
    assert "Check the disk or the connection" in finder.find().problems[0].message
    server.failures = 3
    assert (len(finder.find().series), server.failures) == (1, 0)


def test_an_object_that_is_replaced_in_mid_read_is_noticed(tmp_path, upload):
    small_model(1).save_weights(tmp_path / "best.weights.h5")
    before = only_checkpoint(upload())
    with open_checkpoint(before) as reader:
        small_model(2).save_weights(tmp_path / "best.weights.h5")
        assert only_checkpoint(upload()).fingerprint != before.fingerprint
        with pytest.raises(UnreadableError, match="rewritten"):
            streamed(reader, "layers/dense/vars/0")


def test_a_bucket_that_does_not_exist_is_named(server):
    assert "s3://typo/run does not exist" in only_problem("s3://typo/run").message


@pytest.mark.parametrize(("scheme", "package"), [("s3", "s3fs"), ("gs", "gcsfs")])
def test_a_missing_package_is_named(monkeypatch, scheme, package):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, scheme, raising=False)
    assert scheme in fsspec.available_protocols()
    assert f"pip install {package}" in only_problem(f"{scheme}://bucket/run").message


def test_an_unknown_scheme_is_named():
    assert "Check the URL" in only_problem("nonsense://bucket/run").message
