"""Looks over the stored files before a run, while DVC has yet to remove or replace any.

A newer format stops the run. A damaged file comes back from DVC's cache, or else is removed, so
that its stage makes it again. What a killed write left behind goes too.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from bench.compute.files import UNFINISHED, digest, read_json
from bench.compute.formats import FORMATS, DamagedError, damaged, tensor_header
from bench.compute.frames import frame_notes
from bench.compute.progress import say
from bench.features.shards import is_intact
from bench.workspace import pipeline
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry


def put_in_order(workspace: Workspace) -> None:
    """Reads only what has changed since it last ran. No stage may be running."""
    Registry.load(workspace).keep_copy(workspace)
    _check_pins(workspace)
    last = workspace.local / f"looked-over-{digest(FORMATS)[:8]}"
    since, begun = _modified(last), last.with_suffix(".begun")
    begun.touch()
    changed = [file for file in stored_files(workspace) if file.stat().st_ctime_ns >= since]
    strays = [file for file in changed if file.suffix == UNFINISHED]
    # Hashing shards is slow, and those that DVC has just recorded need none.
    recorded = _modified(workspace.pipeline_lock)
    broken = [f for f in changed if not is_whole(workspace, f, _modified(f) >= recorded)]
    for file in (*strays, *_strays_of_single_files(workspace)):
        file.unlink(missing_ok=True)
    if broken:
        _repair(workspace, broken)
    begun.replace(last)


def stored_files(workspace: Workspace) -> Iterator[Path]:
    folders = [workspace.store, workspace.predictions, workspace.selections.parent, workspace.plots]
    folders += [workspace.robustness, workspace.explanations, workspace.sweeps, workspace.controls]
    for top in folders:
        for folder, _, names in os.walk(top):
            yield from (Path(folder, name) for name in names if not name.startswith("."))
    yield from filter(Path.exists, _single_files(workspace))


def is_whole(workspace: Workspace, file: Path, thoroughly: bool = True) -> bool:
    """Raises an error for a newer format."""
    try:
        if file.suffix == ".json":
            read_json(file)
        elif file.suffix == ".parquet":
            frame_notes(file)
        elif file.suffix == ".safetensors":
            tensor_header(file)
            return not (thoroughly and file.is_relative_to(workspace.store)) or is_intact(file)
        elif file == workspace.board:
            from bench.board.board_file import check_board

            check_board(file)
    except DamagedError:
        return False
    return True


def draw_attention(file: Path) -> None:
    """Damage can leave a file's times as they were, and then neither DVC nor a run would look."""
    with contextlib.suppress(OSError):
        os.utime(file)


def _single_files(workspace: Workspace) -> list[Path]:
    return [workspace.board, workspace.metrics, workspace.readme, workspace.weights]


def _strays_of_single_files(workspace: Workspace) -> Iterator[Path]:
    for file in (*_single_files(workspace), workspace.pipeline_lock):
        yield from file.parent.glob(f"{file.name}.*{UNFINISHED}*")  # DuckDB adds `.wal`


def _check_pins(workspace: Workspace) -> None:
    if workspace.weights.exists() and not is_whole(workspace, workspace.weights):
        raise damaged(workspace.weights, "Restore it from git, or delete it to pin weights anew.")


def _repair(workspace: Workspace, files: list[Path]) -> None:
    for file in files:
        file.unlink()
    pipeline.restore(workspace, files)
    for file in files:
        name = workspace.stored_path(file)
        if not file.exists():
            say(f"{name} was damaged, and will be made again.")
        elif is_whole(workspace, file):
            say(f"{name} was damaged, and is restored from DVC's copy.")
        else:
            file.unlink()
            say(f"{name} is damaged in DVC's copy too. If this run fails, use `dvc repro --force`.")


def _modified(file: Path) -> int:
    return file.stat().st_mtime_ns if file.exists() else 0
