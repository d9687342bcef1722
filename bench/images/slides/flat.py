"""Gigapixel PNGs, JPEGs and striped TIFFs, which can only be read from the top, through libvips."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.images.slides.base import (
    Cutter,
    Thumbnail,
    library,
    reporting,
    resized,
    thumbnail_factor,
)
from bench.spec.errors import BenchError
from bench.stats.arrays import Integers

STRIP_ROWS = 32


class FlatSlide:
    # These formats have only a print resolution, which survives resizing unchanged.
    mpp: float | None = None

    def __init__(self, path: Path) -> None:
        self._vips, self._path = library("pyvips"), path
        # Its cache would keep each pass's buffers, and hand out a reader that is already spent.
        self._vips.cache_set_max(0)
        with reporting(self._vips.Error):
            image = self._open()
        self.size = image.width, image.height

    def thumbnail(self) -> Thumbnail:
        """One pass."""
        factor, (width, height) = thumbnail_factor(self.size), self.size
        image = Image.new("RGB", (-(-width // factor), -(-height // factor)))
        rows = _Rows(self._vips, self._open())
        for top in range(0, height, step := max(factor, STRIP_ROWS)):
            strip = Image.fromarray(rows.read(top, min(top + step, height)))
            image.paste(strip.reduce(factor), (0, top // factor))
        return Thumbnail(image, factor)

    def cutters(self, corners: Integers, side: int, size: int) -> Iterator[Cutter]:
        """One pass, which holds one row of tiles and ends at the last."""
        # Averaging down to twice the size bounds the memory, and leaves the last step to Lanczos.
        factor = max(1, side // (2 * size))
        image, length = self._open(), side // factor
        image = image.shrink(factor, factor, ceil=True) if factor > 1 else image
        rows = _Rows(self._vips, image)
        for top, row in groupby((corners // factor).tolist(), lambda corner: corner[1]):
            tiles = {x: np.full((length, length, 3), 255, np.uint8) for x, _ in row}
            bottom = min(top + length, image.height)
            for y in range(top, bottom, STRIP_ROWS):
                strip = rows.read(y, min(y + STRIP_ROWS, bottom))
                for x, tile in tiles.items():
                    piece = strip[:, x : x + length]
                    tile[y - top : y - top + len(piece), : piece.shape[1]] = piece
            yield from (partial(_finished, tiles.pop(x), size) for x in list(tiles))

    def _open(self) -> Any:
        """8-bit RGB on white, as a field is read."""
        # Given a name, libvips would read brackets in it as options.
        source = self._vips.Source.new_from_file(str(self._path))
        image = self._vips.Image.new_from_source(source, "", access="sequential", fail_on="warning")
        if image.format not in ("uchar", "ushort"):
            raise BenchError("cannot be read (its pixels have no fixed white; use 8 or 16 bits)")
        image = image.colourspace("srgb")
        return (image.flatten(background=255) if image.hasalpha() else image)[:3]


class _Rows:
    def __init__(self, vips: Any, image: Any) -> None:
        self._region, self._width, self._error = vips.Region.new(image), image.width, vips.Error
        self._next = 0

    def read(self, top: int, bottom: int) -> Integers:
        with reporting(self._error):
            # Asked to skip, libvips would decode all the rows between into memory at once.
            for y in range(self._next, top, STRIP_ROWS):
                self._region.fetch(0, y, 1, min(STRIP_ROWS, top - y))
            pixels = self._region.fetch(0, top, self._width, bottom - top)
        self._next = bottom
        return np.frombuffer(pixels, np.uint8).reshape(bottom - top, self._width, 3)


def _finished(tile: Integers, size: int) -> Image.Image:
    return resized(Image.fromarray(tile), size)
