"""The contact sheet, on which a person can check each pair."""

import io
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageOps

from bench.compute.files import write_bytes
from bench.compute.threads import threaded_map
from bench.images.copies.confirmation import Match
from bench.images.copies.search import read_named

_COLUMNS, _ROWS, _PAGES = 3, 6, 4
PER_PAGE = _COLUMNS * _ROWS
MOST_SHOWN = PER_PAGE * _PAGES
_SIDE, _GAP, _LINE = 224, 8, 16
_WIDTH, _HEIGHT = 2 * _SIDE + 4 * _GAP, _SIDE + 3 * _LINE + 3 * _GAP


class Shown(NamedTuple):
    files: tuple[Path, Path]
    captions: tuple[str, str]
    match: Match


def draw_sheet(pairs: Sequence[Shown], folder: Path) -> list[Path]:
    """Draws the first `MOST_SHOWN` pairs as `sheet-1.png` and so on, in place of earlier pages."""
    parts = [pairs[at : at + PER_PAGE] for at in range(0, min(len(pairs), MOST_SHOWN), PER_PAGE)]
    pages = [folder / f"sheet-{at + 1}.png" for at in range(len(parts))]
    for page, content in zip(pages, threaded_map(_page, parts), strict=True):
        write_bytes(page, content)
    for stale in set(folder.glob("sheet-[0-9].png")) - set(pages):
        stale.unlink()
    return pages


def _page(pairs: Sequence[Shown]) -> bytes:
    rows = -(-len(pairs) // _COLUMNS)
    page = Image.new("RGB", (_COLUMNS * _WIDTH, rows * _HEIGHT), "white")
    for at, pair in enumerate(pairs):
        page.paste(_cell(pair), (at % _COLUMNS * _WIDTH, at // _COLUMNS * _HEIGHT))
    content = io.BytesIO()
    page.save(content, "PNG", compress_type=zlib.Z_RLE)
    return content.getvalue()


def _cell(pair: Shown) -> Image.Image:
    first, second = (ImageOps.contain(read_named(file), (_SIDE, _SIDE)) for file in pair.files)
    match, notes = pair.match, [f"{pair.match.shared:.0%} shared"]
    if 2 < match.rotation < 358:
        second = second.rotate(-match.rotation, Image.Resampling.BICUBIC, True, fillcolor="white")
        notes.append(f"right turned back by {match.rotation}°")
    if match.mirrored:
        second = ImageOps.mirror(second)
        notes.append("right flipped back")
    cell = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    cell.paste(first, (_GAP, _GAP))
    cell.paste(ImageOps.contain(second, (_SIDE, _SIDE)), (_SIDE + 2 * _GAP, _GAP))
    pen, font = ImageDraw.Draw(cell), ImageFont.load_default(12)
    for at, line in enumerate([*pair.captions, ", ".join(notes)]):
        line = " ".join(line.split())
        line = line if len(line) <= 70 else f"{line[:24]}…{line[-45:]}"
        pen.text((_GAP, _SIDE + 2 * _GAP + at * _LINE), line, "black", font)
    return cell
