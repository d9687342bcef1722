"""Picks a slide's reader, and settles its µm/px and its thumbnail."""

import io
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from bench.compute.files import digest, write_bytes
from bench.images.reading import pixel_digest, read_rgb
from bench.images.slides.base import Slide, Thumbnail, library, thumbnail_factor
from bench.images.slides.flat import FlatSlide
from bench.images.slides.pyramid import Pyramid
from bench.images.slides.small import SmallSlide
from bench.images.sources import FIELD, SLIDE, Source, has_slide_suffix, kind_of, read_header
from bench.spec import limits
from bench.spec.errors import BenchError, SettingsError


class UnsuitedError(BenchError):
    """A sound file that this view cannot use. The message holds the remedy."""


def open_slide(source: Source) -> Slide:
    if source.kind == FIELD or kind_of(source.path) != SLIDE:
        return SmallSlide(read_rgb(source.path))
    slide = Pyramid(source.path) if _is_for_openslide(source.path) else FlatSlide(source.path)
    if (side := max(slide.size)) > limits.SLIDE_SIDE:
        problem = limits.too_many("pixels along one side", side, limits.SLIDE_SIDE)
        raise BenchError(f"cannot be read (it has {problem[:-1]})")
    return slide


def mpp_of(source: Source, slide: Slide) -> float:
    if mpp := source.mpp or slide.mpp:
        return mpp
    raise UnsuitedError(
        "does not state its µm/px, which is never guessed. Give it in the table's `mpp` column"
    )


def stated_mpp(path: Path) -> float | None:
    """None also for a damaged slide, which the features stage reports."""
    try:
        return Pyramid(path).mpp if _is_for_openslide(path) else None
    except SettingsError:
        raise
    except BenchError:
        return None


def slide_pixel_digest(path: Path) -> str | None:
    """Equal for copies that differ in their metadata alone. None where it would be costly."""
    try:
        level = Pyramid(path).smallest_level() if _is_for_openslide(path) else None
    except SettingsError:
        raise
    except BenchError:
        return None
    return pixel_digest(level) if level else None


def thumbnail_of(source: Source, slide: Slide) -> Thumbnail:
    """A flat slide's costs a whole pass, so it is kept for as long as the file is untouched."""
    if not (source.thumbnails and isinstance(slide, FlatSlide)):
        return slide.thumbnail()
    status, factor = source.path.stat(), thumbnail_factor(slide.size)
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {factor}"
    kept = source.thumbnails / f"{digest(str(source.path))[:32]}.png"
    if kept.exists():
        with Image.open(kept) as image:
            if image.info["stamp"] == stamp:
                return Thumbnail(image.copy(), factor)
    thumbnail, notes, content = slide.thumbnail(), PngInfo(), io.BytesIO()
    notes.add_text("stamp", stamp)
    thumbnail.image.save(content, "PNG", pnginfo=notes, compress_level=1)
    write_bytes(kept, content.getvalue())
    return thumbnail


def _is_for_openslide(path: Path) -> bool:
    if has_slide_suffix(path.name):
        return True
    return read_header(path).tiled and bool(library("openslide").OpenSlide.detect_format(path))
