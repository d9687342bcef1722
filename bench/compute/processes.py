"""Child processes that run jobs for threads, where threads alone would queue for Python's lock.

Each has a pipe of its own, so results do not pass through one reader as in a standard pool. They
import no torch, may be started by a Dask worker, and end when their parent does, however it ends.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from bench.spec.errors import BenchError

Result = TypeVar("Result")
PIPE_BYTES = 1 << 20
_idle: list["subprocess.Popen[bytes]"] = []


def in_a_process(job: Callable[[], Result]) -> Result:
    """`job()`, which must pickle. There are as many processes as threads that call at once."""
    request = pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
    try:
        child: Any = _idle.pop()
    except IndexError:
        child = _start()
    try:
        pickle.dump(request, child.stdin)
        child.stdin.flush()
        result, error = pickle.load(child.stdout)
    except (BrokenPipeError, EOFError, pickle.UnpicklingError):
        raise BenchError(f"ended the process that read it (status {child.wait()})") from None
    _idle.append(child)
    if error:
        raise error
    return result


def _start() -> "subprocess.Popen[bytes]":
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the parent
    )
    if sys.platform == "linux" and child.stdout:
        import fcntl

        with suppress(PermissionError):  # a user's pipes have a quota
            fcntl.fcntl(child.stdout, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    return child


def _serve() -> None:
    from bench.compute.memory import reuse_freed_memory

    reuse_freed_memory()
    with suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # a library that prints must not garble the replies
        while True:
            outcome = _outcome(pickle.load(sys.stdin.buffer))
            pickle.dump(outcome, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()


def _outcome(job: bytes) -> tuple[Any, Exception | None]:
    """Unpickling a job may open its file, and fail."""
    try:
        return pickle.loads(job)(), None
    except Exception as error:
        return None, error


if __name__ == "__main__":
    _serve()
