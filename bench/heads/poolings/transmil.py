"""TransMIL (Shao et al. 2021): two blocks of self-attention around a convolution over the tiles.

A bag's first tiles repeat until they fill a square. Bags with squares of one size run together, so
none is ever padded. The result depends on the order of the tiles. Up to 256 tokens, attention is
exact, which is cheaper there than the paper's Nyström approximation.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from bench.heads.poolings.base import Pooling, TileScores
from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint, LayerNorm, Linear
from bench.spec.pooling import HEADS_OF_ATTENTION

HEADS = HEADS_OF_ATTENTION["transmil"]
LANDMARKS, INVERSE_STEPS, VALUE_KERNEL = 256, 6, 33


class TransMil(Pooling):
    """With one fit, tensors are `[bags, tokens, width]`, and a layer's axis of fits is added."""

    stackable = False

    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        width = self.options.width
        self.embed = Linear(plan, plan.width, width)
        self.token = plan.draw(1, width, fan_in=1)
        self.first, self.second = _Block(plan, width), _Block(plan, width)
        self.kernels = nn.ParameterList(plan.draw(width, 1, n, n, fan_in=n * n) for n in (7, 5, 3))
        self.kernel_bias = plan.draw(width, fan_in=49)
        self.norm = LayerNorm(plan, width)
        self.classifier = Linear(plan, width, plan.scorers, bias=False)

    def forward(self, batch: Batch) -> Tensor:
        bags, _, tokens, _ = zip(*self._squares(batch), strict=True)
        return self.classifier(self.norm(torch.cat(tokens)[torch.cat(bags).argsort()][None]))

    def tile_scores(self, batch: Batch) -> TileScores:
        shares = batch.tiles.new_zeros(batch.slots.shape[1:])
        for bags, places, _, attention in self._squares(batch):
            shares[bags] = shares[bags].scatter_add(1, places, attention[:, 1:].clamp_min(1e-30))
        shares = (shares / shares.sum(-1, keepdim=True))[None, :, None]
        return TileScores(shares, shares)

    def _squares(self, batch: Batch) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """For each size of square: its bags, their tiles, the class token and its attention."""
        embedded, sizes = self.embed(batch.tiles)[0].relu(), batch.sizes.flatten()
        sides = sizes.double().sqrt().ceil().long()
        for side in sides.unique().tolist():
            bags = (sides == side).nonzero()[:, 0]
            places = torch.arange(side * side, device=bags.device) % sizes[bags, None]
            tiles = embedded[batch.slots[0, bags].gather(1, places)]
            tokens = torch.cat([self.token.expand(len(bags), -1, -1), tiles], 1)
            tokens = self._mix_neighbours(self.first(tokens)[0], side)
            # Only the class token is read, so only it is worked out in the last block.
            token, attention = self.second(tokens, 1)
            yield bags, places, token[:, 0], attention

    def _mix_neighbours(self, tokens: Tensor, side: int) -> Tensor:
        """PPEG. Its three depthwise convolutions add up to one."""
        kernel = torch.cat([pad(k, [(7 - k.shape[-1]) // 2] * 4) for k in self.kernels]).sum(0)
        square = tokens[:, 1:].mT.unflatten(2, (side, side))
        mixed = square + conv2d(square, kernel, self.kernel_bias[0], 1, 3, 1, square.shape[1])
        return torch.cat([tokens[:, :1], mixed.flatten(2).mT], 1)


class _Block(nn.Module):
    def __init__(self, plan: Blueprint, width: int) -> None:
        super().__init__()
        self.norm, self.project = LayerNorm(plan, width), Linear(plan, width, 3 * width, bias=False)
        self.value_kernel = plan.draw(HEADS, VALUE_KERNEL, fan_in=VALUE_KERNEL)
        self.out = nn.Sequential(Linear(plan, width, width), plan.dropout())

    def forward(self, tokens: Tensor, first: int | None = None) -> tuple[Tensor, Tensor]:
        """The `first` tokens after the block, and the class token's attention over all of them."""
        projected = self.project(self.norm(tokens)[None])[0]
        query, key, value = projected.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        *earlier, last = attention_factors(query / math.sqrt(query.shape[-1]), key, first)
        mixed, attention = last @ value, last
        for factor in reversed(earlier):
            mixed = factor @ mixed
        if earlier:
            attention = earlier[0][:, :, :1] @ earlier[1] @ last
        mixed = mixed + self._along_tokens(value, first)
        changed = self.out(mixed.transpose(1, 2).flatten(2)[None])[0]
        return tokens[:, :first] + changed, attention[:, :, 0].mean(1)

    def _along_tokens(self, value: Tensor, first: int | None) -> Tensor:
        """A depthwise convolution of each head's values. A banded matrix is faster, if short."""
        kernel, reach = self.value_kernel[0], VALUE_KERNEL // 2
        if not first and value.shape[2] > LANDMARKS:
            return conv2d(value, kernel[:, None, :, None], None, 1, (reach, 0), 1, HEADS)
        places = torch.arange(value.shape[2], device=value.device)
        offsets = (places - places[:first, None]).clamp(-reach - 1, reach + 1) + reach + 1
        return pad(kernel, (1, 1))[:, offsets] @ value


def attention_factors(query: Tensor, key: Tensor, first: int | None = None) -> list[Tensor]:
    """Matrices whose product is softmax(QKᵀ) for the `first` queries, or Nyström's estimate."""
    tokens = query.shape[-2]
    if tokens <= LANDMARKS:
        return [(query[..., :first, :] @ key.mT).softmax(-1)]
    segment = torch.arange(tokens, device=key.device) * LANDMARKS // tokens
    member = (segment == torch.arange(LANDMARKS, device=key.device)[:, None]).to(key.dtype)
    few_queries, few_keys = (member @ each / member.sum(1, keepdim=True) for each in (query, key))
    return [
        (query[..., :first, :] @ few_keys.mT).softmax(-1),
        _pseudo_inverse((few_queries @ few_keys.mT).softmax(-1)),
        (few_queries @ key.mT).softmax(-1),
    ]


def _pseudo_inverse(matrix: Tensor) -> Tensor:
    """Razavi's iteration, for a matrix whose rows sum to 1."""
    inverse = matrix.mT / matrix.sum(-2, keepdim=True).amax(-1, keepdim=True)
    one = torch.eye(matrix.shape[-1]).to(matrix)
    for _ in range(INVERSE_STEPS):
        near = matrix @ inverse
        inverse = inverse @ (13 * one - near @ (15 * one - near @ (7 * one - near))) / 4
    return inverse
