"""Metrics of confusion matrices `[..., label, predicted]`, for any number of leading axes.

A metric that needs a class with no samples is NaN. A class that has samples but is never
predicted counts as precision 0 in the averages, as in scikit-learn.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bench.stats.arrays import Floats, Integers, Weights, ratio, tally, weighted_sums


def confusion_counts(labels: Integers, predicted: Integers, classes: int) -> Floats:
    return tally(labels, predicted, (classes, classes))


class Confusion:
    def __init__(self, counts: Floats) -> None:
        self.counts = counts
        self.hits = np.einsum("...kk->...k", counts)
        self.actual = np.einsum("...jk->...j", counts)
        self.called = np.einsum("...jk->...k", counts)
        self.total = np.einsum("...k->...", self.actual)
        ranks = np.arange(counts.shape[-1], dtype=np.float64)
        self.distance = np.abs(ranks[:, None] - ranks)

    @cached_property
    def precision(self) -> Floats:
        return ratio(self.hits, self.called)

    @cached_property
    def sensitivity(self) -> Floats:
        return ratio(self.hits, self.actual)

    @cached_property
    def specificity(self) -> Floats:
        negatives = self.total[..., None] - self.actual
        return ratio(negatives - (self.called - self.hits), negatives)

    @cached_property
    def f1(self) -> Floats:
        return ratio(2 * self.hits, self.actual + self.called)

    def mean_cost(self, cost: Floats) -> Floats:
        return ratio(np.tensordot(self.counts, cost, 2), self.total)

    def kappa(self, cost: Floats) -> Floats:
        by_chance = np.einsum("...k,...k->...", self.actual @ cost, self.called)
        return 1 - ratio(self.mean_cost(cost), ratio(by_chance, self.total**2))

    def by_support(self, values: Floats) -> Floats:
        return ratio(np.einsum("...k,...k->...", np.nan_to_num(values), self.actual), self.total)


def weighted_confusion(
    labels: Integers,
    predicted: Integers,
    classes: int,
    clusters: Integers,
    weights: Weights,
    shares: Floats | None = None,
) -> Confusion:
    """One matrix for each row of `weights [weightings, clusters]`."""
    cells = tally(clusters, labels * classes + predicted, (weights.shape[1], classes**2), shares)
    return Confusion(weighted_sums(weights, cells).reshape(-1, classes, classes))


CONFUSION_METRICS: dict[str, Callable[[Confusion], Floats]] = {
    "qwk": lambda c: c.kappa(c.distance**2),
    "macro_f1": lambda c: c.f1.mean(-1),
    "balanced_accuracy": lambda c: c.sensitivity.mean(-1),
    "accuracy": lambda c: c.mean_cost(1 - np.sign(c.distance)),
    "kappa": lambda c: c.kappa(np.sign(c.distance)),
    "macro_precision": lambda c: np.nan_to_num(c.precision).mean(-1),
    "macro_specificity": lambda c: c.specificity.mean(-1),
    "weighted_precision": lambda c: c.by_support(c.precision),
    "weighted_f1": lambda c: c.by_support(c.f1),
    "maoe": lambda c: c.mean_cost(c.distance),
    "severe_error": lambda c: c.mean_cost((c.distance >= 2).astype(np.float64)),
}
CLASS_METRICS = ("precision", "sensitivity", "specificity", "f1")
