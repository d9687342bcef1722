"""A figure as a list of marks, from the top left. `svg` and `pdf` each draw the same list.

A page has five figures for each row, and matplotlib's axes would take 0.1 s over each.
"""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple
from unicodedata import east_asian_width

from matplotlib import get_data_path
from PIL import ImageFont

from bench.compute.progress import printable

INK, GREY, RULE, WHITE = "#1B2430", "#5B6570", "#DDE2E7", "#FFFFFF"
# Okabe and Ito's palette for colour-blind readers. A dash or a shape always goes with a colour.
BLUE, VERMILION = "#0072B2", "#D55E00"
COLOURS = (BLUE, VERMILION, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", INK)
DASHES: tuple[tuple[float, ...], ...] = ((), (6, 2.5), (1.5, 2), (7, 2, 1.5, 2), (3, 3), (11, 3))
FONT_FILE = Path(get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
FONT_SIZE, LINE_HEIGHT = 12, 14.5
# In print, these are one column (86 mm) and two (178 mm), with text of 8.6 points.
NARROW, WIDE = 340, 700

Point = tuple[float, float]
Anchor = Literal["start", "middle", "end"]


class Line(NamedTuple):
    points: list[Point]
    colour: str = INK
    width: float = 1
    dash: tuple[float, ...] = ()


class Shape(NamedTuple):
    corners: list[Point]
    fill: str
    edge: str | None = None


class Dot(NamedTuple):
    centre: Point
    radius: float
    fill: str
    edge: str


class Text(NamedTuple):
    at: Point  # on the baseline
    text: str
    anchor: Anchor = "start"
    colour: str = INK
    upright: bool = False  # turned, to be read from below


@dataclass
class Drawing:
    description: str
    width: float
    height: float = 0
    marks: list[Line | Shape | Dot | Text] = field(default_factory=list)

    def box(self, corner: Point, size: Point, fill: str, edge: str | None = None) -> None:
        (x, y), (width, height) = corner, size
        corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        self.marks.append(Shape(corners, fill, edge))

    def diamond(self, centre: Point, radius: float, colour: str) -> None:
        x, y = centre
        corners = [(x - radius, y), (x, y - radius), (x + radius, y), (x, y + radius)]
        self.marks.append(Shape(corners, colour))

    def lines(
        self, centre: Point, lines: list[str], anchor: Anchor = "start", colour: str = INK
    ) -> None:
        """Text whose middle is at the height of `centre`."""
        x, first = centre[0], centre[1] + 0.35 * FONT_SIZE - (len(lines) - 1) * LINE_HEIGHT / 2
        for at, line in enumerate(lines):
            self.marks.append(Text((x, first + at * LINE_HEIGHT), line, anchor, colour))

    def paragraph(self, text: str, anchor: Anchor = "start", colour: str = GREY) -> None:
        """Added at the bottom."""
        lines = wrapped(text, self.width - 8)
        x, height = 4 if anchor == "start" else self.width / 2, len(lines) * LINE_HEIGHT + 4
        self.lines((x, self.height + height / 2), lines, anchor, colour)
        self.height += height


def text_width(text: str) -> float:
    """In the PDFs' font, which is wider than those that a browser picks."""
    return sum(map(_advance, text))


def wrapped(text: str, width: float) -> list[str]:
    """Nothing is cut, since two long names may differ only at their ends."""
    lines, line, used = [], "", 0.0
    for character in printable(text).replace("\n", " "):
        if line and character != " " and used + _advance(character) > width:
            end = 1 + max(map(line.rfind, " -_/")) or len(line)
            lines.append(line[:end].rstrip())
            line, used = line[end:], text_width(line[end:])
        line, used = line + character, used + _advance(character)
    return [*lines, line]


@cache
def _advance(character: str) -> float:
    if east_asian_width(character) in "WF":
        return FONT_SIZE
    return _font().getlength(character) * FONT_SIZE / 1000


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONT_FILE, 1000, layout_engine=ImageFont.Layout.BASIC)
