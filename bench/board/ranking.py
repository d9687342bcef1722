"""The board's ranks, for every metric and weight."""

from collections import defaultdict
from functools import partial

import numpy as np

from bench.board.entrants import StoredCandidate
from bench.board.memory import ARRAY
from bench.board.resampling import Resampler
from bench.board.schema import WEIGHTS, Rows
from bench.compute.threads import threaded_map
from bench.spec.params import Params
from bench.stats.catalogue import METRICS, metrics_for
from bench.stats.ranks import effective_clusters, rank_intervals


def rank_rows(candidates: list[StoredCandidate], resampler: Resampler, params: Params) -> Rows:
    """Among all of `candidates`, so that hiding a rival improves no one's rank."""
    if not candidates:
        return []
    tested = resampler.samples.join(candidates[0].results.predictions, "sample", "semi")
    sizes = np.unique(tested["component"].to_numpy(), return_counts=True)[1]
    clusters = effective_clusters(sizes.astype(np.float64))
    recall = partial(resampler.memory.recall, encoding=ARRAY)
    level, rows = params.statistics.level, []
    for weight in WEIGHTS:
        by_metric = defaultdict(list)
        for each in candidates:
            scores = resampler.scores(each.name, each.results.predictions, weight)
            for metric in metrics_for(params.cohort.nominal):
                sign = -1 if METRICS[metric].lower_is_better else 1
                by_metric[metric].append(sign * scores[metric])
        ranked = threaded_map(
            lambda signed: rank_intervals(np.stack(signed), level, clusters, recall),
            by_metric.values(),
        )
        for metric, ranks in zip(by_metric, ranked, strict=True):
            rows += [
                {"name": each.name, "weight": weight, "metric": metric} | rank._asdict()
                for each, rank in zip(candidates, ranks, strict=True)
            ]
    return rows
