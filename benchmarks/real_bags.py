"""Public cohorts of bags, from ../shared/data: KIRC, MUSK1 and Elephant."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch

from bench.evaluation.nested import Evaluation, evaluate_nested
from bench.heads.fits import Train
from bench.heads.learner import Learner
from bench.spec.candidate import Candidate
from bench.splits.folds import Splits
from bench.stats.confusion import CONFUSION_METRICS, Confusion, confusion_counts
from benchmarks.cohorts import patient_splits

DATA = Path(__file__).parents[2] / "shared" / "data"


def candidate(pooling: Any, head: str = "softmax", **more: Any) -> Candidate:
    given = {"name": "c", "encoder": {"features": "bags"}, "pooling": pooling, "head": head}
    return Candidate.model_validate(given | more)


class BagCohort(NamedTuple):
    bags: list[np.ndarray]
    labels: np.ndarray
    patients: np.ndarray

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    def splits(self, **protocol: int) -> Splits:
        return patient_splits(self.labels, self.patients, **protocol)

    def trainer(self, chosen: Candidate, seed: int = 0) -> Train:
        allowed = np.eye(self.classes, dtype=bool)[self.labels]
        return Learner(chosen, self.classes).trainer(self.bags, allowed, seed)

    def evaluate(self, chosen: Candidate, splits: Splits, train: Train | None = None) -> Evaluation:
        train = train or self.trainer(chosen)
        return evaluate_nested(train, self.labels, splits, chosen.settings, "qwk")

    def score(self, result: Evaluation, metric: str) -> float:
        """Averaged over the repeats, as on the board."""
        counts = [
            confusion_counts(each["label"].to_numpy(), each["predicted"].to_numpy(), self.classes)
            for each in result.predictions.partition_by("repeat")
        ]
        return float(CONFUSION_METRICS[metric](Confusion(np.stack(counts))).mean())


def kirc() -> BagCohort:
    table = pl.read_csv(DATA / "kirc" / "labels.csv").sort("slide_id")
    files = [DATA / "kirc" / "bags" / f"{slide}.pt" for slide in table["slide_id"]]
    labels = table["histological_grade"].str.slice(1).cast(int).to_numpy() - 1
    bags = [torch.load(file, weights_only=True).numpy() for file in files]
    return BagCohort(bags, labels, table["case_id"].to_numpy())


def classic(name: str) -> BagCohort:
    """`musk1` or `elephant`."""
    rows = np.loadtxt(DATA / "mil" / f"{name}.csv", delimiter=",")
    parts = [rows[rows[:, 1] == bag] for bag in np.unique(rows[:, 1])]
    labels = np.array([int(part[:, 0].max() > 0) for part in parts])
    return BagCohort([part[:, 2:] for part in parts], labels, np.arange(len(parts)))
