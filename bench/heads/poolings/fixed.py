"""The mean, maximum or minimum of each feature over a bag, as a network.

With frozen features and whole bags, `bench.heads.linear` pools them once instead.
"""

import torch
from torch import Tensor

from bench.heads.poolings.base import Pooling, TileScores
from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint, Linear


class Mean(Pooling):
    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        self.dropout = plan.dropout()
        self.classifier = Linear(plan, plan.width, plan.scorers, bias=False)

    def forward(self, batch: Batch) -> Tensor:
        return self.classifier(self.dropout(self.pool(batch)))

    def pool(self, batch: Batch) -> Tensor:
        return batch.pool(batch.equal_shares(), batch.tiles)[:, :, 0]

    def tile_scores(self, batch: Batch) -> TileScores:
        return TileScores(batch.equal_shares(), batch.equal_shares())


class Max(Mean):
    sign = 1

    def pool(self, batch: Batch) -> Tensor:
        return self.sign * self._signed(batch).amax(-1)

    def tile_scores(self, batch: Batch) -> TileScores:
        values = self._signed(batch)
        supplies = (values == values.amax(-1, keepdim=True)).to(values)
        shares = (supplies / supplies.sum(-1, keepdim=True)).mean(2, keepdim=True)
        return TileScores(shares, shares)

    def _signed(self, batch: Batch) -> Tensor:
        return batch.masked(batch.by_bag(self.sign * batch.tiles), -torch.inf)


class Min(Max):
    sign = -1
