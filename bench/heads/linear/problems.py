"""What a solver is given: training sets stacked side by side, each with its values of C.

A fit is `[set, c]`. Its objective is the head's mean loss plus ‖W‖² / (2 C N), as in scikit-learn,
where W is the matrix that reads the features. No shape depends on a label or on when a fit stops,
so one fit cannot alter another, even by rounding.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from bench.heads.head import Head


@dataclass(frozen=True)
class Problems:
    head: Head
    features: Tensor  # [sets, samples, width], standardised; padding is 0
    allowed: Tensor  # [sets, 1, classes, samples]; padding is 0
    c: Tensor  # [sets, cs]
    dropout: list[float]  # [sets]
    balanced: bool
    seed: int

    @cached_property
    def real(self) -> Tensor:
        """`[sets, 1, samples]`: 0 for padding."""
        return self.allowed.amax(-2)

    @cached_property
    def penalty(self) -> Tensor:
        """`[sets, cs]`: 1 / (C N)."""
        return 1 / (self.c * self.real.sum(-1))

    @cached_property
    def _loss_weights(self) -> Tensor:
        return self.head.loss_weights(self.allowed, self.balanced)

    def in_float32(self) -> "Problems":
        return replace(
            self, features=self.features.float(), allowed=self.allowed.float(), c=self.c.float()
        )

    def initial(self) -> list[Tensor]:
        """As in Solution."""
        bias = self.head.initial_bias(self.allowed, self.balanced)
        weights = bias.new_zeros(*self.c.shape, self.head.link.scorers, self.features.shape[-1])
        return [weights, bias.repeat(1, self.c.shape[1], 1)]

    def objective(self, features: Tensor, weights: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
        """Each fit's objective, and its gradient for each parameter.

        `features` may be `self.features` after dropout.
        """
        projected = (weights.flatten(1, 2) @ features.mT).view(*weights.shape[:3], -1)
        with torch.enable_grad():
            inputs = [each.detach().requires_grad_() for each in (projected, bias)]
            logits = self.head.link.logits(*inputs)
            loss = (self.head.sample_losses(logits, self.allowed) * self._loss_weights).sum(-1)
            by_projection, by_bias = torch.autograd.grad(loss.sum(), inputs)
        by_weight = (by_projection.flatten(1, 2) @ features).view_as(weights)
        by_weight.addcmul_(weights, self.penalty[..., None, None])
        size = torch.linalg.vector_norm(weights.flatten(2), dim=-1)
        value = torch.addcmul(loss.detach(), self.penalty, size * size, value=0.5)
        return value, by_weight, by_bias


class Solution(NamedTuple):
    parameters: list[Tensor]  # the matrix [sets, cs, scorers, width], the bias [sets, cs, biases]
    converged: Tensor  # [sets, cs]
    steps: Tensor  # [sets, cs]
