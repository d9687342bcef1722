"""The size and times of each input at the last inventory, so that unchanged files are not read."""

import os
from pathlib import Path
from typing import Any

from bench.cohort.files import find_files, is_image
from bench.compute.files import digest, read_json
from bench.features.formats import SUFFIXES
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
    """If `folder` holds the workspace, the candidates and reports saved there are no inputs."""
    found = find_files(folder, workspace.outputs())
    if not workspace.root.resolve().is_relative_to(folder.resolve()):
        return found
    inside = "".join(
        f"{part}/" for part in workspace.root.resolve().relative_to(folder.resolve()).parts
    )
    return [p for p in found if is_image(p) or p.endswith(SUFFIXES) or not p.startswith(inside)]


def load_seen(workspace: Workspace) -> dict[str, Any]:
    """For each input, `files` (path → stamp, hashes) and, if searched, `folder` and `listing`."""
    try:
        seen = read_json(workspace.seen_files)
    except (OSError, ValueError):
        return {}
    return seen["inputs"] if seen["method"] == METHODS["inventory"] else {}


def has_changed(workspace: Workspace, seen: dict[str, Any]) -> bool:
    if "folder" in seen and digest(listing(workspace, Path(seen["folder"]))) != seen["listing"]:
        return True
    return any(stamp(path) != known[0] for path, known in seen["files"].items())
