"""CHOWDER: each bag's highest and lowest tile scores, in order, feed an MLP.

The original (Courtiol et al. 2018) has one score a tile, and sigmoids. The five-convolution form
(the ANOVA study) has a score for each class, and ReLUs; a convolution of kernel 1 is a layer
applied to each tile. Places that a short bag cannot fill are 0.
"""

import torch
from torch import Tensor, nn

from bench.heads.poolings.base import Pooling, TileScores
from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint, Linear


class Chowder(Pooling):
    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        options, original = self.options, self.options.form == "original"
        scores, activation = (1, nn.Sigmoid) if original else (plan.classes, nn.ReLU)
        before = [plan.width, *options.scorer]
        after = [scores * (options.top + options.bottom), *options.hidden]
        self.scorer = nn.Sequential(
            *plan.layers(before, activation, dropout=False), Linear(plan, before[-1], scores)
        )
        self.classifier = nn.Sequential(
            *plan.layers(after, activation), Linear(plan, after[-1], plan.scorers, bias=False)
        )

    def forward(self, batch: Batch) -> Tensor:
        scores = batch.by_bag(self.scorer(batch.tiles))
        places, exist = self._extremes(batch, scores)
        return self.classifier(torch.where(exist, scores.gather(-1, places), 0).flatten(2))

    def tile_scores(self, batch: Batch) -> TileScores:
        scores = batch.by_bag(self.scorer(batch.tiles))
        places, exist = self._extremes(batch, scores)
        kept = torch.zeros_like(scores).scatter_add_(-1, places, exist.expand_as(places).to(scores))
        return TileScores(kept / kept.sum(-1, keepdim=True), scores)

    def _extremes(self, batch: Batch, scores: Tensor) -> tuple[Tensor, Tensor]:
        top, top_exist = batch.highest(scores, self.options.top)
        bottom, bottom_exist = batch.highest(-scores.detach(), self.options.bottom)
        return torch.cat([top, bottom], -1), torch.cat([top_exist, bottom_exist], -1)
