"""The selector's score from confusion counts alone, and the permutation p-value."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from bench.compute.frames import matrix
from bench.evaluation.selection import Contender, select
from bench.stats.arrays import Floats, tally
from bench.stats.confusion import CONFUSION_METRICS, Confusion

_FOLD = ["repeat", "fold"]


def fold_counts(
    predictions: pl.DataFrame, inner_scores: pl.DataFrame, classes: int
) -> pl.DataFrame:
    """For each outer fold, its chosen inner scores and its test confusion matrix, flattened."""
    folds = inner_scores.filter("chosen").select(*_FOLD, "score", "macro_f1").sort(_FOLD)
    placed = predictions.join(folds.select(_FOLD).with_row_index("place"), _FOLD)
    outcomes = (placed["label"] * classes + placed["predicted"]).to_numpy()
    counts = tally(placed["place"].to_numpy().astype(np.int64), outcomes, (len(folds), classes**2))
    return folds.with_columns(counts=pl.Series(counts).arr.to_list())


def selector_scores(
    tables: Sequence[pl.DataFrame], contenders: Sequence[Contender], metric: str
) -> Floats:
    """In each repeat. There is a table of `fold_counts` for each contender, in one order."""
    inner = np.stack([table.select("score", "macro_f1").to_numpy() for table in tables], 1)
    chosen = [
        select(
            [c._replace(score=s, macro_f1=f1) for c, (s, f1) in zip(contenders, fold, strict=True)]
        )
        for fold in inner.tolist()
    ]
    counts = np.stack([matrix(table["counts"]) for table in tables])[chosen, range(len(chosen))]
    classes = round(counts.shape[1] ** 0.5)
    by_repeat = counts.reshape(tables[0]["repeat"].n_unique(), -1, classes, classes).sum(1)
    return CONFUSION_METRICS[metric](Confusion(by_repeat))


def permutation_p(observed: float, permuted: Floats) -> float:
    """(b + 1) / (B + 1), where b permutations score as well. An undefined score counts in b."""
    return float(1 + (~(permuted < observed - 1e-12)).sum()) / (1 + len(permuted))
