"""CORAL (Cao et al. 2020): the proportional-odds model, trained as K − 1 binary tasks [y > k]."""

from torch import Tensor
from torch.nn.functional import softplus

from bench.heads.links.proportional_odds import ProportionalOdds, at_least


def threshold_losses(logits: Tensor, allowed: Tensor) -> Tensor:
    """The binary cross-entropy of each logit k against [y > k]."""
    return softplus(logits * (1 - 2 * at_least(allowed)[..., 1:, :]))


class Coral(ProportionalOdds):
    def sample_losses(self, logits: Tensor, allowed: Tensor) -> Tensor:
        return threshold_losses(logits, allowed).sum(-2)
