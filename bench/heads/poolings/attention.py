"""Attention (Ilse et al. 2018): the bag is Σ a_j h_j, where a is the softmax of s over tiles.

Plain: s = w·tanh(Vh). Gated: s = w·(tanh(Vh) ⊙ σ(Uh)).
"""

from typing import NamedTuple

from torch import Tensor, nn

from bench.heads.poolings.base import Pooling, TileScores
from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint, Linear


class Scorer(nn.Module):
    """`[fits, tiles, inputs]` to `[fits, tiles, branches]`."""

    def __init__(self, plan: Blueprint, inputs: int, gated: bool, branches: int = 1) -> None:
        super().__init__()
        width = plan.setting.pooling.width
        self.content = Linear(plan, inputs, width)
        self.gate = Linear(plan, inputs, width) if gated else None
        self.readout = Linear(plan, width, branches, bias=False)  # a softmax ignores a bias

    def forward(self, tiles: Tensor) -> Tensor:
        content = self.content(tiles).tanh_()
        return self.readout(content * self.gate(tiles).sigmoid_() if self.gate else content)


class Attended(NamedTuple):
    embedded: Tensor  # [fits, tiles, width]
    scores: Tensor  # [fits, bags, branches, most]
    shares: Tensor  # their softmax
    vectors: Tensor  # [fits, bags, branches, width]


class Aggregator(nn.Module):
    """The `embedding` layers, then attention. Dropout acts on the tiles as they come in."""

    def __init__(self, plan: Blueprint, gated: bool, branches: int = 1) -> None:
        super().__init__()
        widths = [plan.width, *plan.setting.pooling.embedding]
        self.width = widths[-1]
        self.dropout = plan.dropout()
        self.embed = nn.Sequential(*plan.layers(widths, dropout=False))
        self.scorer = Scorer(plan, self.width, gated, branches)

    def score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The first two parts of Attended."""
        embedded = self.embed(self.dropout(batch.tiles))
        return embedded, batch.by_bag(self.scorer(embedded))

    def forward(self, batch: Batch) -> Attended:
        embedded, scores = self.score(batch)
        shares = batch.softmax(scores)
        return Attended(embedded, scores, shares, batch.pool(shares, embedded))


class PlainAttention(Pooling):
    gated = False

    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        self.aggregator = Aggregator(plan, self.gated)
        self.classifier = Linear(plan, self.aggregator.width, plan.scorers, bias=False)

    def forward(self, batch: Batch) -> Tensor:
        return self.classifier(self.aggregator(batch).vectors[:, :, 0])

    def tile_scores(self, batch: Batch) -> TileScores:
        shares = self.aggregator(batch).shares
        return TileScores(shares, shares)


class GatedAttention(PlainAttention):
    gated = True
