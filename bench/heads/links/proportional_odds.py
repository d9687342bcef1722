"""Proportional odds (McCullagh 1980): P(y > k) = σ(w·z − b_k), fitted by likelihood."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad, softplus

from bench.heads.links.base import Link


def at_least(mass: Tensor, axis: int = -2) -> Tensor:
    """From a value for each class k, the sum over k and the classes above it."""
    return mass.flip(axis).cumsum(axis).flip(axis)


class ProportionalOdds(Link):
    """The bias is b_0 and then increments under a softplus, so the thresholds stay in order."""

    @property
    def scorers(self) -> int:
        return 1

    def initial_bias(self, prior: Tensor) -> Tensor:
        thresholds = -at_least(prior, -1)[..., 1:].logit()
        return torch.cat([thresholds[..., :1], thresholds.diff().expm1().log()], -1)

    def logits(self, scores: Tensor, bias: Tensor) -> Tensor:
        thresholds = torch.cat([bias[..., :1], softplus(bias[..., 1:])], -1).cumsum(-1)
        return scores - thresholds[..., None]

    def log_probabilities(self, logits: Tensor) -> Tensor:
        # σ(a) − σ(b) = σ(a) σ(−b) (1 − e^(b−a)), which does not cancel when both are near 1.
        gaps = (-logits.diff(dim=-2)).clamp_min(torch.finfo(logits.dtype).tiny)
        return (
            pad(logsigmoid(logits), (0, 0, 1, 0))
            + pad(logsigmoid(-logits), (0, 0, 0, 1))
            + pad((-(-gaps).expm1()).log(), (0, 0, 1, 1))
        )

    def predict(self, logits: Tensor) -> Tensor:
        return (logits > 0).sum(-2)
