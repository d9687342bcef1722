"""Commands on a disk with little room left. It mounts a small one that no other process sees."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.kills import COMMANDS, prepared
from benchmarks.tiny_study import contents, register_study
from tests.support import Shell
from tests.warm.programs import can_fork

KILOBYTES_LEFT = (0, 4, 8, 16, 40, 100, 300, 640, 1000, 1300)


def full_disk() -> Iterator[str]:
    """Needs Linux, with user namespaces."""
    command = ["unshare", "--map-root-user", "--mount", sys.executable, "-m", __name__]
    yield from subprocess.check_output(command, text=True).splitlines()


def _run(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    process = Shell(folder).start(*command, warm=can_fork())
    out, err = process.communicate()
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def _trials(scratch: Path, disk: Path) -> Iterator[str]:
    register_study(study := scratch / "study", analyses=False).repro()
    Shell(done := prepared(study, scratch, "dvc repro")).repro()
    for name, command in COMMANDS.items():
        for left in KILOBYTES_LEFT:
            work = prepared(study, disk, name)
            with (disk / "filler").open("wb") as filler:
                room = shutil.disk_usage(disk).free - 1024 * left
                os.posix_fallocate(filler.fileno(), 0, room)
            first = _run(work, *command)
            readable = "given" in _run(work, "bench", "leaderboard").stdout
            (disk / "filler").unlink()
            Shell(work, cold=True).run("dvc", "root")  # the forks skip foldwise.pth
            again = _run(work, *command)
            said = first.stderr.lower()
            clear = ("no space left" in said or not first.returncode) and "traceback" not in said
            if clear and readable and not again.returncode and contents(work) == contents(done):
                outcome = "stopped, then finished" if first.returncode else "had room"
            else:
                outcome = f"FAILED: {readable=}\n{first.stderr[-900:]}\n{again.stderr[-900:]}"
            yield f"| `{name}` | {left} kB | {outcome} |"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        (disk := Path(folder, "disk")).mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
        try:
            for row in _trials(Path(folder), disk):
                print(row, flush=True)
        finally:
            subprocess.run(["umount", disk], check=True)
