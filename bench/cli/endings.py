"""How a command ends when it is interrupted or fails: with one message, and no traceback."""

import errno
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench.compute.formats import DamagedError
from bench.compute.progress import say
from bench.spec.errors import BenchError
from bench.workspace.layout import Workspace

INTERRUPTED = 130
# One Ctrl-C reaches a stage twice, from the terminal and from a submit. Its saving must go on.
SECONDS_TO_SAVE = 3
# DuckDB, SQLite and safetensors have errors of their own, which only quote the cause.
_NO_ROOM = [os.strerror(each) for each in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
_NO_ROOM += ["database or disk is full"]


@contextmanager
def clean_ending() -> Iterator[None]:
    interruption = _Interruption()
    try:
        yield
    except BaseException as error:
        # Compiled libraries turn an interrupt into errors of any kind.
        if interruption.at is not None:
            sys.exit(INTERRUPTED)
        if (message := _explained(error)) is None:
            raise
        say(f"Error: {message}")
        sys.exit(getattr(error, "exit_status", 1))


class _Interruption:
    """Ending the process counts as Ctrl-C, so that work is saved and a submit is undone."""

    def __init__(self) -> None:
        self.at: float | None = None
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._stop)
        sys.unraisablehook = self._swallowed

    def _stop(self, *_: Any) -> None:
        if self.at is None or time.monotonic() - self.at > SECONDS_TO_SAVE:
            self.at = time.monotonic()
            raise KeyboardInterrupt

    def _swallowed(self, event: "sys.UnraisableHookArgs") -> None:
        """Python drops an interrupt that lands in a finaliser, and the command would run on."""
        if not isinstance(event.exc_value, KeyboardInterrupt):
            sys.__unraisablehook__(event)
            return
        from _thread import interrupt_main
        from threading import Timer

        self.at = None
        Timer(0.05, interrupt_main).start()


def _explained(error: BaseException) -> str | None:
    if isinstance(error, DamagedError):
        from bench.workspace.stored_files import draw_attention

        draw_attention(error.path)
    if isinstance(error, BenchError):
        return str(error)
    if cause := next((each for each in _NO_ROOM if each in str(error)), None):
        return (
            f"the disk has no room ({cause}). Finished work is kept: free some space, and run "
            "the same command again."
        )
    if isinstance(error, FileNotFoundError) and _is_stored(error.filename):
        return f"{error.filename} is missing. Run `dvc repro`; in a clone, `dvc pull` first."
    return str(error) if isinstance(error, OSError) else None


def _is_stored(name: object) -> bool:
    folders = Path(name).absolute().parents if isinstance(name, str) else ()
    return any(
        (workspace := Workspace(each.parent)).registry.is_file() and each in workspace.outputs()
        for each in folders
    )
