import shutil

import pytest
from safetensors.numpy import load_file, save_file

from bench.compute.files import read_json
from bench.features.catalogue import ENCODERS
from bench.features.hub import fetch_weights
from tests.support import Shell, noise_image, stages_run


@pytest.fixture
def shell(tmp_path):
    for number in range(16):
        noise_image(tmp_path / f"{number}.png", number)
    lines = [f"{number}.png,p{number},{'AB'[number % 2]}" for number in range(16)]
    (tmp_path / "labels.csv").write_text("\n".join(["path,patient,label", *lines]))
    return Shell(tmp_path)


def go_offline(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))


def test_missing_access_is_refused_before_any_work(shell, tmp_path, monkeypatch):
    go_offline(monkeypatch, tmp_path)
    shell.bench("init", ".", "--table", "labels.csv", "--classes", "A,B", "--pool", "p53-study")
    error = shell.failed_repro()
    for part in ("uni2-h", "virchow2", "huggingface.co/MahmoodLab/CONCH", "hf auth login"):
        assert part in error
    assert not (tmp_path / "store/manifest.parquet").exists()


def test_local_weights_work_offline_and_a_bad_checkpoint_costs_nothing(
    shell, tmp_path, monkeypatch
):
    weights = ENCODERS["resnet18"].weights
    (tmp_path / "w").mkdir()
    good = shutil.copy(fetch_weights(weights), tmp_path / "w/model.safetensors")
    (tmp_path / "cut.safetensors").write_bytes(good.read_bytes()[:9_000_000])
    go_offline(monkeypatch, tmp_path)
    shell.bench("init", ".", "--table", "labels.csv", "--classes", "A,B", "--pool", "none")

    def submit(name, encoder, status=0):
        (tmp_path / "c.yaml").write_text(f"name: {name}\nencoder: {encoder}\nhead: softmax")
        return shell.bench("submit", "c.yaml", status=status).stderr

    submit("local", "{name: resnet18, weights: w}")
    [pin] = read_json(tmp_path / "leaderboard/weights.json").values()
    assert pin["sha256"] == weights.sha256
    board = shell.board()
    for encoder, file in (("resnet18", "cut.safetensors"), ("uni", "w/model.safetensors")):
        error = submit("bad", f"{{name: {encoder}, weights: {file}}}", status=1)
        assert f"{encoder}: " in error and file in error
        assert stages_run(error) == ["inventory"]
    assert shell.board() == board

    tensors = load_file(good)
    save_file(tensors | {"bn1.bias": tensors["bn1.bias"] + 1}, tmp_path / "w/new")
    (tmp_path / "w/new").replace(good)
    assert "out of date" in shell.bench("leaderboard").stdout
    shell.repro()
    assert any("overwritten 1 time" in flag for flag in shell.board()["local"]["flags"])

    shutil.rmtree(tmp_path / "w")
    assert set(shell.repro()) <= {"inventory", "board"}
