"""CLAM (Lu et al. 2021): gated attention, with a tile loss that clusters the attended tiles.

For a bag's own class, its k most attended tiles are labelled 1 and its k least attended 0. With
more than two classes, each other class labels its k most attended 0. k is at most half the bag.
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from bench.heads.poolings.attention import Aggregator, Attended
from bench.heads.poolings.base import Pooling, Target, TileScores
from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint, Linear

BAG_SHARE = 0.7


class SingleBranch(Pooling):
    branch_for_each_class = False

    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        branches = plan.classes if self.branch_for_each_class else 1
        outputs = plan.classes if self.branch_for_each_class else plan.scorers
        self.aggregator = Aggregator(plan, gated=True, branches=branches)
        self.classifier = Linear(plan, self.aggregator.width, outputs, bias=False)
        self.tile_classifier = Linear(plan, self.aggregator.width, plan.classes)

    def forward(self, batch: Batch) -> Tensor:
        return self.classify(self.aggregator(batch).vectors)

    def classify(self, vectors: Tensor) -> Tensor:
        return self.classifier(vectors[:, :, 0])

    def tile_scores(self, batch: Batch) -> TileScores:
        shares = self.aggregator(batch).shares
        return TileScores(shares, shares)

    def loss(self, batch: Batch, target: Target) -> Tensor:
        attended = self.aggregator(batch)
        bag_loss = target.loss(self.classify(attended.vectors))
        return torch.lerp(self._tile_loss(batch, attended, target.labels), bag_loss, BAG_SHARE)

    def _tile_loss(self, batch: Batch, attended: Attended, labels: Tensor) -> Tensor:
        logits = batch.by_bag(self.tile_classifier(attended.embedded))
        counted = torch.arange(self.options.k, device=logits.device) < batch.sizes // 2
        shares = counted.to(logits.dtype) / counted.sum(-1, keepdim=True).clamp_min(1)

        def logits_of_highest(scores: Tensor) -> Tensor:
            places = batch.highest(scores, self.options.k)[0]
            return logits.gather(-1, places.expand(*logits.shape[:3], -1))

        most, least = logits_of_highest(attended.scores), logits_of_highest(-attended.scores)
        own = ((softplus(-most) + softplus(least)) * shares).sum(-1) / 2
        if labels.shape[-1] == 2:
            return (own * labels).sum(-1)
        other = (softplus(most) * shares).sum(-1)
        return torch.lerp(other, own, labels).mean(-1) * labels.sum(-1)


class ManyBranches(SingleBranch):
    branch_for_each_class = True

    def classify(self, vectors: Tensor) -> Tensor:
        logits = (vectors * self.classifier.weight[:, None]).sum(-1)
        return logits.diff() if logits.shape[-1] == 2 else logits  # two classes share one score
