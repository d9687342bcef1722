"""Slides that OpenSlide reads."""

import math
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from PIL import Image

from bench.images.slides.base import (
    Cutter,
    Thumbnail,
    library,
    reporting,
    resized,
    thumbnail_factor,
)
from bench.stats.arrays import Integers

# A level's downsample is seldom exact: 4.0003 must count as 4.
SLACK = 1.02
BLOCK = 2048
CACHE_BYTES = 128 << 20
# Any program fills in a TIFF's resolution tags. 72 dpi is 353 µm/px, and 4,800 dpi is 5.3.
MICROSCOPE_MPP = (0.05, 5)
MOST_IDENTIFYING_PIXELS = 1 << 24


@cache
def _shared_cache() -> Any:
    """Each open slide would otherwise fill a cache of its own."""
    return library("openslide").OpenSlideCache(CACHE_BYTES)


class Pyramid:
    def __init__(self, path: Path) -> None:
        openslide = library("openslide")
        self._error, self._path, self._opening = openslide.OpenSlideError, path, uuid4()
        with reporting(self._error):
            self._slide = openslide.OpenSlide(path)
            self._slide.set_cache(_shared_cache())
            self.size: tuple[int, int] = self._slide.dimensions
            self._levels: list[tuple[int, int]] = list(self._slide.level_dimensions)
            self._downsamples: list[float] = list(self._slide.level_downsamples)
            self.mpp = _stated_mpp(dict(self._slide.properties))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the file for itself."""
        return _reopened, (self._path, self._opening)

    def thumbnail(self) -> Thumbnail:
        """Block by block, since a slide may have no small level."""
        wanted = thumbnail_factor(self.size)
        level = self._level_for(wanted)
        downsample, (width, height) = self._downsamples[level], self._levels[level]
        factor = math.ceil(wanted / downsample / SLACK)
        block = factor * max(1, BLOCK // factor)
        image = Image.new("RGB", (math.ceil(width / factor), math.ceil(height / factor)))
        for y, x in product(range(0, height, block), range(0, width, block)):
            shape = min(block, width - x), min(block, height - y)
            piece = self._read(round(x * downsample), round(y * downsample), level, shape)
            image.paste(piece.reduce(factor), (x // factor, y // factor))
        return Thumbnail(image, downsample * factor)

    def cutters(self, corners: Integers, side: int, size: int) -> Iterator[Cutter]:
        level = self._level_for(side / size)
        length = round(side / self._downsamples[level])
        return (partial(self._cut, x, y, level, length, size) for x, y in corners.tolist())

    def smallest_level(self) -> Image.Image | None:
        """None where even that is too large to read for every slide."""
        if math.prod(self._levels[-1]) > MOST_IDENTIFYING_PIXELS:
            return None
        return self._read(0, 0, len(self._levels) - 1, self._levels[-1])

    def _level_for(self, downsample: float) -> int:
        """The coarsest level that need not be enlarged."""
        fine = [at for at, each in enumerate(self._downsamples) if each <= downsample * SLACK]
        return max(fine, default=0)

    def _cut(self, x: int, y: int, level: int, length: int, size: int) -> Image.Image:
        return resized(self._read(x, y, level, (length, length)), size)

    def _read(self, x: int, y: int, level: int, shape: tuple[int, int]) -> Image.Image:
        with reporting(self._error):
            region = self._slide.read_region((x, y), level, shape)
        if region.getchannel("A").getextrema()[0] == 255:
            return region.convert("RGB")
        # What was not scanned is transparent.
        image = Image.new("RGB", shape, "white")
        image.paste(region, mask=region)
        return image


@lru_cache(4)
def _reopened(path: Path, opening: UUID) -> Pyramid:
    """`opening` keeps a file that was replaced from being read through the old handle."""
    return Pyramid(path)


def _stated_mpp(properties: dict[str, str]) -> float | None:
    across, down = (float(properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
    lowest, highest = MICROSCOPE_MPP
    usable = lowest <= across <= highest and math.isclose(across, down, rel_tol=0.05)
    return (across + down) / 2 if usable else None
