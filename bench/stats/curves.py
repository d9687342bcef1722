"""Areas under the ROC and precision-recall curves, for many weightings from one sort."""

import numpy as np
from scipy.sparse import csr_array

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
    auroc, auprc = np.empty((2, len(weights)))
    width = max(32, CELLS_IN_CACHE // (len(thresholds) + 1))
    for start in range(0, len(weights), width):
        part = slice(start, start + width)
        columns = np.ascontiguousarray(weights[part].T)
        gained = positives @ columns
        true, false = np.cumsum(gained, 0), np.cumsum(negatives @ columns, 0)
        misordered = np.einsum("tw,tw->w", gained, false)
        if ties.nnz:
            misordered -= np.einsum("tw,tw->w", gained, ties @ columns) / 2
        auroc[part] = 1 - ratio(misordered, true[-1] * false[-1])
        precision = true / np.maximum(true + false, np.finfo(np.float64).tiny)
        auprc[part] = ratio(np.einsum("tw,tw->w", gained, precision), true[-1])
    return auroc, auprc
