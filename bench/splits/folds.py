"""Splits as arrays, and as the table that is stored."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from bench.stats.arrays import Flags, Integers

TEST = -1


class Partition(NamedTuple):
    """The rows that one model trains on, and the rows that it predicts."""

    train: Integers
    held_out: Integers


@dataclass(frozen=True)
class Splits:
    roles: Integers  # [repeats, folds, samples]: a training sample's inner fold, or TEST
    # Further samples, numbered on from those. Each trains wherever the row given here does.
    hosts: Integers = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def outer_keys(self) -> list[tuple[int, int]]:
        return [(repeat, fold) for repeat, fold in np.ndindex(self.roles.shape[:2])]

    @property
    def inner_folds(self) -> int:
        return int(self.roles.max()) + 1

    def outer(self) -> list[Partition]:
        """In the order of `outer_keys`."""
        folds = [self.roles[key] for key in self.outer_keys]
        return [self._partition(f != TEST, f == TEST) for f in folds]

    def inner(self) -> list[Partition]:
        """In the order of `outer_keys`, with each outer fold's inner folds side by side."""
        return [
            self._partition((fold != TEST) & (fold != k), fold == k)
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
        return pl.DataFrame(
            {"repeat": repeat, "fold": fold, "inner_fold": self.roles.ravel()}
        ).select(
            "repeat",
            "fold",
            sample=samples.gather(row),
            role=pl.when(inner == TEST).then(pl.lit("test")).otherwise(pl.lit("train")),
            inner_fold=pl.when(inner != TEST).then(inner),
        )

    @classmethod
    def from_frame(cls, audited: pl.DataFrame) -> "Splits":
        """Samples come in sorted order. The audit has shown that each fold lists each one once."""
        roles = audited.sort("repeat", "fold", "sample")["inner_fold"].fill_null(TEST).to_numpy()
        return cls(roles.reshape(audited["repeat"].n_unique(), audited["fold"].n_unique(), -1))
