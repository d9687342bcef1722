"""Runs `bench` and `dvc` as forks of one process that has done the importing, many times faster.

A fork can kill itself at its n-th change to the disk, which an audit hook counts.
"""

import itertools
import json
import multiprocessing
import os
import shlex
import shutil
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, NoReturn

from bench.workspace.methods import STAGES

_CONTEXT = multiprocessing.get_context("forkserver")
# Imported and never used there, since a fork has none of its parent's threads.
_IMPORTED = [f"bench.workspace.stages.{name}" for name in STAGES]
_IMPORTED += ["bench.cli.main", "bench.workspace.verification", "bench.workspace.stored_files"]
_IMPORTED += [
    "bench.evaluation.controls",
    "bench.board.anova_figures",
    "bench.stats.anova.analysis",
]
_IMPORTED += ["dvc.cli", "dvc.cli.parser", "dvc.repo.reproduce", "dvc.parsing", "dvc.output"]
_IMPORTED += ["dvc.repo.index", "scmrepo.git", "dulwich.repo", "pygit2", "networkx", "filelock"]
_IMPORTED += ["pytest"]  # a fork imports the main program again
_CHANGES = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "sqlite3.connect"}


def forked(
    folder: Path, *command: object, kill_at: int = 0, film: Path | None = None, room: int = 0
) -> CompletedProcess[str]:
    """With `film`, DVC copies the workspace there before and after each stage that it runs.

    With `room`, no file can grow past that many bytes.
    """
    _CONTEXT.set_forkserver_preload([__name__, *_IMPORTED])
    words = list(map(str, command))
    with tempfile.TemporaryDirectory() as logs:
        job = partial(_command, words, kill_at, film, room)
        process = _CONTEXT.Process(target=_inside, args=(folder, Path(logs), dict(os.environ), job))
        process.start()
        process.join()
        out, err = (Path(logs, name).read_text() for name in "12")
    return CompletedProcess(words, process.exitcode or 0, out, err)


def _inside(folder: Path, logs: Path, variables: dict[str, str], job: Callable[[], Any]) -> None:
    os.chdir(folder)
    os.environ.update(variables, COLUMNS="80")
    for stream in (1, 2):
        os.dup2(os.open(logs / str(stream), os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    _exit_after(job)


def _exit_after(job: Callable[[], Any]) -> NoReturn:
    try:
        status = job()
    except SystemExit as ending:
        status = ending.code
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status or 0)


def _command(words: list[str], kill_at: int, film: Path | None, room: int) -> int | None:
    if words[0] == "dvc":
        import dvc.cli
        import dvc.stage.run

        dvc.stage.run._run = partial(_run_stage, film)
        return dvc.cli.main(words[1:])
    if room:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    return _bench(words, kill_at, film)


def _run_stage(film: Path | None, _: str, command: str, env: dict[str, str], **__: Any) -> None:
    from dvc.stage.exceptions import StageCmdFailedError

    frame = film / env["DVC_STAGE"] if film else None
    if frame:
        shutil.copytree(Path.cwd(), frame / "before")
    sys.stdout.flush()
    if not (child := os.fork()):
        os.environ.update(env)
        _exit_after(partial(_bench, shlex.split(command), 0, frame))
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        raise StageCmdFailedError(command, status)
    if frame:
        shutil.copytree(Path.cwd(), frame / "after")


def _bench(words: list[str], kill_at: int, frame: Path | None) -> None:
    from bench.cli.main import main
    from bench.features import store

    changes, here = itertools.count(1), str(Path.cwd())

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _CHANGES and _changes_disk(event, arguments, here) and next(changes) == kill_at:
            if event == "open":  # the worst moment is just after, when the file is empty
                os.close(os.open(arguments[0], arguments[2]))
            os.kill(os.getpid(), signal.SIGKILL)

    if kill_at or frame:
        store.SECONDS_BETWEEN_PARTS = -1  # as if each image took long
        sys.addaudithook(watch)
    sys.argv = words
    try:
        main()
    finally:
        if frame:
            (frame / "changes.json").write_text(json.dumps(next(changes) - 1))


def _changes_disk(event: str, arguments: tuple[Any, ...], here: str) -> bool:
    if isinstance(arguments[0], int) or not (path := Path(arguments[0]).absolute()).is_relative_to(
        here
    ):
        return False
    if event == "open":
        return bool(arguments[2] & os.O_CREAT)
    return {"os.mkdir": not path.exists(), "os.remove": path.exists()}.get(event, True)
