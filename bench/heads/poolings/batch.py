"""Some bags for each of several fits, with their tiles packed end to end."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad


class Batch(NamedTuple):
    """Layers read the packed tiles, so no arithmetic goes on padding a bag. No bag is empty."""

    tiles: Tensor  # [fits, tiles, width]
    slots: Tensor  # [fits, bags, most]: where each bag's tiles are
    real: Tensor  # [fits, bags, most]: False for padding

    @property
    def sizes(self) -> Tensor:
        """`[fits, bags, 1, 1]`."""
        return self.real.sum(-1)[..., None, None]

    def by_bag(self, values: Tensor) -> Tensor:
        """`[fits, tiles, any]` to `[fits, bags, any, most]`. Its padding needs masking."""
        places = self.slots.flatten(1)[:, None].expand(-1, values.shape[-1], -1)
        return values.mT.gather(-1, places).unflatten(-1, self.slots.shape[1:]).transpose(1, 2)

    def masked(self, values: Tensor, fill: float) -> Tensor:
        return torch.where(self.real[:, :, None], values, fill)

    def softmax(self, scores: Tensor) -> Tensor:
        """Over each bag's tiles, of `[fits, bags, any, most]`."""
        return self.masked(scores, -torch.inf).softmax(-1)

    def equal_shares(self) -> Tensor:
        return self.real[:, :, None].to(self.tiles.dtype) / self.sizes

    def pool(self, shares: Tensor, values: Tensor) -> Tensor:
        """Σ shares × values: `[fits, bags, any, most]` and `[fits, tiles, width]`."""
        spread = shares.new_zeros(*shares.shape[:3], values.shape[1])
        spread = spread.scatter_add_(-1, self.slots[:, :, None].expand_as(shares), shares)
        return (spread.flatten(1, 2) @ values).unflatten(1, shares.shape[1:3])

    def highest(self, scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The places of each bag's `count` highest scores, in order, and which of them exist."""
        most = min(count, scores.shape[-1])
        places = self.masked(scores.detach(), -torch.inf).topk(most).indices
        exist = torch.arange(count, device=scores.device) < self.sizes
        return pad(places, (0, count - most)), exist

    def ranks(self, scores: Tensor) -> Tensor:
        """From 0 for a bag's highest score. Padding comes last."""
        order = self.masked(scores, -torch.inf).argsort(dim=-1, descending=True, stable=True)
        return order.argsort(-1)

    def rows(self, values: Tensor, places: Tensor) -> Tensor:
        """Of `[fits, tiles, width]`, those at `places [fits, bags, count]` within each bag."""
        starts = values.shape[1] * torch.arange(len(values), device=values.device)
        wanted = self.slots.gather(-1, places) + starts[:, None, None]
        return values.flatten(0, 1).index_select(0, wanted.flatten()).unflatten(0, places.shape)
