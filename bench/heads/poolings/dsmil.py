"""DSMIL (Li et al. 2021): for each class, tiles are weighted by their likeness to its top tile.

The loss is half the bag's, and half the binary cross-entropy of each class's top tile.
"""

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bench.heads.poolings.base import Pooling, Target, TileScores
from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint, Linear


class Dsmil(Pooling):
    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        width = self.options.width
        self.dropout = plan.dropout()
        self.tile_classifier = Linear(plan, plan.width, plan.classes)
        self.query = nn.Sequential(
            Linear(plan, plan.width, width), nn.ReLU(), Linear(plan, width, width), nn.Tanh()
        )
        self.classifier = Linear(plan, plan.classes * plan.width, plan.scorers, bias=False)

    def forward(self, batch: Batch) -> Tensor:
        return self._streams(batch)[0]

    def tile_scores(self, batch: Batch) -> TileScores:
        shares = self._streams(batch)[2]
        return TileScores(shares, shares)

    def loss(self, batch: Batch, target: Target) -> Tensor:
        scores, top_logits, _ = self._streams(batch)
        tile_losses = binary_cross_entropy_with_logits(top_logits, target.labels, reduction="none")
        return (target.loss(scores) + tile_losses.mean(-1) * target.labels.sum(-1)) / 2

    def _streams(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The bag's scores, each class's top tile logit, and each class's attention."""
        tiles = self.dropout(batch.tiles)
        logits = batch.by_bag(self.tile_classifier(tiles))
        top = batch.highest(logits, 1)[0]
        queries = self.query(tiles)
        critical = batch.rows(queries, top[..., 0])
        likeness = (critical.flatten(1, 2) @ queries.mT).unflatten(1, logits.shape[1:3])
        own = likeness.gather(-1, batch.slots[:, :, None].expand_as(logits))
        shares = batch.softmax(own / self.options.width**0.5)
        scores = self.classifier(batch.pool(shares, tiles).flatten(2))
        return scores, logits.gather(-1, top)[..., 0], shares
