"""Locks that keep two writers apart. The system frees them when their process dies.

A stage has its own, since it runs on when DVC alone is killed, and DVC would then start another.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

from bench.compute.progress import say
from bench.workspace.layout import Workspace


@contextmanager
def turn(lock: Path, holder: str) -> Iterator[None]:
    from filelock import FileLock, Timeout

    held = FileLock(lock)
    try:
        held.acquire(timeout=1)
    except Timeout:
        say(f"Waiting for {holder} to finish.")
        held.acquire()
    try:
        yield
    finally:
        held.release()


@contextmanager
def if_free(lock: Path) -> Iterator[bool]:
    """Holds the lock if nobody else does, and says whether."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        try:
            free = bool(held.enter_context(FileLock(lock, blocking=False)))
        except Timeout:
            free = False
        yield free


def stage_turn(workspace: Workspace, stage: str) -> AbstractContextManager[None]:
    lock = _folder(workspace) / quote(stage, safe="@")
    return turn(lock, f"an earlier run's `bench stage {stage.replace('@', ' ')}`")


def wait_for_stages(workspace: Workspace, but: str) -> None:
    for stage in set(running_stages(workspace)) - {but}:
        with stage_turn(workspace, stage):
            pass


def running_stages(workspace: Workspace) -> Iterator[str]:
    for lock in _folder(workspace).glob("*"):
        with if_free(lock) as free:
            if not free:
                yield lock.name


def _folder(workspace: Workspace) -> Path:
    return workspace.local / "stages"
