"""CORN (Shi et al. 2023): σ(w_k·z + b_k) = P(y > k | y ≥ k), trained on the samples with y ≥ k."""

import math

from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from bench.heads.links.base import Link
from bench.heads.links.coral import threshold_losses
from bench.heads.links.proportional_odds import at_least


class Corn(Link):
    @property
    def scorers(self) -> int:
        return self.classes - 1

    def initial_bias(self, prior: Tensor) -> Tensor:
        return (at_least(prior, -1)[..., 1:] / prior[..., :-1]).log()

    def log_probabilities(self, logits: Tensor) -> Tensor:
        reached = pad(logsigmoid(logits).cumsum(-2), (0, 0, 1, 0))
        return reached + pad(logsigmoid(-logits), (0, 0, 0, 1))

    def predict(self, logits: Tensor) -> Tensor:
        return (logsigmoid(logits).cumsum(-2) > math.log(0.5)).sum(-2)

    def sample_losses(self, logits: Tensor, allowed: Tensor) -> Tensor:
        return (threshold_losses(logits, allowed) * at_least(allowed)[..., :-1, :]).sum(-2)

    def loss_terms(self, allowed: Tensor) -> Tensor:
        return at_least(allowed)[..., :-1, :].sum(-2)
