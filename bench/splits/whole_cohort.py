"""The whole cohort in the place of one outer training set, with inner folds drawn as for any."""

import numpy as np
import polars as pl

from bench.spec.errors import BenchError
from bench.spec.protocol import Protocol
from bench.splits.drawing import draw_inner
from bench.splits.folds import TEST, Partition, Splits
from bench.splits.site_drawing import deal_sites
from bench.stats.arrays import tally


class WholeCohort(Splits):
    """One repeat of one fold, without a test set."""

    def outer(self) -> list[Partition]:
        # A trainer must have a row to predict. That prediction is no test, and is never used.
        return [Partition(train, train[:1]) for train, _ in super().outer()]


def whole_cohort(
    samples: pl.DataFrame, nested: Splits, classes: int, protocol: Protocol
) -> WholeCohort:
    """`nested` are the splits of `samples`. A published one has no folds for its test samples."""
    labels, random = samples["label"].to_numpy(), np.random.default_rng(protocol.seed)
    if protocol.scheme == "site":
        groups = (nested.roles[0] == TEST).argmax(0)
        counts = tally(groups, labels, (len(nested.outer_keys), classes))
        folds = deal_sites(counts, min(protocol.inner_folds, len(counts)), random)
        return WholeCohort(folds[groups][None, None])
    names, groups = np.unique(samples["component"].to_numpy(), return_inverse=True)
    drawn = draw_inner(tally(groups, labels, (len(names), classes)), protocol.inner_folds, random)
    if drawn is None:
        raise BenchError(
            f"params.yaml: the cohort has too few patients to put every class in "
            f"{protocol.inner_folds} inner folds. Lower protocol.inner_folds, or merge classes."
        )
    return WholeCohort(drawn[groups][None, None])
