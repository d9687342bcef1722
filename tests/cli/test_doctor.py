import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from bench.features import access
from bench.features.catalogue import ENCODERS
from bench.workspace import doctor
from tests.compute.cluster_support import closed_address
from tests.support import Shell


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.server.answering.wait()
        self.send_response(401 if "UNI2" in self.path else 503 if "Virchow" in self.path else 200)
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", '"tag"')
        self.send_header("Content-Length", "47000000")
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """On the loopback interface, with an empty cache, for this process and for commands."""
    server = Server(("127.0.0.1", 0), Handler)
    server.requests, server.answering = [], threading.Event()
    server.answering.set()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    for name, value in (("HF_ENDPOINT", endpoint), ("HF_HUB_CACHE", str(tmp_path / "cache"))):
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.answering.set()
    server.shutdown()
    server.server_close()


def cache(folder, encoder, revision=None):
    weights = ENCODERS[encoder].weights
    repository = folder / "cache" / f"models--{weights.repository.replace('/', '--')}"
    (copy := repository / "snapshots" / (revision or weights.revision)).mkdir(parents=True)
    (copy / weights.file).write_text("weights")


def test_doctor_needs_no_workspace_and_downloads_nothing(hub, tmp_path, monkeypatch):
    cache(tmp_path, "resnet18")
    cache(tmp_path, "resnet50", revision="not the pinned one")
    monkeypatch.setenv("BENCH_DEVICE", "cpu")
    rows = Shell(tmp_path).rows("doctor")
    found = {(row["check"], row["name"]): f"{row['status']} {row['detail']}" for row in rows}
    assert {("device", "cpu"), ("scheduler", "none")} < found.keys()
    assert {("precision", "float32"), ("precision", "bfloat16")} & found.keys()
    assert found["extra", "cluster"].startswith("pass installed: distributed")
    assert found["weights", "resnet18"].startswith("pass cached")
    assert found["weights", "resnet50"] == "pass downloadable: timm/resnet50.a1_in1k, 47 MB"
    assert found["weights", "uni2-h"].startswith("warn gated: ask for access at https://")
    assert found["weights", "virchow2"] == "warn unreachable: the hub answers HTTP 503"
    assert len(hub.requests) == len(ENCODERS) - 1


def test_a_silent_hub_is_not_waited_for_and_offline_mode_asks_nothing(hub, monkeypatch):
    monkeypatch.setattr(access, "SECONDS_TO_ANSWER", 0.1)
    hub.answering.clear()
    assert access.access_to(ENCODERS["uni"].weights) == ("unreachable", "timed out")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in access.access_to(ENCODERS["resnet18"].weights).detail
    assert not [path for path in hub.requests if "resnet18" in path]


def test_wrong_settings_fail_and_a_missing_extra_warns(hub, monkeypatch):
    monkeypatch.setenv("BENCH_DEVICE", "cuda:99")
    monkeypatch.setenv("BENCH_SCHEDULER", closed_address())
    monkeypatch.setattr("bench.compute.cluster.workers.SECONDS_TO_CONNECT", 0.3)
    monkeypatch.setitem(sys.modules, "pyvips", None)
    found = {each.check: each for each in doctor.examine() if each.status != "pass"}
    assert found["device"].status == found["scheduler"].status == "fail"
    assert "no Dask scheduler answers" in found["scheduler"].detail
    assert found["extra"].status == "warn" and 'pip install ".[slides]"' in found["extra"].detail


def test_a_driver_that_torch_cannot_use_warns(monkeypatch):
    monkeypatch.setenv("BENCH_DEVICE", "cpu")
    monkeypatch.setattr("shutil.which", lambda program: f"/usr/bin/{program}")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.version.cuda", None)
    [warning] = [each for each in doctor._devices() if each.status == "warn"]
    assert warning.name == "cuda" and warning.detail.endswith("was built without CUDA")
