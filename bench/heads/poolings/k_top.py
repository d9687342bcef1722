"""K-TOP (the WSI-P2P study): plain attention scores the tiles, and the k best are averaged.

The study's plain mean gives the scorer no gradient, so by default the kept tiles are weighted by
the softmax of their scores. Only they pass a gradient, so only they are embedded with one. A
scorer that starts out ranking the telling tiles low would never meet them, so for the first
`warm_up` of training every tile is kept.
"""

import torch
from torch import Tensor

from bench.heads.poolings.attention import PlainAttention
from bench.heads.poolings.base import Target, TileScores
from bench.heads.poolings.batch import Batch


class KTop(PlainAttention):
    def forward(self, batch: Batch) -> Tensor:
        places, exist = batch.highest(self._scores(batch), self.options.k)
        tiles = batch.rows(batch.tiles, places[:, :, 0])
        slots = torch.arange(tiles.shape[1:3].numel(), device=tiles.device).view(tiles.shape[1:3])
        best = Batch(tiles.flatten(1, 2), slots.expand(len(tiles), -1, -1), exist[:, :, 0])
        embedded, scores = self.aggregator.score(best)
        return self.classifier(best.pool(self._shares(best, scores), embedded)[:, :, 0])

    def loss(self, batch: Batch, target: Target) -> Tensor:
        warming_up = self.options.weighted and target.progress < self.options.warm_up
        return target.loss(super().forward(batch) if warming_up else self(batch))

    def tile_scores(self, batch: Batch) -> TileScores:
        scores = self._scores(batch)
        kept = batch.real & (batch.ranks(scores)[:, :, 0] < self.options.k)
        return TileScores(self._shares(batch._replace(real=kept), scores), batch.softmax(scores))

    @torch.no_grad()
    def _scores(self, batch: Batch) -> Tensor:
        return batch.by_bag(self.aggregator.scorer(self.aggregator.embed(batch.tiles)))

    def _shares(self, best: Batch, scores: Tensor) -> Tensor:
        return best.softmax(scores) if self.options.weighted else best.equal_shares()
