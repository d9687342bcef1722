"""Every call to DVC and git."""

import contextlib
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from pathlib import Path

from bench.compute.files import read_json, replacing
from bench.compute.formats import DamagedError
from bench.compute.progress import say
from bench.spec.errors import BenchError
from bench.workspace.layout import Workspace
from bench.workspace.turns import if_free, running_stages

SECONDS_TO_STOP = 5
# The id of the `bench` process that started this one, and that has the turn to write.
_CALLER = "BENCH_CALLER"
# `python -m dvc`, but without a traceback for Ctrl-C while it starts or ends.
_DVC = (
    "import sys; show = sys.excepthook; "
    "sys.excepthook = lambda kind, *rest: kind is KeyboardInterrupt or show(kind, *rest); "
    "from dvc.cli import main; sys.exit(main(sys.argv[1:]))"
)


def set_up(workspace: Workspace) -> None:
    """Starts git and DVC where they are missing. DVC must not report on patient data."""
    from dvc.config import Config
    from dvc.exceptions import DvcException
    from dvc.logger import set_loggers_level
    from dvc.repo import Repo

    root, failure = workspace.root, f"Could not set up git and DVC in {workspace.root}"
    # 1 means that a repository holds this folder and does not ignore it.
    held = _quietly(workspace, ["git", "check-ignore", "--quiet", "."]).returncode == 1
    if not held and (result := _quietly(workspace, ["git", "init", "--quiet"])).returncode:
        raise BenchError(f"{failure}: {result.stderr}")
    try:
        with contextlib.chdir(root), set_loggers_level(logging.CRITICAL):
            if not (root / ".dvc" / "config").exists():
                Repo.init(str(root), subdir=held and not (root / ".git").exists()).close()
            with Config(str(root / ".dvc")).edit() as settings:
                settings["core"] |= {"analytics": "false", "check_update": "false"}
    except DvcException as error:
        raise BenchError(f"{failure}: {error}") from None


def reproduce(workspace: Workspace, *targets: str, **variables: str) -> bool:
    """Does what `dvc repro` does, for the sole writer. Says whether it succeeded."""
    return run_apart(workspace, "repro", *targets, **variables) == 0


def run_apart(workspace: Workspace, *words: str, **variables: str) -> int:
    """Runs `bench` in a process of its own, with its output on standard error."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "bench", *words],
        cwd=workspace.root,
        env=_environment() | variables | {_CALLER: str(os.getpid())},
        stdout=sys.stderr,
    )
    try:
        status = process.wait()
    except BaseException:
        _stop(process.pid)
        raise
    if status < 0:
        advice = " The system does that when memory runs out." * (status == -signal.SIGKILL)
        say(f"Error: the run was ended by {signal.Signals(-status).name}.{advice}")
        return 1
    return status


def stop_with_caller() -> bool:
    """Says whether `run_apart` started this process, which then stops if its caller is killed."""

    def watch(caller: int) -> None:
        while _is_alive(caller):
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    if caller := os.environ.pop(_CALLER, None):
        threading.Thread(target=watch, args=[int(caller)], daemon=True).start()
    return bool(caller)


def restore(workspace: Workspace, files: list[Path]) -> None:
    """Copies those missing files that DVC's cache or remote has. It needs no lock."""
    from dvc.api import DVCFileSystem

    stored = DVCFileSystem(str(workspace.root))
    for file in files:
        # The cache and each kind of remote have errors of their own.
        with contextlib.suppress(Exception), replacing(file) as scratch, scratch.open("wb") as copy:
            name = file.relative_to(stored.repo.root_dir).as_posix()
            with stored.open(f"/{name}", "rb") as original:
                shutil.copyfileobj(original, copy)


def outdated(workspace: Workspace, stages: list[str]) -> set[str]:
    """Those of `stages` that have not run since their dependencies changed."""
    result = _quietly(workspace, _dvc("--wait-for-lock", "status", "--json", *stages))
    if result.returncode:
        raise BenchError(f"`dvc status` failed: {result.stderr.strip()}")
    changes = json.loads(result.stdout)
    return {stage for stage in stages if any("changed deps" in c for c in changes.get(stage, []))}


def is_running(workspace: Workspace) -> bool:
    """`dvc repro` holds its lock between stages, and lists its process in a file during them."""
    claims = workspace.dvc_scratch / "rwlock"
    with if_free(workspace.dvc_scratch / "lock") as free:
        if not free:
            return True
        with contextlib.suppress(FileNotFoundError, DamagedError):
            if any(_is_alive(each["pid"]) for each in read_json(claims).get("write", {}).values()):
                return True
        # DVC would take a killed run that nothing has reaped for a live one.
        claims.unlink(missing_ok=True)
    return any(running_stages(workspace))


def wait_for_turn(workspace: Workspace) -> None:
    if is_running(workspace):
        say("Waiting for another DVC command in this workspace to finish.")
        while is_running(workspace):
            time.sleep(0.3)


def _is_alive(pid: int) -> bool:
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def _stop(pid: int) -> None:
    """No stage may outlive the call, or it could write after a rollback."""
    import psutil

    family = []
    with contextlib.suppress(psutil.NoSuchProcess):
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.terminate()
    stubborn = psutil.wait_procs(family, SECONDS_TO_STOP)[1]
    for process in stubborn:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(stubborn, SECONDS_TO_STOP)


def _dvc(*arguments: str) -> list[str]:
    # -P keeps files in the workspace from being imported.
    return [sys.executable, "-P", "-c", _DVC, *arguments]


def _environment() -> dict[str, str]:
    """The stages must find this `bench`, even if its environment is not activated."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    return os.environ | {"PATH": path, "DVC_NO_ANALYTICS": "1"}


def _quietly(workspace: Workspace, command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=workspace.root, env=_environment(), capture_output=True, text=True
    )
