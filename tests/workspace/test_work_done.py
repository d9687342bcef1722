"""What makes commands quick, shown by counting work."""

import re
import sys
from collections import Counter

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from bench.cli.main import app
from bench.images import reading
from bench.images.copies import neighbours, search
from bench.workspace.hashing import Hasher, hash_image
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS
from benchmarks.commands import STEPS
from benchmarks.planted_copies import texture
from tests.support import Shell

HEAVY = {"numpy", "polars", "pandas", "scipy", "torch", "dvc", "PIL", "rich.console"}


@pytest.mark.parametrize("command", ["--help", "leaderboard"])
def test_the_quickest_commands_import_nothing_heavy(evaluated_once, command):
    log = Shell(evaluated_once).run(sys.executable, "-X", "importtime", "-m", "bench", command)
    imported = set(re.findall(r"\| +(\S+)$", log.stderr, re.MULTILINE))
    assert "typer" in imported
    assert not imported & HEAVY


def test_an_image_is_decoded_once_for_its_hash_and_the_search(tmp_path, monkeypatch):
    names, workspace, decoded = ["a.png", "b.png", "c.png"], Workspace(tmp_path), Counter()
    for seed, name in enumerate(names):
        texture(seed).save(tmp_path / name)
    expected = {name: hash_image(tmp_path / name, False) for name in names}
    read = reading.read_rgb
    for module in (reading, search):
        monkeypatch.setattr(module, "read_rgb", lambda p: decoded.update([p.name]) or read(p))
    for _ in range(2):
        hasher = Hasher(workspace)
        assert hasher.hash("cohort", tmp_path, names, images=True) == expected
        hasher.save()
        files = {each.pixels: tmp_path / name for name, each in expected.items()}
        assert search.find_cached(files, workspace.signatures(METHODS["copies"])) == []
    assert decoded == dict.fromkeys(names, 1)


def test_the_forest_uses_one_blas_thread_and_is_the_same_on_any_cores(monkeypatch):
    points, threads = np.random.default_rng(0).integers(256, size=(500, 16), dtype=np.uint8), set()
    distances = neighbours.squared_distances

    def watched(*arrays):
        threads.update(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas")
        return distances(*arrays)

    monkeypatch.setattr(neighbours, "squared_distances", watched)
    found = []
    for cores in ("1", "4"):
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        with threadpool_limits(2, "blas"):
            found.append(neighbours.Forest(points).nearest(np.arange(500)))
    assert threads <= {1}
    np.testing.assert_array_equal(*found)


def test_the_benchmark_times_every_command():
    commands = {each.callback.__name__ for each in app.registered_commands if not each.hidden}
    assert commands <= {step.title.split("`")[1].split()[1] for step in STEPS}
