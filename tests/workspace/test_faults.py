import json
import os
import random
import shutil
import signal
import sys
import time

import numpy as np
import polars as pl
import pytest

from bench.board.reading import Board
from bench.compute.files import read_json, write_json
from bench.compute.formats import DamagedError
from bench.compute.frames import read_frame, write_frame
from bench.workspace import pipeline, submitting
from bench.workspace.layout import Workspace
from bench.workspace.stored_files import stored_files
from bench.workspace.turns import stage_turn
from benchmarks.tiny_study import contents, draw_sample
from benchmarks.watched import KILLED, watched
from tests.support import Shell, stages_run
from tests.warm.programs import can_fork

NAMES = "SELECT DISTINCT name FROM predictions ORDER BY name"


def test_no_changed_bit_of_a_table_becomes_another_number(tmp_path):
    frame, file = pl.DataFrame({"p": np.random.default_rng(0).random(200)}), tmp_path / "t.parquet"
    write_frame(file, frame)
    whole, chance, refused = file.read_bytes(), random.Random(0), 0
    for _ in range(300):
        content = bytearray(whole)
        content[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        file.write_bytes(content)
        try:
            assert read_frame(file).equals(frame)
        except DamagedError:
            refused += 1
    assert refused > 280


@pytest.mark.parametrize("value", [{}, {"format": 7}, [1, 2], 0.5, "text", None])
def test_json_comes_back_as_it_was_given(tmp_path, value):
    write_json(tmp_path / "a.json", value)
    assert read_json(tmp_path / "a.json") == value


@pytest.mark.parametrize("cached", [True, False])
def test_with_every_stored_file_cut_short_one_run_brings_all_back(tiny, cached):
    workspace, before = Workspace(tiny.folder), contents(tiny.folder)
    for file in set(stored_files(workspace)) - {workspace.weights}:
        os.truncate(file, file.stat().st_size // 2)
    for command in (["leaderboard"], ["query", "FROM manifest"], ["compare", "stain", "given"]):
        assert "is damaged. Run `dvc repro`" in tiny.bench(*command, status=1).stderr
    assert "damaged" in tiny.bench("verify", status=1).stdout
    if not cached:
        shutil.rmtree(tiny.folder / ".dvc/cache")
    ran = tiny.repro() if cached else stages_run(tiny.bench("repro").stdout)
    assert (ran == ["inventory", "board"]) == cached  # the metrics file is in no cache
    assert contents(tiny.folder) == before


def test_damage_that_keeps_a_files_times_is_found_and_mended(tiny):
    tiny.bench("repro")
    before, file = contents(tiny.folder), tiny.folder / "leaderboard/predictions/given"
    file /= "predictions.parquet"
    status, content = file.stat(), bytearray(file.read_bytes())
    content[len(content) // 4] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert f"{file.name} is damaged" in tiny.bench("query", NAMES, status=1).stderr
    assert tiny.repro() == ["inventory"] and contents(tiny.folder) == before


def test_a_board_that_is_damaged_within_gives_its_own_numbers_or_none(tiny):
    file, tables = tiny.folder / "leaderboard/board.duckdb", ("metrics", "classes", "folds")
    expected, whole, refused = [Board(file).table(each) for each in tables], file.read_bytes(), 0
    for at in range(5000, len(whole), len(whole) // 12):
        (copy := file.with_name(f"{at}.duckdb")).write_bytes(whole[:at] + b"?" + whole[at + 1 :])
        try:
            assert [Board(copy).table(each) for each in tables] == expected
        except DamagedError:
            refused += 1
    assert refused


def test_a_damaged_registry_that_git_never_had_is_not_lost(tiny):
    before, registry = contents(tiny.folder), tiny.folder / "leaderboard/registry.json"
    os.truncate(registry, 100)
    error = tiny.bench("submit", "late.yaml", status=1).stderr
    shutil.copyfile(error.partition("Copy ")[2].partition(", the last good")[0], registry)
    assert contents(tiny.folder) == before


def test_a_stage_with_no_room_says_so_and_spoils_nothing(tiny):
    board = tiny.board()
    for number in range(3):
        draw_sample(tiny.folder, number, seed=100 + number)
    for stage in (
        ["inventory"],
        ["features", "imported-vectors"],
        ["evaluate", "given"],
        ["board"],
    ):
        error = watched(tiny.folder, "stage", *stage, room=600).stderr
        assert "the disk has no room" in error and "free some space" in error, error
        assert tiny.board() == board and not list(tiny.folder.rglob("*.unfinished*"))
        tiny.bench("stage", *stage)


def test_a_board_that_half_fits_does_not_replace_the_last(tiny):
    before, size = contents(tiny.folder), Workspace(tiny.folder).board.stat().st_size
    error = watched(tiny.folder, "stage", "board", room=size // 2).stderr
    assert "the disk has no room" in error and contents(tiny.folder) == before


def test_an_undoing_that_is_killed_is_finished_by_the_next_command(tiny, tmp_path, monkeypatch):
    def finish_and_be_killed(*_, **__):
        tiny.repro()
        return shutil.copytree(tiny.folder, tmp_path / "killed")

    def guarded(folder):
        return {name: each for name, each in contents(folder).items() if "store/" not in name}

    before = guarded(tiny.folder)
    monkeypatch.setattr(pipeline, "reproduce", finish_and_be_killed)
    submitting.submit(Workspace(tiny.folder), [tiny.folder / "late.yaml"], run=True)
    for point in range(3, 16, 4):
        work = shutil.copytree(tmp_path / "killed", tmp_path / str(point))
        assert KILLED in watched(work, "candidates", kill_at=point).stderr
        assert len(Shell(work).rows("candidates")) == 2 and guarded(work) == before


def test_a_run_waits_for_a_stage_that_outlived_its_dvc(tiny):
    with stage_turn(workspace := Workspace(tiny.folder), "features@hdab-tiles"):
        assert pipeline.is_running(workspace)
        process = tiny.start("bench", "stage", "inventory", warm=can_fork())
        assert "Waiting for an earlier run's `bench stage features" in process.stderr.readline()
    assert process.communicate() and process.returncode == 0


def test_the_board_reads_whole_throughout_a_submit(tiny):
    before, seen = tiny.board(), []
    process = tiny.start("bench", "submit", "late.yaml", warm=can_fork())
    while process.poll() is None:
        result = tiny.bench("leaderboard", "--format", "json")
        seen.append(({row["name"]: row for row in json.loads(result.stdout)}, result.stderr))
        time.sleep(0.5)
    assert process.communicate() and process.returncode == 0
    after = tiny.board()
    assert "late" in after and all(board in (before, after) for board, _ in seen)
    assert any("A running command is rebuilding it" in " ".join(n.split()) for _, n in seen)


def test_a_partial_run_never_shows_results_of_old_and_new_features_together(tiny):
    draw_sample(tiny.folder, 0, seed=100)
    earlier = (
        file := tiny.folder / "leaderboard/predictions/given/predictions.parquet"
    ).read_bytes()
    tiny.bench("repro", "features", "evaluate@given")
    assert tiny.query(NAMES) == [{"name": "given"}]
    assert "out of date" in tiny.bench("compare", "given", "stain", status=1).stderr
    assert "out of date" in tiny.bench("leaderboard").stdout
    file.write_bytes(earlier)
    assert "is from another run" in tiny.bench("query", NAMES, status=1).stderr


def test_a_changed_partial_label_outdates_the_results_that_are_not_rerun(tiny):
    tiny.edit("labels.csv", ",p1,G2", ",p1,G1|G2")
    tiny.bench("repro")
    tiny.edit("labels.csv", ",p1,G1|G2", ",p1,G2|G3")
    tiny.bench("repro", "evaluate@given")
    assert tiny.query(NAMES) == [{"name": "given"}]


@pytest.mark.parametrize(
    ("change", "stale"),
    [
        (lambda shell: shell.edit("params.yaml", "seed: 0", "seed: 1"), "splits"),
        (lambda shell: np.save(shell.folder / "vectors/s0.npy", np.ones(4)), "features@imported"),
    ],
)
def test_no_board_passes_off_old_results_as_those_of_new_inputs(tiny, change, stale):
    change(tiny)
    assert f"The stage {stale}" in tiny.failed_repro("--single-item", "inventory", "board")
    assert "out of date" in tiny.bench("leaderboard").stdout


@pytest.mark.parametrize(
    "moment",
    [
        "sys.addaudithook(lambda e, a: e == 'import' and a[0] == 'typer' and interrupt())",
        "sys.addaudithook(lambda e, a: e == 'import' and a[0] == 'duckdb' and disguised())",
    ],
    ids=["while starting", "inside a library"],
)
def test_ctrl_c_gives_no_traceback(tiny, moment):
    script = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt():
    signal.raise_signal(signal.SIGINT)
def disguised():
    try:
        interrupt()
    except KeyboardInterrupt:
        raise ImportError("initialization failed")
{moment}
from bench.cli.main import main
main()
"""
    result = tiny.run(sys.executable, "-c", script, "leaderboard", status=None)
    assert result.returncode in (130, -signal.SIGINT) and not result.stdout
