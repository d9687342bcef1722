"""A fitted linear head."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bench.compute.devices import on_one_core
from bench.features.bags import Bags
from bench.heads.head import Head, Output
from bench.heads.linear.scaling import Scaling
from bench.spec.grid import Setting


def pooled(bags: Bags, pooling: str) -> Tensor:
    """`[bags, width]`, under `mean`, `max` or `min`."""
    reduce = getattr(np, pooling)
    return torch.from_numpy(np.stack([reduce(bag.astype(np.float64), 0) for bag in bags]))


@dataclass(frozen=True)
class LinearModel:
    head: Head
    setting: Setting
    scaling: Scaling
    weights: Tensor
    bias: Tensor

    @classmethod
    def from_tensors(cls, head: Head, setting: Setting, saved: dict[str, Tensor]) -> "LinearModel":
        scaling = Scaling(saved.get("fill"), saved["mean"], saved["factor"])
        return cls(head, setting, scaling, saved["weights"], saved["bias"])

    def tensors(self) -> dict[str, Tensor]:
        named = self.scaling._asdict() | {"weights": self.weights, "bias": self.bias}
        return {name: each.cpu().clone() for name, each in named.items() if each is not None}

    def output(self, bags: Bags) -> Output:
        with on_one_core():  # the products are small, and threads would only wait for each other
            rows = pooled(bags, self.setting.pooling.name).to(self.weights.device)
            logits = self.head.link.logits(self.weights @ self.scaling.apply(rows).T, self.bias)
            return self.head.outputs(logits[None])[0]
