import json
import tarfile

import duckdb
import polars as pl
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from bench.compute.formats import FORMAT_KEY, FORMATS
from bench.workspace.layout import Workspace
from bench.workspace.stored_files import is_whole, stored_files
from benchmarks.tiny_study import contents, draw_sample
from tests.support import CHECKOUT, Shell
from tests.workspaces.make import ANSWERS, answers, predicted

SAVED = sorted(CHECKOUT.glob("tests/workspaces/*.tar.xz"))


def unpacked(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    shell = Shell(folder / "study")
    shell.run("git", "init")
    return shell


def assert_alike(found, expected):
    for part, rows in expected.items():
        for row, before in zip(found[part], rows, strict=True):
            for key, value in before.items():
                assert row[key] == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize("archive", SAVED, ids=lambda path: path.name)
def test_a_saved_workspace_opens_whole_and_goes_on(archive, tmp_path):
    shell = unpacked(archive, tmp_path)
    workspace, expected = Workspace(shell.folder), json.loads((shell.folder / ANSWERS).read_text())
    files = list(stored_files(workspace))
    assert len(files) > 100 and all(is_whole(workspace, file) for file in files)
    assert_alike(answers(shell) | predicted(shell), expected)
    assert "permutation" in {row["check"] for row in shell.rows("audit")}
    assert shell.rows("show", "stain", "--section", "folds")

    shell.bench("submit", "--no-run", "late.yaml")
    assert "evaluate@late" in shell.bench("repro").stdout
    assert {row["status"] for row in shell.rows("verify")} == {"pass"}
    values = {row["name"]: row["value"] for row in expected["board"] if row["rank"]}
    board = shell.board()
    assert {name: board[name]["value"] for name in values} == pytest.approx(values)


def format_of(file, new=None):
    """Read, and perhaps changed, with the libraries alone."""
    change = {FORMAT_KEY: new} if new else {}
    if file.suffix == ".json":
        notes = json.loads(file.read_text())
        if new:
            file.write_text(json.dumps(notes | change))
    elif file.suffix == ".parquet":
        notes = pl.read_parquet_metadata(file)
        if new:
            pl.read_parquet(file.read_bytes()).write_parquet(file, metadata={FORMAT_KEY: str(new)})
    elif file.suffix == ".safetensors":
        with safe_open(file, "np") as opened:
            notes = json.loads(opened.metadata()["about"])
        if new:
            save_file(load_file(file), file, {"about": json.dumps(notes | change)})
    else:
        with duckdb.connect(file, read_only=not new) as board:
            notes = json.loads(board.execute("FROM about").fetchall()[0][0])
            if new:
                board.execute("UPDATE about SET facts = ?", [json.dumps(notes | change)])
    return int(notes[FORMAT_KEY])


def test_every_stored_file_carries_its_format(tiny_finished):
    workspace = Workspace(tiny_finished)
    found = {
        ({".duckdb": "board"}.get(file.suffix, file.suffix[1:]), format_of(file))
        for file in (*stored_files(workspace), workspace.registry)
        if file.suffix in (".json", ".parquet", ".safetensors", ".duckdb")
        and file.parent != workspace.plots  # only DVC reads those
    }
    assert found == set(FORMATS.items())


@pytest.mark.parametrize(
    ("pattern", "reader"),
    [
        ("leaderboard/registry.json", ["candidates"]),
        ("leaderboard/board.duckdb", ["leaderboard"]),
        ("leaderboard/predictions/given/predictions.parquet", ["query", "FROM predictions"]),
        ("leaderboard/predictions/given/models.safetensors", ["verify"]),
        ("store/features/hdab-tiles/shard-*", ["verify"]),
    ],
)
def test_a_newer_file_is_refused_and_never_rebuilt_over(tiny, pattern, reader):
    [file] = tiny.folder.glob(pattern)
    format_of(file, new=99)
    tiny.edit("params.yaml", "seed: 0", "seed: 1")
    before = contents(tiny.folder)
    for error in (tiny.bench(*reader, status=1).stderr, tiny.failed_repro()):
        assert f"{file.name} is from a newer Foldwise" in error and "Upgrade" in error
    assert contents(tiny.folder) == before


def commit(shell, message):
    shell.run("git", "add", "--all", "--", ":!images", ":!vectors", ":!labels.csv")
    shell.run("git", "commit", "--message", message)
    shell.run("dvc", "push")


def test_a_clone_pulls_the_board_without_the_inputs_and_can_go_back(tiny, tmp_path):
    tiny.run("dvc", "remote", "add", "--default", "lab", tmp_path / "remote")
    commit(tiny, "First")
    first, stored = answers(tiny), contents(tiny.folder)
    draw_sample(tiny.folder, 0, seed=100)
    tiny.edit("labels.csv", ",p1,G2", ",p1,G3")
    tiny.bench("submit", "--no-run", "late.yaml")
    tiny.bench("repro")
    commit(tiny, "Second")
    second = answers(tiny)
    assert first["predictions"] != second["predictions"]

    tiny.run("git", "clone", ".", tmp_path / "clone")
    clone = Shell(tmp_path / "clone")
    assert "dvc pull" in clone.bench("leaderboard", status=1).stderr
    clone.run("dvc", "pull")
    assert answers(clone) == second
    assert clone.repro() == ["inventory"]
    assert clone.run("git", "status", "--porcelain").stdout == ""

    shard = min(clone.folder.glob("store/features/imported-vectors/shard-*"))
    shard.write_bytes(shard.read_bytes()[:-1] + b"?")
    assert clone.repro() == ["inventory"]  # only DVC has those features now

    clone.run("git", "checkout", "HEAD~")
    shown = clone.bench("leaderboard").stdout
    assert "out of date" in shown and "dvc checkout" in " ".join(shown.split())
    assert clone.query("FROM predictions WHERE sample = 's1' AND label <> 2") == []
    clone.run("dvc", "pull")
    assert "out of date" not in clone.bench("leaderboard").stdout
    assert answers(clone) == first and clone.repro() == ["inventory"]
    assert contents(clone.folder) == stored

    clone.run("git", "checkout", "-")
    clone.run("dvc", "checkout")
    assert answers(clone) == second
