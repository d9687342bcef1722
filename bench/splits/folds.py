"""Splits as arrays, and as the table that is stored."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from bench.stats.arrays import Flags, Integers

TEST = -1
# Only in published splits: a sample that trains and never validates, and one left out of a fold.
TRAIN_ONLY = -2
UNUSED = -3


class Partition(NamedTuple):
    """The rows that one model trains on, and the rows that it predicts."""

    train: Integers
    held_out: Integers


@dataclass(frozen=True)
class Splits:
    roles: Integers  # [repeats, folds, samples]: a training sample's inner fold, or a role above
    # Further samples, numbered on from those. Each trains wherever the row given here does.
    hosts: Integers = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def outer_keys(self) -> list[tuple[int, int]]:
        return [(repeat, fold) for repeat, fold in np.ndindex(self.roles.shape[:2])]

    @property
    def inner_folds(self) -> int:
        return int(self.roles.max()) + 1

    @property
    def tested(self) -> Flags:
        """The samples that have predictions. A published split may leave some untested."""
        return np.asarray((self.roles == TEST).any((0, 1)))

    def outer(self) -> list[Partition]:
        """In the order of `outer_keys`."""
        folds = [self.roles[key] for key in self.outer_keys]
        return [self._partition(trains(f), f == TEST) for f in folds]

    def inner(self) -> list[Partition]:
        """In the order of `outer_keys`, with each outer fold's inner folds side by side."""
        return [
            self._partition(trains(fold) & (fold != k), fold == k)
            for fold in (self.roles[key] for key in self.outer_keys)
            for k in range(self.inner_folds)
        ]

    def _partition(self, train: Flags, held_out: Flags) -> Partition:
        return Partition(
            np.flatnonzero(np.append(train, train[self.hosts])), np.flatnonzero(held_out)
        )

    def to_frame(self, samples: pl.Series) -> pl.DataFrame:
        repeat, fold, row = np.indices(self.roles.shape).reshape(3, -1)
        inner = pl.col("inner_fold")
        return (
            pl.DataFrame({"repeat": repeat, "fold": fold, "inner_fold": self.roles.ravel()})
            .with_columns(sample=samples.gather(row))
            .filter(inner != UNUSED)
            .select(
                "repeat",
                "fold",
                "sample",
                role=pl.when(inner == TEST).then(pl.lit("test")).otherwise(pl.lit("train")),
                inner_fold=pl.when(inner >= 0).then(inner),
            )
        )

    @classmethod
    def from_frame(cls, audited: pl.DataFrame, samples: pl.Series) -> "Splits":
        """`samples` are the scored ones. The audit has shown that no fold lists one twice."""
        role = pl.when(role="test").then(TEST).otherwise(pl.col("inner_fold").fill_null(TRAIN_ONLY))
        row = pl.col("sample").cast(pl.Enum(samples)).to_physical()
        places = audited.select("repeat", "fold", row).to_numpy().T
        roles = np.full((*(places[:2].max(1) + 1), len(samples)), UNUSED)
        roles[tuple(places)] = audited.select(role).to_series().to_numpy()
        return cls(roles)


def trains(roles: Integers) -> Flags:
    return (roles != TEST) & (roles != UNUSED)
