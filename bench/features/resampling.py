"""Resizes a batch of squares on its device, to the very pixels that Pillow gives."""

from functools import lru_cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from bench.features.cutting import margin
from bench.features.encoders import Preprocessing
from bench.stats.arrays import Integers

# Pillow weighs 8-bit pixels in fixed point, with this many bits after the point.
FRACTION_BITS = 22


def resample(squares: Tensor, recipe: Preprocessing) -> Tensor:
    """`[squares, side, side, 3]` of uint8, to what `preprocess` makes of each."""
    side, start = squares.shape[1], margin(recipe.resize, recipe)
    kept = slice(start, start + recipe.crop)
    if side == recipe.resize:
        return squares[:, kept, kept]
    taps = _taps(side, recipe.resize, recipe.interpolation)
    places, weights = torch.tensor(taps[..., kept], device=squares.device)
    across = _weighted(squares, 2, places, weights[..., None])
    return _weighted(across, 1, places, weights[..., None, None])


def _weighted(pixels: Tensor, axis: int, places: Tensor, weights: Tensor) -> Tensor:
    total = pixels.index_select(axis, places[0]) * weights[0]
    for at, weight in zip(places[1:], weights[1:], strict=True):
        total.addcmul_(pixels.index_select(axis, at), weight)
    total += 1 << FRACTION_BITS - 1
    return total.bitwise_right_shift_(FRACTION_BITS).clamp_(0, 255).to(torch.uint8)


@lru_cache(64)
def _taps(side: int, length: int, interpolation: str) -> Integers:
    """`[2, taps, length]`: the pixels that each new one is made of, and their weights.

    Pillow gives them itself, as its response to one bright pixel in each row.
    """
    impulses = Image.fromarray(np.eye(side, dtype=np.int32) << FRACTION_BITS)
    matrix = np.asarray(impulses.resize((length, side), Image.Resampling[interpolation.upper()]))
    places = np.argsort(matrix == 0, axis=0, kind="stable")[: np.count_nonzero(matrix, 0).max()]
    return np.stack([places, np.take_along_axis(matrix, places, 0)], dtype=np.int32)
