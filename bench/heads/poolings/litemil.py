"""LiteMIL (Kussaibi 2025): one learned query attends to the tiles with four heads.

With one query, its keys fold into one vector a head, and the values can be projected after they
are pooled. Neither changes the result, and both spare a product for each tile.
"""

import torch
from torch import Tensor, nn

from bench.heads.poolings.base import Pooling, TileScores
from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint, LayerNorm, Linear
from bench.spec.pooling import HEADS_OF_ATTENTION

HEADS, HIDDEN = HEADS_OF_ATTENTION["litemil"], 128


class LiteMil(Pooling):
    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        width = self.options.width
        self.embed = nn.Sequential(
            Linear(plan, plan.width, width), LayerNorm(plan, width), nn.ReLU(), plan.dropout()
        )
        self.query = plan.draw(HEADS, width // HEADS, fan_in=1)
        self.key, self.value = (Linear(plan, width, width, bias=False) for _ in range(2))
        self.classifier = nn.Sequential(
            Linear(plan, width, width),
            *plan.layers([width, HIDDEN], nn.GELU),
            Linear(plan, HIDDEN, plan.scorers, bias=False),
        )

    def forward(self, batch: Batch) -> Tensor:
        embedded = self.embed(batch.tiles)
        pooled = batch.pool(self._shares(batch, embedded), embedded)
        values = torch.einsum("fbhi,fhoi->fbho", pooled, _by_head(self.value))
        return self.classifier(values.flatten(2))

    def tile_scores(self, batch: Batch) -> TileScores:
        shares = self._shares(batch, self.embed(batch.tiles)).mean(2, keepdim=True)
        return TileScores(shares, shares)

    def _shares(self, batch: Batch, embedded: Tensor) -> Tensor:
        directions = torch.einsum("fho,fhoi->fih", self.query, _by_head(self.key))
        return batch.softmax(batch.by_bag(embedded @ directions) / self.query.shape[-1] ** 0.5)


def _by_head(layer: Linear) -> Tensor:
    return layer.weight.unflatten(1, (HEADS, -1))
