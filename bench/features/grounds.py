"""The picture that a bag's tile values are drawn over, with each tile's place in it."""

import math

import numpy as np
from PIL import Image

from bench.features.store import Places
from bench.images.overlay import LONGEST_SIDE, Ground
from bench.images.slides.opening import mpp_of, open_slide, thumbnail_of
from bench.images.sources import Source
from bench.images.views import folder_tiles, read_tile
from bench.spec.errors import BenchError
from bench.spec.view import View
from bench.stats.arrays import Integers

# Of the image's longer side: the mark for a lone tile whose size is not recorded.
LONE_TILE = 0.02


def slide_ground(source: Source, places: Places) -> Ground:
    slide = open_slide(source)
    unit = 1 / mpp_of(source, slide) if places.in_microns else 1
    corners = places.corners * unit
    side = unit * (places.side or grid_step(places.corners)) or LONE_TILE * max(slide.size)
    if (corners >= np.add(slide.size, side)).any():
        reach = "×".join(f"{each:,.0f}" for each in corners.max(0))
        raise BenchError(
            f"is {slide.size[0]:,}×{slide.size[1]:,} pixels, and its tiles' coordinates reach "
            f"{reach}. Check that the features are of this slide, and check its `mpp`"
        )
    image, scale = thumbnail_of(source, slide)
    return Ground(image, corners / scale, side / scale)


def folder_ground(source: Source, view: View, places: Places | None) -> Ground:
    """The tiles put together again; in rows by name, where their names give no places."""
    names = folder_tiles(source.path, view)
    if places and (step := grid_step(places.corners)):
        cells = (places.corners - places.corners.min(0)) / step
    else:
        cells = np.stack(np.divmod(np.arange(len(names)), math.ceil(len(names) ** 0.5))[::-1], 1)
    extent = cells.max(0) + 1
    side = min(LONGEST_SIDE / extent.max(), 224)
    image = Image.new("RGB", tuple(np.ceil(extent * side).astype(int).tolist()), "white")
    for name, corner in zip(names, np.rint(cells * side).astype(int).tolist(), strict=True):
        image.paste(read_tile(source.path, name).resize((math.ceil(side),) * 2), tuple(corner))
    return Ground(image, cells * side, side)


def grid_step(corners: Integers) -> float:
    """The commonest distance between neighbours in a row or a column; 0 for a lone tile.

    CLAM starts a new grid for each piece of tissue, so only tiles in line are compared, if any are.
    """
    gaps = []
    for along, across in ((0, 1), (1, 0)):
        moves = np.diff(corners[np.lexsort((corners[:, along], corners[:, across]))], axis=0)
        gaps += moves[(moves[:, across] == 0) & (moves[:, along] > 0), along].tolist()
    gaps = gaps or [gap for axis in corners.T for gap in np.diff(np.unique(axis)).tolist()]
    steps, counts = np.unique(gaps, return_counts=True)
    return float(steps[counts.argmax()]) if gaps else 0.0
