"""A sweep's scores, and what resampled patients say of each factor."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from bench.board.schema import Rows
from bench.evaluation.sweep_runs import Outcome
from bench.spec.errors import BenchError
from bench.spec.params import Statistics
from bench.stats.anova.factors import in_order
from bench.stats.arrays import Floats, Integers
from bench.stats.bootstrap import draw_weights
from bench.stats.catalogue import METRICS
from bench.stats.comparison import holm
from bench.stats.factor_tests import Means, judge_factor, judge_pair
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
        return float(self._weighted(run, metric, np.zeros_like(self._labels), np.ones((1, 1)))[0])

    def effects(
        self, runs: Sequence[Run], metric: str, statistics: Statistics, interactions: bool = False
    ) -> tuple[Rows, Rows]:
        """A row for each factor, and for each pair if asked; then a row for each level."""
        sign, level = -1 if METRICS[metric].lower_is_better else 1, statistics.level
        factors = {key: in_order({run.levels[key] for run in runs}) for key in runs[0].levels}
        terms = [*combinations(factors, 1), *(combinations(factors, 2) if interactions else ())]
        cells = {term: list(product(*map(factors.__getitem__, term))) for term in terms}
        means = self._means(self._without_failures(runs, metric, sign), cells, metric, statistics)
        effects: Rows = []
        levels: Rows = []
        for term, names in cells.items():
            own = Means(*(sign * each for each in means[term]))
            if len(term) == 2:
                test = judge_pair(own, (len(factors[term[0]]), len(factors[term[1]])), level)
            else:
                test = judge_factor(own, level)
                estimates = zip(names, means[term].resampled[0], own.margins(level), strict=True)
                levels += [
                    _level_row(runs, metric, term[0], name, *rest) for (name,), *rest in estimates
                ]
            effects.append(
                {"factor": ":".join(term), "best": " with ".join(names[test.best])}
                | {"tied": [names[k][0] for k in test.tied]}
                | dict(zip(("gap", "low", "high", "p"), (*test.gap, test.p), strict=True))
            )
        for row, p_holm in zip(effects, holm([row["p"] for row in effects]), strict=True):
            row |= {"p_holm": p_holm, "matters": p_holm is not None and p_holm < 1 - level}
        return effects, levels

    def _without_failures(self, runs: Sequence[Run], metric: str, sign: int) -> list[Run]:
        """A failed run takes the worst outcome of its replicate, so no level gains by failing."""
        worst = {}
        for replicate in {run.replicate for run in runs if run.outcome.failed}:
            if done := [
                run for run in runs if run.replicate == replicate and not run.outcome.failed
            ]:
                worst[replicate] = min(done, key=lambda run: sign * (self.score(run, metric) or 0))
        return [
            run._replace(outcome=worst[run.replicate].outcome) if run.outcome.failed else run
            for run in runs
            if not run.outcome.failed or run.replicate in worst
        ]

    def _means(
        self,
        runs: Sequence[Run],
        cells: dict[tuple[str, ...], list[tuple[str, ...]]],
        metric: str,
        statistics: Statistics,
    ) -> dict[tuple[str, ...], Means]:
        """Every run has the same resamples. The design is balanced, so these are plain means."""
        seen = np.unique(np.concatenate([run.rows for run in runs]))
        clusters = np.zeros_like(self._labels)
        clusters[seen] = np.unique(self._components[seen], return_inverse=True)[1]
        weights = draw_weights(
            self._labels[seen], clusters[seen], statistics.replicates, statistics.seed
        ).astype(np.float64)
        if len(weights) == 1:
            raise BenchError("The classes have too few patients to resample. Merge the rare ones.")
        weights[1:] += TRACE
        replicates = sorted({run.replicate for run in runs})
        means = {
            term: Means(*(np.zeros((len(rows), len(names))) for rows in (weights, replicates)))
            for term, names in cells.items()
        }
        for run in runs:
            scores = self._weighted(run, metric, clusters, weights)
            for term, names in cells.items():
                at, share = (
                    names.index(tuple(map(run.levels.__getitem__, term))),
                    len(names) / len(runs),
                )
                means[term].resampled[:, at] += share * scores
                means[term].by_replicate[replicates.index(run.replicate), at] += (
                    share * len(replicates) * scores[0]
                )
        return means

    def _weighted(self, run: Run, metric: str, clusters: Integers, weights: Floats) -> Floats:
        own, local = np.unique(clusters[run.rows], return_inverse=True)
        _, predicted, chances = run.outcome
        predictions = Predictions(self._labels[run.rows], local, predicted[None], chances[None])
        return one_metric(metric, predictions, weights[:, own])


def _level_row(
    runs: Sequence[Run], metric: str, factor: str, level: str, mean: float, margin: float
) -> dict[str, Any]:
    failed = sum(run.outcome.failed for run in runs if run.levels[factor] == level)
    low, high = np.clip([mean - margin, mean + margin], *METRICS[metric].bounds).tolist()
    interval = {"mean": float(mean), "low": low, "high": high}
    return {"factor": factor, "level": level, **interval, "failed": failed}
