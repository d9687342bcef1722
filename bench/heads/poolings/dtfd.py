"""DTFD-MIL (Zhang et al. 2022), with its default distillation, AFS.

Tier 1 classifies pseudo-bags that inherit the bag's label. Tier 2 attends to their vectors, and
passes no gradient back. Training deals the tiles out at random. Prediction deals them in order of
attention, so that it is fixed and ignores the order of the tiles.
"""

import torch
from torch import Tensor

from bench.heads.poolings.attention import Aggregator, Scorer
from bench.heads.poolings.base import Pooling, Target, TileScores
from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint, Linear


class Dtfd(Pooling):
    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        self._noise = plan.noise
        self.aggregator = Aggregator(plan, gated=True)
        self.first_classifier = Linear(plan, self.aggregator.width, plan.scorers)
        self.scorer = Scorer(plan, self.aggregator.width, gated=True)
        self.classifier = Linear(plan, self.aggregator.width, plan.scorers, bias=False)

    def forward(self, batch: Batch) -> Tensor:
        _, vectors, exist = self._first_tier(batch)
        return self._second_tier(vectors, exist)[0]

    def tile_scores(self, batch: Batch) -> TileScores:
        within, vectors, exist = self._first_tier(batch)
        shares = self._second_tier(vectors, exist)[1] @ within
        return TileScores(shares, shares)

    def loss(self, batch: Batch, target: Target) -> Tensor:
        _, vectors, exist = self._first_tier(batch)
        losses = target.side_loss(self.first_classifier(vectors))
        first = (losses * exist).sum(-1) / exist.sum(-1)
        return first + target.loss(self._second_tier(vectors.detach(), exist)[0])

    def _first_tier(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Each pseudo-bag's attention and vector, and whether the bag had a tile for it."""
        embedded, scores = self.aggregator.score(batch)
        order = batch.by_bag(self._noise.for_tiles(embedded)) if self.training else scores
        groups = torch.arange(self.options.groups, device=scores.device)[:, None]
        member = (batch.ranks(order) % len(groups) == groups) & batch.real[:, :, None]
        # Finite, so that an empty pseudo-bag gives no NaN.
        shares = torch.where(member, scores, torch.finfo(scores.dtype).min).softmax(-1) * member
        return shares, batch.pool(shares, embedded), member.any(-1)

    def _second_tier(self, vectors: Tensor, exist: Tensor) -> tuple[Tensor, Tensor]:
        shares = torch.where(exist[:, :, None], self.scorer(vectors).mT, -torch.inf).softmax(-1)
        return self.classifier((shares @ vectors)[:, :, 0]), shares
