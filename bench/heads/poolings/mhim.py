"""MHIM-MIL (Tang et al. 2023): a student learns from bags without their easiest tiles.

The first stage trains plain attention. In the second, that model goes on as the student, and its
moving average is the teacher. The tiles that the teacher attends to most are hidden, with a random
share of the rest, and the student's bag vector is drawn towards the teacher's of the whole bag.
"""

from collections.abc import Iterable
from typing import Self

import torch
from torch import Tensor

from bench.heads.adam import ease
from bench.heads.poolings.attention import Aggregator, PlainAttention
from bench.heads.poolings.base import Target
from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint

CONSISTENCY, TEACHER_TEMPERATURE, MOMENTUM = 0.1, 0.1, 0.9999


class Mhim(PlainAttention):
    stages = 2

    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        self._stage, self._noise = 1, plan.noise
        self.teacher = Aggregator(plan, self.gated).requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.teacher.eval()
        return self

    def begin_stage(self, stage: int, training_bags: Iterable[tuple[Batch, Tensor]]) -> None:
        self._stage = stage
        self.teacher.load_state_dict(self.aggregator.state_dict())

    def loss(self, batch: Batch, target: Target) -> Tensor:
        if not self._stage:
            return super().loss(batch, target)
        with torch.no_grad():
            taught = self.teacher(batch)
        hard = batch._replace(real=self._kept(batch, taught.scores, target.progress))
        vectors = self.aggregator(hard).vectors[:, :, 0]
        wanted = (taught.vectors[:, :, 0] / TEACHER_TEMPERATURE).softmax(-1)
        apart = -(wanted * vectors.log_softmax(-1)).sum(-1)
        return target.loss(self.classifier(vectors)) + CONSISTENCY * apart

    @torch.no_grad()
    def after_step(self) -> None:
        for slow, fast in zip(self.teacher.parameters(), self.aggregator.parameters(), strict=True):
            slow.lerp_(fast, 1 - MOMENTUM)

    def _kept(self, batch: Batch, scores: Tensor, progress: float) -> Tensor:
        """Counts round up, so the least attended tile stays where nothing else would."""
        ranks, sizes = batch.ranks(scores), batch.sizes
        easy = ranks < (sizes * ease(self.options.hide_top, 0, progress)).ceil()
        unlucky = batch.by_bag(self._noise.for_tiles(batch.tiles)) < self.options.hide_random
        kept = ~easy & ~unlucky & (ranks < sizes)
        return torch.where(kept.any(-1, keepdim=True), kept, ranks == sizes - 1)[:, :, 0]
