"""The tile view of a field: a grid at native resolution, padded with white, kept by tissue."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from bench.images.tissue import tissue_mask
from bench.spec.view import View
from bench.stats.arrays import Integers


class Tiling(NamedTuple):
    corners: Integers  # [tiles, 2]: left and top, in pixels
    little_tissue: bool  # no tile had enough, so the best one was kept


def choose_tiles(image: Image.Image, view: View) -> Tiling:
    size = view.size
    mask = tissue_mask(image, view.white)
    corners = [(x, y) for y in range(0, image.height, size) for x in range(0, image.width, size)]
    tissue = np.array([np.count_nonzero(mask[y : y + size, x : x + size]) for x, y in corners])
    kept = np.flatnonzero(tissue / size**2 >= view.min_tissue)
    if not len(kept):
        return Tiling(np.array([corners[tissue.argmax()]]), little_tissue=True)
    if len(kept) > view.max_tiles:
        kept = kept[np.linspace(0, len(kept) - 1, view.max_tiles).round().astype(int)]
    return Tiling(np.array(corners)[kept], little_tissue=False)


def cut_tile(image: Image.Image, left: int, top: int, size: int) -> Image.Image:
    tile = Image.new("RGB", (size, size), "white")
    tile.paste(image, (-left, -top))
    return tile
