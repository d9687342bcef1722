"""An image that fits in memory, read as a slide."""

from collections.abc import Iterator
from functools import partial

from PIL import Image

from bench.images.slides.base import Cutter, Thumbnail, resized, thumbnail_factor
from bench.images.tiles import cut_tile
from bench.stats.arrays import Integers


class SmallSlide:
    mpp: float | None = None

    def __init__(self, image: Image.Image) -> None:
        self._image, self.size = image, image.size

    def thumbnail(self) -> Thumbnail:
        factor = thumbnail_factor(self.size)
        return Thumbnail(self._image.reduce(factor), factor)

    def cutters(self, corners: Integers, side: int, size: int) -> Iterator[Cutter]:
        return (partial(self._cut, x, y, side, size) for x, y in corners.tolist())

    def _cut(self, x: int, y: int, side: int, size: int) -> Image.Image:
        return resized(cut_tile(self._image, x, y, side), size)
