"""The size and times of each input at the last inventory, so that unchanged files are not read."""

import os
import stat
from pathlib import Path
from typing import Any

from bench.compute.files import digest, read_json
from bench.features.formats import SUFFIXES
from bench.images.sources import (
    MULTI_FILE_SUFFIXES,
    data_files,
    find_files,
    has_slide_suffix,
    is_image,
)
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS


def stamp(path: str) -> list[int | str] | None:
    """A copy can keep a file's size and modification time, but not its change time."""
    try:
        status = os.stat(path)  # noqa: PTH116 (twice as fast over many files)
        if stat.S_ISDIR(status.st_mode) or path.lower().endswith(MULTI_FILE_SUFFIXES):
            files = [file for file in (Path(path), *data_files(Path(path))) if file.is_file()]
            return [digest([[str(file), *_times(file.stat())] for file in files])]
    except (OSError, ValueError):
        return None
    return _times(status)


def _times(status: os.stat_result) -> list[int | str]:
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def listing(workspace: Workspace, folder: Path) -> list[str]:
    """If `folder` holds the workspace, the candidates and reports saved there are no inputs."""
    found = find_files(folder, workspace.outputs())
    if not workspace.root.resolve().is_relative_to(folder.resolve()):
        return found
    inside = "".join(
        f"{part}/" for part in workspace.root.resolve().relative_to(folder.resolve()).parts
    )
    return [
        path
        for path in found
        if is_image(path)
        or has_slide_suffix(path)
        or path.endswith(SUFFIXES)
        or not path.startswith(inside)
    ]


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
