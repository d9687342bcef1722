"""Connected components, without the fifth of a second that SciPy's graphs take to import."""

import numpy as np

from bench.stats.arrays import Integers


def linked(count: int, first: Integers, second: Integers) -> Integers:
    """The group of each of `count` items, numbered in order of their first members."""
    roots = np.arange(count)
    while ((ends := np.sort([roots[first], roots[second]], 0))[0] != ends[1]).any():
        np.minimum.at(roots, ends[1], ends[0])
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return np.unique(roots, return_inverse=True)[1]
