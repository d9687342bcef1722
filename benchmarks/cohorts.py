"""Seeded features that behave like an encoder's: correlated, with a signature for each patient."""

from typing import NamedTuple

import numpy as np
import polars as pl

from bench.heads.fits import Fit, Train
from bench.heads.head import Head
from bench.heads.linear.training import LinearTrainer
from bench.spec.protocol import Protocol
from bench.splits.drawing import draw_splits
from bench.splits.folds import Splits


class ArrayCohort(NamedTuple):
    features: np.ndarray
    labels: np.ndarray
    patients: np.ndarray
    classes: int

    @property
    def allowed(self) -> np.ndarray:
        return np.eye(self.classes, dtype=bool)[self.labels]

    def trainer(self, link: str = "softmax", solver: str = "exact") -> Train:
        train = LinearTrainer(self.features[:, None], self.allowed, Head.named(link, self.classes))

        def with_solver(fit: Fit) -> Fit:
            chosen = fit.setting.solver.model_copy(update={"name": solver})
            return fit._replace(setting=fit.setting.model_copy(update={"solver": chosen}))

        return lambda fits: train(list(map(with_solver, fits)))

    def splits(self, **protocol: int) -> Splits:
        return patient_splits(self.labels, self.patients, **protocol)


def patient_splits(labels: np.ndarray, patients: np.ndarray, **protocol: int) -> Splits:
    ids = patients.astype(str)
    samples = pl.DataFrame({"patient": ids, "component": ids, "label": labels})
    return draw_splits(samples, list(map(str, range(labels.max() + 1))), Protocol(**protocol))


def make_cohort(rows: int, width: int, patients: int, classes: int, seed: int = 0) -> ArrayCohort:
    random = np.random.default_rng(seed)
    patient = np.sort(np.arange(rows) % patients)
    labels = random.permutation(np.arange(rows) % classes)
    latent = (
        random.normal(size=(rows, width)) + 0.7 * random.normal(size=(patients, width))[patient]
    )
    latent[:, 1:4] += 1.2 * labels[:, None]
    mixing = random.normal(size=(width, width)) / np.arange(1, width + 1)[:, None] ** 0.6
    return ArrayCohort((latent @ mixing + 3).astype(np.float32), labels, patient, classes)
