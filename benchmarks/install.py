"""A stranger's first run: a new environment with every library, from a wheel and from git."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import timed

CHECKOUT = Path(__file__).parents[1]
SOURCES = ("wheel", "git")


def install() -> Iterator[str]:
    """It downloads gigabytes, and runs the whole demo twice."""
    for source in SOURCES:
        with tempfile.TemporaryDirectory(prefix="first run ") as name:
            folder = Path(name)
            venv.create(folder / "venv", with_pip=True)
            programs, study = folder / "venv/bin", folder / "my study"
            steps = [
                (folder, "python", "-m", "pip", "install", requirement(source, folder)),
                (folder, "bench", "init", study.name),
                (study, "dvc", "repro"),
                (study, "bench", "submit", shutil.copy(CHECKOUT / "examples/candidate.yaml", name)),
                (study, "bench", "leaderboard"),
            ]
            for place, program, *words in steps:
                seconds, out = timed(partial(as_a_stranger, place, programs / program, *words))
                step = "pip install" if program == "python" else f"{program} {words[0]}"
                yield f"| {source} | `{step}` | {seconds:.1f} s |"
            if "selector" not in out:
                raise RuntimeError(f"No board was printed:\n{out}")


def requirement(source: str, folder: Path) -> str:
    """For pip: the checkout's files as they are now, committed to a new repository or built."""
    copy = folder / "source"
    for name in as_a_stranger(CHECKOUT, "git", "ls-files", "-z", "-co", "--exclude-standard").split(
        "\0"
    ):
        if (CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    if source == "wheel":
        as_a_stranger(folder, sys.executable, "-m", "pip", "wheel", "--no-deps", copy)
        return str(next(folder.glob("*.whl")))
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    for step in (["init"], ["add", "--all"], [*author, "commit", "--message", "Copy"]):
        as_a_stranger(copy, "git", *step)
    return f"git+{copy.as_uri()}"


def as_a_stranger(folder: Path, *command: str | Path) -> str:
    """With no environment activated, no other `bench` to find, and no checkout to import."""
    variables = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}
    path = [each for each in os.get_exec_path() if not shutil.which("bench", path=each)]
    variables["PATH"] = os.pathsep.join(path)
    result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if result.returncode or "Traceback" in result.stderr:
        raise RuntimeError(f"{command} failed:\n{result.stdout}{result.stderr}")
    return result.stdout
