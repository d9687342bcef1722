"""What every slide reader offers. Positions and sides are in pixels of the full-size image."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple, Protocol

from PIL import Image

from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import how_to_install
from bench.stats.arrays import Integers

THUMBNAIL_PIXELS = 1 << 23
# Gives one tile, on any thread, or pickled to another process.
Cutter = Callable[[], Image.Image]


class Thumbnail(NamedTuple):
    image: Image.Image
    scale: float  # full-size pixels to one of its own


class Slide(Protocol):
    size: tuple[int, int]
    mpp: float | None

    def thumbnail(self) -> Thumbnail: ...

    def cutters(self, corners: Integers, side: int, size: int) -> Iterator[Cutter]:
        """Squares of `side`, each brought to `size`. `corners` go row by row, from the top."""
        ...


def thumbnail_factor(size: tuple[int, int]) -> int:
    """A power of two, as the levels of most pyramids are."""
    return 2 ** max(0, math.ceil(math.log2(size[0] * size[1] / THUMBNAIL_PIXELS) / 2))


def resized(tile: Image.Image, size: int) -> Image.Image:
    return (
        tile if tile.size == (size, size) else tile.resize((size, size), Image.Resampling.LANCZOS)
    )


def library(name: str) -> Any:
    try:
        return import_module(name)
    except (ImportError, OSError):
        raise SettingsError(
            f"Reading slides needs {name}, from the `slides` extra. {how_to_install('slides')}"
        ) from None


@contextmanager
def reporting(*errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        cause = " ".join(str(error).split())[:200]
        raise BenchError(f"cannot be read ({cause})") from error
