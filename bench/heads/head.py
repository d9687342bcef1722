"""A link with its loss."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from bench.heads.catalogue import make_link
from bench.heads.links.base import Link
from bench.stats.arrays import Floats, Integers


class Output(NamedTuple):
    probabilities: Floats  # [bags, classes]
    predicted: Integers  # [bags]
    logits: Floats  # [bags, the link's logits]


@dataclass(frozen=True)
class Head:
    """`allowed [..., classes, samples]` is as for a link, and 0 for padding."""

    link: Link
    partial_labels: bool = False

    @classmethod
    def named(cls, link: str, classes: int, partial: bool = False) -> "Head":
        return cls(make_link(link, classes), partial)

    def sample_losses(self, logits: Tensor, allowed: Tensor) -> Tensor:
        """With partial labels, −log Σ p_k over the allowed classes, for every sample and link."""
        if not self.partial_labels:
            return self.link.sample_losses(logits, allowed)
        return -(self.link.log_probabilities(logits) + 1e30 * (allowed - 1)).logsumexp(-2)

    def loss_weights(self, allowed: Tensor, balanced: bool) -> Tensor:
        """The loss is the sum of `sample_losses` times these."""
        counts = _class_shares(allowed, balanced).sum(-2)
        if not self.partial_labels:
            return self.link.loss_weights(allowed, counts)
        return counts / counts.sum(-1, keepdim=True)

    def initial_bias(self, allowed: Tensor, balanced: bool) -> Tensor:
        """The link starts by predicting the share of each class."""
        counts = _class_shares(allowed, balanced).sum(-1) + 0.5
        return self.link.initial_bias(counts / counts.sum(-1, keepdim=True))

    def outputs(self, logits: Tensor) -> list[Output]:
        """From `[fits, the link's logits, bags]`."""
        probabilities = self.link.log_probabilities(logits).softmax(-2)
        tensors = probabilities.mT, self.link.predict(logits), logits.mT
        return list(map(Output, *(each.cpu().numpy() for each in tensors)))


def _class_shares(allowed: Tensor, balanced: bool) -> Tensor:
    """Each sample's weight, spread over its classes. Balanced, every class has the same total."""
    shares = allowed / allowed.sum(-2, keepdim=True).clamp_min(1)
    if not balanced:
        return shares
    totals = shares.sum(-1, keepdim=True)
    each = totals.sum(-2, keepdim=True) / (totals > 0).sum(-2, keepdim=True)
    return shares * each / totals.clamp_min(1e-9)
