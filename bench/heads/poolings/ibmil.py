"""IBMIL (Lin et al. 2023): attention, trained again beside a dictionary of confounders.

The confounders c are the means of clusters of the first model's training bags. The second model
classifies its bag vector B joined to Σ a_i c_i, where a is the softmax of (W_q B)·(W_k c_i) / √128.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from bench.heads.poolings.attention import Aggregator, PlainAttention
from bench.heads.poolings.base import Pooling, TileScores
from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint, Linear

JOINT_WIDTH = 128


class Ibmil(Pooling):
    stages = 2
    confounders: Tensor

    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        self._stage, self._seeds = 1, plan.seeds
        self.first, self.aggregator = PlainAttention(plan), Aggregator(plan, gated=False)
        width = self.aggregator.width
        self.query = Linear(plan, width, JOINT_WIDTH)
        self.key = Linear(plan, width, JOINT_WIDTH, bias=False)
        self.classifier = Linear(plan, 2 * width, plan.scorers, bias=False)
        empty = torch.zeros(len(plan.seeds), self.options.clusters, width)
        self.register_buffer("confounders", empty)

    def forward(self, batch: Batch) -> Tensor:
        if not self._stage:
            return self.first(batch)
        vectors = self.aggregator(batch).vectors[:, :, 0]
        likeness = self.query(vectors) @ self.key(self.confounders).mT / JOINT_WIDTH**0.5
        return self.classifier(torch.cat([vectors, likeness.softmax(-1) @ self.confounders], -1))

    def tile_scores(self, batch: Batch) -> TileScores:
        shares = self.aggregator(batch).shares
        return TileScores(shares, shares)

    def begin_stage(self, stage: int, training_bags: Iterable[tuple[Batch, Tensor]]) -> None:
        self._stage = stage
        if not stage:
            return
        passes = [(self.first.aggregator(bags).vectors[:, :, 0], ok) for bags, ok in training_bags]
        vectors, real = (torch.cat(each, 1) for each in zip(*passes, strict=True))
        for fit, seed in enumerate(self._seeds):
            own = vectors[fit, real[fit]].nan_to_num(0, 0, 0).cpu().double()
            self.confounders[fit] = _cluster_means(own, self.options.clusters, seed)


def _cluster_means(vectors: Tensor, count: int, seed: int) -> Tensor:
    """Clustered by direction. Where fewer clusters are found, they repeat."""
    from scipy.cluster.vq import kmeans, vq

    directions = torch.nn.functional.normalize(vectors).numpy()
    centres = kmeans(directions, min(count, len(vectors)), 3, seed=np.random.default_rng(seed))[0]
    nearest = vq(directions, centres)[0]
    return torch.stack(
        [vectors[nearest == k].mean(0) for k in np.resize(np.unique(nearest), count)]
    )
