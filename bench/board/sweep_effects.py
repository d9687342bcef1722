"""A sweep's scores, and what resampled patients say of each factor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bench.board.schema import Rows
from bench.evaluation.sweep_runs import Outcome
from bench.spec.errors import BenchError
from bench.spec.params import Statistics
from bench.stats.arrays import Floats, Integers
from bench.stats.bootstrap import draw_weights, estimate
from bench.stats.catalogue import METRICS
from bench.stats.comparison import holm
from bench.stats.factor_tests import judge_factor
from bench.stats.scoring import Predictions, one_metric

# A rare class can drop out of one small fold. A trace of weight keeps its scores defined.
TRACE = 1e-9


class Run(NamedTuple):
    levels: dict[str, str]
    replicate: int
    rows: Integers  # its validation samples
    outcome: Outcome


class Scorer:
    def __init__(self, labels: Integers, components: Sequence[str]) -> None:
        self._labels, self._components = labels, np.asarray(components)

    def components_in(self, runs: Sequence[Run]) -> int:
        return len({name for run in runs for name in self._components[run.rows]})

    def score(self, run: Run, metric: str) -> float | None:
        if run.outcome.failed:
            return None
        alike = np.zeros_like(self._labels)
        return float(one_metric(metric, self._predictions(run, alike), np.ones((1, 1)))[0])

    def effects(
        self, runs: Sequence[Run], metric: str, statistics: Statistics
    ) -> tuple[Rows, Rows]:
        """A row for each factor, and one for each level. Every run has the same resamples."""
        seen = np.unique(np.concatenate([run.rows for run in runs]))
        clusters = np.zeros_like(self._labels)
        clusters[seen] = np.unique(self._components[seen], return_inverse=True)[1]
        weights = draw_weights(
            self._labels[seen], clusters[seen], statistics.replicates, statistics.seed
        )
        if len(weights) == 1:
            raise BenchError("The classes have too few patients to resample. Merge the rare ones.")
        weights[1:] += TRACE
        replicates = len({run.replicate for run in runs})
        # For each factor and level, sums over its runs: on each resample, and in each replicate.
        sums: dict[str, dict[str, tuple[Floats, Floats]]] = {key: {} for key in runs[0].levels}
        for run in runs:
            own, local = np.unique(clusters[run.rows], return_inverse=True)
            places = np.zeros_like(clusters)
            places[run.rows] = local
            scores = one_metric(metric, self._predictions(run, places), weights[:, own])
            for factor, level in run.levels.items():
                empty = np.zeros(len(weights)), np.zeros(replicates)
                resampled, by_replicate = sums[factor].setdefault(level, empty)
                resampled += scores
                by_replicate[run.replicate] += scores[0] * replicates
        return _judged(sums, len(runs), metric, statistics.level)

    def _predictions(self, run: Run, clusters: Integers) -> Predictions:
        """A run that failed counts as knowing nothing, so that its levels do not gain by it."""
        labels, (_, predicted, chances) = self._labels[run.rows], run.outcome
        if run.outcome.failed:
            predicted = np.full_like(predicted, np.bincount(self._labels).argmax())
            chances = np.full_like(chances, 1 / chances.shape[1])
        return Predictions(labels, clusters[run.rows], predicted[None], chances[None])


def _judged(
    sums: dict[str, dict[str, tuple[Floats, Floats]]], runs: int, metric: str, level: float
) -> tuple[Rows, Rows]:
    sign = -1 if METRICS[metric].lower_is_better else 1
    effects: Rows = []
    levels: Rows = []
    for factor, own in sums.items():
        names = list(own)
        resampled, by_replicate = (
            np.column_stack(each) * len(names) / runs for each in zip(*own.values(), strict=True)
        )
        test = judge_factor(sign * resampled, sign * by_replicate, level)
        effects.append(
            {"factor": factor, "best": names[test.best], "tied": [names[k] for k in test.tied]}
            | dict(zip(("gap", "low", "high"), test.gap, strict=True))
            | {"p": test.p}
        )
        for name, scores in zip(names, resampled.T, strict=True):
            mean, low, high, _ = estimate(scores, level, "")
            levels.append({"factor": factor, "level": name, "mean": mean, "low": low, "high": high})
    for row, p_holm in zip(effects, holm([row["p"] for row in effects]), strict=True):
        row |= {"p_holm": p_holm, "matters": p_holm is not None and p_holm < 1 - level}
    return effects, levels
