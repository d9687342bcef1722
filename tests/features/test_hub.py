import hashlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from bench.features.encoders import Weights
from bench.features.hub import fetch_weights, pin_timm_model, resolve_weights
from bench.spec.errors import BenchError, SettingsError

CONTENT, REVISION = b"some weights", "c" * 40
SHA256 = hashlib.sha256(CONTENT).hexdigest()
WEIGHTS = Weights(repository="lab/encoder", gated=True)
PINNED = WEIGHTS.model_copy(update={"revision": REVISION, "sha256": SHA256})


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if self.path.startswith("/api/"):  # the client's own errands, which it runs now and then
            self.send_error(404)
            return
        self.server.requests.append((self.command, self.path))
        self.server.answering.wait()
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", f'"{self.server.etag}"')
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        if not self.path.startswith("/api/"):
            self.wfile.write(CONTENT)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on the loopback interface that serves one file under any name, and an empty cache."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.status, server.etag, server.requests = 200, SHA256, []
    server.answering = threading.Event()
    server.answering.set()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.answering.set()
    server.shutdown()
    server.server_close()


def assert_refused_with_advice(weights, reason):
    with pytest.raises(BenchError, match=reason) as refusal:
        resolve_weights(weights)
    advice = ["https://huggingface.co/lab/encoder", "hf auth login", "HF_TOKEN", "weights: PATH"]
    assert [each for each in advice if each not in str(refusal.value)] == []


def test_resolving_downloads_nothing(hub):
    assert resolve_weights(WEIGHTS) == PINNED
    assert hub.requests == [("HEAD", "/lab/encoder/resolve/main/model.safetensors")]


def test_a_pin_is_kept_and_the_download_is_held_to_it(hub):
    other = PINNED.model_copy(update={"sha256": "0" * 64})
    assert resolve_weights(other) == other
    with pytest.raises(BenchError, match="not the pinned weights of lab/encoder"):
        fetch_weights(other)
    assert all(f"/resolve/{REVISION}/" in path for _, path in hub.requests)


def test_a_tag_that_is_no_hash_is_not_taken_for_one(hub):
    hub.etag = "a" * 40
    assert resolve_weights(WEIGHTS) == PINNED


def test_a_config_is_downloaded_beside_the_checkpoint(hub):
    file = fetch_weights(WEIGHTS.model_copy(update={"config": "config.json"}))
    assert (file.parent / "config.json").is_file()


@pytest.mark.parametrize("weights", [WEIGHTS, PINNED])
@pytest.mark.parametrize(
    ("status", "reason"), [(401, "refused"), (403, "refused"), (404, "404"), (503, "503")]
)
def test_a_refusal_says_what_to_do(hub, weights, status, reason):
    hub.status = status
    assert_refused_with_advice(weights, reason)


def test_a_silent_hub_is_not_waited_for(hub, monkeypatch):
    monkeypatch.setattr("bench.features.access.SECONDS_TO_ANSWER", 0.1)
    hub.answering.clear()
    assert_refused_with_advice(WEIGHTS, "timed out")
    assert len(hub.requests) == 1


def test_offline_mode_needs_only_the_cache(hub, monkeypatch):
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        assert_refused_with_advice(WEIGHTS, "offline mode")
    file = fetch_weights(WEIGHTS)
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert resolve_weights(WEIGHTS) == resolve_weights(PINNED) == PINNED
    assert fetch_weights(PINNED) == file
    assert hub.requests == []
    assert_refused_with_advice(WEIGHTS.model_copy(update={"revision": "d" * 40}), "offline mode")


def test_a_damaged_copy_in_the_cache_does_not_become_the_pin(hub):
    fetch_weights(PINNED).write_bytes(CONTENT[:4])
    hub.status = 503
    assert resolve_weights(WEIGHTS) == PINNED
    with pytest.raises(BenchError, match="Delete the file"):
        fetch_weights(WEIGHTS)


def test_a_local_checkpoint_is_pinned_without_the_hub(hub, tmp_path):
    file = tmp_path / "model.safetensors"
    file.write_bytes(CONTENT)
    weights = resolve_weights(WEIGHTS.model_copy(update={"path": str(tmp_path)}))
    assert (weights.revision, weights.sha256, fetch_weights(weights)) == (None, SHA256, file)
    assert pin_timm_model("timm:resnet18", tmp_path).weights.sha256 == SHA256
    file.write_bytes(b"other weights")
    with pytest.raises(BenchError, match="not the pinned weights"):
        fetch_weights(weights)
    file.unlink()
    with pytest.raises(SettingsError, match="holds no"):
        fetch_weights(weights)
    assert hub.requests == []


def test_checking_access_loads_no_torch():
    code = "import sys, bench.features.hub; print({'torch', 'timm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
