"""From a candidate to its head, its trainer and its saved models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor

from bench.features.bags import Bags
from bench.heads.estimators import EstimatorModel, EstimatorTrainer
from bench.heads.fits import Model
from bench.heads.head import Head
from bench.heads.linear.model import LinearModel
from bench.heads.linear.training import LinearTrainer
from bench.heads.links.own import OwnLink
from bench.heads.mil.model import BagModel
from bench.heads.mil.network import MakeBackbone
from bench.heads.mil.training import BagTrainer
from bench.heads.own import OwnHead
from bench.heads.trainer import Trainer
from bench.spec.candidate import Candidate
from bench.spec.errors import BenchError
from bench.spec.plugin import is_plugin
from bench.stats.arrays import Flags


@dataclass(frozen=True)
class Learner:
    candidate: Candidate
    classes: int
    make_backbone: MakeBackbone | None = None  # for a candidate that fine-tunes
    own: OwnHead | None = None  # a candidate's text alone never gets code imported

    @cached_property
    def head(self) -> Head:
        name, partial = self.candidate.head, self.candidate.labels == "partial"
        if self.candidate.is_estimator:  # whose logits are the logs of its probabilities
            return Head.named("softmax", self.classes)
        if is_plugin(name):
            return Head(OwnLink(self.classes, self._own.code), partial)
        return Head.named(name, self.classes, partial)

    @property
    def _own(self) -> OwnHead:
        if self.own is None:
            raise BenchError(f"{self.candidate.head}: this head's code is not to be imported here.")
        return self.own

    def trainer(self, bags: Bags, allowed: Flags, seed: int) -> Trainer:
        if self.candidate.is_estimator:
            return EstimatorTrainer(
                bags, allowed, self._own.code, self.candidate.pooling.name, seed
            )
        if self.candidate.trains_on_tiles:
            return BagTrainer(bags, allowed, self.head, seed, self.make_backbone)
        return LinearTrainer(bags, allowed, self.head, self.candidate.pooling.name, seed)

    def restore(self, options: dict[str, Any], tensors: dict[str, Tensor]) -> Model:
        setting = self.candidate.base_setting.changed(options)
        if self.candidate.is_estimator:
            code, bags = self._own
            rows, labels, seed = (tensors[name].numpy() for name in ("rows", "labels", "seed"))
            return EstimatorModel(code, self.classes, setting, bags, rows, labels, int(seed))
        if self.candidate.trains_on_tiles:
            return BagModel(self.head, setting, tensors, self.make_backbone)
        return LinearModel.from_tensors(self.head, setting, tensors)
