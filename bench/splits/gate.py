"""Samples that are not scored follow their component through the folds."""

from dataclasses import replace

import numpy as np
import polars as pl

from bench.cohort.manifest import scored_samples
from bench.splits.folds import TEST, Splits, trains


def with_partial_samples(manifest: pl.DataFrame, splits: Splits) -> tuple[pl.DataFrame, Splits]:
    """The scored samples and then the partial ones that may train, with splits that admit them.

    A partial sample trains only where its component does. A component without a scored sample is
    in no training part, so its samples never train.
    """
    samples, hosts = trainable_samples(manifest), _hosts(scored_samples(manifest))
    followed = [hosts[component] for component in samples.filter(status="partial")["component"]]
    return samples, replace(splits, hosts=np.array(followed, np.int64))


def trainable_samples(manifest: pl.DataFrame) -> pl.DataFrame:
    """The scored samples, and then the partial ones that share a component with one."""
    scored = scored_samples(manifest)
    hosted = pl.col("component").is_in(scored["component"].to_list())
    return scored.vstack(manifest.filter(hosted, status="partial").sort("sample"))


def unseen_folds(manifest: pl.DataFrame, splits: Splits, samples: pl.DataFrame) -> pl.DataFrame:
    """For each of `samples` and each repeat, a `fold` whose model never saw its component.

    A published split may train every model on a component, whose samples are then left out.
    """
    rows = scored_samples(manifest).with_row_index("row").group_by("component").agg("row")
    members = dict(zip(rows["component"], rows["row"].to_list(), strict=True))
    places = []
    for repeat, roles in enumerate(splits.roles):
        for sample, component in samples.select("sample", "component").iter_rows():
            own = roles[:, members.get(component, [])]
            unseen = ~trains(own).any(1)
            if unseen.any():
                testing = unseen & (own == TEST).any(1)
                places.append(
                    (repeat, int((testing if testing.any() else unseen).argmax()), sample)
                )
    schema = {"repeat": pl.Int64, "fold": pl.Int64, "sample": pl.String}
    return pl.DataFrame(places, schema=schema, orient="row")


def _hosts(scored: pl.DataFrame) -> dict[str, int]:
    """One scored row of each component."""
    return {component: row for row, component in enumerate(scored["component"])}
