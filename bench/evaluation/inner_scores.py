"""The scores by which an outer fold chooses."""

from collections.abc import Sequence

import numpy as np

from bench.stats.arrays import Floats, Integers
from bench.stats.confusion import CONFUSION_METRICS, Confusion, confusion_counts


def inner_scores(
    folds: Sequence[tuple[Integers, Integers]], classes: int, metric: str
) -> tuple[float, float]:
    """`metric` and macro-F1, averaged over inner folds of labels and predicted classes.

    A fold of sites may lack a class, and would then have no such score, so those folds are pooled.
    """
    counts: Floats = np.stack([confusion_counts(*pair, classes) for pair in folds])
    confusion = Confusion(counts if counts.sum(-1).all() else counts.sum(0, keepdims=True))
    # Rounded, so that equal scores are equal.
    score, f1 = (
        CONFUSION_METRICS[name](confusion).mean().round(12) for name in (metric, "macro_f1")
    )
    return float(score), float(f1)
