"""Areas under the ROC and precision-recall curves, for many weightings from one sort."""

import numpy as np
from scipy.sparse import csr_array

from bench.compute.threads import threaded_map
from bench.stats.arrays import Flags, Floats, Integers, ratio

CELLS_IN_CACHE = 1 << 16


def curve_areas(
    positive: Flags, scores: Floats, clusters: Integers, shares: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """AUROC and average precision under each row of `weights [weightings, clusters]`.

    Both areas grow only at the scores of positives, so those are the only thresholds. Each sample
    belongs to the highest threshold that it reaches, and a tied negative counts half for AUROC.
    """
    thresholds = np.unique(-scores[positive])
    step = np.searchsorted(thresholds, -scores)
    tied = np.append(thresholds, np.nan)[step] == -scores

    def by_step(chosen: Flags) -> csr_array:
        cells = (shares[chosen], (step[chosen], clusters[chosen]))
        return csr_array(cells, shape=(len(thresholds) + 1, weights.shape[1]))

    positives, negatives, ties = by_step(positive), by_step(~positive), by_step(~positive & tied)
    width = max(32, CELLS_IN_CACHE // (len(thresholds) + 1))

    def areas(start: int) -> tuple[Floats, Floats]:
        columns = np.ascontiguousarray(weights[start : start + width].T)
        gained = positives @ columns
        true, false = np.cumsum(gained, 0), np.cumsum(negatives @ columns, 0)
        misordered = np.einsum("tw,tw->w", gained, false)
        if ties.nnz:
            misordered -= np.einsum("tw,tw->w", gained, ties @ columns) / 2
        precision = true / np.maximum(true + false, np.finfo(np.float64).tiny)
        precise = np.einsum("tw,tw->w", gained, precision)
        return 1 - ratio(misordered, true[-1] * false[-1]), ratio(precise, true[-1])

    # Each weighting stands alone, so the areas do not depend on the number of threads.
    auroc, auprc = zip(*threaded_map(areas, range(0, len(weights), width)), strict=True)
    return np.concatenate(auroc), np.concatenate(auprc)
