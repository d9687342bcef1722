"""Small jobs of each kind, whose results are compared between the places where they run."""

import numpy as np
import polars as pl

from bench.evaluation.candidate import evaluate_candidate, prepare_training
from bench.evaluation.controls import Controls
from bench.evaluation.sweep_runs import Job, RunLog
from bench.evaluation.sweep_training import train_runs
from bench.heads.learner import Learner
from bench.spec.protocol import Protocol
from bench.splits.drawing import draw_splits
from benchmarks.real_bags import candidate

ROWS = 36
LABELS = np.arange(ROWS) % 3
NAMES = [f"s{row:02}" for row in range(ROWS)]
MANIFEST = pl.DataFrame(
    {
        **dict.fromkeys(("sample", "patient", "component"), NAMES),
        "label": LABELS,
        "allowed": [[label] for label in LABELS.tolist()],
        "status": "hard",
    }
)
LINEAR = candidate("mean", "coral", grid={"C": [0.1, 1]})
ATTENTION = candidate(
    {"name": "gated-attention", "width": 32},
    solver={"epochs": 2, "batch": 8},
    grid={"dropout": [0, 0.3]},
)


def bags_of(samples):
    """Large enough that torch would split a product or a sum between threads."""
    rows = [int(name[1:]) for name in samples]
    draws = [np.random.default_rng(row).normal(size=(40 + row, 600)) for row in rows]
    return [
        (bag + 0.02 * LABELS[row]).astype(np.float32) for bag, row in zip(draws, rows, strict=True)
    ]


def draw(samples, seed):
    protocol = Protocol(repeats=1, outer_folds=3, inner_folds=2, seed=seed)
    return draw_splits(samples, ["A", "B", "C"], protocol)


def given(chosen):
    return Learner(chosen, 3), bags_of, MANIFEST, draw(MANIFEST, 0)


def evaluation(chosen):
    result = evaluate_candidate(*given(chosen), "qwk", 0)
    models = {
        (fold, name): tensor.numpy().tobytes()
        for fold, model in result.models.items()
        for name, tensor in model.tensors().items()
    }
    return [table.rows() for table in result[:4]], models


def permutations(monkeypatch):
    monkeypatch.setattr("bench.evaluation.controls.ROWS_AT_ONCE", 2 * ROWS)
    controls = Controls(*given(LINEAR), "qwk", 0)
    tables = [controls.under(draw(MANIFEST, 9)), *controls.permuted(range(1, 6), draw)]
    return pl.concat(tables).rows()


def sweep(folder, monkeypatch, timed=False):
    monkeypatch.setattr("bench.evaluation.sweep_training.RUNS_AT_ONCE", 3)
    variants = dict(enumerate([LINEAR, ATTENTION]))
    jobs = [
        Job(f"{at}-{number}-{fold}", at, setting, fold)
        for at, chosen in variants.items()
        for number, setting in enumerate(chosen.settings)
        for fold in range(3)
    ]
    log = RunLog(folder, "splits")
    trainings = {at: prepare_training(*given(each), 0) for at, each in variants.items()}
    train_runs(jobs, log, trainings, timed)
    return {job.key: log[job.key].probabilities.tolist() for job in jobs}
