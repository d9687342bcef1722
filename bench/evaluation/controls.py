"""Evaluations that are wrong on purpose: with permuted labels, and with a split that leaks.

Only their confusion counts are kept, so none of their predictions can reach the board.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from bench.cohort.manifest import scored_samples
from bench.compute.executor import open_executor
from bench.compute.shares import whole_device
from bench.evaluation.candidate import allowed_classes
from bench.evaluation.control_scores import fold_counts
from bench.evaluation.fold_models import BagsOf
from bench.evaluation.nested import evaluate_nested
from bench.evaluation.permuting import donors, peers
from bench.features.bags import Bags
from bench.heads.fits import Train
from bench.heads.learner import Learner
from bench.heads.linear.model import pooled
from bench.heads.trainer import SpreadTrainer, Trainer
from bench.splits.folds import Partition, Splits
from bench.splits.gate import with_partial_samples

# Small linear fits cost mostly Python, so several permutations train together.
ROWS_AT_ONCE = 1000

# From scored samples, with their labels, to splits of them.
Draw = Callable[[pl.DataFrame, int], Splits]


class Controls:
    def __init__(
        self,
        learner: Learner,
        bags_of: BagsOf,
        manifest: pl.DataFrame,
        splits: Splits,
        metric: str,
        seed: int,
    ) -> None:
        self._learner, self._metric, self._seed = learner, metric, seed
        self._scored = scored_samples(manifest)
        # Partial samples trade labels whether or not this candidate trains on them, so that every
        # candidate meets the same permutations.
        self._samples, gated = with_partial_samples(manifest, splits)
        self._hosts = (gated if learner.candidate.labels == "partial" else splits).hosts
        self._used = len(self._scored) + len(self._hosts)
        self._bags: Bags = bags_of(self._samples["sample"][: self._used].to_list())
        if not learner.candidate.trains_on_tiles:
            self._bags = list(pooled(self._bags, learner.candidate.pooling.name).numpy()[:, None])

    def under(self, splits: Splits) -> pl.DataFrame:
        """With the true labels, under splits that no audit has seen."""
        samples = self._samples[: self._used]
        with open_executor(partial(self._trainer, self._bags, samples)) as executor:
            return self._evaluate(
                SpreadTrainer(executor), samples, replace(splits, hosts=self._hosts)
            )

    def permuted(self, numbers: range, draw: Draw) -> Iterator[pl.DataFrame]:
        """In order. `repeat` counts on from one permutation's repeats to the next one's."""
        at_once = (
            1 if self._learner.candidate.trains_on_tiles else max(1, ROWS_AT_ONCE // self._used)
        )
        batches = [numbers[start : start + at_once] for start in range(0, len(numbers), at_once)]
        waiting, early = deque(batches), {}
        with open_executor(lambda: partial(self._permuted, draw)) as executor:
            for batch, table in executor.run(_each_batch, batches, whole_device):
                early[batch] = table
                while waiting and waiting[0] in early:
                    yield early.pop(waiting.popleft())

    def _permuted(self, draw: Draw, numbers: range) -> pl.DataFrame:
        groups, cohorts, parts = peers(self._samples), [], []
        for number in numbers:
            traded = self._samples.select("label", "allowed")[donors(groups, self._seed, number)]
            cohorts.append(self._samples.with_columns(traded)[: self._used])
            splits = draw(cohorts[-1][: len(self._scored)], self._seed + 1 + number)
            parts.append(replace(splits, hosts=self._hosts))
        bags = self._bags if len(parts) == 1 else [*self._bags] * len(parts)
        stacked = _Stacked(np.concatenate([each.roles for each in parts]), parts=parts)
        samples = pl.concat(cohorts)
        table = self._evaluate(self._trainer(bags, samples), samples, stacked)
        return table.with_columns(pl.col("repeat") + numbers[0] * len(parts[0].roles))

    def _trainer(self, bags: Bags, samples: pl.DataFrame) -> Trainer:
        allowed = allowed_classes(samples, self._learner.classes)
        return self._learner.trainer(bags, allowed, self._seed)

    def _evaluate(self, train: Train, samples: pl.DataFrame, splits: Splits) -> pl.DataFrame:
        learner = self._learner
        labels = samples["label"].fill_null(0).to_numpy()  # partial samples are never scored
        result = evaluate_nested(
            lambda fits: train([fit._replace(keep_model=False, watch=False) for fit in fits]),
            labels,
            splits,
            learner.candidate.settings,
            self._metric,
        )
        return fold_counts(result.predictions, result.inner_scores, learner.classes)


def _each_batch(
    evaluate: Callable[[range], pl.DataFrame], batches: Sequence[range]
) -> Iterator[tuple[range, pl.DataFrame]]:
    return ((batch, evaluate(batch)) for batch in batches)


@dataclass(frozen=True)
class _Stacked(Splits):
    """Each part splits its own copy of the cohort, and the copies lie end to end."""

    parts: Sequence[Splits] = ()

    def outer(self) -> list[Partition]:
        return self._moved([each.outer() for each in self.parts])

    def inner(self) -> list[Partition]:
        return self._moved([each.inner() for each in self.parts])

    def _moved(self, copies: list[list[Partition]]) -> list[Partition]:
        rows = self.roles.shape[-1] + len(self.parts[0].hosts)
        return [
            Partition(train + at * rows, held_out + at * rows)
            for at, partitions in enumerate(copies)
            for train, held_out in partitions
        ]
