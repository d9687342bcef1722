"""A seeded sample of the campaign in benchmarks/kills.py."""

import signal

import pytest

from bench.cohort.demo import drawing
from bench.features.store import FeatureStore
from bench.workspace import hashing
from bench.workspace.layout import Workspace
from bench.workspace.methods import STAGES
from bench.workspace.stages.demo import ensure_demo
from benchmarks.forked import forked
from benchmarks.kills import kill_command, kill_stages, prepared
from benchmarks.tiny_study import contents, draw_sample, register_study, succeed


def test_every_stage_survives_a_kill(tmp_path):
    register_study(study := tmp_path / "study")
    succeed(study, "dvc", "repro", film=tmp_path / "film")
    kills = list(kill_stages(tmp_path / "film", tmp_path, most=1))
    assert {each.what for each in kills} == set(STAGES)
    assert [each for each in kills if each.fault] == []


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    register_study(study := tmp_path_factory.mktemp("plain"), analyses=False)
    succeed(study, "dvc", "repro")
    return study


@pytest.fixture(scope="module")
def with_late(plain, tmp_path_factory):
    work = prepared(plain, tmp_path_factory.mktemp("late"), "dvc repro")
    succeed(work, "dvc", "repro")
    return contents(work)


@pytest.mark.parametrize("ending", ["Ctrl-C", "kill -9 of the parent alone"])
def test_a_real_repro_survives_a_signal(plain, with_late, tmp_path, ending):
    kill = kill_command(plain, tmp_path, "dvc repro", ending, "stage evaluate late", with_late)
    assert kill and kill.fault is None


def test_a_replaced_feature_file_counts_once_however_often_the_stage_is_killed(plain, tmp_path):
    work = prepared(plain, tmp_path, "bench submit")
    draw_sample(work, 0, seed=100)
    succeed(work, "bench", "stage", "inventory")
    command, store = ("bench", "stage", "features", "imported-vectors"), work / "store/features"
    for point in range(1, 30):
        if forked(work, *command, kill_at=point).returncode != -signal.SIGKILL:
            break
    assert point > 3 and FeatureStore(store / "imported-vectors").overwrites() == 1


def test_an_interrupted_inventory_reads_no_file_twice(tmp_path, monkeypatch):
    names, read = [f"{number}.npy" for number in range(6)], []
    for name in names:
        (tmp_path / name).write_text(name)
    workspace = Workspace(tmp_path)
    first = hashing.Hasher(workspace).hash("set", tmp_path, names[:4], images=False)
    (tmp_path / names[0]).write_text("other content")
    monkeypatch.setattr(hashing, "file_digest", lambda file: read.append(file.name) or "new")
    again = hashing.Hasher(workspace).hash("set", tmp_path, names, images=False)
    assert sorted(read) == [names[0], *names[4:]] and again[names[1]] == first[names[1]]


def test_a_demo_that_was_killed_as_it_began_is_drawn_again(tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "write_cohort", lambda folder, _: (folder / "a.png").touch())
    (tmp_path / ".synthetic.json.0a1b2c3d.unfinished").touch()
    ensure_demo(tmp_path, seed=0)
    assert {each.name for each in tmp_path.iterdir()} == {".synthetic.json", "a.png"}
