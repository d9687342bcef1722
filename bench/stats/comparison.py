"""Paired differences on the same replicates, and Holm's adjustment."""

import numpy as np

from bench.stats.arrays import Floats


def paired_p(differences: Floats) -> float | None:
    """Two-sided, from how many replicates reach or cross 0. The first entry is the cohort's own."""
    replicates = differences[1:].round(12)
    if not len(replicates) or np.isnan(replicates).any():
        return None
    tail = min((replicates <= 0).sum(), (replicates >= 0).sum())
    return min(1.0, float(2 * (tail + 1) / (len(replicates) + 1)))


def holm(p_values: list[float | None]) -> list[float | None]:
    """A test that could not be made still counts in the family."""
    given = np.array([1.0 if p is None else p for p in p_values])
    order = np.argsort(given)
    adjusted = np.empty_like(given)
    adjusted[order] = np.maximum.accumulate(given[order] * np.arange(len(given), 0, -1)).clip(0, 1)
    return [None if p is None else float(q) for p, q in zip(p_values, adjusted, strict=True)]
