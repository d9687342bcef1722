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
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*command: str | Path, runs: int = 1) -> str:
            options = {"cwd": folder, "env": os.environ | {"PATH": path}, "capture_output": True}
            return f"{timed(lambda: subprocess.run(command, check=True, **options), runs)[0]:.2f} s"

        yield f"| `bench init` | {seconds('bench', 'init', '.')} |"
        first = seconds("dvc", "repro")
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        yield f"| first `dvc repro` | {first}, {peak:.2f} GB in the largest process |"
        yield f"| `dvc repro` with nothing to do | {seconds('dvc', 'repro', runs=3)} |"
        yield f"| `bench submit examples/candidate.yaml` | {seconds('bench', 'submit', EXAMPLE)} |"
        yield f"| `bench leaderboard` | {seconds('bench', 'leaderboard', runs=9)} |"
