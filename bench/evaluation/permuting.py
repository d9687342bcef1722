"""Labels under the null hypothesis: whole components trade their vectors of labels."""

import numpy as np
import polars as pl

from bench.stats.arrays import Integers


def peers(samples: pl.DataFrame) -> list[Integers]:
    """Components of one size, as `[components, their rows]`. Partial samples count separately."""
    rows = (
        samples.with_row_index()
        .sort("status", "sample")
        .group_by("component")
        .agg("index", shape=pl.col("status").str.join(","))
        .sort("component")
    )
    return [np.array(alike["index"].to_list()) for alike in rows.partition_by("shape")]


def donors(groups: list[Integers], seed: int, permutation: int) -> Integers:
    """For each row, the row whose label it takes."""
    random = np.random.default_rng([seed, permutation])
    taken = np.empty(sum(rows.size for rows in groups), np.int64)
    for rows in groups:
        taken[rows] = random.permutation(rows)
    return taken


def movable_share(groups: list[Integers]) -> float:
    """A component with no peer keeps its labels, which makes the test cautious."""
    return sum(rows.size for rows in groups if len(rows) > 1) / sum(rows.size for rows in groups)
