"""Finds the images that are copies of each other."""

from collections.abc import Collection, Sequence
from pathlib import Path

from bench.cohort.relations import linked_groups
from bench.compute.files import digest
from bench.compute.progress import track
from bench.compute.threads import threaded_map
from bench.images.copies.search import find_copies
from bench.images.copies.sheet import Shown, draw_sheet
from bench.images.reading import pixel_digest, read_rgb
from bench.images.slides.opening import slide_pixel_digest
from bench.images.sources import FIELD, FOLDER, SLIDE, content_digest, kind_of, tile_digests
from bench.spec.errors import BenchError


def find_identical(paths: Sequence[Path]) -> tuple[list[list[int]], list[int]]:
    """As places in `paths`: the disjoint groups with the same pixels, and the unreadable."""
    groups: dict[str | None, list[int]] = {}
    for at, pixels in enumerate(track(threaded_map(_pixels, paths), len(paths), "Reading images")):
        groups.setdefault(pixels, []).append(at)
    unreadable = groups.pop(None, [])
    return [group for group in groups.values() if len(group) > 1], unreadable


def find_similar(
    paths: Sequence[Path], passed_over: Collection[int], sheet: Path | None
) -> tuple[list[tuple[int, int]], dict[int, str]]:
    """As places in `paths`: the near-duplicate pairs among fields, and each member's group."""
    wanted = (at for at in range(len(paths)) if at not in passed_over)
    places = {str(paths[at]): at for at in wanted if kind_of(paths[at]) == FIELD}
    found = find_copies(paths[at] for at in places.values())
    if sheet:
        shown = [Shown((Path(a), Path(b)), (a, b), match) for a, b, match in found]
        draw_sheet(shown, sheet)
    groups = linked_groups(pair[:2] for pair in found)
    pairs = [(places[a], places[b]) for a, b, _ in found]
    return pairs, {places[name]: first for name, first in groups.items()}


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
