"""Haematoxylin and DAB by colour deconvolution (Ruifrok and Johnston 2001).

Amounts are base-10 optical densities. They are not clipped at 0, so that taking a stain apart and
putting it back changes no pixel.
"""

from functools import cached_property

import numpy as np
from PIL import Image

from bench.images.tissue import glass_colour, tissue_mask
from bench.spec.masks import Masks
from bench.stats.arrays import Flags, Floats

# Optical density in red, green and blue.
HAEMATOXYLIN, DAB = np.array([[0.650, 0.704, 0.286], [0.268, 0.570, 0.776]], np.float32)
_UNMIX = np.linalg.inv([HAEMATOXYLIN, DAB, np.cross(HAEMATOXYLIN, DAB)])


class Stains:
    def __init__(self, image: Image.Image, masks: Masks) -> None:
        self.image, self._masks = image, masks
        self.pixels = np.asarray(image)

    @cached_property
    def tissue(self) -> Flags:
        return tissue_mask(self.image, self._masks.white)

    @cached_property
    def glass(self) -> Floats:
        return glass_colour(self.image)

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

    def due_to_dab(self) -> Floats:
        """DAB's density, with its share of what neither stain explains.

        Dark DAB strays from its vector, and without that share its removal would leave green.
        """
        blue, brown = self.haematoxylin[..., None], self.dab[..., None]
        share = brown.clip(0) / (brown.clip(0) + blue.clip(0) + np.float32(1e-3))
        return brown * DAB + share * (self.density - blue * HAEMATOXYLIN - brown * DAB)

    def render(self, density: Floats) -> Image.Image:
        light = self.glass * np.exp(density * np.float32(-np.log(10)))
        return Image.fromarray(np.rint(light).clip(0, 255).astype(np.uint8))
