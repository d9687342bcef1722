"""The tile view of a slide: a grid at a chosen µm/px, kept by the tissue on a thumbnail."""

import numpy as np

from bench.images.slides.base import Thumbnail
from bench.images.slides.opening import UnsuitedError
from bench.images.tiles import Tiling, keep_tiles
from bench.images.tissue import slide_tissue_mask
from bench.spec import limits
from bench.spec.view import View
from bench.stats.arrays import Flags, Floats, Integers


def choose_slide_tiles(
    thumbnail: Thumbnail, size: tuple[int, int], side: int, view: View, most: int | None
) -> Tiling:
    starts = [np.arange(0, length, side) for length in size]
    if (cells := len(starts[0]) * len(starts[1])) > limits.SLIDE_TILES:
        problem = limits.too_many("places for a tile", cells, limits.SLIDE_TILES)
        raise UnsuitedError(f"has {problem} Raise the view's `size` or `mpp`")
    across, down = (
        np.append(each, length) / thumbnail.scale for each, length in zip(starts, size, strict=True)
    )
    mask = slide_tissue_mask(thumbnail.image, view.white)
    tissue = _cell_sums(mask, across, down) / (side / thumbnail.scale) ** 2
    brightness = np.zeros_like(tissue)
    if view.min_brightness:
        light = np.asarray(thumbnail.image).sum(2, dtype=np.uint16)
        areas = np.outer(np.diff(down), np.diff(across))
        brightness = _cell_sums(light, across, down) / (3 * areas)
    corners = np.stack(np.meshgrid(*starts), -1).reshape(-1, 2)
    # Rounded, so that a tile full of tissue has 1 and not a hair less.
    return keep_tiles(corners, side, tissue.ravel().round(6), brightness.ravel(), view, most)


def _cell_sums(values: Flags | Integers, across: Floats, down: Floats) -> Floats:
    """`[rows, columns]`. A pixel that an edge divides counts in proportion."""
    return _sums_between(_sums_between(values, down).T, across).T


def _sums_between(values: Flags | Integers | Floats, edges: Floats) -> Floats:
    whole = edges.astype(int).clip(max=len(values) - 1)
    running = np.cumsum(values, 0, float if values.dtype == float else np.uint32)
    beyond = (whole + 1 - edges)[:, None] * values[whole]
    return np.diff(running[whole] - beyond, axis=0)
