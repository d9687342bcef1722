"""From an image to the squares that an encoder sees."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from bench.features.encoders import Preprocessing
from bench.images.tiles import choose_tiles, cut_tile
from bench.spec.candidate import View
from bench.stats.arrays import Integers


class Crops(NamedTuple):
    pixels: Integers  # [crops, side, side, 3], uint8
    corners: Integers  # [crops, 2]
    little_tissue: bool


def cut_view(image: Image.Image, view: View, preprocessing: Preprocessing) -> Crops:
    if view.name == "whole":
        return Crops(preprocess(image, preprocessing)[None], np.zeros((1, 2), np.int64), False)
    tiling = choose_tiles(image, view)
    tiles = (cut_tile(image, left, top, view.size) for left, top in tiling.corners.tolist())
    return Crops(np.stack([preprocess(tile, preprocessing) for tile in tiles]), *tiling)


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
