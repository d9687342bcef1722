"""The size and times of each input at the last inventory, so that unchanged files are not read."""

import os
from pathlib import Path
from typing import Any

from bench.cohort.files import find_files
from bench.compute.files import digest, read_json
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS


def stamp(path: str) -> list[int] | None:
    """A copy can keep a file's size and modification time, but not its change time."""
    try:
        status = os.stat(path)  # noqa: PTH116 (twice as fast over many files)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def listing(workspace: Workspace, folder: Path) -> list[str]:
    return find_files(folder, workspace.own_files())


def load_seen(workspace: Workspace) -> dict[str, Any]:
    """For each input, `files` (path → stamp, hashes) and, if searched, `folder` and `listing`."""
    try:
        seen = read_json(workspace.seen_files)
    except (OSError, ValueError):
        return {}
    return seen["inputs"] if seen["method"] == METHODS["pixels"] else {}


def has_changed(workspace: Workspace, seen: dict[str, Any]) -> bool:
    if "folder" in seen and digest(listing(workspace, Path(seen["folder"]))) != seen["listing"]:
        return True
    return any(stamp(path) != known[0] for path, known in seen["files"].items())
