"""From a candidate to its head, its trainer and its saved models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor

from bench.features.bags import Bags
from bench.heads.fits import Model
from bench.heads.head import Head
from bench.heads.linear.model import LinearModel
from bench.heads.linear.training import LinearTrainer
from bench.heads.mil.model import BagModel
from bench.heads.mil.network import MakeBackbone
from bench.heads.mil.training import BagTrainer
from bench.spec.candidate import Candidate
from bench.stats.arrays import Flags


@dataclass(frozen=True)
class Learner:
    candidate: Candidate
    classes: int
    make_backbone: MakeBackbone | None = None  # for a candidate that fine-tunes

    @cached_property
    def head(self) -> Head:
        return Head.named(self.candidate.head, self.classes, self.candidate.labels == "partial")

    def trainer(self, bags: Bags, allowed: Flags, seed: int) -> LinearTrainer | BagTrainer:
        if self.candidate.trains_on_tiles:
            return BagTrainer(bags, allowed, self.head, seed, self.make_backbone)
        return LinearTrainer(bags, allowed, self.head, self.candidate.pooling.name, seed)

    def restore(self, options: dict[str, Any], tensors: dict[str, Tensor]) -> Model:
        setting = self.candidate.base_setting.changed(options)
        if self.candidate.trains_on_tiles:
            return BagModel(self.head, setting, tensors, self.make_backbone)
        return LinearModel.from_tensors(self.head, setting, tensors)
