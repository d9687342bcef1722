"""Tissue and bare glass in a field."""

import numpy as np
from PIL import Image

from bench.stats.arrays import Flags, Floats

BLACK = 10
# The brightest pixels are glass if they are at least this bright, and this close to grey.
DIMMEST_GLASS, MOST_TINT = 150, 35
# How far below the glass's own brightness a pixel must be to be tissue.
GLASS_MARGIN = 15


def glass_colour(image: Image.Image) -> Floats:
    """Cameras make glass grey or tinted. Where a field shows none, white is assumed."""
    sample = np.asarray(image)[::4, ::4].reshape(-1, 3)
    darkest = sample.min(1)
    colour = np.median(sample[darkest >= np.percentile(darkest, 98) - 4], axis=0)
    is_glass = colour.min() >= DIMMEST_GLASS and np.ptp(colour) <= MOST_TINT
    return (colour if is_glass else np.full(3, 255)).astype(np.float32)


def tissue_mask(image: Image.Image, white: int) -> Flags:
    """Pixels that are neither bare glass nor a black border."""
    red, green, blue = (np.asarray(band) for band in image.split())
    darkest = np.minimum(np.minimum(red, green), blue)
    brightest = np.maximum(np.maximum(red, green), blue)
    limit = min(white, int(glass_colour(image).min()) - GLASS_MARGIN)
    return (darkest < limit) & (brightest > BLACK)
