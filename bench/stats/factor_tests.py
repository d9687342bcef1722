"""Tests of marginal means, from resampled patients."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bench.stats.arrays import Floats

# Replicates share most of their training patients, so more of them stop reducing that noise.
MOST_INDEPENDENT = 5


class Means(NamedTuple):
    """The mean score at each level, or at each pair of levels. Higher is better."""

    resampled: Floats  # [1 + resamples, levels]: on the cohort, then on each resample
    by_replicate: Floats  # [replicates, levels]

    def spread(self, contrasts: Floats) -> Floats:
        """Resampling keeps the models fixed, so the noise between replicates is added to it."""
        variance, count = (self.resampled[1:] @ contrasts.T).var(0), len(self.by_replicate)
        if count > 1:
            between = (self.by_replicate @ contrasts.T).var(0, ddof=1)
            variance += between / min(count, MOST_INDEPENDENT)
        return np.sqrt(variance).clip(1e-12)

    def margins(self, level: float) -> Floats:
        """Of each mean. Small folds bias a resample's score, so percentiles would be off centre."""
        return ndtri((1 + level) / 2) * self.spread(np.eye(self.resampled.shape[1]))

    def largest(self, contrasts: Floats, level: float) -> tuple[float, float]:
        """The p-value of the largest studentised contrast, and its critical value."""
        values = (self.resampled @ contrasts.T).round(12)
        errors = values[1:] - values[0]
        by_chance = np.abs(errors / errors.std(0).clip(1e-12)).max(1)
        beyond = (by_chance >= np.abs(values[0] / self.spread(contrasts)).max()).sum()
        return float((1 + beyond) / (1 + len(by_chance))), float(np.quantile(by_chance, level))


class Judgement(NamedTuple):
    p: float
    best: int
    tied: list[int]  # the levels that cannot be told from the best
    gap: tuple[float, float | None, float | None]  # best minus worst, and its interval


def judge_factor(means: Means, level: float) -> Judgement:
    """By the differences between every two levels, so the interval is simultaneous."""
    observed = means.resampled[0]
    unit, best, worst = np.eye(len(observed)), int(observed.argmax()), int(observed.argmin())
    p, critical = means.largest(np.array([a - b for a, b in combinations(unit, 2)]), level)
    leads, margins = observed[best] - observed, critical * means.spread(unit[best] - unit)
    tied = [int(k) for k in np.flatnonzero(leads <= margins + 1e-12) if k != best]
    gap, margin = float(leads[worst]), float(margins[worst])
    return Judgement(p, best, tied, (gap, gap - margin, gap + margin))


def judge_pair(means: Means, shape: tuple[int, int], level: float) -> Judgement:
    """By what is left of each pair's mean after both factors' own effects."""
    first, second = (np.eye(count) - 1 / count for count in shape)
    observed = means.resampled[0]
    p, _ = means.largest(np.kron(first, second), level)
    return Judgement(p, int(observed.argmax()), [], (float(np.ptp(observed)), None, None))
