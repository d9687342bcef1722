"""Two shortcuts through DVC's bookkeeping, which would take seconds with hundreds of stages.

They change neither what DVC decides nor what it stores. `python -m dvc` runs without them.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from dvc import dvcfile, rwlock
from dvc.stage.serialize import to_lockfile
from dvc.utils.serialize import dumps_yaml

from bench.workspace.lock_file import replace_entry

Claim = Callable[..., AbstractContextManager[None]]

_rewrite_lock = dvcfile.Lockfile.dump_stages


@cache  # a virtual environment reads foldwise.pth twice
def take_shortcuts() -> None:
    dvcfile.Lockfile.dump_stages = splice_entries
    rwlock.rwlock = claiming_once(rwlock.rwlock)


def splice_entries(lock: Any, stages: list[Any], **options: Any) -> None:
    """DVC would parse and rewrite the entry of every other stage too, and do so in place."""
    file = Path(lock.path)
    for stage in stages:
        before = file.read_bytes() if file.exists() else None
        if not replace_entry(file, dumps_yaml({"stages": to_lockfile(stage, **options)})):
            _rewrite_lock(lock, [stage], **options)
        elif file.read_bytes() != before:
            lock.repo.scm_context.track_file(lock.relpath)


def claiming_once(claim: Claim) -> Claim:
    """DVC claims a stage's paths, then again for each step, and each claim writes a file twice."""
    held: list[tuple[set[str], set[str]]] = []

    @contextmanager
    def unless_held(
        folder: str, fs: Any, command: str, read: list[str], write: list[str], hardlink: bool
    ) -> Iterator[None]:
        if any(readable >= set(read) and writable >= set(write) for readable, writable in held):
            yield
            return
        with claim(folder, fs, command, read, write, hardlink):
            held.append(({*read, *write}, set(write)))
            try:
                yield
            finally:
                held.pop()

    return unless_held
