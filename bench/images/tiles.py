"""Which tiles of a grid are kept, and the grid of a field: native resolution, padded with white."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from bench.images.tissue import tissue_mask
from bench.spec.view import FIELD_TILES, View
from bench.stats.arrays import Floats, Integers


class Tiling(NamedTuple):
    corners: Integers | None  # [tiles, 2]: left and top, in pixels of the full-size image
    little_tissue: bool = False  # no tile had enough, so the best one was kept
    side: int | None = None  # in the same pixels


def choose_tiles(image: Image.Image, view: View) -> Tiling:
    size = view.size
    corners = [(x, y) for y in range(0, image.height, size) for x in range(0, image.width, size)]
    cells = [np.s_[y : y + size, x : x + size] for x, y in corners]
    mask, brightness = tissue_mask(image, view.white), np.zeros(len(cells))
    tissue = np.array([np.count_nonzero(mask[cell]) for cell in cells]) / size**2
    if view.min_brightness:
        pixels = np.asarray(image)
        brightness = np.array([pixels[cell].mean() for cell in cells])
    most = view.max_tiles or FIELD_TILES
    return keep_tiles(np.array(corners), size, tissue, brightness, view, most)


def keep_tiles(
    corners: Integers, side: int, tissue: Floats, brightness: Floats, view: View, most: int | None
) -> Tiling:
    kept = np.flatnonzero((tissue >= view.min_tissue) & (brightness >= view.min_brightness))
    if not len(kept):
        return Tiling(corners[[tissue.argmax()]], True, side)
    return Tiling(corners[thinned(kept, view, most)], not tissue[kept].any(), side)


def thinned(places: Integers, view: View, most: int | None) -> Integers:
    """At most `most` of these rising places in a grid, in their order."""
    if most is None or len(places) <= most:
        return places
    if view.sampling == "even":
        return places[np.linspace(0, len(places) - 1, most).round().astype(int)]
    # NumPy promises the same raw stream in every version, and not the same `choice`.
    lots = np.random.PCG64(view.seed).random_raw(int(places[-1]) + 1)[places]
    return np.sort(places[np.argsort(lots, kind="stable")[:most]])


def cut_tile(image: Image.Image, left: int, top: int, size: int) -> Image.Image:
    tile = Image.new("RGB", (size, size), "white")
    tile.paste(image, (-left, -top))
    return tile
