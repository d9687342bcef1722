"""dvc.lock as text. Parsing a long lock as YAML would take seconds."""

import re
from pathlib import Path

from bench.compute.files import file_digest, write_bytes
from bench.spec.errors import BenchError
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry

_START = "schema: '2.0'\nstages:\n"
# A setting of several lines leaves empty ones in its stage's entry.
_STAGE = re.compile(r"^  (\S+):\n((?:(?:    .*)?\n)*)", re.MULTILINE)
_AS_DVC_WRITES = re.compile(re.escape(_START) + r"(?:  [\w@-]+:\n(?:(?:    .*)?\n)*)*")
# Settings that share a value are written as anchors, which are numbered through the whole lock.
_ANCHOR = re.compile(r" &\w")
# Folders do not match, since their hashes end in `.dir`.
_FILE = re.compile(r"- path:\s+(\S+)\s+hash: md5\s+md5: '?([0-9a-f]{32})'?\n")


def replace_entry(lock: Path, one_stage: str) -> bool:
    """Takes in the YAML of a lock with one stage. False if either has some other layout."""
    entry = "schema: '2.0'\n" + one_stage
    text = lock.read_text("utf-8") if lock.exists() else _START
    if not all(_AS_DVC_WRITES.fullmatch(t) and not _ANCHOR.search(t) for t in (text, entry)):
        return False
    stages = dict(_STAGE.findall(text)) | dict(_STAGE.findall(entry))
    entries = "".join(f"  {name}:\n{body}" for name, body in stages.items())
    write_bytes(lock, (_START + entries).encode())
    return True


def keep_whole_entries(workspace: Workspace) -> None:
    """Of a lock that was cut short. The lost stages reuse DVC's run cache and their own files."""
    lock = workspace.pipeline_lock
    text = lock.read_text("utf-8", "replace")
    if re.search(r"(size|nfiles): \d+\Z", text):  # DVC reads it, and an editor may have saved it so
        return
    starts = [each.start() for each in re.finditer(r"^  \S", text, re.MULTILINE)]
    whole = text[: starts[-1]] if starts else text.rstrip(" ")
    if _START.startswith(whole):
        lock.unlink()
    elif _AS_DVC_WRITES.fullmatch(whole):
        write_bytes(lock, whole.encode())


def require_current_inputs(workspace: Workspace) -> None:
    """`dvc freeze` and `dvc repro --single-item` can reach the board past a stale stage.

    Results name their splits, features and settings; only DVC knows what those came from.
    """
    stages = _stages(workspace)
    sets = Registry.load(workspace).feature_sets
    for name in ("manifest", "splits", *(f"features@{slug}" for slug in sets)):
        files = _FILE.findall(stages.get(name, ""))
        if not all(_is_as_recorded(workspace, path, md5) for path, md5 in files):
            raise BenchError(
                f"The stage {name} is out of date. Run `dvc repro`, with no options and no stage "
                "frozen."
            )


def records_another_board(workspace: Workspace) -> bool:
    files, board = dict(_FILE.findall(_stages(workspace).get("board", ""))), workspace.board
    path = board.relative_to(workspace.root).as_posix()
    return path in files and not _is_as_recorded(workspace, path, files[path])


def _stages(workspace: Workspace) -> dict[str, str]:
    lock = workspace.pipeline_lock
    return dict(_STAGE.findall(lock.read_text("utf-8", "replace"))) if lock.exists() else {}


def _is_as_recorded(workspace: Workspace, path: str, md5: str) -> bool:
    file = workspace.root / path
    return file.is_file() and file_digest(file, "md5") == md5
