"""A seeded sample of the campaign in benchmarks/kills.py."""

import shutil

import pytest

from bench.cohort.demo import drawing
from bench.features.store import FeatureStore
from bench.workspace import hashing
from bench.workspace.layout import Workspace
from bench.workspace.stages.demo import ensure_demo
from benchmarks.kills import filmed, kill_command, kill_stages, prepared
from benchmarks.tiny_study import contents, draw_sample
from benchmarks.watched import KILLED, watched
from tests.support import Shell


def test_one_process_gives_what_dvc_gives_and_survives_a_kill(
    tiny_registered, tiny_finished, tmp_path
):
    study = shutil.copytree(tiny_registered, tmp_path / "study")
    film = filmed(study, tmp_path / "film")
    assert contents(study) == contents(tiny_finished)
    for stage in ("inventory", "features@hdab-tiles", "evaluate@given", "board"):
        assert [each.fault for each in kill_stages(film, tmp_path, 1, stage)] == [None]


@pytest.fixture(scope="module")
def with_late(tiny_finished, tmp_path_factory):
    work = prepared(tiny_finished, tmp_path_factory.mktemp("late"), "bench submit")
    Shell(work).bench("submit", "late.yaml")
    return contents(work)


@pytest.mark.parametrize(
    ("name", "ending"), [("dvc repro", "Ctrl-C"), ("bench submit", "kill -9 of the parent alone")]
)
def test_a_real_command_survives_a_signal(tiny_finished, with_late, tmp_path, name, ending):
    kill = kill_command(tiny_finished, tmp_path, name, ending, "stage evaluate late", with_late)
    assert kill and kill.fault is None


def test_a_replaced_feature_file_counts_once_however_often_the_stage_is_killed(tiny):
    draw_sample(tiny.folder, 0, seed=100)
    tiny.bench("stage", "inventory")
    for point in range(1, 30):
        result = watched(tiny.folder, "stage", "features", "imported-vectors", kill_at=point)
        if KILLED not in result.stderr:
            break
    store = FeatureStore(tiny.folder / "store/features/imported-vectors")
    assert point > 3 and result.returncode == 0 and store.overwrites() == 1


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
