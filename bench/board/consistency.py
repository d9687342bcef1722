"""Means of measurements, with cluster intervals: focus pairs and attention."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import rel_entr

from bench.board.schema import Rows
from bench.cohort.manifest import focus_samples
from bench.compute.frames import matrix
from bench.spec.params import Statistics
from bench.stats.arrays import weighted_sums
from bench.stats.bootstrap import draw_weights, estimate


def focus_consistency(
    predictions: pl.DataFrame, manifest: pl.DataFrame, statistics: Statistics, ordered: bool
) -> Rows:
    """Over every pair of images of one field, each scored by the same model in every repeat."""
    images = predictions.join(focus_samples(manifest), "sample")
    pairs = (
        images.join(images, ["repeat", "fold", "series"], suffix="_b")
        .filter(pl.col("sample") < pl.col("sample_b"))
        .sort("repeat", "sample", "sample_b")
    )
    if pairs.is_empty():
        return []
    a, b = matrix(pairs["probabilities"]), matrix(pairs["probabilities_b"])
    middle = (a + b) / 2
    pairs = pairs.with_columns(
        agreement=pl.col("predicted") == pl.col("predicted_b"),
        score_difference=(pl.col("score") - pl.col("score_b")).abs(),
        js_divergence=(rel_entr(a, middle) + rel_entr(b, middle)).sum(1) / (2 * np.log(2)),
    )
    measures = ["agreement", *["score_difference"] * ordered, "js_divergence"]
    size = {
        "pairs": len(pairs) // pairs["repeat"].n_unique(),
        "patients": pairs["patient"].n_unique(),
    }
    return [row | size for row in cluster_means(pairs, measures, statistics)]


def cluster_means(table: pl.DataFrame, measures: Sequence[str], statistics: Statistics) -> Rows:
    """The mean of each column over the rows, with an interval from resampling `component`."""
    clusters = np.unique(table["component"].to_numpy(), return_inverse=True)[1]
    replicates = statistics.replicates if clusters.max() else 0
    weights = draw_weights(np.zeros_like(clusters), clusters, replicates, statistics.seed)
    rows = []
    for measure in measures:
        sums = np.bincount(clusters, table[measure].cast(pl.Float64).to_numpy())
        totals, sizes = weighted_sums(weights, np.column_stack([sums, np.bincount(clusters)])).T
        value, low, high, _ = estimate(totals / sizes, statistics.level, "")
        rows.append({"metric": measure, "value": value, "low": low, "high": high})
    return rows
