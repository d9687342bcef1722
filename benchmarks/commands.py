"""Whole commands on the synthetic demo, as a user types them. These have no baseline."""

import os
import resource
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import timed

EXAMPLE = Path(__file__).parents[1] / "examples" / "candidate.yaml"


def commands() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:

        def row(*command: str | Path, runs: int = 1, note: str = "") -> str:
            seconds, _ = timed(lambda: run(Path(folder), *command), runs)
            words = " ".join(Path(word).name or "DIR" for word in command)
            return f"| `{words}`{note} | {seconds:.2f} s |"

        yield row("bench", "init", ".")
        yield row("dvc", "repro", note=", the first")
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        yield f"| its largest process | {peak:.2f} GB |"
        yield row("dvc", "repro", runs=3, note=", with nothing to do")
        yield row("bench", "submit", EXAMPLE)
        yield row("bench", "leaderboard", runs=9)
        yield row("bench", "compare", "selector", "resnet18-tiles-odds", runs=3)
        yield row("bench", "verify")
        yield row("bench", "robustness", "resnet18-whole-coral")


def run(folder: Path, *command: str | Path) -> str:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    variables = os.environ | {"PATH": path}
    result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stdout + result.stderr)
    return result.stdout
