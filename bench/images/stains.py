"""Haematoxylin and DAB by colour deconvolution (Ruifrok and Johnston 2001).

Amounts are base-10 optical densities. They are not clipped at 0, so that taking a stain apart and
putting it back changes no pixel.
"""

from functools import cached_property

import numpy as np
from PIL import Image

from bench.images.tiles import tissue_mask
from bench.spec.masks import Masks
from bench.stats.arrays import Flags, Floats

# Optical density in red, green and blue.
HAEMATOXYLIN, DAB = np.array([[0.650, 0.704, 0.286], [0.268, 0.570, 0.776]], np.float32)
_UNMIX = np.linalg.inv([HAEMATOXYLIN, DAB, np.cross(HAEMATOXYLIN, DAB)])
# With less bare glass than this, its colour cannot be measured and white is assumed.
LEAST_GLASS = 0.01


class Stains:
    def __init__(self, image: Image.Image, masks: Masks) -> None:
        self.image, self._masks = image, masks
        self.pixels = np.asarray(image)

    @cached_property
    def tissue(self) -> Flags:
        return tissue_mask(self.image, self._masks.white)

    @cached_property
    def glass(self) -> Floats:
        """The background's colour. A tinted one would otherwise read as stain."""
        sample = self.pixels[::4, ::4].reshape(-1, 3)
        bright = sample[sample.min(1) >= self._masks.white]
        enough = len(bright) >= LEAST_GLASS * len(sample)
        return (np.median(bright, axis=0) if enough else np.full(3, 255)).astype(np.float32)

    @cached_property
    def density(self) -> Floats:
        """`[height, width, 3]`. Black counts as a quarter of a grey level, which rounds back."""
        return np.log10(self.glass / np.maximum(self.pixels, np.float32(0.25)))

    @cached_property
    def haematoxylin(self) -> Floats:
        return self.density @ _UNMIX[:, 0]

    @cached_property
    def dab(self) -> Floats:
        return self.density @ _UNMIX[:, 1]

    @cached_property
    def dab_mask(self) -> Flags:
        return self.tissue & (self.dab > self._masks.dab_threshold)

    def render(self, density: Floats) -> Image.Image:
        light = self.glass * np.exp(density * np.float32(-np.log(10)))
        return Image.fromarray(np.rint(light).clip(0, 255).astype(np.uint8))
