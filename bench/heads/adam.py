"""Torch's fused Adam kernels, called directly: `torch.optim` spends two seconds on imports."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from bench.spec.solver import Solver

WARM_UP = 0.3


class Adam:
    def __init__(self, parameters: Sequence[Tensor], solver: Solver) -> None:
        self.parameters, self._solver = parameters, solver
        self._states = [
            (each.detach(), torch.zeros_like(each), torch.zeros_like(each), each.new_zeros(()))
            for each in parameters
        ]

    def step(self, gradients: Sequence[Tensor | None], progress: float = 0) -> None:
        """A parameter without a gradient is left alone. `progress` runs from 0 to 1."""
        moving = [
            (_laid_out_like(state[0], gradient), *state)
            for gradient, state in zip(gradients, self._states, strict=True)
            if gradient is not None
        ]
        given, parameters, first, second, steps = map(list, zip(*moving, strict=True))
        torch._foreach_add_(steps, 1)
        share, momentum = scheduled(self._solver.schedule, progress)
        kernel = torch._fused_adamw_ if self._solver.optimiser == "adamw" else torch._fused_adam_
        kernel(
            parameters,
            given,
            first,
            second,
            [],
            steps,
            lr=self._solver.rate * share,
            beta1=momentum,
            beta2=0.999,
            weight_decay=self._solver.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


def _laid_out_like(parameter: Tensor, gradient: Tensor) -> Tensor:
    """The fused kernels pair values by their place in memory, and never look at strides."""
    if gradient.stride() == parameter.stride():
        return gradient
    return torch.empty_like(parameter).copy_(gradient)


def scheduled(schedule: str, progress: float) -> tuple[float, float]:
    """The share of the full rate, and Adam's β₁. One-cycle has the constants of torch's."""
    if schedule == "constant":
        return 1, 0.9
    if schedule == "cosine":
        return ease(1, 0, progress), 0.9
    if progress < WARM_UP:
        return ease(1 / 25, 1, progress / WARM_UP), ease(0.95, 0.85, progress / WARM_UP)
    falling = (progress - WARM_UP) / (1 - WARM_UP)
    return ease(1, 4e-6, falling), ease(0.85, 0.95, falling)


def ease(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2
