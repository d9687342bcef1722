"""Runs a `bench` command that meets a fault at a chosen point."""

import json
import os
import resource
import shutil
import signal
import sys
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

KILLED = "Killed on purpose."
_CHANGES = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "sqlite3.connect"}


def watched(folder: Path, *words: str, **fault: Any) -> CompletedProcess[str]:
    """`fault` holds arguments of `_Watcher`."""
    from tests.support import Shell
    from tests.warm.programs import can_fork, warm_programs

    python = warm_programs() / "python-of-forks" if can_fork() else sys.executable
    script = f"import runpy; runpy.run_path({__file__!r}, run_name='__main__')"
    process = Shell(folder).start(python, "-P", "-c", script, json.dumps(fault), *words)
    out, err = process.communicate()
    return CompletedProcess(words, process.returncode, out, err)


class _Watcher:
    def __init__(self, kill_at: int = 0, stage: str = "", film: str = "", room: int = 0) -> None:
        """`kill_at` counts changes to the workspace, DVC's too; if given, only during `stage`.

        `film` gets a copy of the workspace from before and after each stage of `bench repro`, with
        the count. With `room`, no file can grow past that many bytes.
        """
        from bench.features import store
        from bench.workspace import one_process

        self.kill_at, self.stage, self.film = kill_at, stage, film
        self.here, self.changes, self.counting = Path.cwd(), 0, not stage
        self.step, one_process._step = one_process._step, self.watched_step
        store.SECONDS_BETWEEN_PARTS = -1  # as if each image took long
        sys.addaudithook(self.count)
        if room:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    def watched_step(self, *arguments: Any, **options: Any) -> None:
        name = arguments[-1].addressing
        frame = Path(self.film, name)
        if self.film:
            shutil.copytree(self.here, frame / "before")
        self.changes, self.counting = 0, self.stage in ("", name)
        self.step(*arguments, **options)
        self.counting = False
        if self.film:
            shutil.copytree(self.here, frame / "after")
            (frame / "changes").write_text(str(self.changes))

    def count(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self.counting and event in _CHANGES and self.changes_disk(event, arguments):
            self.changes += 1
            if self.changes == self.kill_at:
                if event == "open":  # the worst moment is just after, when the file is empty
                    os.close(os.open(arguments[0], arguments[2]))
                print(KILLED, file=sys.stderr, flush=True)
                os.kill(os.getpid(), signal.SIGKILL)

    def changes_disk(self, event: str, arguments: tuple[Any, ...]) -> bool:
        if not isinstance(arguments[0], str | Path):
            return False
        if not (path := Path(arguments[0]).absolute()).is_relative_to(self.here):
            return False
        if event == "open":
            return bool(arguments[2] & os.O_CREAT)
        return {"os.mkdir": not path.exists(), "os.remove": path.exists()}.get(event, True)


if __name__ == "__main__":
    from bench.cli.main import main

    _Watcher(**json.loads(sys.argv.pop(1)))
    main()
