"""Layers whose parameters and inputs lead with an axis of fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor, nn

from bench.heads.dropout import Noise
from bench.spec.grid import Setting


@dataclass(frozen=True)
class Blueprint:
    """What a pooling is built from. A fit's first weights depend on its own seed alone."""

    setting: Setting
    width: int  # of a tile's features
    classes: int
    scorers: int  # how many scores the link takes
    seeds: Sequence[int]
    noise: Noise

    def draw(self, *shape: int, fan_in: int) -> nn.Parameter:
        """As `torch.nn.Linear` draws its weights."""
        draws = torch.stack([torch.rand(shape, generator=each) for each in self._generators])
        return nn.Parameter((2 * draws - 1) / fan_in**0.5)

    def dropout(self) -> "Dropout":
        return Dropout(self.setting.dropout, self.noise)

    def layers(
        self, widths: Sequence[int], activation: type[nn.Module] = nn.ReLU, dropout: bool = True
    ) -> list[nn.Module]:
        """From the first width to the last, with an activation after each layer."""
        return [
            module
            for pair in pairwise(widths)
            for module in [Linear(self, *pair), activation(), *[self.dropout()] * dropout]
        ]

    @cached_property
    def _generators(self) -> list[torch.Generator]:
        return [torch.Generator().manual_seed(seed) for seed in self.seeds]


class Linear(nn.Module):
    def __init__(self, plan: Blueprint, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = plan.draw(outputs, inputs, fan_in=inputs)
        self.bias = plan.draw(1, outputs, fan_in=inputs) if bias else None

    def forward(self, values: Tensor) -> Tensor:
        if values.dim() > 3:
            return self.forward(values.flatten(1, -2)).unflatten(1, values.shape[1:-1])
        product = torch.bmm(values, self.weight.mT)
        return product if self.bias is None else product.add_(self.bias)


class Dropout(nn.Module):
    def __init__(self, rate: float, noise: Noise) -> None:
        super().__init__()
        self.rate, self._noise = rate, noise

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return values
        return values * self._noise.mask(values.shape[1:], self.rate, values.device)


class LayerNorm(nn.Module):
    def __init__(self, plan: Blueprint, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(len(plan.seeds), 1, width))
        self.bias = nn.Parameter(torch.zeros(len(plan.seeds), 1, width))

    def forward(self, values: Tensor) -> Tensor:
        normal = nn.functional.layer_norm(values, values.shape[-1:])
        return torch.addcmul(self.bias, normal, self.gain)
