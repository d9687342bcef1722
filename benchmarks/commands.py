"""Every command as a user types it, on a small cohort and three large ones. There is no baseline.

The images go through the H-DAB baseline, so that the times are Foldwise's and not a network's.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import command_cohorts

SEED = 2718
COHORTS = {
    "small": (command_cohorts.images, 400),
    "images": (command_cohorts.images, 20_000),
    "rows": (command_cohorts.rows, 100_000),
    "candidates": (command_cohorts.candidates, 300),
}
# A child starts out counting its parent's memory as its own, so a bare Python starts each command.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss])
sys.exit(status)
"""


class Step(NamedTuple):
    title: str
    arguments: str = ""  # after the command that the title begins with
    runs: int = 1
    small_only: bool = False  # it refits or encodes the cohort many times over

    def command(self, laid: command_cohorts.Laid) -> list[str]:
        arguments = self.arguments.format(
            classes=",".join(command_cohorts.CLASSES), **laid._asdict()
        )
        return shlex.split(f"{self.title.split('`')[1]} {arguments}")


STEPS = [
    Step("`bench --help`", runs=5),
    Step("`bench doctor`"),
    Step("`bench encoders`"),
    Step("`bench init`", ". --table labels.csv --classes {classes} --pool none"),
    Step("`bench submit`, from files to a board", "first.yaml"),
    Step("`bench submit`, one more head", "more.yaml"),
    Step("`dvc repro` with nothing to do", runs=3),
    Step("`bench repro` with nothing to do"),
    Step("`bench leaderboard`", runs=5),
    Step("`bench candidates`"),
    Step("`bench show`", "{first}"),
    Step("`bench compare`", "{first} more"),
    Step("`bench query`", "'SELECT name, avg(score) FROM predictions GROUP BY name'"),
    Step("`bench audit`"),
    Step("`bench verify`"),
    Step("`bench report`"),
    Step("`bench export`", "{first} -o model"),
    Step("`bench predict`, a twentieth as many samples", "model {new_input} -o new.csv"),
    Step("`bench withdraw`", "more"),
    Step("`bench score`", "labels.csv --classes {classes}"),
    Step("`bench audit --table`", "labels.csv --no-images"),
    Step("`bench anova`", "labels.csv --response p_G1 --factor label --factor split"),
    Step("`bench submit --no-run`", "tiles.yaml", small_only=True),
    Step("`dvc repro` of that candidate, on tiles", small_only=True),
    Step("`bench explain`", "tiles", small_only=True),
    Step("`bench robustness`", "{first}", small_only=True),
    Step("`bench sweep`, 2×2", "sweep.yaml", small_only=True),
    Step("`bench audit --permutations 20`", "--candidate {first}", small_only=True),
]


def commands(*cohorts: str, share: float = 1) -> Iterator[str]:
    """One table, with a column for each cohort at that `share` of its size."""
    columns = [_column(name, share) for name in cohorts or COHORTS]
    yield _row("Command", *(title for title, _ in columns))
    yield "|---" * (1 + len(columns)) + "|"
    for step in STEPS:
        if any(step in cells for _, cells in columns):
            yield _row(step.title, *(cells.get(step, "") for _, cells in columns))


small, images, rows, candidates = (partial(commands, name) for name in COHORTS)


def _column(cohort: str, share: float) -> tuple[str, dict[Step, str]]:
    lay, count = COHORTS[cohort]
    with tempfile.TemporaryDirectory() as name:
        laid, cells = lay(Path(name), round(count * share), SEED), {}
        for step in STEPS:
            if cohort == "small" or not step.small_only:
                cells[step] = _cell(Path(name), step.command(laid), step.runs)
                print(f"{laid.title}, {step.title}: {cells[step]}", file=sys.stderr, flush=True)
    return laid.title, cells


def _cell(folder: Path, command: list[str], runs: int) -> str:
    """The median time, and the peak memory of the largest process. A failure costs one cell."""
    measured = sys.executable, "-I", "-c", _MEASURE, *command
    try:
        seconds, peaks = zip(
            *(json.loads(run(folder, *measured)) for _ in range(runs)), strict=True
        )
    except RuntimeError as error:
        print(str(error)[-2000:], file=sys.stderr)
        return "**failed**"
    middle = statistics.median(seconds)
    return f"{middle:.{(middle < 1) + (middle < 10)}f} s, {max(peaks) / 2**20:.2f} GB"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def run(folder: Path, *command: str | Path) -> str:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    variables = os.environ | {"PATH": path}
    result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stdout + result.stderr)
    return result.stdout
