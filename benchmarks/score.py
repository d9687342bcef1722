"""`bench score` on 100,000 rows from 10,000 patients, with every metric and 2,000 replicates."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

ROWS, PATIENTS = 100_000, 10_000


def score() -> Iterator[str]:
    yield "| Classes | Time | CPU time | Peak memory |"
    yield "|---|---|---|---|"
    for classes in (2, 4, 7):
        with tempfile.TemporaryDirectory() as folder:
            table, names = Path(folder) / "predictions.csv", [f"G{k}" for k in range(classes)]
            _predictions(names).write_csv(table)
            command = [sys.executable, "-m", "bench", "score", table, "--classes", ",".join(names)]
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        assert status == 0
        cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
        yield f"| {classes} | {seconds:.1f} s | {cpu:.1f} s | {peak:.2f} GB |"


def _predictions(names: list[str]) -> pl.DataFrame:
    """Unrounded probabilities, since each distinct one is a threshold of the curves."""
    random = np.random.default_rng(0)
    labels = random.integers(len(names), size=ROWS)
    odds = np.exp(2 * np.eye(len(names))[labels] + random.normal(size=(ROWS, len(names))))
    chances, named = odds / odds.sum(1, keepdims=True), np.array(names)
    return pl.DataFrame(
        {"patient": random.permutation(ROWS) % PATIENTS, "label": named[labels]}
        | {"predicted": named[chances.argmax(1)]}
        | {f"p_{name}": column for name, column in zip(names, chances.T, strict=True)}
    )
