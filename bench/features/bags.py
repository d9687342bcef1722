"""A bag is one sample's feature vectors, `[tiles, width]`. A whole field is a bag of one."""

from collections.abc import Sequence

from bench.stats.arrays import Floats

# A sequence, so that bags may be read from disk one at a time.
Bags = Sequence[Floats]
