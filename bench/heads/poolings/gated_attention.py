"""Gated attention (Ilse et al. 2018): a = softmax over tiles of w·(tanh(Vh + b) ⊙ σ(Uh + c))."""

import torch
from torch import Tensor

from bench.heads.poolings.base import Pooling, by_bag
from bench.spec.candidate import PoolingChoice


class GatedAttention(Pooling):
    def __init__(self, options: PoolingChoice) -> None:
        super().__init__(options)
        self.projections = 2 * options.width

    def initial(self, width: int, seed: int) -> tuple[Tensor, list[Tensor]]:
        """As `torch.nn.Linear` draws its weights. Every fit starts from the same draw."""
        random = torch.Generator().manual_seed(seed)

        def draw(*shape: int) -> Tensor:
            return (2 * torch.rand(shape, generator=random) - 1) / shape[-1] ** 0.5

        gates = draw(self.projections, width)
        return gates, [torch.zeros(self.projections, 1), draw(1, self.options.width)]

    def pool(self, projected: Tensor, slots: Tensor, *own: Tensor) -> Tensor:
        gates, scores = projected.split_with_sizes(
            [self.projections, projected.shape[2] - self.projections], 2
        )
        return (self.attention(gates, slots, *own) * by_bag(scores, slots)).sum(-1)

    def attention(self, gates: Tensor, slots: Tensor, *own: Tensor) -> Tensor:
        """`[sets, cs, 1, bags, most]`, summing to 1 over each bag and 0 on padding."""
        bias, readout = own
        content, gate = (gates + bias).chunk(2, 2)
        strength = by_bag(readout @ (content.tanh() * gate.sigmoid()), slots)
        # Finite, so that a bag of nothing but padding gives no NaN.
        lowest = torch.finfo(strength.dtype).min
        return strength.masked_fill(slots[:, None, None] < 0, lowest).softmax(-1)
