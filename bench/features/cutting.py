"""From a sample to the squares that an encoder sees, in jobs that another process can run."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps

from bench.features.encoders import Preprocessing
from bench.images.slides.base import Cutter
from bench.images.sources import Source
from bench.images.tiles import Tiling
from bench.images.views import Perturb, decoded_field, view_parts
from bench.spec.errors import BenchError, SettingsError
from bench.spec.view import View
from bench.stats.arrays import Integers

Done = TypeVar("Done")
Work = Callable[[Image.Image], np.ndarray]
Crops = list[np.ndarray]
# Passing a larger one between processes would cost more than resizing it.
LARGEST_RAW_SQUARE = 512


def cut_each(work: Work, cutters: Iterable[Cutter]) -> Crops:
    return [work(cut()) for cut in cutters]


def cut_field(
    source: Source, view: View, work: Work, perturb: Perturb | None
) -> list[tuple[Tiling, Crops] | BenchError]:
    """Each part of the view, from one decoding."""
    field = decoded_field(source)

    def cut(part: View) -> tuple[Tiling, Crops]:
        parts = view_parts(source, part, perturb, field)
        return parts.tiling, cut_each(work, parts.cutters)

    return [attempt(partial(cut, part)) for part in view.parts]


def attempt(step: Callable[[], Done]) -> Done | BenchError:
    try:
        return step()
    except SettingsError:  # a missing extra is no fault of this sample
        raise
    except BenchError as error:
        # Its traceback would keep the sample's pixels alive until the failures are listed.
        return type(error)(str(error))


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
    left, top = (margin(length, recipe) for length in image.size)
    return np.asarray(image.crop((left, top, left + recipe.crop, top + recipe.crop)))


def as_square(image: Image.Image, recipe: Preprocessing) -> Integers:
    """A square of which `resample` makes the same crop. Resizing costs more than decoding."""
    if image.width == image.height <= LARGEST_RAW_SQUARE:
        return np.asarray(image)
    before = margin(recipe.resize, recipe)
    around = before, recipe.resize - recipe.crop - before
    return np.pad(preprocess(image, recipe), (around, around, (0, 0)))


def margin(length: int, recipe: Preprocessing) -> int:
    return round((length - recipe.crop) / 2)
