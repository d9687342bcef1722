"""A candidate's outer-fold models, for use on samples that each one never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import torch
from safetensors.torch import load, save

from bench.compute.files import write_bytes
from bench.evaluation.nested import output_table
from bench.features.bags import Bags
from bench.heads.head import Head, Model, Output
from bench.heads.instances import Instances
from bench.heads.poolings.gated_attention import GatedAttention
from bench.spec.candidate import Candidate
from bench.stats.arrays import Floats

BagsOf = Callable[[Sequence[str]], Bags]


def head_of(candidate: Candidate, classes: int) -> Head:
    return Head.named(candidate.head, classes, candidate.pooling, candidate.labels == "partial")


@dataclass(frozen=True)
class FoldModels:
    head: Head
    models: dict[tuple[int, int], Model]

    def save(self, path: Path, split_hash: str) -> None:
        tensors = {
            f"{repeat}.{fold}.{name}": tensor.contiguous()
            for (repeat, fold), model in self.models.items()
            for name, tensor in model.tensors().items()
        }
        write_bytes(path, save(tensors, {"split_hash": split_hash}))

    @classmethod
    def load(cls, path: Path, head: Head) -> "FoldModels":
        folds: dict[tuple[int, int], dict[str, torch.Tensor]] = {}
        for key, tensor in load(path.read_bytes()).items():
            repeat, fold, name = key.split(".")
            folds.setdefault((int(repeat), int(fold)), {})[name] = tensor
        return cls(head, {key: Model.from_tensors(tensors) for key, tensors in folds.items()})

    def predict(self, places: pl.DataFrame, bags_of: BagsOf) -> pl.DataFrame:
        """Adds predictions to `places`, whose `repeat` and `fold` name the model for a `sample`."""
        folds = places.sort("repeat", "fold", "sample").partition_by("repeat", "fold")
        outputs = [
            self.output((fold["repeat"][0], fold["fold"][0]), bags_of(fold["sample"].to_list()))
            for fold in folds
        ]
        return pl.concat(folds).hstack(output_table(outputs))

    def output(self, fold: tuple[int, int], bags: Bags) -> Output:
        return self.head.predict(*self._scaled(fold, bags))[0]

    def attention(self, fold: tuple[int, int], bag: Floats) -> Floats:
        """Each tile's share of the bag. A mean gives them equal shares."""
        pooling = self.head.pooling
        if not isinstance(pooling, GatedAttention):
            return np.full(len(bag), 1 / len(bag))
        scaled, slots, (weights, _, *own) = self._scaled(fold, [bag])
        gates = weights[None, :, : pooling.projections] @ scaled.T
        return pooling.attention(gates, slots[None], *own).flatten().numpy()

    def _scaled(
        self, fold: tuple[int, int], bags: Bags
    ) -> tuple[torch.Tensor, torch.Tensor, list[torch.Tensor]]:
        model = self.models[fold]
        instances = Instances.of(map(self.head.pooling.instances, bags), model.scaling.mean.device)
        values, slots = instances.take(np.arange(len(bags)))
        return model.scaling.apply(values), slots, [each[None] for each in model.parameters]
