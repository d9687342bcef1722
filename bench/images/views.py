"""What a view shows of a field, a slide or a folder of tiles. Tiles are cut only when asked for."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from bench.images.reading import read_rgb
from bench.images.slides.base import Cutter, resized
from bench.images.slides.opening import UnsuitedError, mpp_of, open_slide, thumbnail_of
from bench.images.slides.small import SmallSlide
from bench.images.slides.tiling import choose_slide_tiles
from bench.images.sources import FIELD, FOLDER, SLIDE, Source, tile_names
from bench.images.tiles import Tiling, choose_tiles, thinned
from bench.spec.errors import BenchError
from bench.spec.view import FIELD_TILES, View
from bench.stats.arrays import Integers

Perturb = Callable[[Image.Image], Image.Image]

# Beyond these, the `mpp` column more likely holds a magnification or another unit.
MOST_ENLARGEMENT, MOST_REDUCTION = 4, 64
_WHOLE = Tiling(np.zeros((1, 2), np.int64))
# Bare numbers are not read: some tools put the row first.
_NAMED_CORNER = re.compile(r"(?<![a-z])x[-_=]?(\d{1,9})[-_, ]*y[-_=]?(\d{1,9})", re.IGNORECASE)


class Parts(NamedTuple):
    tiling: Tiling
    number: int
    cutters: Iterable[Cutter]  # to be gone through once, in order


def view_parts(
    source: Source, view: View, perturb: Perturb | None = None, field: Image.Image | None = None
) -> Parts:
    """`field` is the source's image, if it has been decoded already.

    Only a field can be perturbed. Its tiles are chosen first, to pair with the originals.
    """
    if source.kind == FOLDER:
        parts = _folder_parts(source.path, view)
    else:
        parts = _image_parts(source, view, perturb, field or decoded_field(source))
    if size := view.resize:
        return parts._replace(cutters=(partial(_resized, cut, size) for cut in parts.cutters))
    return parts


def decoded_field(source: Source) -> Image.Image | None:
    return read_rgb(source.path) if source.kind == FIELD else None


def _image_parts(
    source: Source, view: View, perturb: Perturb | None, field: Image.Image | None
) -> Parts:
    slide = SmallSlide(field) if field else open_slide(source)
    shown = perturb(field) if field and perturb else field
    if view.name == "whole":
        whole = shown or thumbnail_of(source, slide).image
        return Parts(_WHOLE, 1, [lambda: whole])
    wanted = view.scale(source.kind == SLIDE)
    side = _side(view.size, wanted, mpp_of(source, slide)) if wanted else view.size
    if field and not wanted:
        tiling = choose_tiles(field, view)
    else:
        most = view.max_tiles or (FIELD_TILES if field else None)
        tiling = choose_slide_tiles(thumbnail_of(source, slide), slide.size, side, view, most)
    corners = np.asarray(tiling.corners)
    reader = SmallSlide(shown) if shown else slide
    return Parts(tiling, len(corners), reader.cutters(corners, side, view.size))


def _side(size: int, wanted: float, mpp: float) -> int:
    if not wanted / MOST_REDUCTION <= mpp <= wanted * MOST_ENLARGEMENT:
        raise UnsuitedError(
            f"has {mpp:g} µm/px, too far from the {wanted:g} of its tiles. "
            "Check the table's `mpp` column, or change the view's `mpp`"
        )
    return round(size * wanted / mpp)


def folder_tiles(folder: Path, view: View) -> list[str]:
    """The names of the tiles in the bag."""
    if not (names := tile_names(folder)):
        raise BenchError("is a folder with no images in it")
    return [names[at] for at in thinned(np.arange(len(names)), view, view.max_tiles)]


def read_tile(folder: Path, name: str) -> Image.Image:
    try:
        return read_rgb(folder / name)
    except BenchError as error:
        raise BenchError(f"its tile {name} {error}") from None


def _folder_parts(folder: Path, view: View) -> Parts:
    if view.name == "whole" or view.scale(slide=False):
        raise UnsuitedError(
            "is a folder of tiles, which are taken as they are. Use `view: tiles`, without `mpp`"
        )
    names = folder_tiles(folder, view)
    cutters = (partial(read_tile, folder, name) for name in names)
    return Parts(Tiling(_named_corners(names)), len(names), cutters)


def _named_corners(names: list[str]) -> Integers | None:
    found = [_NAMED_CORNER.search(name.rpartition("/")[2]) for name in names]
    corners = [(int(each[1]), int(each[2])) for each in found if each]
    return np.array(corners) if len(set(corners)) == len(names) else None


def _resized(cut: Cutter, size: int) -> Image.Image:
    return resized(cut(), size)
