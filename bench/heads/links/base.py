"""What every link provides. Tensors end in `[outputs, samples]`, after any axes of fits."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor


class Link(ABC):
    """`allowed [..., classes, samples]` is 1 for each class that a sample's label allows."""

    needs_order: ClassVar[bool] = False  # for a user's link; the catalogue says it of ours

    def __init__(self, classes: int) -> None:
        self.classes = classes

    @property
    def scorers(self) -> int:
        """How many weight vectors a fit has."""
        return self.classes

    def initial_bias(self, prior: Tensor) -> Tensor:
        """Where training starts: at best, where zero weights predict `prior [..., classes]`."""
        return prior.new_zeros(*prior.shape[:-1], self.scorers)

    def logits(self, scores: Tensor, bias: Tensor) -> Tensor:
        return scores + bias[..., None]

    @abstractmethod
    def log_probabilities(self, logits: Tensor) -> Tensor: ...

    def predict(self, logits: Tensor) -> Tensor:
        return self.log_probabilities(logits).argmax(-2)

    def sample_losses(self, logits: Tensor, allowed: Tensor) -> Tensor:
        """The negative log-likelihood, unless a link has a loss of its own."""
        return -(self.log_probabilities(logits) * allowed).sum(-2)

    def loss_terms(self, allowed: Tensor) -> Tensor:
        """What each sample adds to the divisor of the summed loss."""
        return torch.ones_like(allowed[..., 0, :])

    def loss_weights(self, allowed: Tensor, counts: Tensor) -> Tensor:
        """The loss is the sum of `sample_losses` times these. Padding counts for 0."""
        return counts / (self.loss_terms(allowed) * counts).sum(-1, keepdim=True)
