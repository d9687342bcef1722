"""Kills every stage at many points, and whole commands at random moments.

A kill is survived if the next `dvc repro` gives the bytes of a run that was never killed, and
repeats no finished stage and no saved image.
"""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.forked import forked
from benchmarks.tiny_study import contents, draw_sample, register_study, succeed

MOST_POINTS, SIGNALS_EACH = 12, 3
# How a command is ended: the signal, and whether its children get it too.
ENDINGS = {
    "Ctrl-C": (signal.SIGINT, os.killpg),
    "kill -9 of the group": (signal.SIGKILL, os.killpg),
    "kill -9 of the parent alone": (signal.SIGKILL, os.kill),
}
COMMANDS = {"dvc repro": ("dvc", "repro"), "bench submit": ("bench", "submit", "late.yaml")}


class Kill(NamedTuple):
    what: str
    at: float
    fault: str | None  # None if it was survived


def kills() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        scratch, made = Path(name), []
        register_study(study := scratch / "study")
        for run in ("first", "changed"):
            succeed(study, "dvc", "repro", film=scratch / run)
            made += kill_stages(scratch / run, scratch, MOST_POINTS)
            change_inputs(study)
        register_study(plain := scratch / "plain", analyses=False)
        succeed(plain, "dvc", "repro")
        made += kill_commands(plain, scratch, SIGNALS_EACH)
    survived = Counter(each.what for each in made if not each.fault)
    for what, count in Counter(each.what for each in made).items():
        yield f"| {what} | {count} | {survived[what]} |"
    yield f"| all | {len(made)} | {survived.total()} |"
    yield from (f"{each.what}, at {each.at}: {each.fault}" for each in made if each.fault)


def change_inputs(study: Path) -> None:
    """So that every stage runs again, over its earlier outputs."""
    draw_sample(study, 0, seed=100)
    table = study / "labels.csv"
    table.write_text(table.read_text().replace(",p1,G2", ",p1,G3"))


def kill_stages(film: Path, scratch: Path, most: int, seed: int = 0) -> Iterator[Kill]:
    """`film` holds the workspace as DVC handed it to each stage, and as the stage left it."""
    for frame in sorted(film.iterdir()):
        stage, changes = frame.name, json.loads((frame / "changes.json").read_text())
        expected = contents(frame / "after")
        points = random.Random(f"{seed} {stage}").sample(range(1, changes + 1), min(most, changes))
        for point in sorted(points):
            work = _copy(frame / "before", scratch)
            ended = forked(work, "bench", "stage", *stage.split("@"), kill_at=point)
            if ended.returncode == -signal.SIGKILL:
                fault = _fault(work, expected, {"inventory", stage}, stage)
                yield Kill(stage.partition("@")[0], point, fault)


def kill_commands(study: Path, scratch: Path, each: int, seed: int = 0) -> Iterator[Kill]:
    """Real commands and signals, while one more candidate joins the finished `study`."""
    chance = random.Random(seed)
    for name in COMMANDS:
        seconds, expected = undisturbed(study, scratch, name)
        for ending in ENDINGS:
            for part in range(each):
                delay = round(seconds * (part + chance.random()) / each, 2)
                if kill := kill_command(study, scratch, name, ending, delay, expected):
                    yield kill


def undisturbed(study: Path, scratch: Path, name: str) -> tuple[float, dict[str, str]]:
    work, process = _start(study, scratch, name)
    start = time.monotonic()
    process.communicate()
    return time.monotonic() - start, contents(work)


def kill_command(
    study: Path, scratch: Path, name: str, ending: str, when: float | str, expected: dict[str, str]
) -> Kill | None:
    """`when` is a delay, or words that the command prints. None if it had already finished."""
    (work, process), (number, send) = _start(study, scratch, name), ENDINGS[ending]
    assert process.stdout
    if isinstance(when, str):
        next(line for line in process.stdout if when in line)
    else:
        time.sleep(when)
    if process.poll() is not None:
        return None
    send(process.pid, number)
    process.wait()
    if name == "bench submit":  # this waits for a DVC that runs on, and undoes what it did
        succeed(work, "bench", "submit", "--no-run", "late.yaml")
    fault = _fault(work, expected, {"inventory", "evaluate@late", "board"})
    if "Traceback" in (printed := process.communicate()[0]):
        fault = printed
    return Kill(f"`{name}`, {ending}", when if isinstance(when, float) else 0, fault)


def prepared(study: Path, scratch: Path, name: str) -> Path:
    """A copy, in which that command will evaluate one more candidate."""
    work = _copy(study, scratch)
    (work / "late.yaml").write_text("name: late\nencoder: {features: vectors}\nhead: corn\n")
    if name == "dvc repro":
        succeed(work, "bench", "submit", "--no-run", "late.yaml")
    return work


def _start(study: Path, scratch: Path, name: str) -> tuple[Path, subprocess.Popen[str]]:
    """Returns once the command has printed its first line."""
    work = prepared(study, scratch, name)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    process = subprocess.Popen(
        COMMANDS[name],
        cwd=work,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        # A job in the background would otherwise pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert process.stdout and process.stdout.readline()
    return work, process


def _fault(work: Path, expected: dict[str, str], may_run: set[str], *targets: str) -> str | None:
    saved = len(list(work.glob("store/features/hdab*/part-*.safetensors")))
    result = forked(work, "dvc", "repro", *targets)
    if result.returncode:
        return result.stderr
    if repeated := set(re.findall(r"Running stage '(.+?)'", result.stdout)) - may_run:
        return f"ran {sorted(repeated)} again"
    if saved > sum(map(int, re.findall(r"(\d+) cached", result.stderr))):
        return f"encoded some of {saved} saved images again"
    differing = {name for name, _ in contents(work).items() ^ expected.items()}
    return f"other bytes in {sorted(differing)}" if differing else None


def _copy(workspace: Path, scratch: Path) -> Path:
    shutil.rmtree(scratch / "work", ignore_errors=True)
    return shutil.copytree(workspace, scratch / "work")
