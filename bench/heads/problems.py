"""What a solver is given: training sets stacked side by side, each with its values of C.

A fit is `[set, c]`. Its objective is the link's mean loss plus ‖W‖² / (2 C N), as in scikit-learn.
No shape depends on a label or on when a fit stops, so one fit cannot alter another, even by
rounding.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from bench.heads.links.base import Link


@dataclass(frozen=True)
class Problems:
    link: Link
    features: Tensor  # [sets, rows, width], standardised; padding is 0
    allowed: Tensor  # [sets, 1, classes, rows]; padding is 0
    c: Tensor  # [sets, cs]
    dropout: list[float]  # [sets]

    @cached_property
    def real(self) -> Tensor:
        """`[sets, 1, rows]`: 0 for padding."""
        return self.allowed.amax(-2)

    @cached_property
    def penalty(self) -> Tensor:
        """`[sets, cs]`: 1 / (C N)."""
        return 1 / (self.c * self.real.sum(-1))

    @cached_property
    def _loss_weights(self) -> Tensor:
        return self.link.loss_weights(self.allowed, self.real)

    def in_float32(self) -> "Problems":
        return replace(
            self, features=self.features.float(), allowed=self.allowed.float(), c=self.c.float()
        )

    def initial_weights(self) -> Tensor:
        """Zero: the objective has one minimum, so there is no symmetry to break."""
        return self.features.new_zeros(*self.c.shape, self.link.scorers, self.features.shape[-1])

    def initial_bias(self) -> Tensor:
        counts = self.allowed.sum(-1) + 0.5
        bias = self.link.initial_bias(counts / counts.sum(-1, keepdim=True))
        return bias.repeat(1, self.c.shape[1], 1)

    def objective(self, features: Tensor, weights: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
        """Each fit's objective, and its gradients for `weights` and `bias` (see Solution).

        `features` may be `self.features` after dropout.
        """
        stacked = weights.flatten(1, 2)
        scores = (stacked @ features.mT).view(*weights.shape[:3], -1)
        with torch.enable_grad():
            inputs = scores.requires_grad_(), bias.detach().requires_grad_()
            losses = self.link.sample_losses(self.link.logits(*inputs), self.allowed)
            loss = (losses * self._loss_weights).sum(-1)
            by_score, by_bias = torch.autograd.grad(loss.sum(), inputs)
        by_weight = (by_score.flatten(1, 2) @ features).view_as(weights)
        by_weight.addcmul_(weights, self.penalty[..., None, None])
        size = torch.linalg.vector_norm(weights.flatten(2), dim=-1)
        return (
            torch.addcmul(loss.detach(), self.penalty, size * size, value=0.5),
            by_weight,
            by_bias,
        )


class Solution(NamedTuple):
    weights: Tensor  # [sets, cs, scorers, width]
    bias: Tensor  # [sets, cs, biases]
    converged: Tensor  # [sets, cs]
    steps: Tensor  # [sets, cs]
