"""Tests of a factor's marginal means, from resampled patients."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from bench.stats.arrays import Floats

# Replicates share most of their training patients, so more of them stop reducing that noise.
MOST_INDEPENDENT = 5


class FactorTest(NamedTuple):
    p: float
    best: int
    tied: list[int]  # the levels that cannot be told from the best
    gap: tuple[float, float, float]  # best minus worst, and its simultaneous interval


def judge_factor(resampled: Floats, by_replicate: Floats, level: float) -> FactorTest:
    """From each level's mean, where higher is better.

    `resampled [1 + resamples, levels]` is on the cohort and then on each resample. The statistic is
    the largest studentised difference between two levels.
    """
    first, second = np.array(list(combinations(range(resampled.shape[1]), 2))).T
    differences = (resampled[:, first] - resampled[:, second]).round(12)
    observed, errors = differences[0], differences[1:] - differences[0]
    spread = errors.std(0).clip(1e-12)
    largest = np.abs(errors / spread).max(1)
    spread = _widened(spread, by_replicate[:, first] - by_replicate[:, second])
    p = (1 + (largest >= np.abs(observed / spread).max()).sum()) / (1 + len(largest))
    margins = np.zeros((resampled.shape[1],) * 2)
    margins[first, second] = margins[second, first] = np.quantile(largest, level) * spread
    means = resampled[0]
    best, worst = int(means.argmax()), int(means.argmin())
    tied = [
        k for k in range(len(means)) if k != best and means[best] - means[k] <= margins[best, k]
    ]
    gap, margin = float(means[best] - means[worst]), float(margins[best, worst])
    return FactorTest(float(p), best, tied, (gap, gap - margin, gap + margin))


def _widened(spread: Floats, by_replicate: Floats) -> Floats:
    """Resampling keeps the models fixed, so the noise between replicates is added to it."""
    if len(by_replicate) < 2:
        return spread
    return np.sqrt(
        spread**2 + by_replicate.var(0, ddof=1) / min(len(by_replicate), MOST_INDEPENDENT)
    )
