"""The mean of a bag. It has nothing to train, so it is taken once, before any fit."""

import numpy as np
from torch import Tensor

from bench.heads.poolings.base import Pooling
from bench.stats.arrays import Floats


class Mean(Pooling):
    def instances(self, bag: Floats) -> Floats:
        return bag.mean(0, dtype=np.float64, keepdims=True)

    def pool(self, projected: Tensor, slots: Tensor, *own: Tensor) -> Tensor:
        return projected
