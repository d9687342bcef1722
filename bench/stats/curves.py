"""Areas under the ROC and precision-recall curves, for many weightings from one sort."""

import numpy as np
from scipy.sparse import csr_array

from bench.compute.threads import threaded_map
from bench.stats.arrays import Flags, Floats, Integers, Weights, ratio

CELLS_IN_CACHE = 1 << 16
_RUN = 8


def curve_areas(
    positive: Flags, scores: Floats, clusters: Integers, shares: Floats, weights: Weights
) -> tuple[Floats, Floats]:
    """AUROC and average precision under each row of `weights [weightings, clusters]`.

    Both areas grow only at the scores of positives, so those are the only thresholds. Each sample
    belongs to the highest threshold that it reaches, and a tied negative counts half for AUROC.
    """
    thresholds = np.unique(-scores[positive])
    step = np.searchsorted(thresholds, -scores)
    tied = np.append(thresholds, np.nan)[step] == -scores
    runs = len(thresholds) // _RUN + 1
    rows = step % _RUN * runs + step // _RUN  # in the order that `_accumulate` needs

    def by_step(chosen: Flags) -> csr_array:
        cells = (shares[chosen], (rows[chosen], clusters[chosen]))
        return csr_array(cells, shape=(_RUN * runs, weights.shape[1]))

    positives, negatives = by_step(positive), by_step(~positive)
    ties = by_step(~positive & tied) if tied[~positive].any() else None
    width = max(32, CELLS_IN_CACHE // (_RUN * runs))

    def areas(start: int) -> tuple[Floats, Floats]:
        columns = np.ascontiguousarray(weights[start : start + width].T, np.float64)
        gained = positives @ columns
        true, false = _accumulate(gained.copy()), _accumulate(negatives @ columns)
        misordered, pairs = np.einsum("tw,tw->w", gained, false), true[-1] * false[-1]
        if ties is not None:
            misordered -= np.einsum("tw,tw->w", gained, ties @ columns) / 2
        called = np.maximum(np.add(true, false, out=false), np.finfo(np.float64).tiny, out=false)
        precise = np.einsum("tw,tw->w", gained, np.divide(true, called, out=called))
        return 1 - ratio(misordered, pairs), ratio(precise, true[-1])

    # Each weighting stands alone, so the areas do not depend on the number of threads.
    starts = range(0, len(weights), width)
    auroc, auprc = zip(*(threaded_map if len(starts) > 2 else map)(areas, starts), strict=True)
    return np.concatenate(auroc), np.concatenate(auprc)


def _accumulate(values: Floats) -> Floats:
    """Running totals in place, of rows that hold the first step of every run, then the second...

    `np.cumsum` adds one number at a time. This way, most of the sums are of whole blocks.
    """
    blocks = values.reshape(_RUN, -1, values.shape[1])
    for at in range(1, _RUN):
        blocks[at] += blocks[at - 1]
    blocks[:, 1:] += np.cumsum(blocks[-1, :-1], 0)
    return values
