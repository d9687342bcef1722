"""`bench` and `dvc` that start at once, as forks of a process that has done the importing.

Each is still a process of its own, which runs the installed script with the caller's folder,
variables and streams. So do DVC's stages, and the Python that `bench` starts.
"""

import atexit
import functools
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
# Libraries read these as they are imported, which is too early for a fork.
READ_ON_IMPORT = ("PYTHON", "OMP_", "CUDA_", "POLARS_", "DASK_", "MPL", "LC_", "LANG")
READ_ON_IMPORT += ("HF_ENDPOINT", "HF_HOME")


def _read_on_import():
    return {name: value for name, value in os.environ.items() if name.startswith(READ_ON_IMPORT)}


_AT_START = _read_on_import()


def can_fork():
    """Neither CUDA nor macOS's libraries survive a fork."""
    safe = sys.platform == "linux" and not shutil.which("nvidia-smi")
    return safe and "COLD_COMMANDS" not in os.environ and _read_on_import() == _AT_START


@functools.cache
def warm_programs():
    """The folder that holds them."""
    folder = Path(tempfile.mkdtemp(prefix="warm-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    address, python = folder / "socket", folder / "python-of-forks"
    client = _command(sys.executable, "-I", "-S", HERE / "client.py", address)
    for name in ("bench", "dvc"):
        installed = _command(Path(sysconfig.get_path("scripts"), name))
        _write_script(folder / name, f'exec {client} {installed} "$@"')
    _write_script(
        python,
        f'case "$1 $2" in "-P -m"|"-P -c") shift; exec {client} "$@";; esac',
        f'exec {_command(sys.executable)} "$@"',
    )
    server = subprocess.Popen(
        [sys.executable, "-P", HERE / "server.py", address, python],
        env=os.environ | {"COLUMNS": "80"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    atexit.register(server.terminate)
    said = b""
    while (line := server.stdout.readline()) != b"ready\n":
        assert line, said
        said += line
    assert not said, said  # a command would have shown it
    return folder


def _command(*words):
    return shlex.join(map(str, words))


def _write_script(file, *lines):
    file.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    file.chmod(0o755)
