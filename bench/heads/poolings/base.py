"""What every pooling provides.

A fit multiplies each instance by one matrix. Its first `projections` rows belong to the pooling,
and the rest are the link's scorers. A weighted mean of tiles, scored, equals the weighted mean of
their scores, so no pooling needs the features themselves.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from bench.spec.candidate import PoolingChoice
from bench.stats.arrays import Floats


class Pooling(ABC):
    projections = 0

    def __init__(self, options: PoolingChoice) -> None:
        self.options = options

    def instances(self, bag: Floats) -> Floats:
        """What a fit sees of a bag: `[instances, width]`."""
        return bag

    def initial(self, width: int, seed: int) -> tuple[Tensor, list[Tensor]]:
        """The first `[projections, width]` of the matrix, and any other parameters."""
        return torch.empty(0, width), []

    @abstractmethod
    def pool(self, projected: Tensor, slots: Tensor, *own: Tensor) -> Tensor:
        """`[sets, cs, projections + scorers, instances]` to `[sets, cs, scorers, bags]`.

        `slots [sets, bags, most]` lists each bag's instances, and is −1 for padding.
        """


def by_bag(values: Tensor, slots: Tensor) -> Tensor:
    """`[sets, cs, any, instances]` to `[sets, cs, any, bags, most]`. Padding needs masking."""
    places = slots.clamp_min(0).flatten(1)[:, None, None].expand(*values.shape[:3], -1)
    return values.gather(-1, places).unflatten(-1, slots.shape[1:])
