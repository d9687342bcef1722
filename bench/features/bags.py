"""A bag is one sample's feature vectors, `[tiles, width]`. A whole field is a bag of one."""

from collections.abc import Sequence

import numpy as np

from bench.stats.arrays import Floats

# A sequence, so that bags may be read from disk one at a time.
Bags = Sequence[Floats]


class WholeAndTiles(Sequence[Floats]):
    """Each tile after its field's vector, so that any pooling gives the field's and the tiles'."""

    def __init__(self, whole: Bags, tiles: Bags) -> None:
        self._whole, self._tiles = whole, tiles

    def __len__(self) -> int:
        return len(self._tiles)

    def __getitem__(self, at: int) -> Floats:  # type: ignore[override]
        tiles = self._tiles[at]
        return np.hstack([np.repeat(self._whole[at], len(tiles), 0), tiles])


class Chosen(Sequence[Floats]):
    """Some of the bags, still read one at a time."""

    def __init__(self, bags: Bags, places: list[int]) -> None:
        self._bags, self._places = bags, places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, at: int) -> Floats:  # type: ignore[override]
        return self._bags[self._places[at]]
