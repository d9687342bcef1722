"""From an image to the squares that an encoder sees."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from bench.features.encoders import Preprocessing
from bench.images.tiles import Tiling, choose_tiles, cut_tile
from bench.spec.view import View
from bench.stats.arrays import Integers

Perturb = Callable[[Image.Image], Image.Image]


class Crops(NamedTuple):
    pixels: Integers  # [crops, side, side, 3], uint8
    corners: Integers  # [crops, 2]
    little_tissue: bool


def view_parts(
    image: Image.Image, view: View, perturb: Perturb | None = None
) -> tuple[Iterable[Image.Image], Tiling]:
    """Tiles are chosen before any perturbation, so that each is paired with its original."""
    shown = perturb(image) if perturb else image
    if view.name == "whole":
        return [shown], Tiling(np.zeros((1, 2), np.int64), little_tissue=False)
    tiling = choose_tiles(image, view)
    return (cut_tile(shown, x, y, view.size) for x, y in tiling.corners.tolist()), tiling


def cut_view(
    image: Image.Image, view: View, preprocessing: Preprocessing, perturb: Perturb | None = None
) -> Crops:
    parts, tiling = view_parts(image, view, perturb)
    return Crops(np.stack([preprocess(part, preprocessing) for part in parts]), *tiling)


def preprocess(image: Image.Image, recipe: Preprocessing) -> Integers:
    """Resizes with Pillow and rounds as torchvision does. The device normalises."""
    side, resampling = recipe.resize, Image.Resampling[recipe.interpolation.upper()]
    if recipe.mode == "border":
        fill = tuple(round(255 * value) for value in recipe.mean)
        image = ImageOps.pad(image, (side, side), resampling, color=fill)
    elif recipe.mode == "squash":
        image = image.resize((side, side), resampling)
    else:
        width, height = (int(side * length / min(image.size)) for length in image.size)
        image = image.resize((width, height), resampling)
    left, top = (round((length - recipe.crop) / 2) for length in image.size)
    return np.asarray(image.crop((left, top, left + recipe.crop, top + recipe.crop)))
