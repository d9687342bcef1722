"""Rank intervals that hold for all rows at once, from scores on shared replicates.

Every pair is tested against the largest standardised error over all pairs (max-t). A row's interval
then leaves out only the places of rows that are surely better, or surely worse.
"""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from bench.stats.arrays import Flags, Floats

# No pair has a smaller standard error, so that rounding never separates two copies of one model.
LEAST_ERROR = 1e-6
BLOCK = 32

# Given all that a result follows from and how to compute it, it may return an earlier one.
Recall = Callable[[list[bytes], Callable[[], Floats]], Floats]


class Rank(NamedTuple):
    rank: int | None
    rank_low: int | None
    rank_high: int | None
    tied_with_best: bool | None


def rank_intervals(
    scores: Floats, level: float, clusters: float, recall: Recall | None = None
) -> list[Rank]:
    """`scores [rows, 1 + replicates]`, higher being better, from resampling that many `clusters`.

    A row without a score has no rank. One that lacks some replicates is separated from no other.
    """
    values = scores[:, 0].round(12)
    tested = np.flatnonzero(np.isfinite(scores).all(1))
    beats = np.zeros((len(scores), len(scores)), bool)
    if len(tested) > 1 and scores.shape[1] > 1 and clusters > 1:
        beats[np.ix_(tested, tested)] = _surely_better(scores[tested], level, clusters, recall)
    ranked = int((~np.isnan(values)).sum())
    return [
        Rank(None, None, None, None)
        if np.isnan(value)
        else Rank(1 + int((values > value).sum()), 1 + above, ranked - below, above == 0)
        for value, above, below in zip(
            values, beats.sum(0).tolist(), beats.sum(1).tolist(), strict=True
        )
    ]


def effective_clusters(sizes: Floats) -> float:
    """Kish's count: a few large clusters carry as little information as fewer equal ones."""
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _surely_better(scores: Floats, level: float, clusters: float, recall: Recall | None) -> Flags:
    values, errors = scores[:, 0], scores[:, 1:] - scores[:, :1]
    products = errors @ errors.T / errors.shape[1]
    squares = products.diagonal()
    spread = np.sqrt((squares[:, None] + squares - 2 * products).clip(LEAST_ERROR**2))
    largest = _largest_errors(errors, spread, recall)
    critical = _for_few(float(np.quantile(largest, level)), level, clusters)
    return values[:, None] - values > critical * spread


def _largest_errors(errors: Floats, spread: Floats, recall: Recall | None) -> Floats:
    """In each replicate. A block's pairs are with the rows before it, whatever comes later."""
    singles, scales = errors.astype(np.float32), (1 / spread).astype(np.float32)
    so_far, blocks = hashlib.sha256(), []
    for start in range(0, len(singles), BLOCK):
        stop = start + BLOCK
        own = scales[start:stop, :stop]
        compute = partial(_largest_in_block, singles[:stop], own)
        if recall and stop <= len(singles):
            so_far.update(singles[start:stop].tobytes())
            blocks.append(recall([so_far.digest(), own.tobytes()], compute))
        else:
            blocks.append(compute())
    return np.max(blocks, 0).astype(np.float64)


def _largest_in_block(errors: Floats, scales: Floats) -> Floats:
    """`scales` are of the last rows. One row at a time, so memory does not grow with the pairs."""
    largest = np.zeros(errors.shape[1], np.float32)
    for row, own in enumerate(scales, len(errors) - len(scales)):
        pairs = errors[:row] - errors[row]
        pairs *= own[:row, None]
        np.maximum(largest, np.abs(pairs, out=pairs).max(0, initial=0), out=largest)
    return largest


def _for_few(critical: float, level: float, clusters: float) -> float:
    """From the normal to Student's t, since the bootstrap takes the standard errors as known."""
    tail = min(float(ndtr(-critical)), (1 - level) / 2)  # never laxer than a test of one pair
    return float(-stdtrit(clusters - 1, tail) * np.sqrt(clusters / (clusters - 1)))
