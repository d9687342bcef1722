"""Tissue and bare glass in a field, or in a slide's thumbnail."""

import numpy as np
from PIL import Image

from bench.stats.arrays import Flags, Floats, Integers

BLACK = 10
# The brightest pixels are glass if they are at least this bright, and this close to grey.
DIMMEST_GLASS, MOST_TINT = 150, 35
# How far below the glass's own brightness a pixel must be to be tissue.
GLASS_MARGIN = 15
# A scanner balances its white, and compression leaves noise in its black.
SLIDE_TINT, SLIDE_BLACK = 20, 25
# Stains have colour. Shadows, and the blur between glass and a black border, have none.
LEAST_COLOUR = 8


def glass_colour(image: Image.Image, most_tint: int = MOST_TINT) -> Floats:
    """Cameras make glass grey or tinted. Where a field shows none, white is assumed."""
    sample = np.asarray(image)[::4, ::4].reshape(-1, 3)
    darkest = sample.min(1)
    colour = np.median(sample[darkest >= np.percentile(darkest, 98) - 4], axis=0)
    is_glass = colour.min() >= DIMMEST_GLASS and np.ptp(colour) <= most_tint
    return (colour if is_glass else np.full(3, 255)).astype(np.float32)


def tissue_mask(image: Image.Image, white: int) -> Flags:
    """Pixels that are neither bare glass nor a black border."""
    darkest, brightest = _extremes(image)
    limit = min(white, int(glass_colour(image).min()) - GLASS_MARGIN)
    return (darkest < limit) & (brightest > BLACK)


def slide_tissue_mask(thumbnail: Image.Image, white: int) -> Flags:
    darkest, brightest = _extremes(thumbnail)
    limit = min(white, int(glass_colour(thumbnail, SLIDE_TINT).min()) - GLASS_MARGIN)
    colour = brightest - darkest
    least = LEAST_COLOUR if colour.any() else 0  # a grey scan has no colour to go by
    return (darkest < limit) & (brightest > SLIDE_BLACK) & (colour >= least)


def _extremes(image: Image.Image) -> tuple[Integers, Integers]:
    """Each pixel's darkest and brightest channel."""
    red, green, blue = (np.asarray(band) for band in image.split())
    return np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
