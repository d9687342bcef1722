"""The ANOVA study's 288 cells on KIRC, through `bench sweep`, against the usual loop."""

import csv
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.heads.fits import Fit
from bench.stats.confusion import Confusion, confusion_counts
from bench.workspace.layout import Workspace
from bench.workspace.stages.splits import load_audited
from bench.workspace.sweep_admission import read_design
from benchmarks.commands import run
from benchmarks.mil_commands import kirc_workspace
from benchmarks.plain_mil import best_threads, usual_fit
from benchmarks.real_bags import kirc
from benchmarks.timing import Comparison, timed

DESIGN = Path(__file__).parents[1] / "examples" / "chowder-sweep.yaml"
# The usual loop would take hours, so it trains a random sample of the runs, and is scaled up.
SAMPLED_RUNS = 16


def chowder_design() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        kirc_workspace(folder)
        file = Path(shutil.copy(DESIGN, folder))
        ours, report = timed(lambda: run(folder, "bench", "sweep", file))
        print(report, file=sys.stderr)
        workspace = Workspace(folder)
        table = (workspace.sweeps / "chowder-design" / "runs.csv").read_text()
        runs, inner = (
            list(csv.DictReader(table.splitlines())),
            load_audited(workspace).splits.inner(),
        )
        [(_, chosen)] = read_design(file, workspace.params().cohort, workspace, {}).variants

    cohort, fits = kirc(), [Fit(part, each) for each in chosen.settings for part in inner[:3]]
    sample = np.random.default_rng(0).choice(len(fits), SAMPLED_RUNS, replace=False)
    best_threads(cohort, fits[0])
    seconds, fitted = timed(lambda: [usual_fit(cohort, fits[at]) for at in sample])
    counts = [
        confusion_counts(cohort.labels[fits[at].partition.held_out], each.output.predicted, 4)
        for at, each in zip(sample, fitted, strict=True)
    ]
    f1 = (
        np.mean([float(runs[at]["macro_f1"]) for at in sample]),
        Confusion(np.stack(counts)).f1.mean(),
    )
    baseline = f"one bag a step, from {SAMPLED_RUNS} runs"
    theirs = seconds * len(runs) / SAMPLED_RUNS
    scores = f"macro-F1 of those runs {f1[0]:.3f}, {f1[1]:.3f}"
    yield Comparison(f"`bench sweep`, {len(runs)} runs", ours, baseline, theirs, scores)
