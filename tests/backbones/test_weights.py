import hashlib
import socket
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from ringtrue.backbones import weights
from ringtrue.backbones.weights import Weights, locate
from ringtrue.errors import RingtrueError

CONTENT = b"the published weights"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "cache_dir", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def models(tmp_path):
    (tmp_path / "models").mkdir()
    return tmp_path / "models"


@pytest.fixture
def served(tmp_path):
    """The file that the server hands out."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/net.pth").write_bytes(CONTENT)
    return tmp_path / "site/net.pth"


@pytest.fixture
def pinned(served, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=served.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/net.pth"
        yield Weights("net.pth", url, hashlib.sha256(CONTENT).hexdigest())
        server.shutdown()


def refusal(pinned, models):
    with pytest.raises(RingtrueError) as caught:
        locate(pinned, models)
    assert pinned.url in str(caught.value)
    return str(caught.value)


def test_the_model_folder_comes_first(pinned, models):
    locate(pinned, None)
    (models / "net.pth").write_bytes(CONTENT)
    assert locate(pinned, models) == models / "net.pth"


def test_a_missing_file_is_downloaded_once_and_to_the_cache(pinned, models, cache, served):
    assert locate(pinned, models).read_bytes() == CONTENT
    served.unlink()
    assert locate(pinned, models) == cache / "net.pth"
    assert not list(models.iterdir())


@pytest.mark.parametrize("folder", ["models", "cache"])
def test_a_wrong_file_is_reported_and_left_alone(pinned, models, tmp_path, folder):
    path = tmp_path / folder / "net.pth"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"fine-tuned")
    assert f"{path} has the wrong checksum" in refusal(pinned, models)
    assert path.read_bytes() == b"fine-tuned"


def test_an_unreadable_file_is_reported(pinned, models):
    (models / "net.pth").mkdir()
    assert "cannot be read" in refusal(pinned, models)


def test_a_failed_download_says_where_to_put_the_file(pinned, models, cache, served):
    served.unlink()
    message = refusal(pinned, models)
    assert "404" in message
    assert f"put it in {models} or {cache}" in message


def test_a_wrong_download_is_not_kept(pinned, models, cache, served):
    served.write_bytes(b"<html>Sign in to this network</html>")
    assert "wrong checksum" in refusal(pinned, models)
    assert not list(cache.iterdir())


def test_a_cache_that_cannot_be_made_is_reported(pinned, models, cache):
    cache.touch()
    assert "downloading it failed" in refusal(pinned, models)


def test_a_silent_server_is_given_up_on(pinned, models, monkeypatch):
    monkeypatch.setattr(weights, "DOWNLOAD_TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/net.pth"
        assert "timed out" in refusal(replace(pinned, url=url), models)
