"""Fixed poolings: one vector for each bag, with nothing to train."""

import numpy as np

from bench.features.bags import Bags
from bench.stats.arrays import Floats


def mean(bags: Bags) -> Floats:
    return np.stack([bag.mean(0, dtype=np.float64) for bag in bags])
