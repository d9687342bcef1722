"""The board's ranks, for every metric and weight."""

from collections import defaultdict
from functools import partial

import numpy as np

from bench.board.memory import ARRAY
from bench.board.resampling import Resampler, Scores
from bench.board.schema import Rows
from bench.compute.threads import threaded_map
from bench.spec.params import Params
from bench.stats.arrays import Floats
from bench.stats.catalogue import METRICS, metrics_for
from bench.stats.ranks import effective_clusters, rank_intervals


class Ranking:
    """Among all the candidates, so that hiding a rival improves no one's rank."""

    def __init__(self, resampler: Resampler, params: Params) -> None:
        self._resampler, self._params = resampler, params
        self._names: list[str] = []
        self._signed: dict[tuple[str, str], list[Floats]] = defaultdict(list)

    def add(self, name: str, by_weight: dict[str, Scores]) -> None:
        self._names.append(name)
        for weight, scores in by_weight.items():
            for metric in metrics_for(self._params.cohort.nominal):
                sign = -1 if METRICS[metric].lower_is_better else 1
                self._signed[weight, metric].append(sign * scores[metric])

    def rows(self) -> Rows:
        sizes = np.unique(self._resampler.samples["component"].to_numpy(), return_counts=True)[1]
        level, clusters = self._params.statistics.level, effective_clusters(sizes.astype(float))
        recall = partial(self._resampler.memory.recall, encoding=ARRAY)
        ranked = threaded_map(
            lambda signed: rank_intervals(np.stack(signed), level, clusters, recall),
            self._signed.values(),
        )
        return [
            {"name": name, "weight": weight, "metric": metric} | rank._asdict()
            for (weight, metric), ranks in zip(self._signed, ranked, strict=True)
            for name, rank in zip(self._names, ranks, strict=True)
        ]
