"""Workspaces whose ids and paths hold MARK, and whose names try to be code."""

import csv
import json
import shutil
from importlib import import_module

import numpy as np

from bench.workspace.creation import create
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry
from bench.workspace.submitting import submit
from tests.support import Shell, noise_image

MARK = "zqsecret"
CLASSES = ["=1+1 & 50%", "</script><script>alert(1)</script>", '$\\frac{a$ "b_c" [bold]']
SITES = ["@SUM(A1)", "<img src=x onerror=alert(2)>", "St. Mary's | #1 ~^", "{{ 7*7 }} `x`"]
NAMES = ["<b>a</b> | $x^$ [red]", "=cmd *b* \\input{x} </script>", "# gone", "purged"]


def marked_workspace(folder, protocol, nominal=False):
    """48 samples of 24 patients, one ignored row, two identical images and two identical bags."""
    folder = folder / f"{MARK}-workspace"
    random, rows = np.random.default_rng(0), [["sample", "path", "patient", "site", "label", "set"]]
    for name in ("good", "poor"):
        (folder / f"{MARK}-{name}").mkdir(parents=True)
    for number in range(49):
        patient, sample, path = number // 2, f"{MARK}-s{number}", f"{MARK}-images/{number}.png"
        grade = patient % 3
        label, role = CLASSES[grade] if number < 48 else "Other", "train" if number < 31 else "test"
        rows.append([sample, path, f"{MARK}-p{patient}", SITES[patient // 6 % 4], label, role])
        noise_image(folder / path, max(number, 1))
        for name, signal in (("good", 1.0), ("poor", 0.2)):
            bag = random.normal(signal * grade, 2, (3, 6))
            np.save(folder / f"{MARK}-{name}" / f"{sample}.npy", bag)
    shutil.copy(*(folder / f"{MARK}-poor" / f"{MARK}-s{number}.npy" for number in (2, 4)))
    with (folder / f"{MARK}-labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    cohort = {"table": f"{MARK}-labels.csv", "classes": CLASSES, "nominal": nominal}
    create(folder, cohort, "none", {})
    params = {"cohort": cohort | {"ignore_labels": ["Other"]}, "protocol": protocol}
    statistics = {"replicates": 100, "level": 0.9}
    (folder / "params.yaml").write_text(json.dumps(params | {"statistics": statistics}))
    return Shell(folder)


def register(shell, *files):
    submit(Workspace(shell.folder), list(files), run=False)


def run_stages(shell):
    """What `dvc repro` runs, in this process, so that torch is imported once."""
    workspace = Workspace(shell.folder)
    listed = Registry.load(workspace).stored()["stages"]
    steps = [("inventory",), ("manifest",), ("splits",)]
    for stage in ("features", "evaluate", "perturbed", "robustness", "sweep"):
        steps += [(stage, slug) for slug in listed[stage]]
    for stage, *slug in (*steps, ("board",)):
        import_module(f"bench.workspace.stages.{stage}").run(workspace, *slug)


def published_files(folder):
    """By name: every file of the report, the README and the data of the plots."""
    board = folder / "leaderboard"
    files = [board / "README.md", *board.glob("plots/*"), *board.glob("report/**/*")]
    return {f.relative_to(board).as_posix(): f.read_bytes() for f in files if f.is_file()}
