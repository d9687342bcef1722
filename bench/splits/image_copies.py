"""Finds the images that are copies of each other."""

from collections.abc import Sequence
from pathlib import Path

from bench.compute.files import digest
from bench.compute.progress import track
from bench.compute.threads import threaded_map
from bench.images.reading import pixel_digest, read_rgb
from bench.images.slides.opening import slide_pixel_digest
from bench.images.sources import FOLDER, SLIDE, content_digest, kind_of, tile_digests
from bench.spec.errors import BenchError


def find_copies(paths: Sequence[Path]) -> tuple[list[list[int]], list[int]]:
    """As places in `paths`: the disjoint groups with the same pixels, and the unreadable."""
    groups: dict[str | None, list[int]] = {}
    for at, pixels in enumerate(track(threaded_map(_pixels, paths), len(paths), "Reading images")):
        groups.setdefault(pixels, []).append(at)
    unreadable = groups.pop(None, [])
    return [group for group in groups.values() if len(group) > 1], unreadable


def _pixels(path: Path) -> str | None:
    try:
        if (kind := kind_of(path)) == FOLDER:
            tiles = tile_digests(path)
            return digest(sorted(tiles.values())) if tiles else None
        if kind == SLIDE:
            return slide_pixel_digest(path) or content_digest(path)
        return pixel_digest(read_rgb(path))
    except (BenchError, OSError):
        return None
