"""The permutation test: its speed on the demo, and its p-values where there is no signal."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

from bench.cohort.manifest import build_manifest, scored_samples
from bench.cohort.rows import Row
from bench.evaluation.candidate import evaluate_candidate
from bench.evaluation.control_scores import fold_counts, permutation_p, selector_scores
from bench.evaluation.controls import Controls
from bench.evaluation.selection import Complexity, Contender
from bench.heads.learner import Learner
from bench.spec.params import Cohort
from bench.spec.protocol import Protocol
from bench.splits.drawing import draw_splits
from bench.splits.folds import Splits
from benchmarks.commands import run
from benchmarks.real_bags import candidate
from benchmarks.timing import timed

CLASSES = ["a", "b", "c"]


def speed() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "two.yaml").write_text("encoder: resnet18\nmatrix: {head: [softmax, coral]}\n")
        run(folder, "bench", "init", ".", "--pool", "none")
        run(folder, "bench", "submit", "two.yaml")
        seconds, _ = timed(lambda: run(folder, "bench", "audit", "--permutations", "200"))
        yield f"| `bench audit --permutations 200`, two linear candidates | {seconds:.0f} s |"


def p_value(seed: int, permutations: int, signal: float = 0) -> float:
    """Patients have one to three samples, which share their label and much of their features."""
    random = np.random.default_rng(seed)
    patients = np.repeat(np.arange(36), np.arange(36) % 3 + 1)
    labels = random.permutation(np.arange(36) % 3)[patients]
    rows = [
        Row("", f"{n:03}", patient=f"p{patient}", label=CLASSES[label])
        for n, (patient, label) in enumerate(zip(patients, labels, strict=True))
    ]
    manifest = build_manifest(rows, Cohort(table="t", classes=CLASSES))

    def draw(samples: pl.DataFrame, seed: int) -> Splits:
        return draw_splits(
            samples, CLASSES, Protocol(repeats=1, outer_folds=3, inner_folds=2, seed=seed)
        )

    splits, observed, permuted = draw(scored_samples(manifest), seed), [], []
    learner = Learner(candidate("mean", grid={"C": [0.01, 0.1]}), 3)
    for _ in range(2):
        features = random.normal(size=(36, 6))[patients] + random.normal(0, 0.3, (len(rows), 6))
        bags = list((features + signal * labels[:, None])[:, None])
        given = learner, lambda _, bags=bags: bags, manifest, splits, "qwk", seed
        result = evaluate_candidate(*given)
        observed.append(fold_counts(result.predictions, result.inner_scores, 3))
        permuted.append(pl.concat(Controls(*given).permuted(range(permutations), draw)))
    contenders = [Contender(0, 0, Complexity(0, False, 6), name) for name in "ab"]
    scores = (selector_scores(tables, contenders, "qwk") for tables in (observed, permuted))
    return permutation_p(next(scores)[0], next(scores))


def uniformity(trials: int = 100) -> Iterator[str]:
    p = np.array([p_value(seed, 19) for seed in range(trials)])
    fit = stats.chisquare(np.bincount((p * 20 - 0.5).astype(int) // 4, minlength=5)).pvalue
    shares = " | ".join(f"{np.mean(p <= limit + 1e-9):.1%}" for limit in (0.05, 0.25, 0.5))
    yield f"| {trials} cohorts with no signal, 19 permutations | {shares} | {fit:.2f} |"
