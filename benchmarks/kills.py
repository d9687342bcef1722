"""Kills every stage at many points, and whole commands at random moments.

A kill is survived if the next `dvc repro` gives the bytes of a run that was never killed, and
repeats no finished stage and no saved image.
"""

import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.tiny_study import contents, draw_sample, register_study
from benchmarks.watched import KILLED, watched
from tests.support import Shell, stages_run

MOST_POINTS, SIGNALS_EACH = 4, 2
# How a command is ended: the signal, and whether its children get it too.
ENDINGS = {
    "Ctrl-C": (signal.SIGINT, os.killpg),
    "kill -9 of the group": (signal.SIGKILL, os.killpg),
    "kill -9 of the parent alone": (signal.SIGKILL, os.kill),
}
COMMANDS = {"dvc repro": ("dvc", "repro"), "bench submit": ("bench", "submit", "late.yaml")}


class Kill(NamedTuple):
    what: str
    at: float | str
    fault: str | None  # None if it was survived


def kills() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        scratch, made = Path(name), []
        register_study(study := scratch / "study")
        for run in ("first", "changed"):
            made += kill_stages(filmed(study, scratch / run), scratch, MOST_POINTS)
            change_inputs(study)
        register_study(plain := scratch / "plain", analyses=False).bench("repro")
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


def filmed(study: Path, film: Path) -> Path:
    """Runs the pipeline. `film` gets the workspace as each stage found it, and as it left it."""
    result = watched(study, "repro", film=str(film))
    assert result.returncode == 0, result.stderr
    return film


def kill_stages(film: Path, scratch: Path, most: int, stages: str = "*") -> Iterator[Kill]:
    """One point in each of `most` equal parts of a stage's changes to the disk."""
    for frame in sorted(film.glob(stages)):
        stage, changes = frame.name, int((frame / "changes").read_text())
        expected, chance = contents(frame / "after"), random.Random(f"{film.name} {stage}")
        points = {1 + int(changes * (part + chance.random()) / most) for part in range(most)}
        for point in sorted(points):
            work = _copy(frame / "before", scratch)
            if KILLED in watched(work, "repro", stage, stage=stage, kill_at=point).stderr:
                fault = _fault(work, expected, {"inventory", stage}, stage)
                yield Kill(stage.partition("@")[0], point, fault)


def kill_commands(study: Path, scratch: Path, each: int) -> Iterator[Kill]:
    """Real commands and signals, while one more candidate joins the finished `study`."""
    chance = random.Random(0)
    for name in COMMANDS:
        work, process = _start(study, scratch, name)
        start = time.monotonic()
        process.communicate()
        seconds, expected = time.monotonic() - start, contents(work)
        for ending in ENDINGS:
            for part in range(each):
                delay = round(seconds * (part + chance.random()) / each, 2)
                if kill := kill_command(study, scratch, name, ending, delay, expected):
                    yield kill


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
    if (name, ending) == ("bench submit", "Ctrl-C"):  # which undoes it
        Shell(work).bench("submit", "--no-run", "late.yaml")
    may_run = {"inventory", "evaluate@late", "board"}
    if "evaluate@late:" in (work / "dvc.lock").read_text():
        may_run.remove("evaluate@late")
    Shell(work, cold=True).run("dvc", "root")  # the forks that follow skip foldwise.pth
    fault = _fault(work, expected, may_run)
    if "Traceback" in (printed := process.communicate()[0]):
        fault = printed
    return Kill(f"`{name}`, {ending}", when, fault)


def prepared(study: Path, scratch: Path, name: str) -> Path:
    """A copy, in which that command will evaluate one more candidate."""
    work = _copy(study, scratch)
    if name == "dvc repro":
        Shell(work).bench("submit", "--no-run", "late.yaml")
    return work


def _start(study: Path, scratch: Path, name: str) -> tuple[Path, subprocess.Popen[str]]:
    """Returns once the command has printed its first line."""

    def before_it_starts() -> None:
        os.dup2(1, 2)
        # A job in the background would otherwise pass on its deafness to Ctrl-C.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    work = prepared(study, scratch, name)
    options = {"start_new_session": True, "preexec_fn": before_it_starts}
    process = Shell(work).start(*COMMANDS[name], **options)
    assert process.stdout.readline()
    return work, process


def _fault(work: Path, expected: dict[str, str], may_run: set[str], *targets: str) -> str | None:
    saved = len(list(work.glob("store/features/hdab*/part-*.safetensors")))
    try:
        result = Shell(work).run("dvc", "repro", *targets)
    except AssertionError as failure:
        return str(failure)
    if repeated := set(stages_run(result.stdout)) - may_run:
        return f"ran {sorted(repeated)} again"
    if saved > sum(map(int, re.findall(r"(\d+) cached", result.stderr))):
        return f"encoded some of {saved} saved images again"
    differing = {name for name, _ in contents(work).items() ^ expected.items()}
    return f"other bytes in {sorted(differing)}" if differing else None


def _copy(workspace: Path, scratch: Path) -> Path:
    shutil.rmtree(scratch / "work", ignore_errors=True)
    return shutil.copytree(workspace, scratch / "work")
