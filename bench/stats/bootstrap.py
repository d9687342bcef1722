"""Percentile intervals from resampling whole clusters."""

from typing import NamedTuple

import numpy as np

from bench.stats.arrays import Floats, Integers, Weights, tally

MOST_DRAWS_PER_REPLICATE = 20


class Estimate(NamedTuple):
    value: float | None
    low: float | None
    high: float | None
    reason: str | None = None


def draw_weights(labels: Integers, clusters: Integers, replicates: int, seed: int) -> Weights:
    """`[1 + replicates, clusters]`: a row of ones, then how often each replicate drew each cluster.

    A replicate that lacks a class is drawn again. If the cap on redraws is reached, only the row
    of ones is returned, since the few valid replicates would be a biased choice.
    A count takes one byte: a cluster is drawn once on average, and never 256 times.
    """
    count = int(clusters.max()) + 1
    present, labels = np.unique(labels, return_inverse=True)
    holds = tally(clusters, labels, (count, len(present)))
    random = np.random.default_rng(seed)
    weights, kept = np.empty((1 + replicates, count), np.uint8), 0
    weights[0] = 1
    block = max(1, min(replicates, (1 << 20) // count))
    for _ in range(0, MOST_DRAWS_PER_REPLICATE * replicates, block):
        drawn = random.integers(count, size=block * count)
        counts = tally(np.repeat(np.arange(block), count), drawn, (block, count))
        valid = counts[(counts @ holds > 0).all(1)][: replicates - kept]
        weights[1 + kept : 1 + kept + len(valid)] = valid
        kept += len(valid)
        if kept == replicates:
            return weights
    return np.ones((1, count), np.uint8)


def estimate(scores: Floats, level: float, undefined: str) -> Estimate:
    """From a metric's scores under `draw_weights`. `undefined` says why a score would be NaN."""
    value, replicates = float(scores[0]), scores[1:]
    if np.isnan(value):
        return Estimate(None, None, None, undefined)
    if not len(replicates):
        reason = f"under 1 in {MOST_DRAWS_PER_REPLICATE} resamples held every class"
        return Estimate(value, None, None, reason)
    if missing := int(np.isnan(replicates).sum()):
        return Estimate(value, None, None, f"in {missing:,} resamples, {undefined}")
    low, high = np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2])
    return Estimate(value, float(low), float(high))
