"""Several fits of one setting as one network: its input, its pooling and its link."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from bench.heads.dropout import Noise
from bench.heads.head import Head, Output
from bench.heads.mil.tiles import Tiles, side_by_side
from bench.heads.poolings.base import Pooling, Target
from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint
from bench.spec.grid import Setting
from bench.stats.arrays import Integers

if TYPE_CHECKING:
    from bench.heads.mil.backbone import Backbone

# Gives a backbone with its first weights, anew at each call.
MakeBackbone = Callable[[], "Backbone"]

# Pooling a pass costs bags × tiles, so a pass is kept small. A step may take several.
TILES_IN_A_PASS, MOST_BAGS_IN_A_PASS, IMAGES_IN_A_PASS = 2048, 64, 8
# A feature that is rare in training has a tiny spread, and would swamp a bag that has it.
MOST_DEVIATIONS = 10


def pooling_class(setting: Setting) -> type[Pooling]:
    return resolve_name(f"bench.heads.poolings.{setting.pooling.method.code}")


def bags_in_a_pass(sizes: Integers, pixels: bool) -> int:
    tiles = IMAGES_IN_A_PASS if pixels else TILES_IN_A_PASS
    return int(np.clip(tiles // np.percentile(sizes, 90), 1, MOST_BAGS_IN_A_PASS))


class Network(nn.Module):
    mean: Tensor
    factor: Tensor

    def __init__(
        self,
        head: Head,
        setting: Setting,
        width: int,
        seeds: Sequence[int],
        noise: Noise,
        backbone: "Backbone | None" = None,
    ) -> None:
        """A backbone reads pixels for one fit, and has its own `width`."""
        super().__init__()
        self.head, self.setting, self.noise, self.backbone = head, setting, noise, backbone
        link, width = head.link, backbone.width if backbone else width
        plan = Blueprint(setting, width, link.classes, link.scorers, seeds, noise)
        self.pooling = pooling_class(setting)(plan)
        self.bias = nn.Parameter(head.initial_bias(torch.ones(len(seeds), link.classes, 1), False))
        self.register_buffer("mean", torch.zeros(len(seeds), 1, width))
        self.register_buffer("factor", torch.ones(len(seeds), 1, width))

    def features(self, batch: Batch) -> Batch:
        if self.backbone:
            return batch._replace(tiles=self.backbone(batch.tiles[0])[None].to(self.bias.dtype))
        tiles = batch.tiles.to(self.bias.dtype).sub_(self.mean).mul_(self.factor)
        return batch._replace(tiles=tiles.clamp_(-MOST_DEVIATIONS, MOST_DEVIATIONS))

    def losses(self, batch: Batch, allowed: Tensor, progress: float) -> Tensor:
        """`[fits, bags]`, given `allowed [fits, bags, classes]`."""

        def head_loss(bias: Tensor, scores: Tensor) -> Tensor:
            flat = scores.flatten(1, -2)
            truth = allowed.repeat_interleave(flat.shape[1] // allowed.shape[1], 1).mT
            return self.head.sample_losses(self._logits(flat, bias), truth).view(scores.shape[:-1])

        labels = allowed * (allowed.sum(-1, keepdim=True) == 1)
        main, side = partial(head_loss, self.bias), partial(head_loss, self.bias.detach())
        return self.pooling.loss(self.features(batch), Target(main, side, labels, progress))

    def whole_bags(self, tiles: Tiles, rows: Sequence[Integers]) -> Iterator[tuple[Batch, Tensor]]:
        """Each fit's rows as features, a pass at a time, with flags that are False for a filler."""
        bags, real = side_by_side(rows)
        count = bags_in_a_pass(tiles.sizes, bool(self.backbone))
        for start in range(0, bags.shape[1], count):
            part = np.s_[:, start : start + count]
            flags = torch.from_numpy(real[part]).to(tiles.device)
            yield self.features(tiles.pack(bags[part], real[part])), flags

    @torch.no_grad()
    def outputs(self, tiles: Tiles, rows: Sequence[Integers]) -> list[Output]:
        self.eval()
        scores = torch.cat([self.pooling(batch) for batch, _ in self.whole_bags(tiles, rows)], 1)
        outputs = zip(self.head.outputs(self._logits(scores, self.bias)), rows, strict=True)
        return [Output._make(part[: len(own)] for part in output) for output, own in outputs]

    def in_float64(self) -> "Network":
        """So that a prediction does not depend on the bags beside it, nor overflow."""
        backbone, self.backbone = self.backbone, None
        self.double().backbone = backbone
        return self

    def _logits(self, scores: Tensor, bias: Tensor) -> Tensor:
        """`[fits, bags, scorers]` to `[fits, the link's logits, bags]`."""
        return self.head.link.logits(scores.mT / self.setting.solver.temperature, bias)
