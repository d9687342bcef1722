"""The p53 study's changes to a field, by name. The last two are controls that hide the stain."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

from bench.images.stains import DAB, HAEMATOXYLIN, Stains
from bench.spec.params import Robustness

MASK_GREY = 128


def scale_dab(stains: Stains, factor: float) -> Image.Image:
    return stains.render(stains.density + (factor - 1) * stains.due_to_dab())


def _paint_tissue(stains: Stains, tissue: np.ndarray, rest: np.ndarray) -> Image.Image:
    return Image.fromarray(np.where(stains.tissue[..., None], tissue, rest).astype(np.uint8))


PERTURBATIONS: dict[str, Callable[[Stains, Robustness], Image.Image]] = {
    "blur": lambda s, settings: s.image.filter(ImageFilter.GaussianBlur(settings.blur)),
    "dab-minus-25": lambda s, _: scale_dab(s, 0.75),
    "dab-plus-25": lambda s, _: scale_dab(s, 1.25),
    "grayscale": lambda s, _: s.image.convert("L").convert("RGB"),
    "dab-only": lambda s, _: s.render(s.dab[..., None] * DAB),
    "haematoxylin-only": lambda s, _: s.render(s.haematoxylin[..., None] * HAEMATOXYLIN),
    "dab-removed": lambda s, _: scale_dab(s, 0),
    "tissue-mask-only": lambda s, _: _paint_tissue(s, np.full(3, MASK_GREY), np.full(3, 255)),
    "background-only": lambda s, _: _paint_tissue(s, s.glass, s.pixels),
}
DAB_REMOVED = "dab-removed"
NOT_FOR_SLIDES = (
    "The perturbations work on fields, whose glass gives the stains their scale, and this cohort "
    "has slides or folders of tiles. `--section focus` needs no perturbations."
)


def perturb(image: Image.Image, name: str, settings: Robustness) -> Image.Image:
    return PERTURBATIONS[name](Stains(image, settings), settings)
